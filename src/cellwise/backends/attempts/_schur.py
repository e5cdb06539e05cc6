"""Attempts at sqrtm, logm and solve_sylvester, on SciPy's Schur form.

For a real cell that form is real, with a 2×2 block on its diagonal for each conjugate pair. The two
diagonal entries of such a block are the pair's real part. Each library has its own threads, which
spin after a call, so the products here are SciPy's too.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._model._typing import Array
from ...frameworks._lapack import Lapack, cell_by_cell, scipy_routine
from ...reference._textbook._inverse_scaling import SERIES_RADIUS
from ._checks import (
    CELL,
    RANGES,
    Unusual,
    greatest,
    largest,
    require,
    require_finite,
    rescaled,
    unit_for,
)
from ._lu import screened

_MOST_ROOTS = 32


def _of_each(routine: Callable[..., Array], *arrays: Array) -> Array:
    """Apply a routine of one cell, which may raise `Unusual`."""

    def tried(*cells: Array) -> tuple[Array, Array]:
        try:
            return routine(*cells), np.True_
        except Unusual:
            return np.empty_like(cells[-1]), np.False_

    results, ordinary = cell_by_cell(tried, *arrays)
    require(ordinary)
    require_finite(results)
    return results


def _schur(a: Array) -> tuple[Array, Array, Array]:
    """T, Z and the eigenvalues."""
    room = 3 * a.shape[-1] + 64 * (a.shape[-1] + 65)  # What its blocked steps need.
    t, _, *values, z, _, info = scipy_routine("gees", a.dtype)(lambda *_: 0, a, lwork=room)
    if info:
        raise Unusual
    return t, z, values[0] + 1j * values[1] if len(values) == 2 else values[0]


def _product(a: Array, b: Array, **transposes: int) -> Array:
    return scipy_routine("gemm", a.dtype)(1.0, a, b, **transposes)


def _out_of_bases(left: Array, middle: Array, right: Array) -> Array:
    return _product(_product(left, middle), right, trans_b=2)


def _sylvester(s: Array, t: Array, q: Array) -> Array:
    x, scale, info = scipy_routine("trsyl", s.dtype)(s, t, q)
    if info or scale != 1:  # It has changed the problem, to avoid an overflow.
        raise Unusual
    return x


def _root(t: Array, roots: Array) -> Array:
    """The root of a Schur form, by halves (Deadman, Higham and Ralha), given its values' roots."""
    u, n = np.zeros_like(t), len(t)
    is_real = t.dtype.kind != "c"
    np.fill_diagonal(u, roots.real if is_real else roots)
    # The root of a block B with the values λ and λ̄ is Re √λ + (B - Re λ) / (2·Re √λ).
    (pairs,) = t.diagonal(-1).nonzero()
    for places in (pairs, pairs + 1), (pairs + 1, pairs):
        u[places] = t[places] / (2 * roots.real[pairs])
    edges = np.delete(np.arange(n + 1), pairs + 1).tolist()  # Of the blocks.
    while len(edges) > 2:
        for i, j, k in zip(edges[::2], edges[1::2], edges[2::2], strict=False):
            u[i:j, j:k] = _sylvester(u[i:j, i:j], u[j:k, j:k], t[i:j, j:k])
        edges = [*edges[:-1:2], n]
    return u


def _principal_schur(a: Array) -> tuple[Array, Array, Array]:
    """`_schur`, if no eigenvalue is near zero or the negative axis, where conventions decide."""
    t, z, values = _schur(a)
    sizes = np.abs(values)
    distances = np.where(values.real < 0, np.abs(values.imag), sizes)
    if not distances.min() > 16 * len(a) * RANGES[a.dtype].eps * max(largest(t), sizes.max()):
        raise Unusual
    # In a complex cell with real entries, a negative value may have left the axis by more.
    if a.dtype.kind == "c" and (values.real < 0).any() and not a.imag.any():
        raise Unusual
    return t, z, values


