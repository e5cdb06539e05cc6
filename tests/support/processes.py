"""Running code in a fresh interpreter, and measuring its memory."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

# While torch or JAX is imported, the collector would walk its growing heap many times.
_START = "__import__('gc').set_threshold(100_000)\n"


def run_python(code, **environment):
    """Return what `code` prints. It must succeed. A value of None unsets a variable."""
    merged = {k: v for k, v in {**os.environ, **environment}.items() if v is not None}
    done = subprocess.run(
        [sys.executable, "-c", _START + textwrap.dedent(code)],
        env=merged,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def memory_bytes(field):
    """A size in Linux's account of this process: "VmRSS" now, or "VmHWM" at its peak."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def reset_peak_memory():
    Path("/proc/self/clear_refs").write_text("5")
