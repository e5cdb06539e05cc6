"""Running code in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap


def run_python(code, **environment):
    """Return what `code` prints. It must succeed. A value of None unsets a variable."""
    merged = {k: v for k, v in {**os.environ, **environment}.items() if v is not None}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=merged,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