def _unbalanced(a: Array) -> tuple[Array, Array | None]:
    """Cells at a moderate scale that balancing could not make much smaller, and their factor."""
    unit = unit_for(largest(a), RANGES[a.dtype].moderate)
    a = a if unit is None else a * unit
    sizes = np.abs(a)
    require(greatest(sizes, CELL) ** 2 <= 256 * greatest(sizes * sizes.mT, CELL))
    return a, unit


def _sqrtm(a: Array) -> Array:
    t, z, values = _principal_schur(a)
    return _out_of_bases(z, _root(t, np.sqrt(values)), z)


def sqrtm(lapack: Lapack, a: Array) -> tuple[Array]:
    a, unit = _unbalanced(a)
    root = _of_each(_sqrtm, a)
    return (root if unit is None else root / np.sqrt(unit),)


def _logm(a: Array) -> Array:
    """As in the reference: roots, with the diagonal less 1 carried apart, and then a series."""
    if scipy_routine("getrf", a.dtype)(a)[2]:
        raise Unusual
    t, z, values = _principal_schur(a)
    exponents = np.frexp(np.abs(values) / math.sqrt(2))[1]
    middle = round((exponents.min() + exponents.max()) / 2)
    t, values, eye = t * 2.0**-middle, values * 2.0**-middle, np.eye(len(a), dtype=a.dtype)
    excess, count = values - 1, 0
    while True:
        y = t.copy(order="F")
        np.fill_diagonal(y, excess if a.dtype.kind == "c" else excess.real)
        if np.abs(y).sum(0).max() <= SERIES_RADIUS:
            break
        if (count := count + 1) > _MOST_ROOTS:
            raise Unusual
        values = np.sqrt(values)
        t, excess = _root(t, values), excess / (values + 1)
    s = scipy_routine("gesv", a.dtype)(2 * eye + y, y)[2]
    terms = 4 if RANGES[a.dtype].eps > 1e-10 else 9
    square, series = _product(s, s), eye * (2 / (2 * terms - 1))
    for k in reversed(range(terms - 1)):
        series = _product(square, series) + eye * (2 / (2 * k + 1))
    return _out_of_bases(z, _product(s, series) * 2.0**count, z) + eye * (middle * math.log(2))


def logm(lapack: Lapack, a: Array) -> tuple[Array]:
    a, unit = _unbalanced(a)
    screened(a)  # It must fail where `inv` does.
    logarithm = _of_each(_logm, a)
    if unit is not None:
        logarithm -= np.eye(a.shape[-1], dtype=a.dtype) * np.log(unit)
    return (logarithm,)


def solve_sylvester(lapack: Lapack, a: Array, b: Array, q: Array) -> tuple[Array]:
    limits = RANGES[a.dtype]
    shared: dict[object, tuple[Array, Array, Array]] = {}

    def decomposed(x: Array) -> tuple[Array, Array, Array]:
        """A matrix that is broadcast is decomposed once."""
        address = x.ctypes.data, x.shape, x.strides
        return shared.get(address) or shared.setdefault(address, _schur(x))

    def of_cell(a: Array, b: Array, q: Array) -> Array:
        (s, u, first), (t, v, second) = decomposed(a), decomposed(b)
        radius = max(np.abs(first).max(), np.abs(second).max())
        margin = 2 if limits.eps > 1e-10 else 8 * (len(a) + len(b) + 1)  # Twice the reference's.
        if not np.abs(first[:, None] + second).min() > margin * limits.eps * radius:
            raise Unusual
        return _out_of_bases(u, _sylvester(s, t, _product(_product(u, q, trans_a=2), v)), v)

    of_ab = unit_for(np.maximum(largest(a), largest(b)), limits.moderate)
    of_q = unit_for(largest(q), limits.moderate)
    cells = [x if unit is None else x * unit for x, unit in ((a, of_ab), (b, of_ab), (q, of_q))]
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in cells))
    cells = [np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in cells]
    return (rescaled(_of_each(of_cell, *cells), of_ab, of_q),)
