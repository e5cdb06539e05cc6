"""The stages of the GPU run, most important first, and the commands of each."""

import sys
from pathlib import Path
from typing import NamedTuple

from tests.cuda.files import KERNELS, LIBRARIES
from tests.cuda.stages import PYTEST

HERE = Path(__file__).parent
ROOT = HERE.parents[2]

# The setup and any one stage end within this many seconds, which leaves a margin to 8 minutes.
SECONDS = 450
SETUP = "setup"

# The groups of the benchmark that each stage times. A case with peers takes some 5 s, most of it in
# their slow routines and in JAX's compiler, and a fused one several times as long.
TIMED = {
    "time-solvers": ("bandwidth", "peers"),
    "time-decompositions": ("decompositions",),
    "time-fused": ("fused", "fused-backward"),
    "time-others": (
        *("calls", "graphs", "broadcast", "matrix-functions"),
        *("contractions", "snippets", "snippets-backward"),
    ),
}


class Command(NamedTuple):
    command: list
    vital: bool = False
    """Whether nothing can work if this fails."""


class Stage(NamedTuple):
    about: str
    steps: list[Command]


SESSION = [
    *PYTEST,
    *["-p", "no:cacheprovider", "-p", "xdist.plugin", "-p", "tests.cuda.gpu.journal"],
    f"--confcutdir={HERE.parent}",  # The files above need the compiled core.
    *["--continue-on-collection-errors", "--tb=short", "--show-capture=no", "-rfE"],
    # Another version of torch or JAX may warn of its own affairs. cellwise's warnings stay errors.
    *["-W", "default", "-W", "error::RuntimeWarning"],
]


def pytest_command(*arguments, alone=False, vital=False):
    """Tests run in workers, which are replaced if they die. Many workers spread NVRTC's work."""
    workers = ["-n1"] if alone else ["-nlogical", "--maxprocesses=16"]
    return Command([*SESSION, *workers, "--max-worker-restart=100", *arguments], vital)


def _benchmark(about):
    """Compile every kernel on all the cores, and then time with nothing else on the device."""
    file = HERE / "test_benchmark.py"
    steps = [
        pytest_command(f"{file}::test_on_a_small_batch"),
        pytest_command(f"{file}::test_timed", alone=True),
    ]
    return Stage(f"the benchmark of {about}", steps)


def stages(scratch):
    """`scratch` is a folder for the build, whose `site` the other steps import from."""
    build = [
        *[sys.executable, "-m", "pip", "install", f"--target={scratch}/site", ROOT],
        *["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"],
        *[f"-Cbuild-dir={scratch}/{{wheel_tag}}", "-Ccmake.define.CELLWISE_ISAS=baseline"],
    ]
    probe = HERE / "test_probe.py"
    return {
        SETUP: Stage(
            "build the package, and try it on each library; comes before any other stage",
            [
                Command(["rm", "-rf", scratch / "site"]),  # Or a failed build would leave the last.
                Command(build),
                pytest_command(
                    f"{probe}::test_cellwise_and_cupy_are_there", alone=True, vital=True
                ),
                pytest_command(probe, "-k", "not are_there", alone=True),
            ],
        ),
        "kernels": Stage("every kernel against its reference, on CuPy", [pytest_command(*KERNELS)]),
        "time-solvers": _benchmark("inv, solve and cholesky"),
        "time-decompositions": _benchmark("eigh, svd and qr"),
        "libraries": Stage(
            "streams, graphs and huge batches; every route on CuPy, torch and JAX",
            [
                pytest_command(HERE / "test_asynchrony.py", alone=True),
                pytest_command(*LIBRARIES, HERE / "test_conformance.py"),
            ],
        ),
        "time-fused": _benchmark("fused functions, and their backward passes"),
        "time-others": _benchmark(
            "warm calls, graphs, a broadcast solve, matrix functions, contractions and snippets"
        ),
        "sanitizers": Stage(
            "compute-sanitizer's memcheck, racecheck and synccheck",
            [pytest_command(HERE / "test_sanitizers.py", "--patience=0")],
        ),
    }
