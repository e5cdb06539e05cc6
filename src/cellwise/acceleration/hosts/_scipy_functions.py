"""SciPy's functions on the kernels. Each has those of SciPy's parameters that it can honour."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from ... import linalg
from ..._model._typing import Array, Shape
from .. import _gains
from .._cells import compute
from .._verdicts import Left, Verdict, require
from ._numpy_linalg import all_finite

LEAST_CELLS = 32
"""The fewest cells of a call that is taken, for the functions that SciPy loops over in Python."""


class Batch:
    """The array arguments of one call."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.shape: Shape = ()
        self._ranks: dict[int, int] = {}

    def add(self, x: Any, rank: int) -> Array:
        require(type(x) is np.ndarray, Verdict.NOT_PLAIN)
        require(x.ndim >= rank and x.size, Verdict.INVALID)
        try:
            self.shape = np.broadcast_shapes(self.shape, x.shape[: x.ndim - rank])
        except ValueError:
            raise Left(Verdict.INVALID) from None
        self.arrays.append(x)
        self._ranks[id(x)] = rank
        return x

    def matrices(self, x: Any, rank: int = 2) -> Array:
        """SciPy's promotion of mixed or integer dtypes differs between its functions."""
        x = self.add(x, rank)
        require(x.dtype.char in "fdFD" and x.dtype == self.arrays[0].dtype, Verdict.DTYPE)
        return x

    def right_side(self, b: Any) -> Array:
        return self.matrices(b, 1 if getattr(b, "ndim", None) == 1 else 2)

    def first_cell(self, value: Any) -> Any:
        """An argument, with every batch axis cut to one."""
        if isinstance(value, tuple | list):
            return tuple(map(self.first_cell, value))
        rank = self._ranks.get(id(value))
        return value if rank is None else value[(*[slice(1)] * (value.ndim - rank), ...)]


FUNCTIONS: dict[str, Callable[..., list[Array]]] = {}


def _serves(function: Callable[..., list[Array]]) -> Callable[..., list[Array]]:
    FUNCTIONS[function.__name__] = function
    return function


def _flag(value: Any) -> bool:
    require(
        isinstance(value, bool | np.bool_) or (type(value) is int and value in (0, 1)),
        Verdict.OPTION,
    )
    return bool(value)


def _choice(value: Any, *known: Any) -> Any:
    require(isinstance(value, str | int | None) and value in known, Verdict.OPTION)
    return value


def _pair(value: Any) -> Any:
    require(isinstance(value, tuple | list) and len(value) == 2, Verdict.INVALID)
    return value


def _triangle(a: Array, lower: Any) -> Array:
    """A mask of the triangle that is read."""
    require(a.shape[-1] == a.shape[-2], Verdict.INVALID)
    mask = np.tri(a.shape[-1], dtype=bool)
    return mask if _flag(lower) else mask.T


def _lower(a: Array, lower: Any) -> Array:
    """A Hermitian matrix, of which the kernels read the lower triangle."""
    return a if _flag(lower) else a.mT.conj()


def _hermitian(a: Array, lower: Any) -> Array:
    whole = np.where(_triangle(a, lower), a, a.mT.conj())
    return (
        np.where(np.eye(a.shape[-1], dtype=bool), a.real, whole) if a.dtype.kind == "c" else whole
    )


def _as_assumed(a: Array, assume_a: Any, lower: Any) -> Array:
    kind = _choice(assume_a, None, "gen", "general", "sym", "her", "pos")
    if kind is None and not _gains.takes_all():  # SciPy finds diagonal cells, and only divides.
        first = a[(0,) * (a.ndim - 2)]
        require(np.count_nonzero(first) > np.count_nonzero(first.diagonal()), Verdict.UNUSUAL)
    if kind == "pos":
        require(all_finite(*compute("cholesky", [a], (not _flag(lower),))), Verdict.UNUSUAL)
    if kind == "sym":
        return np.where(_triangle(a, lower), a, a.mT)
    return _hermitian(a, lower) if kind in ("her", "pos") else a


def _well_conditioned_inverse(a: Array) -> Array:
    """SciPy warns where its estimate of the condition number, in one of these norms, is 1 / eps."""
    (inverse,) = compute("inv", [a])
    for order in (1, np.inf):
        size, info = linalg.matrix_norm(inverse, ord=order), np.finfo(a.dtype)
        condition = linalg.matrix_norm(a, ord=order) * size
        require(
            ((condition < 0.25 / info.eps) & (size < info.max * info.eps)).all(), Verdict.UNUSUAL
        )
    return inverse


