"""Pseudoinverses, ranks, condition numbers and least squares."""

import functools
import math
from dataclasses import replace
from numbers import Real

import numpy as np

from .._engine._call import call
from .._engine._operation import declare
from .._model._dtypes import computing_type, epsilon, real_of
from .._model._settings import changed, current
from .._model._typing import Array, Arrays, Namespace, OnError
from ..backends.routines import _decompositions as routines
from ..frameworks import is_readable
from ..frameworks._chunked import ChunkedAdapter
from ..frameworks._opaque import opaque
from ..reference import _least_squares as reference
from ..reference import _matrix_norms as conditioning
from ._arguments import Given
from ._lu import inv
from ._norms import matrix_norm
from ._one_launch import fused, is_worth_fusing
from ._svd import svd_kernel

__all__ = ["cond", "lstsq", "matrix_rank", "pinv"]

PINV = declare(
    "pinv: x(m,n), rtol():real -> inverse(n,m)",
    reference.pinv,
    "_least_squares:pinv",
    svd_kernel("rank", "Pinv", "3mn + 2ss + 8s"),
    routines.through(reference.pinv, routines.svd),
    attempt="_orthogonal:pinv",
    parameters=("rtol",),
    in_snippets="pinv",
)
MATRIX_RANK = declare(
    "matrix_rank: x(m,n), rtol():real -> rank():index",
    reference.matrix_rank,
    "_least_squares:matrix_rank",
    svd_kernel("rank", "MatrixRank", "mn + m + n + 3s"),
    routines.through(reference.matrix_rank, routines.svd),
    attempt="_orthogonal:matrix_rank",
    parameters=("rtol",),
    in_snippets="matrix_rank",
)
COND = declare(
    "cond: x(m,n) -> cond():real",
    conditioning.cond,
    "_svd:cond",
    svd_kernel("rank", "Cond", "mn + m + n + 3s"),
    routines.through(conditioning.singular_value_ratio, routines.svd),
    attempt="_orthogonal:cond",
    in_snippets="cond",
)
LSTSQ = declare(
    "lstsq: a(m,n), b(m,k), rtol():real -> x(n,k)",
    reference.lstsq,
    "_least_squares:lstsq",
    replace(
        svd_kernel("least_squares", "Lstsq", "5mn + 2ss + mk + nk + sk + 9s + k", ("m", "n", "k")),
        columns="k",
        has_two_stages=True,
    ),
    routines.through(reference.lstsq, routines.svd),
    attempt="_least_squares:lstsq",
    parameters=("rtol",),
    in_snippets="lstsq",
)
LSTSQ_WEIGHTED = declare(
    "lstsq_weighted: a(m,n), b(m,k), weights(m):real, rtol():real -> x(n,k)",
    reference.lstsq_weighted,
    "_weighted:lstsq_weighted",
    replace(
        svd_kernel(
            "least_squares", "LstsqWeighted", "6mn + 2ss + 2mk + nk + sk + 9s + k", ("m", "n", "k")
        ),
        columns="k",
    ),
    routines.through(reference.lstsq_weighted, routines.svd),
    attempt="_least_squares:lstsq_weighted",
    failure="given a negative weight",
    parameters=("rtol",),
    public_name="lstsq",
    in_snippets="lstsq",
)


# lstsq's factorisations leave a singular value of at most about 8 eps where it should be 0, however
# long the cell is. The standard's cut-off grows with the rows, and would drop a fit's columns.
_LSTSQ_MOST_ROWS = 16


@functools.lru_cache(maxsize=256)
def _default_tolerance(floating: str, most_rows: float, *sides: float) -> float:
    """max(m, n) · eps, with the longer side counted up to `most_rows`."""
    size = max(min(sides, default=0.0), min(max(sides, default=0.0), most_rows))
    return size * epsilon(computing_type(floating))


def _with_tolerance(
    given: Given, rtol: float | Array | None, most_rows: float = math.inf
) -> Arrays:
    floating = given.floating_type()
    if rtol is None:
        # Under torch.compile a size may be a symbol, which float() fixes.
        rtol = _default_tolerance(floating, most_rows, *map(float, given.specs[0].shape[-2:]))
    elif isinstance(rtol, Real) and not 0 <= float(rtol) <= math.inf:
        raise ValueError(f"{given.function}: rtol must be 0 or more, not {rtol}")
    return given.with_parameter(rtol, floating)


