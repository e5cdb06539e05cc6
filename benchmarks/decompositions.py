"""Decompositions and matrix functions, on about a million elements of random Gaussian cells.

The peers take the same time for each cell, and would need minutes in all. So they are given a part
of the batch, which also fits their caches better.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.scipy.linalg
import numpy as np
import scipy.linalg
import torch

import cellwise as cw

from .core import ELEMENTS
from .harness import Case, Cases, Run, Target, grid_cases, labelled, parts
from .inputs import gaussian
from .peers import composed_peers, copy_floor, linalg_peers, on_jax, on_numpy, on_torch

MAIN = ("eigh", "svd", "qr")
FUNCTIONS = ("nearest_rotation", "logmh", "expm")


def _nearest_rotation(xp: Any, a: Any) -> Any:
    u, _, vh = xp.linalg.svd(a)
    q = u @ vh
    return q - (1 - xp.sign(xp.linalg.det(q)))[..., None, None] * u[..., -1:] * vh[..., -1:, :]


def _logmh(xp: Any, a: Any) -> Any:
    values, vectors = xp.linalg.eigh(a)
    return (vectors * xp.log(values)[..., None, :]) @ vectors.mT


def _lstsq(xp: Any, a: Any, b: Any) -> Any:
    return xp.linalg.pinv(a) @ b


COMPOSED: dict[str, Callable[..., Any]] = {
    "nearest_rotation": _nearest_rotation,
    "logmh": _logmh,
    "lstsq": _lstsq,
}


def _peers(op: str, *inputs: Any, **options: Any) -> dict[str, Run]:
    if op == "expm":
        return {
            "scipy": on_numpy(scipy.linalg.expm, *inputs),
            "torch": on_torch(torch.linalg.matrix_exp, *inputs),
            "jax": on_jax(jax.scipy.linalg.expm, *inputs),
        }
    if op not in COMPOSED:
        return linalg_peers(op, *inputs, **options)
    peers = composed_peers(COMPOSED[op], *inputs)
    return peers | ({"lstsq": on_torch(torch.linalg.lstsq, *inputs)} if op == "lstsq" else {})


def check(op: str, inputs: list[Any], result: Any) -> None:
    """On a sample of the cells: the residual of a factorisation, or else double precision."""
    sample = slice(None, None, max(len(inputs[0]) // 20, 1))
    wide = np.result_type(inputs[0], np.float64)
    a, *rest = (x[sample].astype(wide) for x in inputs)
    first, *others = (x[sample].astype(wide) for x in parts(result))
    norm = partial(np.linalg.norm, ord=1, axis=(-2, -1))
    sensitivity = 1
    if op == "eigh":
        got, expected = (others[0] * first[:, None, :]) @ others[0].conj().mT, a
    elif op == "svd":
        got, expected = (first * others[0][:, None, :]) @ others[1], a
    elif op == "qr":
        got, expected = first @ others[0], a
    else:
        exact = scipy.linalg.expm if op == "expm" else getattr(np.linalg, op, None)
        expected = COMPOSED[op](np, a, *rest) if op in COMPOSED else exact(a)
        got, expected = (x if x.ndim == 3 else x[..., None] for x in (first, expected))
        sensitivity = np.linalg.cond(a)
    bound = 30 * max(a.shape[-2:]) * np.finfo(inputs[0].dtype).eps * sensitivity
    assert np.all(norm(got - expected) <= bound * norm(expected)), op


def _case(op: str, n: int, dtype: str, group: str, m: int | None = None) -> Case:
    m = m or n
    cells = ELEMENTS // (m * n)
    a = gaussian((cells, m, n), dtype)
    if op in ("eigh", "eigvalsh"):
        a = a + a.conj().mT
    elif op == "logmh":
        a = np.einsum("cik,cjk->cij", a, a) + np.eye(n, dtype=dtype)
    inputs = [a, gaussian((cells, m, 1), dtype, 1)] if op == "lstsq" else [a]
    options = {"full_matrices": False} if op == "svd" else {}
    few = cells // (20 if n > 4 else 10)
    function = partial(getattr(cw.linalg, op), **options)
    one = function(*(x[:1] for x in inputs))
    written = cells * sum(x.nbytes for x in parts(one))
    return Case(
        partial(function, *inputs),
        _peers(op, *(x[:few] for x in inputs), **options),
        partial(check, op, inputs),
        cells=cells,
        floor=copy_floor(sum(x.nbytes for x in inputs) + written),
        peer_share=few / cells,
    )


def cases() -> Cases:
    real = ("float32", "float64")
    grids = [
        (MAIN, range(2, 33), real, ["sizes"]),
        (FUNCTIONS, [3], real, ["functions"]),
        (MAIN, (3, 8), ["complex128"], ["complex"]),
        (MAIN, [64], ["float64"], ["limit"]),
        (("eigvalsh", "svdvals", "pinv"), [3], ["float64"], ["others"]),
        (("svd", "qr"), [3], ["float64"], ["tall"], [11]),
        (("svd", "qr", "lstsq"), [7], ["float64"], ["tall"], [65]),
    ]
    yield from grid_cases(_case, ("op", "n", "dtype", "group", "m"), grids)


TARGETS = (
    Target("eigh, svd, qr at n = 2, 3, 4", lambda c: c["group"] == "sizes" and c["n"] <= 4, 55, 20),
    Target("the same at n = 5 to 32", lambda c: c["group"] == "sizes" and c["n"] > 4, 8, 1.2),
    Target("nearest_rotation, logmh, expm at n = 3", labelled(group="functions"), least=20),
)
