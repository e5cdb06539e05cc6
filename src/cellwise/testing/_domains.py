"""The cells that each kind of operation takes: ordinary ones, hard ones and ones that must fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._model._typing import Array, Shape
from ._cells import (
    KINDS,
    adjoint,
    conditioned,
    definite,
    gaussian,
    hard_cells,
    one_large,
    two_close,
    with_spectrum,
)


@dataclass(frozen=True)
class Domain:
    """Its generators take a shape ``(count, *cell)``, a dtype and a seed."""

    ordinary: Callable[[Shape, str, int], Array]
    hard: Callable[[Shape, str, int], Iterator[Array]] = lambda *_: iter(())
    """Ill-conditioned and degenerate cells, a batch for each kind."""


def _eps(dtype: str) -> float:
    return float(np.finfo(dtype).eps)


def _tame(shape: Shape, dtype: str, seed: int) -> Array:
    return conditioned(shape, 10, dtype, seed)


def _of_kinds(kinds: Sequence[str], hermitian: bool = False) -> Callable[..., Iterator[Array]]:
    def cells(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
        count, m, n = shape
        for offset, kind in enumerate(kinds):
            yield hard_cells(kind, count, m, n, dtype, seed + offset, hermitian)
        yield with_spectrum(shape, two_close(min(m, n), _eps(dtype)), dtype, seed, hermitian)
        yield np.array([np.zeros((m, n)), np.eye(m, n), -np.eye(m, n), np.ones((m, n))])

    return cells


def _ill(shape: Shape, dtype: str, seed: int, hermitian: bool = False) -> Iterator[Array]:
    """Far enough from singular that every library agrees on the rank."""
    worst = 1 / (100 * max(shape[1:]) * _eps(dtype))
    for condition in (worst**0.5, worst):
        yield conditioned(shape, condition, dtype, seed, hermitian)
        yield with_spectrum(shape, one_large(min(shape[1:]), condition), dtype, seed + 2, hermitian)
    yield np.eye(shape[1], shape[2])[None]


def _invertible(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    count, n, _ = shape
    rng = np.random.default_rng(seed)
    permutations = np.array([np.eye(n)[rng.permutation(n)] for _ in range(count)])
    permutations[0] = np.eye(n)[::-1]
    yield permutations
    small_pivot = permutations + gaussian(shape, dtype, seed) / (8 * n)
    small_pivot[permutations[:, 0, 0] == 0, 0, 0] = _eps(dtype)
    yield small_pivot
    yield from _ill(shape, dtype, seed)


def _definite(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    yield from _ill(shape, dtype, seed, hermitian=True)
    repeated = np.random.default_rng(seed).integers(1, 3, shape[:2])
    yield with_spectrum(shape, repeated, dtype, seed, hermitian=True)


def _projectors(shape: Shape, dtype: str, seed: int) -> Array:
    values = np.random.default_rng(seed).integers(0, 2, shape[:2])
    return with_spectrum(shape, values, dtype, seed, hermitian=True)


def _semidefinite(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    yield from _definite(shape, dtype, seed)
    yield _projectors(shape, dtype, seed)


def _with_zero_lines(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    """Rounding cannot blur the rank of these, so it does not depend on the default tolerance."""
    yield from _ill(shape, dtype, seed)
    count, m, n = shape
    for rank in {0, min(m, n) // 2, min(m, n) - 1}:
        x = np.zeros(shape, dtype)
        x[:, :rank, :rank] = _tame((count, rank, rank), dtype, seed)
        yield x


def _with_gap(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    """No singular value is near `GAP_TOLERANCE` times the largest."""
    values = np.random.default_rng(seed).choice([0, 1e-4, 0.3, 1], (shape[0], min(shape[1:])))
    values[:, 0] = 1
    yield with_spectrum(shape, values, dtype, seed)


def _exponents(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    """Cells whose exponential has a condition number of about their norm."""
    x = _tame(shape, dtype, seed)
    yield x * np.geomspace(1e-9, 4, shape[0])[:, None, None]
    yield 20 * (x - adjoint(x))
    yield np.triu(x, 1)
    yield -50 * conditioned(shape, 1e4, dtype, seed, definite=True)


def _right_of_zero(shape: Shape, dtype: str, seed: int) -> Array:
    return (_tame(shape, dtype, seed) / 2 + np.eye(shape[-1])).astype(dtype)


def _off_the_negative_axis(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    """Defective cells, repeated values, turns by nearly π, and values of very different sizes."""
    n, basis = shape[-1], np.linalg.qr(gaussian(shape, dtype, seed)).Q
    turn = np.eye(n)
    if n > 1:
        turn[:2, :2] = [[np.cos(3), -np.sin(3)], [np.sin(3), np.cos(3)]]
    for form in 2 * np.eye(n) + np.eye(n, k=1), turn:
        yield np.array([form, form.T])
        yield basis @ form @ adjoint(basis)
    yield np.eye(n) + gaussian(shape, dtype, seed) * _eps(dtype) ** 0.5
    yield from _definite(shape, dtype, seed)


def _with_square_roots(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    yield from _off_the_negative_axis(shape, dtype, seed)
    yield _projectors(shape, dtype, seed)
    yield np.array([np.zeros(shape[1:]), np.ones(shape[1:])])


def pivots(shape: Shape, seed: int) -> Array:
    """Entry k of each cell is one of k to n - 1."""
    return np.random.default_rng(seed).integers(np.arange(shape[-1]), shape[-1], shape, "int32")


def _triangular(upper: bool) -> Domain:
    def factor(x: Array) -> Array:
        r = np.linalg.qr(x).R  # It has the singular values of x.
        r = r * np.sign(np.diagonal(r, axis1=-2, axis2=-1).real)[..., None]
        return r if upper else adjoint(r)

    return Domain(lambda *given: factor(_tame(*given)), lambda *given: map(factor, _ill(*given)))


GAP_TOLERANCE = 1e-2
_UNSCALED = [kind for kind in KINDS if kind not in ("huge", "tiny")]

NUMBERS = Domain(gaussian)
GENERAL = Domain(_tame, _of_kinds(_UNSCALED))
HERMITIAN = Domain(definite, _of_kinds(_UNSCALED, hermitian=True))
# LAPACK balances a graded cell before it finds eigenvectors, which spoils their residual.
BALANCED = Domain(_tame, _of_kinds(["gaussian", "repeated", "rank-deficient", "sparse integers"]))
INVERTIBLE = Domain(_tame, _invertible)
DEFINITE = Domain(definite, _definite)
SEMIDEFINITE = Domain(definite, _semidefinite)
CLEAR_RANK = Domain(_tame, _with_zero_lines)
GAPPED = Domain(_tame, _with_gap)
TAME = Domain(_tame)
EXPONENTS = Domain(_tame, _exponents)
WITH_LOGARITHM = Domain(_right_of_zero, _off_the_negative_axis)
WITH_ROOT = Domain(_right_of_zero, _with_square_roots)
LOWER, UPPER = _triangular(upper=False), _triangular(upper=True)


def singular(x: Array) -> Array:
    """The same cells with a zero row, so that every elimination meets a zero pivot."""
    return np.where(np.arange(x.shape[-2])[:, None] == x.shape[-2] // 2, 0, x)


def indefinite(x: Array) -> Array:
    """The same cells with a negative last diagonal entry, so that they fail late."""
    x = x.copy()
    x[..., -1, -1] = -1
    return x
