"""The emulator notices each kind of fault when it is planted in one of the real kernels."""

import re
import subprocess
import sys

import pytest

from tests.cuda.emulator.host import sanitizer_environment

SCRIPT = """
import sys
import tests.cuda.conftest
from tests.cuda import awkward
from tests.cuda.cases import Case
from tests.cuda.emulator import host

name, n, header, right, wrong = sys.argv[1:]
for_the_host = host._for_the_host

def with_the_fault(source):
    at = source.index(right, source.index(f'#line 1 "{header}"'))
    return for_the_host(source[:at] + wrong + source[at + len(right):])

host._for_the_host = with_the_fault
case = Case(name, "float64", int(n))
case.run(case.on_device(awkward.awkward_inputs(case)), "cuda")
"""
TEAMWORK = "cellwise/teamwork.hpp"
RACE, DIVERGENCE, OUTSIDE = "data race", "never reach|wait at different", "outside its matrix"

# The operation, the size, the header, its text, what replaces that, and the report.
FAULTS = {
    "threads do not wait for their inputs": (
        "inv",
        3,
        "cuda/threads.hpp",
        "__syncwarp();  // The in",
        ";//",
        RACE,
    ),
    "threads do not wait for their results": (
        "inv",
        3,
        "cuda/threads.hpp",
        "__syncwarp();  // The out",
        ";//",
        RACE,
    ),
    "rows do not wait for their tile": ("inv", 9, "cuda/team.hpp", "__syncwarp();\n  }", "}", RACE),
    "no barrier before a section": (
        "qr",
        9,
        TEAMWORK,
        "__syncwarp(team_mask());  // The o",
        ";//",
        RACE,
    ),
    "no barrier after a section": (
        "qr",
        9,
        TEAMWORK,
        "__syncwarp(team_mask());  // They",
        ";//",
        RACE,
    ),
    "every lane writes": ("eigvalsh", 9, "cellwise/deflation.hpp", "CW_ONCE sweep", "sweep", RACE),
    "a lane reads another's step": (
        "eigvalsh",
        9,
        "cellwise/tridiagonal.hpp",
        "tau * w(i));\n",
        "tau * w(0));\n",
        RACE,
    ),
    "teams overlap": (
        "qr",
        9,
        "cuda/shared.hpp",
        "kTeamLanes * kBytes",
        "kTeamLanes * (kBytes / 32 * 16)",
        RACE,
    ),
    "teams wait for each other": (
        "eigvalsh",
        9,
        TEAMWORK,
        "return ~0u >> (32",
        "return ~0u | ~0u >> (32",
        DIVERGENCE,
    ),
    "a lane skips a shuffle": (
        "qr",
        9,
        TEAMWORK,
        "= team_exchange(value, bit)",
        "= team_lane() ? team_exchange(value, bit) : value",
        DIVERGENCE,
    ),
    "lanes do not join what they found": (
        "expm",
        9,
        "cellwise/matrix.hpp",
        "team_all(finite)",
        "finite",
        DIVERGENCE,
    ),
    "a section within a section": (
        "qr",
        9,
        "cellwise/qr.hpp",
        "q(i, k) = -weight * a(i, k)",
        "put(q(i, k), -weight * a(i, k))",
        DIVERGENCE,
    ),
    "a read past a matrix in scratch": (
        "qr",
        9,
        "cellwise/qr.hpp",
        "-weight * a(i, k)",
        "-weight * a(i + 1, k)",
        OUTSIDE,
    ),
    "a read past the batch": (
        "qr",
        9,
        "cuda/shared.hpp",
        "? begin + each : count",
        "? begin + each : count + 1",
        "heap-buffer-overflow",
    ),
    "too little scratch": (
        "qr",
        9,
        "cuda/shared.hpp",
        "), kScratchBytes}",
        "), kScratchBytes / 2}",
        "trapped",
    ),
}
SANITIZERS = {RACE: "thread", "heap-buffer-overflow": "address"}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_is_caught(fault):
    *arguments, report = FAULTS[fault]
    environment = sanitizer_environment(SANITIZERS[report]) if report in SANITIZERS else None
    command = [sys.executable, "-c", SCRIPT, *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode != 0
    assert re.search(report, result.stderr), result.stderr[-2000:]