@_serves
def inv(batch: Batch, a: Any, assume_a: Any = None, lower: Any = False) -> list[Array]:
    """By way of the transpose: it is inv(a) @ a that SciPy brings closest to the identity."""
    return [_well_conditioned_inverse(_as_assumed(batch.matrices(a), assume_a, lower).mT).mT]


@_serves
def solve(batch: Batch, a: Any, b: Any, lower: Any = False, assume_a: Any = None) -> list[Array]:
    a, b = _as_assumed(batch.matrices(a), assume_a, lower), batch.right_side(b)
    _well_conditioned_inverse(a)
    return compute("solve", [a, b])


@_serves
def det(batch: Batch, a: Any) -> list[Array]:
    """In double precision, whose range SciPy's product of the pivots has."""
    a = batch.matrices(a)
    return compute("det", [np.asarray(a, np.promote_types(a.dtype, "d"))])


@_serves
def solve_triangular(
    batch: Batch, a: Any, b: Any, trans: Any = 0, lower: Any = False
) -> list[Array]:
    a, b, upper = batch.matrices(a), batch.right_side(b), not _flag(lower)
    if _choice(trans, 0, 1, 2, "N", "T", "C") not in (0, "N"):
        a, upper = a.mT if trans in (1, "T") else a.mT.conj(), not upper
    return compute("solve_triangular", [a, b], (upper,))


@_serves
def cholesky(batch: Batch, a: Any, lower: Any = False) -> list[Array]:
    return compute("cholesky", [batch.matrices(a)], (not _flag(lower),))


@_serves
def cho_factor(batch: Batch, a: Any, lower: Any = False) -> list[Array]:
    (factor,) = cholesky(batch, a, lower)
    if _keeps_other_triangle():
        factor = np.where(_triangle(a, lower), factor, a)
    return [factor, np.full(batch.shape, lower)]


@functools.cache
def _keeps_other_triangle() -> bool:
    """Before SciPy 1.18 it holds the input's entries, and from then zeros."""
    return bool(scipy.linalg.cho_factor(np.array([[2.0, 1], [1, 2]]))[0][1, 0])


@_serves
def cho_solve(batch: Batch, c_and_lower: Any, b: Any) -> list[Array]:
    factor, lower = _pair(c_and_lower)
    factor, b = batch.matrices(factor), batch.right_side(b)
    if type(lower) is np.ndarray and lower.size:  # cho_factor gives one for each cell.
        require((lower == lower.flat[0]).all(), Verdict.OPTION)
        lower = lower.flat[0]
    return compute("cho_solve", [factor, b], (not _flag(lower),))


@_serves
def lu_factor(batch: Batch, a: Any) -> list[Array]:
    factors, pivots = compute("lu_factor", [batch.matrices(a)])
    require(factors.diagonal(0, -2, -1).all(), Verdict.UNUSUAL)
    return [factors, pivots]


@_serves
def lu_solve(batch: Batch, lu_and_piv: Any, b: Any) -> list[Array]:
    factors, pivots = _pair(lu_and_piv)
    factors, pivots, b = batch.matrices(factors), batch.add(pivots, 1), batch.right_side(b)
    require(pivots.dtype.kind == "i", Verdict.DTYPE)
    return compute("lu_solve", [factors, b, pivots])


@_serves
def eigh(
    batch: Batch, a: Any, b: Any = None, lower: Any = True, eigvals_only: Any = False
) -> list[Array]:
    arrays = [_lower(batch.matrices(x), lower) for x in ([a] if b is None else [a, b])]
    name = "eigvalsh" if _flag(eigvals_only) else "eigh"
    return compute(name if b is None else f"generalised_{name}", arrays)


@_serves
def eigvalsh(batch: Batch, a: Any, b: Any = None, lower: Any = True) -> list[Array]:
    return eigh(batch, a, b, lower, True)


def _general(batch: Batch, a: Any) -> Array:
    """A few cells are left at any `min_batch`: code for those often counts on LAPACK's order."""
    a = batch.matrices(a)
    require(math.prod(batch.shape) >= LEAST_CELLS, Verdict.FEW_CELLS)
    return a


@_serves
def eig(batch: Batch, a: Any) -> list[Array]:
    values, vectors = compute("eig", [_general(batch, a)])
    return [values, vectors if a.dtype.kind == "c" or values.imag.any() else vectors.real]


@_serves
def eigvals(batch: Batch, a: Any) -> list[Array]:
    return compute("eigvals", [_general(batch, a)])


@_serves
def svd(batch: Batch, a: Any, full_matrices: Any = True, compute_uv: Any = True) -> list[Array]:
    name = "svd_full" if _flag(full_matrices) else "svd"
    return compute(name if _flag(compute_uv) else "svdvals", [batch.matrices(a)])


@_serves
def svdvals(batch: Batch, a: Any) -> list[Array]:
    return svd(batch, a, compute_uv=False)


