"""The tests of the kernels' drivers, under compute-sanitizer."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cuda.files import HERE
from tests.cuda.gpu.agenda import SESSION


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize(
    "tests",
    [
        "contract",
        "contraction",
        "snippets",
        "fusion",
        "shared",
        "fused_teams",
        "broadcast",
        "vectors",
    ],
)
def test_the_tool_finds_no_fault(tool, tests):
    assert shutil.which("compute-sanitizer"), "compute-sanitizer is not on the PATH"
    command = [
        *["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"],
        "--launch-timeout=0",  # Python imports for a while before it first calls CUDA.
        "--report-api-errors=no",  # The runtime probes the driver, and CuPy raises for the rest.
        *[*SESSION, "--patience=0", HERE / f"test_{tests}.py"],
    ]
    environment = os.environ | {"CELLWISE_TEST_NO_POOL": "1"}
    del environment["PYTEST_XDIST_WORKER"]
    # Straight to the stage's log, which is a worker's stderr, so that a time-out keeps it.
    assert subprocess.run(command, env=environment, stdout=sys.__stderr__).returncode == 0
