"""``python -m tests.sanitize [address] [thread]``: the core under GCC's sanitizers, on Linux.

Each build goes into an environment of its own, which borrows this one's other packages. It has the
instruction set that ``CELLWISE_ISA`` names, by default the baseline, which builds quickest.
"""

import os
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
# Forced inlining would instrument each helper once for every use, and take most of the time.
_QUICK_BUILD = "-O0 -g1 -Dalways_inline=unused -Dflatten=unused"
# An instrumented product spends up to a minute in one block, and only then looks for signals.
_TOO_SLOW = (
    "tests/abuse/test_concurrency.py::test_ctrl_c_ends_a_long_call_and_the_next_one_works[einsum]"
)


class Sanitizer(NamedTuple):
    flags: str
    runtime: str
    tests: list[str]
    mistake: str
    """Misuse that it must report, which shows that it is watching."""
    report: str


SANITIZERS = {
    "address": Sanitizer(
        "-fsanitize=address,undefined -fno-sanitize-recover=all",
        "libasan.so",
        [
            "conformance/test_contract.py",
            "tests/contraction/test_kernels.py",
            "tests/fusion/test_cpu.py",
            "tests/abuse/test_concurrency.py",
            "tests/acceleration/test_numpy_products.py",
            "-k",
            "not (torch or jax or strict or dask or library- or reference)",
        ],
        "cw.linalg.inv(np.lib.stride_tricks.as_strided(np.ones(900), (101, 3, 3), (72, 24, 8)))",
        "heap-buffer-overflow",
    ),
    "thread": Sanitizer(
        "-fsanitize=thread",
        "libtsan.so",
        ["tests/abuse/test_concurrency.py"],
        "x = np.ones((2000, 1, 1)); import concurrent.futures as f\n"
        "list(f.ThreadPoolExecutor(4).map(lambda _: cw.linalg.inv(x, out=x), range(400)))",
        "data race",
    ),
}


def build(name):
    """Return the environment's interpreter."""
    sanitizer, home = SANITIZERS[name], ROOT / "build" / f"sanitize-{name}"
    venv.create(home / "env", clear=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home / "env"}))
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    settings = {
        "build-dir": home / "cmake",
        "cmake.build-type": "Sanitize",
        "cmake.define.CMAKE_CXX_COMPILER": "g++",
        "cmake.define.CMAKE_CXX_FLAGS": f"{_QUICK_BUILD} {sanitizer.flags}",
        "cmake.define.CELLWISE_ISAS": os.environ.get("CELLWISE_ISA", "baseline"),
    }
    install = ["install", "--quiet", "--no-build-isolation", "--no-deps", "--target", packages]
    options = [f"-C{key}={value}" for key, value in settings.items()]
    subprocess.run([sys.executable, "-m", "pip", *install, *options, ROOT], check=True)
    return home / "env" / "bin" / "python"


def _library(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def passes(name):
    sanitizer, python = SANITIZERS[name], build(name)
    environment = {
        **os.environ,
        # The interpreter does not link the C++ runtime, whose exceptions the sanitizers intercept.
        "LD_PRELOAD": f"{_library(sanitizer.runtime)} {_library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0",  # The interpreter frees little at exit.
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TSAN_OPTIONS": "halt_on_error=1 die_after_fork=0 report_thread_leaks=0 "
        f'suppressions="{ROOT / "tests" / "tsan_suppressions.txt"}"',
        "OPENBLAS_NUM_THREADS": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    code = f"import numpy as np, cellwise as cw, cellwise._core\n{sanitizer.mistake}"
    control = subprocess.run([python, "-c", code], env=environment, capture_output=True, text=True)
    if sanitizer.report not in control.stderr:
        print(f"{name}: no {sanitizer.report} was reported for a planted one\n{control.stderr}")
        return False
    # A sanitizer ends the process, and would lose a report that pytest had captured.
    pytest = [
        python,
        "-m",
        "pytest",
        "-q",
        "--capture=sys",
        "-p",
        "no:cacheprovider",
        "--deselect",
        _TOO_SLOW,
    ]
    return subprocess.run([*pytest, *sanitizer.tests], env=environment, cwd=ROOT).returncode == 0


if __name__ == "__main__":
    names = sys.argv[1:] or list(SANITIZERS)
    if not set(names) <= set(SANITIZERS):
        sys.exit(__doc__)
    with ThreadPoolExecutor() as pool:
        outcomes = dict(zip(names, pool.map(passes, names), strict=True))
    print(*(f"{name}: {'clean' if ok else 'FAILED'}" for name, ok in outcomes.items()), sep="\n")
    sys.exit(not all(outcomes.values()))
