"""TSan notices when a barrier is taken out of one of the real drivers."""

import subprocess
import sys

import pytest

from tests.cuda.emulator.host import sanitizer_environment

SCRIPT = """
import sys
import tests.cuda.conftest
from tests.cuda.cases import Case
from tests.cuda.emulator import host

header, index, n = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
for_the_host = host._for_the_host

def without_the_barrier(source):
    at = source.index(f'#line 1 "{header}"')
    for _ in range(index + 1):
        at = source.index("__syncwarp()", at + 1)
    return for_the_host(source[:at] + source[at:].replace("__syncwarp()", "(void)0", 1))

host._for_the_host = without_the_barrier
Case("inv", "float32", n).check()
"""


@pytest.mark.parametrize(
    ("header", "index", "n"),
    [("cuda/threads.hpp", 0, 3), ("cuda/threads.hpp", 1, 3), ("cuda/team.hpp", 1, 9)],
)
def test_a_missing_barrier_is_caught(header, index, n):
    command = [sys.executable, "-c", SCRIPT, header, str(index), str(n)]
    environment = sanitizer_environment("thread")
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode != 0
    assert "data race" in result.stderr
    assert header in result.stderr
