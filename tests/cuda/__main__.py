"""The checks that need no GPU, two at a time. Arguments go to pytest."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.cuda.emulator.host import sanitizer_environment

HERE = Path(__file__).parent
# Tests of the tools. The rest run kernels, and so are worth running under the sanitizers too.
TOOLS = [HERE / "test_emulator.py", HERE / "test_nvrtc.py"]
KERNELS = [path for path in sorted(HERE.glob("test_*.py")) if path not in TOOLS]

STAGES = {
    "kernels and launcher": (KERNELS, os.environ),
    "NVRTC and the emulator's own tests": (TOOLS, os.environ),
    "kernels under ASan and UBSan": (KERNELS, sanitizer_environment("address")),
    "kernels under TSan": (KERNELS, sanitizer_environment("thread")),
}


def run(stage):
    files, environment = STAGES[stage]
    # A sanitizer ends the process, and its report would be lost if pytest held the descriptor.
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", *files, *sys.argv[1:]]
    start = time.monotonic()
    result = subprocess.run(
        command,
        env={**environment, "CELLWISE_TEST_CUDA": "emulator"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(f"== {stage} ({time.monotonic() - start:.0f} s)\n{result.stdout}", flush=True)
    return result.returncode


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        codes = list(pool.map(run, STAGES))
    failed = [stage for stage, code in zip(STAGES, codes, strict=True) if code]
    sys.exit(f"failed: {'; '.join(failed)}" if failed else 0)
