"""The checks that need no GPU, two at a time. Arguments go to pytest."""

import os
import sys

from tests.cuda.emulator.host import sanitizer_environment
from tests.cuda.files import KERNELS, LIBRARIES, TOOLS
from tests.cuda.stages import PYTEST, finish, run_stages


def stage(files, sanitizer=None):
    environment = sanitizer_environment(sanitizer) if sanitizer else os.environ
    return [*PYTEST, *files, *sys.argv[1:]], {**environment, "CELLWISE_TEST_CUDA": "emulator"}


if __name__ == "__main__":
    stages = {
        "kernels and launcher": stage(KERNELS),
        "NVRTC, planted faults, torch and JAX": stage(TOOLS + LIBRARIES),
        "kernels under ASan and UBSan": stage(KERNELS, "address"),
        "kernels under TSan": stage(KERNELS, "thread"),
    }
    finish(run_stages(stages, at_once=2))
