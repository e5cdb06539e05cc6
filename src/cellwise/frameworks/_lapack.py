"""A library's LAPACK, as functions of NumPy arrays.

Looking at a matrix costs NumPy a fraction of what it costs torch. So the checks around a routine
are written once, in NumPy, while the routine itself is the one that the user would have called.
For a failed cell each gives NaN, or raises the library's ``LinAlgError``.
"""

import functools
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._model._typing import Array

_UFUNCS = import_module("numpy.linalg._umath_linalg")


class Unavailable(Exception):
    """The routine is SciPy's, which is not installed."""


@functools.cache
def scipy_routine(name: str, dtype: np.dtype[Any]) -> Callable[..., Any]:
    """A routine of BLAS or LAPACK that NumPy lacks, for one matrix. `name` has no prefix."""
    if find_spec("scipy") is None:
        raise Unavailable
    linalg = import_module("scipy.linalg")
    find = linalg.get_blas_funcs if name in ("gemm", "trsm", "trsv") else linalg.get_lapack_funcs
    routine: Callable[..., Any] = find(name, dtype=dtype)
    return routine


def cell_by_cell(routine: Callable[..., tuple[Array, ...]], *arrays: Array) -> tuple[Array, ...]:
    """Call a routine of single cells. The first array has matrices, and all have its batch."""
    batch = arrays[0].shape[:-2]
    if not batch:
        return routine(*arrays)
    flat = [x.reshape(-1, *x.shape[len(batch) :]) for x in arrays] if batch[1:] else arrays
    results = [_stacked(parts) for parts in zip(*map(routine, *flat), strict=True)]
    return tuple([x.reshape(*batch, *x.shape[1:]) for x in results] if batch[1:] else results)


def _stacked(cells: tuple[Array, ...]) -> Array:
    """Matrices in column order stay so, which saves transposing them."""
    if cells[0].ndim == 2 and not cells[0].flags.c_contiguous:
        return np.array([x.T for x in cells]).mT
    return np.array(cells)


def _substitute(t: Array, b: Array, upper: bool) -> Array:
    """BLAS wants column order, and an array in row order is its own transpose in that."""
    flipped = not t.flags.f_contiguous
    t, lower = t.T if flipped else t, upper == flipped
    if b.shape[1] == 1:
        return scipy_routine("trsv", t.dtype)(t, b[:, 0], lower=lower, trans=flipped)[:, None]
    trsm = scipy_routine("trsm", t.dtype)
    if b.flags.f_contiguous:
        return trsm(1.0, t, b, lower=lower, trans_a=flipped)
    return trsm(1.0, t, b.T, side=1, lower=lower, trans_a=not flipped).T


def _narrowed(x: Array) -> Array:
    return x.astype("F" if x.dtype.kind == "c" else "f")


def _ufunc(name: str, of_reals: str, of_complex: str) -> Any:
    """What ``np.linalg`` calls, in double precision as there, but it gives NaN for a failed cell.

    The wrapper would add a tenth to the time of a 130×130 cell.
    """
    ufunc = getattr(_UFUNCS, name)

    def run(*arrays: Array) -> Array:
        code = arrays[0].dtype.char
        found = ufunc(*arrays, signature=of_complex if code in "FD" else of_reals)
        if code in "dD":
            return found
        return [*map(_narrowed, found)] if isinstance(found, tuple) else _narrowed(found)

    return staticmethod(run)


class Lapack:
    """NumPy's, and SciPy's for what NumPy lacks. A solver's operands have the same batch."""

    inv, solve = _ufunc("inv", "d->d", "D->D"), _ufunc("solve", "dd->d", "DD->D")
    eigh, eigvalsh = _ufunc("eigh_lo", "d->dd", "D->dD"), _ufunc("eigvalsh_lo", "d->d", "D->d")
    eig, eigvals = _ufunc("eig", "d->DD", "D->DD"), _ufunc("eigvals", "d->D", "D->D")
    svd: Any = staticmethod(lambda a, full: np.linalg.svd(a, full))
    svdvals: Any = staticmethod(lambda a: np.linalg.svd(a, compute_uv=False))
    qr: Any = staticmethod(lambda a, mode="reduced": np.linalg.qr(a, mode))
    qr_triangle: Any = staticmethod(lambda a: np.linalg.qr(a, "r"))
    matmul: Any = staticmethod(np.matmul)
    sign_of_det: Any = staticmethod(lambda a: np.linalg.slogdet(a)[0])

    # An array of the library in the host's memory as a NumPy array, and the reverse for a new one.
    view: Any = staticmethod(np.asarray)
    wrap: Any = staticmethod(np.asarray)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that uses these routines."""
        return function(*arguments)

    def cholesky(self, a: Array) -> Array:
        """The lower factor. Aᵀ = Uᴴ·U is A = Uᵀ·Ū, and those are in LAPACK's order as they lie."""
        factor, signature = np.empty(a.shape, a.dtype), "D->D" if a.dtype.kind == "c" else "d->d"
        _UFUNCS.cholesky_up(a.mT, out=factor.mT, signature=signature)
        return factor

    def pivots(self, a: Array) -> tuple[Array, ...]:
        """The diagonal of U, and the swaps, as in `lu_factor`. Like ``det`` it works in double."""
        getrf = scipy_routine("getrf", np.promote_types(a.dtype, "d"))

        def of_cell(cell: Array) -> tuple[Array, Array]:
            lu, swaps, _ = getrf(cell)
            return lu.diagonal().copy(), swaps

        return cell_by_cell(of_cell, a)

    def lstsq(self, a: Array, b: Array, rtol: float) -> tuple[Array, ...]:
        """The shortest solutions, and the singular values. `rtol` is between 0 and 1."""
        return cell_by_cell(lambda a, b: np.linalg.lstsq(a, b, rtol)[::3], a, b)

    def lu_factor(self, a: Array) -> tuple[Array, ...]:
        """The pivots count from 0."""
        getrf = scipy_routine("getrf", a.dtype)
        return cell_by_cell(lambda a: getrf(a)[:2], a)

    def lu_solve(self, lu: Array, b: Array, pivots: Array) -> Array:
        getrs = scipy_routine("getrs", lu.dtype)
        return cell_by_cell(lambda lu, b, pivots: getrs(lu, pivots, b)[:1], lu, b, pivots)[0]

    def solve_bare_triangle(self, t: Array, b: Array, upper: bool) -> Array:
        """The other triangle holds zeros. This needs no SciPy, nor wakes its threads."""
        return self.solve(t, b)

    def solve_triangular(self, t: Array, b: Array, upper: bool) -> Array:
        return cell_by_cell(lambda t, b: (_substitute(t, b, upper),), t, b)[0]