@opaque
def pinv(x: Array, /, *, rtol: float | Array | None = None, out: Array | None = None) -> Array:
    """Compute each Moore-Penrose pseudoinverse, from the SVD.

    Parameters
    ----------
    x : array, shape (..., m, n)
    rtol : float or real array of shape (...), optional
        Singular values of at most `rtol` times the largest count as zero. The default is
        ``max(m, n) * eps``, for the dtype of the computation, as the standard demands. That is
        coarse for a long cell: 0.012 for 100,000 rows of float32. Pass a smaller one there, or fit
        with `lstsq`.
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (..., n, m)

    Examples
    --------
    >>> cw.linalg.pinv([[1.0, 1.0], [1.0, 1.0]])
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    given = Given("pinv", ["x"], x)
    return call(PINV, _with_tolerance(given, rtol), out=out)


@opaque
def matrix_rank(
    x: Array, /, *, rtol: float | Array | None = None, out: Array | None = None
) -> Array:
    """Count the singular values of each matrix that exceed `rtol` times the largest.

    Parameters
    ----------
    x : array, shape (..., m, n)
    rtol, out
        As for `pinv`. The default `rtol` grows with the cell, and can undercount a long one's rank.

    Returns
    -------
    integer array, shape (...)
        -1 for a cell that holds NaN or inf.

    Examples
    --------
    >>> cw.linalg.matrix_rank([[[1.0, 2.0], [2.0, 4.0]], [[1.0, 2.0], [3.0, 4.0]]])
    array([1, 2])
    """
    given = Given("matrix_rank", ["x"], x)
    return call(MATRIX_RANK, _with_tolerance(given, rtol), out=out)


@opaque
def cond(x: Array, p: float | str | None = None, *, out: Array | None = None) -> Array:
    """Compute each condition number, ``norm(x, p) * norm(inv(x), p)``.

    Parameters
    ----------
    x : array, shape (..., m, n)
        Square, unless `p` is None or ±2.
    p : {None, "fro", "nuc", 1, 2, inf, -1, -2, -inf}
        As `ord` for `matrix_norm`. None and 2 give the largest singular value over the smallest.
    out : array, optional
        As for `inv`.

    Returns
    -------
    real array, shape (...)
        ``inf`` for a singular cell, but for ``p=-2``; and 1 for an empty cell.

    Examples
    --------
    >>> cw.linalg.cond([[[8.0, 0.0], [0.0, 2.0]], [[1.0, 0.0], [0.0, 0.0]]])
    array([ 4., inf])
    >>> float(cw.linalg.cond([[1.0, 2.0], [0.0, 1.0]], 1))
    9.0
    """
    if p is None or p == 2:
        return call(COND, (x,), out=out)
    if p not in ("fro", "nuc", 1, -1, -2, math.inf, -math.inf):
        raise ValueError(f'cond: p must be None, "fro", "nuc", ±1, ±2 or ±inf, not {p!r}')
    given = Given("cond", ["x"], x)
    xp, x, dtype = given.xp, given.matrices(square=p != -2), given.floating_type()
    if 0 in x.shape[-2:]:
        return call(COND, (x,), out=out)
    if is_worth_fusing(given):
        return fused("cond", "x(m,n)", _cond)(x, p, out=out)
    if isinstance(given.adapter, ChunkedAdapter) and not current.get().explaining:
        of_chunk = functools.partial(_cond_of_chunk, p, current.get().backend)
        return given.deliver(given.adapter.per_matrix(of_chunk, x, real_of(dtype)), out)
    with np.errstate(all="ignore"), given.adapter.placed(x):
        x = xp.astype(x, given.adapter.dtype(computing_type(dtype)), copy=False)
        (ratio,) = conditioning.cond(xp, x, p, *_STEPS_OF_COND)
        return given.deliver(xp.astype(ratio, given.adapter.dtype(real_of(dtype)), copy=False), out)


def _infinite_if_singular(xp: Namespace, x: Array, kappa: Array) -> tuple[Array]:
    """Without the passes over `x`, if it can be seen that no cell needs them."""
    if is_readable(kappa[...]) and not xp.any(xp.isnan(kappa)):
        return (kappa,)
    return conditioning.infinite_if_singular(xp, x, kappa)


_STEPS_OF_COND = (
    lambda xp, x: (call(COND, (x,)),),
    lambda xp, x, p: (matrix_norm(x, ord=p),),
    lambda xp, x: (inv(x, on_error="nan"),),
    _infinite_if_singular,
)


def _cond_of_chunk(p: float | str, backend: str | None, x: Array) -> Array:
    with changed(backend=backend):
        return cond(x, p)


def _cond(x: Array, p: float | str) -> Array:
    return cond(x, p)


@opaque
def lstsq(
    a: Array,
    b: Array,
    *,
    weights: Array | None = None,
    rtol: float | Array | None = None,
    on_error: OnError = None,
    out: Array | None = None,
) -> Array:
    """Find the shortest x that minimises ``sum(weights * abs(a @ x - b)**2)``.

    Without weights, a matrix that is broadcast against many right-hand sides is factored once.

    Parameters
    ----------
    a : array, shape (..., m, n)
    b : array, shape (..., m, k) or (m,)
        A vector only if it is 1-D.
    weights : real array, shape (..., m), optional
        One for each row, such as the inverse of its variance. Zero leaves a row out, even one that
        holds NaN or inf.
    rtol : float or real array of shape (...), optional
        As for `pinv`, on the weighted matrix. But the default does not grow with the longer side
        beyond 16: it is ``max(min(m, n), min(max(m, n), 16)) * eps``.
    on_error, out
        As for `inv`. A cell fails only if it has a negative weight.

    Returns
    -------
    array, shape (..., n, k) or (..., n)

    Examples
    --------
    >>> line = [[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]]
    >>> cw.linalg.lstsq(line, [1.0, 3.0, 99.0], weights=[1.0, 1.0, 0.0])
    array([1., 2.])
    """
    if weights is None:
        operation, given = LSTSQ, Given("lstsq", ["a", "b"], a, b)
    else:
        operation, given = LSTSQ_WEIGHTED, Given("lstsq", ["a", "b", "weights"], a, b, weights)
    return call(operation, _with_tolerance(given, rtol, _LSTSQ_MOST_ROWS), (), on_error, out)