@_serves
def qr(batch: Batch, a: Any, mode: Any = "full") -> list[Array]:
    name = "qr" if _choice(mode, "full", "economic", "r") == "economic" else "qr_complete"
    q, r = compute(name, [batch.matrices(a)])
    k = min(a.shape[-2:])
    signs = _lapacks_signs(q[..., :k])
    q[..., :k] *= signs[..., None, :]
    r[..., :k, :] *= signs[..., None]
    return [np.triu(r)] if mode == "r" else [q, np.triu(r)]  # `triu` puts 0 for -0.


def _lapacks_signs(q: Array) -> Array:
    """The signs that LAPACK gives R's diagonal, as in ``qr_multiply`` and the pivoted ``qr``.

    A reflector gives its column the sign opposite to its first entry's. They are the pivots in
    eliminating Q - diag(signs) (Ballard et al., "Reconstructing Householder vectors", 2015).
    """
    rest, signs = q, []
    for _ in range(q.shape[-1]):
        pivot, below = rest[..., 0, 0], rest[..., 1:, 0]
        reflects = below.any(axis=-1) | (pivot.imag != 0)
        signs.append(np.where(reflects == (pivot.real >= 0), -1, 1))
        multipliers = below / np.where(reflects, pivot - signs[-1], 1)[..., None]
        rest = rest[..., 1:, 1:] - multipliers[..., None] * rest[..., :1, 1:]
    return np.stack(signs, axis=-1)


@_serves
def pinv(batch: Batch, a: Any, rtol: Any = None) -> list[Array]:
    a = batch.matrices(a)
    require(rtol is None or (isinstance(rtol, float) and rtol >= 0), Verdict.OPTION)
    default = max(a.shape[-2:]) * np.finfo(a.dtype).eps
    return compute("pinv", [a, np.array(default if rtol is None else rtol, float)])


@_serves
def pinvh(batch: Batch, a: Any, rtol: Any = None, lower: Any = True) -> list[Array]:
    return pinv(Batch(), _hermitian(batch.matrices(a), lower), rtol)


@_serves
def lstsq(batch: Batch, a: Any, b: Any) -> list[Array]:
    """Only for cells of clearly full rank: the form of SciPy's residuals depends on the rank."""
    a, b = batch.matrices(a), batch.right_side(b)
    (m, n), (values,) = a.shape[-2:], compute("svdvals", [a])
    require((values[..., -1] > 100 * np.finfo(a.dtype).eps * values[..., 0]).all(), Verdict.UNUSUAL)
    (x,) = compute("lstsq", [a, b, np.array(0.0)])
    residuals = np.empty((*batch.shape, 0), a.dtype)
    if m > n:
        errors = abs((linalg.matvec if b.ndim == 1 else linalg.matmul)(a, x) - b)
        residuals = np.asarray((errors * errors).sum(-min(b.ndim, 2)))
    values = np.broadcast_to(values, (*batch.shape, min(m, n))).copy()
    return [x, residuals, np.full(batch.shape, min(m, n)), values]


@_serves
def polar(batch: Batch, a: Any) -> list[Array]:
    return compute("polar", [batch.matrices(a)])


@_serves
def expm(batch: Batch, A: Any) -> list[Array]:
    return compute("expm", [batch.matrices(A)])


@_serves
def sqrtm(batch: Batch, A: Any) -> list[Array]:
    """SciPy warns of a singular matrix. Where its root would turn complex, the kernel gives NaN."""
    _well_conditioned_inverse(batch.matrices(A))
    (root,) = compute("sqrtm", [A])
    if A.dtype.kind == "c":  # On the negative axis, SciPy's branch follows the sign of a zero.
        (values,) = compute("eigvals", [root])
        require((values.real > 1e-3 * abs(values)).all(), Verdict.UNUSUAL)
    return [root]


@_serves
def logm(batch: Batch, A: Any) -> list[Array]:
    """SciPy warns if the result's exponential is off by 1000 of float64's eps, whatever the dtype,
    and makes a complex result real where it can."""
    require(batch.matrices(A).dtype.char == "d", Verdict.DTYPE)
    _well_conditioned_inverse(A)
    (logarithm,) = compute("logm", [A])
    error = linalg.matrix_norm(compute("expm", [logarithm])[0] - A, ord=1)
    require(
        (error < 500 * np.finfo(float).eps * linalg.matrix_norm(A, ord=1)).all(), Verdict.UNUSUAL
    )
    return [logarithm]


@_serves
def solve_sylvester(batch: Batch, a: Any, b: Any, q: Any) -> list[Array]:
    return compute("solve_sylvester", [*map(batch.matrices, (a, b, q))])
