"""Running groups of tests in processes of their own."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

# A sanitizer ends the process, and its report would be lost if pytest held the descriptor.
PYTEST = [sys.executable, "-m", "pytest", "-q", "--capture=sys"]


def run_stages(stages, at_once):
    """Run each named (command, environment), print its output, and return the names that failed."""

    def succeeds(name):
        command, environment = stages[name]
        start, merged = time.monotonic(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        result = subprocess.run(command, env=environment, **merged)
        text = result.stdout.decode(errors="replace")
        print(f"== {name} ({time.monotonic() - start:.0f} s)\n{text}", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(at_once) as pool:
        outcomes = dict(zip(stages, pool.map(succeeds, stages), strict=True))
    return [name for name, passed in outcomes.items() if not passed]


def finish(failed):
    sys.exit(f"failed: {'; '.join(failed)}" if failed else 0)
