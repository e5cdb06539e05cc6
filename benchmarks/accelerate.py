"""Unchanged code under `cw.accelerate`: whole jobs, and the calls that it must leave alone."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import torch

from . import accelerate_jobs, fusion_functions
from .fusion_functions import Arrays, Job
from .harness import Cases, Target, labelled
from .inputs import gaussian
from .unchanged import Unchanged

TARGETS = (
    Target("whole jobs", labelled(group="jobs"), mean=4, least=1.3),
    Target("a loop over single matrices", labelled(group="loop"), least=0.9),
    Target("one large matrix", labelled(group="large"), least=0.9),
)

JOBS = accelerate_jobs.JOBS | fusion_functions.MAIN
LOOP = 1000
"""How many 3×3 matrices a loop visits."""
LARGE = 500
"""The size of the large matrix."""

# Each looks its function up when it is called, as a program does: a hook may have replaced it.
_CALLS: dict[tuple[str, str], Callable[[Any, Any], Any]] = {
    ("numpy", "@"): operator.matmul,
    ("numpy", "inv"): lambda a, b: np.linalg.inv(a),
    ("numpy", "solve"): lambda a, b: np.linalg.solve(a, b),
    ("numpy", "eigvalsh"): lambda a, b: np.linalg.eigvalsh(a),
    ("numpy", "einsum"): lambda a, b: np.einsum("ij,jk->ik", a, b),
    ("torch", "@"): operator.matmul,
    ("torch", "inv"): lambda a, b: torch.linalg.inv(a),
    ("torch", "solve"): lambda a, b: torch.linalg.solve(a, b),
    ("torch", "einsum"): lambda a, b: torch.einsum("ij,jk->ik", a, b),
    ("torch", "+"): operator.add,  # A hook that sees every operation would show here.
    ("scipy", "inv"): lambda a, b: scipy.linalg.inv(a),
    ("scipy", "solve"): lambda a, b: scipy.linalg.solve(a, b),
    ("scipy", "eigvalsh"): lambda a, b: scipy.linalg.eigvalsh(a),
}


def _whole(job: Job) -> Unchanged:
    return Unchanged(partial(job.function, *job.inputs()), job.tolerance, job.cells)


def _one_by_one(library: str, name: str, count: int, n: int) -> Unchanged:
    call = _CALLS[library, name]
    a = gaussian((count, n, n), "float64") + 2 * n * np.eye(n)
    b = gaussian((count, n, n), "float64", 1)
    convert = torch.from_numpy if library == "torch" else np.asarray
    pairs = [*zip(convert(a), convert(b), strict=True)]

    def run() -> Arrays:
        for x, y in pairs:
            result = call(x, y)
        return (np.asarray(result),)

    return Unchanged(run, 1e-12, count)


def cases() -> Cases:
    for name, job in JOBS.items():
        yield {"group": "jobs", "job": name}, partial(_whole, job)
    for group, count, n in ("loop", LOOP, 3), ("large", 1, LARGE):
        for library, name in _CALLS:
            labels = {"group": group, "library": library, "op": name}
            yield labels, partial(_one_by_one, library, name, count, n)
