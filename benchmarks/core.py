"""inv, solve, det and cholesky, on about a million elements of random Gaussian cells."""

from functools import partial
from typing import Any

import numpy as np

import cellwise as cw

from .harness import Case, Cases, Target, grid_cases, labelled
from .inputs import gaussian, inputs_for
from .peers import copy_floor, linalg_peers

ELEMENTS = 10**6
OPERATIONS = ("inv", "solve", "det", "cholesky")
LAYOUTS = {
    "axes first": lambda a: np.moveaxis(np.moveaxis(a, 0, -1).copy(), -1, 0),
    "strided": lambda a: np.pad(a, ((0, 0), (0, 1), (0, 1)))[:, :-1, :-1],
    "transposed": lambda a: a.mT,
}
SCALES = {"tiny": lambda a: a * 1e-10, "huge": lambda a: a * 1e10}


def check(operation: str, inputs: list[Any], result: Any) -> None:
    """The residual identity, on a sample of the cells."""
    sample = slice(None, None, max(len(result) // 50, 1)) if inputs[0].ndim > 2 else ...
    a, *rest, x = (np.asarray(v[sample], complex) for v in (*inputs, result))
    norm = partial(np.linalg.norm, ord=1, axis=(-2, -1))
    if operation == "det":
        in_range = (abs(x) > np.finfo(result.dtype).tiny) & np.isfinite(x) | np.isnan(x)
        error = np.where(in_range, abs(x / np.linalg.det(a) - 1) / np.linalg.cond(a), 0)
    elif operation == "cholesky":
        error = norm(x @ x.conj().mT - a) / norm(a)
    else:
        error = norm(a @ x - (rest[0] if rest else np.eye(a.shape[-1]))) / (norm(a) * norm(x))
    assert np.all(error <= 30 * a.shape[-1] * np.finfo(result.dtype).eps), operation


def _case(operation: str, inputs: list[Any]) -> Case:
    ours = partial(getattr(cw.linalg, operation), *inputs)
    return Case(
        ours,
        linalg_peers(operation, *inputs),
        partial(check, operation, inputs),
        cells=len(inputs[0]),
        floor=copy_floor(sum(x.nbytes for x in inputs) + ours().nbytes),
    )


def _batch(op: str, n: int, dtype: str, group: str, cells: int | None = None) -> Case:
    inputs = inputs_for(op, cells or ELEMENTS // n**2, n, dtype)
    return _case(op, [(LAYOUTS | SCALES).get(group, np.ascontiguousarray)(x) for x in inputs])


def _one_matrix() -> Case:
    a = gaussian((3, 3), "float64")
    return Case(
        partial(cw.linalg.inv, a), {"numpy": partial(np.linalg.inv, a)}, partial(check, "inv", [a])
    )


def _many_columns() -> Case:
    return _case("solve", [gaussian((8, 3, 3), "float64"), gaussian((8, 3, 262144), "float64", 1)])


def cases() -> Cases:
    yield {"op": "inv", "group": "one matrix"}, _one_matrix
    yield {"op": "solve", "group": "many columns"}, _many_columns
    grids = [
        (OPERATIONS, (*range(2, 33), 48, 64, 65, 96), ("float32", "float64"), ["sizes"]),
        (OPERATIONS, (3, 8), ["complex128"], ["complex"]),
        (["inv"], (3, 8), ["float64"], LAYOUTS),
        (OPERATIONS, [3], ["float32"], SCALES),
        (["inv"], [3], ["float64"], ["batch"], [10**k for k in range(7)]),
    ]
    yield from grid_cases(_batch, ("op", "n", "dtype", "group", "cells"), grids)


def _sizes(labels: Any, low: int, high: int) -> bool:
    return bool(labels["group"] == "sizes" and low <= labels["n"] <= high)


TARGETS = (
    Target(
        "inv, solve, cholesky at n = 2, 3, 4",
        lambda c: _sizes(c, 2, 4) and c["op"] != "det",
        40,
        14,
    ),
    Target(
        "inv, solve, cholesky at n = 2, 3, 4, against the time of 1.5 copies",
        lambda c: _sizes(c, 2, 4) and c["op"] != "det",
        least=1,
        ratio=lambda result: 1.5 * result.floor / result.seconds,
    ),
    Target("all four at n = 5 to 32", lambda c: _sizes(c, 5, 32), 9, 4),
    Target("det at n = 4", lambda c: _sizes(c, 4, 4) and c["op"] == "det", least=5),
    Target("det at n = 2, 3", lambda c: _sizes(c, 2, 3) and c["op"] == "det", 1, 0.5),
    Target("one 3×3 matrix", labelled(group="one matrix"), 1),
)
