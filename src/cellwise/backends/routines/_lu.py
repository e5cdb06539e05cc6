"""inv, solve and the determinants through the library."""

import math

from ..._typing import Array
from ...reference._cells import finite_cells, identity, is_complex, place, real
from .._library import Library


def set_aside(library: Library, a: Array, cells: Array) -> Array:
    """Replace some cells by the identity, since NaN can make a library raise or hang."""
    return library.where(cells[..., None, None], identity(library.xp, a), a)


def _has_equal_rows(library: Library, a: Array) -> Array:
    """LAPACK multiplies by reciprocals, so it can miss these. Sorting by a hash pairs them up."""
    xp = library.xp
    if a.ndim > 32:  # NumPy cannot sort an array of so many axes.
        flat = xp.reshape(a, (-1, *a.shape[-2:]))
        return xp.reshape(_has_equal_rows(library, flat), a.shape[:-2])
    weights = xp.sin(xp.arange(1, a.shape[-1] + 1, dtype=real(xp, a).dtype, device=place(a)))
    hashes = xp.sum(a * (weights / (2 * a.shape[-1])), axis=-1)
    if is_complex(xp, a):
        hashes = xp.real(hashes) + 0.7 * xp.imag(hashes)
    order = xp.argsort(hashes, axis=-1)
    hashes = xp.take_along_axis(hashes, order, axis=-1)
    suspect = xp.any(hashes[..., 1:] == hashes[..., :-1], axis=-1)
    if not library.may_hold(suspect):
        return suspect
    rows = xp.take_along_axis(a, xp.broadcast_to(order[..., None], a.shape), axis=-2)
    return xp.any(xp.all(rows[..., 1:, :] == rows[..., :-1, :], axis=-1), axis=-1)


def _screen(library: Library, a: Array) -> tuple[Array, Array, Array]:
    """Return `a` without the cells that need no factoring, and which are finite and singular."""
    finite = finite_cells(library.xp, a)
    singular = finite & _has_equal_rows(library, a)
    return set_aside(library, a, singular | ~finite), finite, singular


def inv(library: Library, a: Array) -> tuple[Array, Array]:
    a, finite, singular = _screen(library, a)
    x = library.run("inv", a)
    singular = singular | ~finite_cells(library.xp, x)
    return library.nan_where((singular | ~finite)[..., None, None], x), singular


def solve(library: Library, a: Array, b: Array) -> tuple[Array, Array]:
    xp = library.xp
    a, finite, singular = _screen(library, a)
    lost_columns = ~xp.all(xp.isfinite(b), axis=-2, keepdims=True)
    x = library.solve("solve", a, library.where(lost_columns, 0.0, b))
    if library.may_hold(~finite_cells(xp, x)):
        # A solution may also have overflowed; only a zero pivot spoils the solution for zero.
        singular = singular | ~finite_cells(
            xp, library.solve("solve", a, xp.zeros_like(a[..., :1]))
        )
    return library.nan_where((singular | ~finite)[..., None, None] | lost_columns, x), singular


def slogdet(library: Library, a: Array) -> tuple[Array, Array]:
    a, finite, singular = _screen(library, a)
    sign, logarithm = library.run("slogdet", a)
    singular = singular | ~(logarithm > -math.inf)
    sign, logarithm = (
        library.where(singular, 0.0, sign),
        library.where(singular, -math.inf, logarithm),
    )
    return library.nan_where(~finite, sign), library.nan_where(~finite, logarithm)


def det(library: Library, a: Array) -> tuple[Array]:
    xp = library.xp
    if a.shape[-1] <= 3:  # JAX's det would use cofactors.
        sign, logarithm = slogdet(library, a)
        return (sign * xp.exp(logarithm),)
    screened, finite, singular = _screen(library, a)
    value = library.run("det", screened)
    spoilt = ~xp.isfinite(value) | (value == 0)
    if library.may_hold(spoilt):  # A running product can leave the range and not come back.
        sign, logarithm = slogdet(library, a)
        value = xp.where(spoilt, sign * xp.exp(logarithm), value)
    return (library.nan_where(~finite, library.where(singular, 0.0, value)),)
