"""The kinds of input of the suite `cliffs`.

A function names each argument by a letter. For cells of m×n these are:

    a   Gaussian, m×n                  T   Gaussian, n×m
    s   square, well conditioned       p   positive definite
    l   a lower triangle               i   pivots
    b   right-hand sides, m×k          v   a vector of m
    w   m weights                      t   the three diagonals of a tridiagonal matrix
    3   m·n vectors of 3               1   a vector of m, with no batch
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .cliffs_functions import Function
from .inputs import gaussian


class Kind(NamedTuple):
    name: str
    batch: tuple[int, ...]
    m: int
    n: int
    dtype: str = "float64"
    columns: int = 1
    """How many right-hand sides a matrix has."""


def kinds_for(function: Function) -> Iterator[Kind]:
    name, letters, limit = function.name, function.arguments, min(function.limit, 256)
    past, is_lone = limit + 1, name in ("outer", "multi_dot")
    pair = () if is_lone else (2,)
    if not is_lone:
        yield _small(function)
        yield Kind("limit", (8,), limit, limit)
    yield Kind("lone", (), past, past)
    yield Kind("huge", (), function.huge, function.huge)
    if name != "nearest_rotation":
        yield Kind("complex", pair, past, past, "complex128")
    yield Kind("integer", pair, past, past, "int64")
    yield Kind("tiny", pair, past, past, "float32")
    yield Kind("zeros", () if is_lone else (4,), past, past)
    if letters[0] in "aT" and "T" not in letters[1:]:
        is_full = function.options in ({"full_matrices": True}, {"mode": "complete"})
        batch, long = ((4,), 300) if is_full else ((20,), 1000)
        yield Kind("tall", batch, long, 5)
        yield Kind("long", (), 600 if is_full else 100_000, 4)
        if letters[0] == "a":
            yield Kind("wide", (), 8, 600 if is_full else 20_000)
    if "b" in letters or name == "solve_vector":
        yield Kind("shared", (), past, past, columns=1000)
    if "b" in letters:
        yield Kind("columns", (8,), limit, limit, columns=limit)
    if function.limit == limit and letters[0] in "spla" and "T" not in letters and limit <= 128:
        yield Kind("exempt", (), limit, limit)


def _small(function: Function) -> Kind:
    """SciPy takes a millisecond for each logarithm."""
    return Kind("small", (16 if function.name == "logm" else 200,), 4, 4)


def _matrix(letter: str, kind: Kind, seed: int) -> Any:
    batch, m, n, is_whole = kind.batch, kind.m, kind.n, kind.dtype == "int64"
    a = gaussian((*batch, m, n), "float64" if is_whole else kind.dtype, seed)
    if kind.name == "zeros":
        a = np.triu(np.tril(a, 3), -3)
    if letter in "aT":
        if kind.name == "zeros":  # A zero row in every cell, and one zero cell.
            a[..., m // 2, :] = a[0] = 0
        a = np.ascontiguousarray(a.mT) if letter == "T" else a
        return np.round(4 * a) if is_whole else a
    a = (a + a.mT.conj()) / 2 if letter == "p" else np.tril(a) if letter == "l" else a
    # The values are in a disc about the diagonal's, on the right of the imaginary axis.
    return np.round(a) + round(4 * n**0.5) * np.eye(n) if is_whole else a / n**0.5 + 3 * np.eye(n)


def argument(letter: str, kind: Kind, seed: int) -> Any:
    batch, m, n, dtype = kind.batch, kind.m, kind.n, kind.dtype
    if letter == "i":
        return np.broadcast_to(np.maximum(np.arange(m), m // 2), (*batch, m)).astype("int32")
    if letter == "w":
        weights = np.random.default_rng(seed).uniform(0.5, 1, (*batch, m))
        return weights.astype("float32" if dtype == "float32" else "float64")
    if letter in "aTspl":
        x = _matrix(letter, kind, seed)
    else:
        vectors = (kind.columns,) if kind.name == "shared" else batch
        shapes = {"b": (*batch, m, kind.columns), "v": (*vectors, m), "t": (*batch, 3, m)}
        shape = (shapes | {"3": (*batch, m * n, 3), "1": (m,)})[letter]
        x = 4 * gaussian(shape, "float64" if dtype == "int64" else dtype, seed)
        x = x + np.array([[0], [40], [0]]) if letter == "t" else x
    # Only the first is tiny, so that products and solutions stay in range.
    return (x * 1e-12 if kind.name == "tiny" and seed == 0 else x).astype(dtype)
