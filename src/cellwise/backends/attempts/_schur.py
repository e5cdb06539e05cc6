"""SciPy's Schur form, and an attempt at solve_sylvester on it.

For a real cell that form is real, with a 2×2 block on its diagonal for each conjugate pair. The two
diagonal entries of such a block are the pair's real part. Each library has its own threads, which
spin after a call, so the products here are SciPy's too.
"""

from collections.abc import Callable

import numpy as np

from ..._model._typing import Array
from ...frameworks._lapack import Lapack, cell_by_cell, scipy_routine
from ...frameworks._numpy import ADAPTER as NUMPY
from ._checks import (
    RANGES,
    Unusual,
    largest,
    require,
    require_finite,
    rescaled,
    unit_for,
)


def of_each(routine: Callable[..., Array], *arrays: Array) -> Array:
    """Apply a routine of one cell, which may raise `Unusual`."""

    def tried(*cells: Array) -> tuple[Array, Array]:
        try:
            return routine(*cells), np.True_
        except Unusual:
            return np.empty_like(cells[-1]), np.False_

    # The cells may be torch's, whose own routines need less stack than SciPy's.
    results, ordinary = NUMPY.with_enough_stack(lambda: cell_by_cell(tried, *arrays))
    require(ordinary)
    require_finite(results)
    return results


def schur(a: Array) -> tuple[Array, Array, Array]:
    """T, Z and the eigenvalues."""
    room = 3 * a.shape[-1] + 64 * (a.shape[-1] + 65)  # What its blocked steps need.
    t, _, *values, z, _, info = scipy_routine("gees", a.dtype)(lambda *_: 0, a, lwork=room)
    if info:
        raise Unusual
    return t, z, values[0] + 1j * values[1] if len(values) == 2 else values[0]


def product(a: Array, b: Array, **transposes: int) -> Array:
    return scipy_routine("gemm", a.dtype)(1.0, a, b, **transposes)


def out_of_bases(left: Array, middle: Array, right: Array) -> Array:
    return product(product(left, middle), right, trans_b=2)


def triangular_sylvester(s: Array, t: Array, q: Array) -> Array:
    x, scale, info = scipy_routine("trsyl", s.dtype)(s, t, q)
    if info or scale != 1:  # It has changed the problem, to avoid an overflow.
        raise Unusual
    return x


def solve_sylvester(lapack: Lapack, a: Array, b: Array, q: Array) -> tuple[Array]:
    limits = RANGES[a.dtype]
    shared: dict[object, tuple[Array, Array, Array]] = {}

    def decomposed(x: Array) -> tuple[Array, Array, Array]:
        """A matrix that is broadcast is decomposed once."""
        address = x.ctypes.data, x.shape, x.strides
        return shared.get(address) or shared.setdefault(address, schur(x))

    def of_cell(a: Array, b: Array, q: Array) -> Array:
        (s, u, first), (t, v, second) = decomposed(a), decomposed(b)
        radius = max(np.abs(first).max(), np.abs(second).max())
        margin = 2 if limits.eps > 1e-10 else 8 * (len(a) + len(b) + 1)  # Twice the reference's.
        if not np.abs(first[:, None] + second).min() > margin * limits.eps * radius:
            raise Unusual
        return out_of_bases(u, triangular_sylvester(s, t, product(product(u, q, trans_a=2), v)), v)

    of_ab = unit_for(np.maximum(largest(a), largest(b)), limits.moderate, a.real.dtype)
    of_q = unit_for(largest(q), limits.moderate, a.real.dtype)
    cells = [x if unit is None else x * unit for x, unit in ((a, of_ab), (b, of_ab), (q, of_q))]
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in cells))
    cells = [np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in cells]
    return (rescaled(of_each(of_cell, *cells), of_ab, of_q),)
