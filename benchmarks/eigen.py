"""Eigen's fixed-size inverse, Cholesky, eigh and SVD, in float64 with one thread on each side.

It needs the package ``cmeel-eigen`` and a C++ compiler. Eigen is compiled for this processor, and
writes into results that are allocated once. Its inverses up to 4 × 4 do not pivot. Its eigh is the
iterative solver, since the closed form for 3 × 3 is not backward stable.
"""

import ctypes
import hashlib
import os
import shlex
import shutil
import subprocess
from functools import cache, partial
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import cellwise as cw

from . import core, decompositions
from .harness import Case, Cases, Run, Target
from .inputs import gaussian

SOURCE = Path(__file__).with_suffix(".cpp")
BUILD = Path(__file__).parents[1] / "build" / "eigen"
FLAGS = ("-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-w", "-shared", "-fPIC")
# The number of axes of each result's cells.
OPERATIONS = {"inv": (2,), "cholesky": (2,), "eigh": (1, 2), "svd": (2, 1, 2)}
ELEMENTS = 200_000


def _headers() -> Path | None:
    for package in metadata.distributions(name="cmeel-eigen"):
        for file in package.files or ():
            if file.match("Eigen/Core"):
                return Path(file.locate()).parents[1]
    return None


def _compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX") or "c++")


@cache
def _library() -> ctypes.CDLL:
    command = [*_compiler(), *FLAGS, f"-I{_headers()}"]
    # The predefined macros tell the compiler's version and the processor's features.
    macros = subprocess.check_output([*command, "-dM", "-E", "-xc++", os.devnull], text=True)
    key = (SOURCE.read_text(), FLAGS, metadata.version("cmeel-eigen"), sorted(macros.splitlines()))
    path = BUILD / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.so"
    if not path.exists():
        print(f"Compiling Eigen into {BUILD}, which takes about a minute, once.", flush=True)
        BUILD.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, SOURCE, "-o", unfinished], check=True)
        unfinished.replace(path)
    return ctypes.CDLL(str(path))


def _on_eigen(op: str, a: Any) -> Run:
    cells, n, _ = a.shape
    results = [np.empty((cells, *[n] * axes)) for axes in OPERATIONS[op]]
    pointers = (ctypes.c_void_p * len(results))(*(x.ctypes.data for x in results))
    batch = partial(_library().eigen_batch, list(OPERATIONS).index(op), n, ctypes.c_int64(cells))

    def run() -> Any:
        batch(a.ctypes, pointers)
        if op == "eigh":
            return results[0], results[1].mT
        if op == "svd":
            return results[0].mT, *results[1:]
        return results[0].mT if op == "cholesky" else results[0]

    return run


def _on_one_thread(op: str, a: Any) -> Any:
    before = cw.get_num_threads()
    cw.set_num_threads(1)
    try:
        return getattr(cw.linalg, op)(a)
    finally:
        cw.set_num_threads(before)


def _case(op: str, n: int) -> Case:
    cells = ELEMENTS // n**2
    a = gaussian((cells, n, n), "float64")
    if op in ("cholesky", "eigh"):
        a = a @ a.mT + np.eye(n)
    suite = core if op in core.OPERATIONS else decompositions
    check = partial(suite.check, op, [a])
    eigen = _on_eigen(op, a)
    check(eigen())
    return Case(partial(_on_one_thread, op, a), {"eigen": eigen}, check, cells=cells)


def cases() -> Cases:
    if _headers() is None:
        print("Eigen is left out: it needs `pip install cmeel-eigen`.")
    elif shutil.which(_compiler()[0]) is None:
        print(f"Eigen is left out: there is no compiler {_compiler()[0]!r}. Set CXX to one.")
    else:
        for op, n in product(OPERATIONS, range(2, 9)):
            yield {"op": op, "n": n, "dtype": "float64", "group": "eigen"}, partial(_case, op, n)


TARGETS = (Target("ahead of Eigen at n = 2 to 8, on one thread", lambda c: True, least=1),)
