"""Finding twin rows: those that are equal, but for a sign and a power of two.

The kernels' multipliers are true quotients, so twins cancel to a zero pivot. LAPACK multiplies by
reciprocals, and would go on to divide by a rounding error.

Rows are grouped by a hash, and each is compared with the first of its group. Rows that share a hash
and are no twins differ only in small entries, so the next round hashes their differences.
"""

import itertools

from ..._model._typing import Array, Namespace
from ...reference._cells import is_complex, place
from ...reference._scaling import exponent
from .._library import Library

# Where values cannot be read. Each round sees about 24 bits further below a row's largest entry.
_BLIND_ROUNDS = 3


def has_twin_rows(library: Library, a: Array) -> Array:
    """For finite cells, in which the largest entry of each row is 0 or of an ordinary size."""
    xp = library.xp
    rows = xp.concat([xp.real(a), xp.imag(a)], axis=-1) if is_complex(xp, a) else a
    rows = rows * _normaliser(xp, xp.max(xp.abs(rows), axis=-1, keepdims=True))
    hashes = _hash(xp, rows)
    number = xp.arange(a.shape[-2], device=place(a))
    itself = number[:, None] == number
    unsigned = xp.abs(hashes)
    alike = (unsigned == unsigned.mT) & ~itself
    found = xp.any(alike[..., :0], axis=(-2, -1))
    if not library.may_hold(alike):
        return found

    rows = xp.where(hashes < 0, -rows, rows)
    for _ in itertools.count() if library.can_read(alike) else range(_BLIND_ROUNDS):
        first = xp.argmax(xp.astype(alike | itself, xp.int8), axis=-1, keepdims=True)
        model = xp.take_along_axis(rows, xp.broadcast_to(first, rows.shape), axis=-2)
        follows = first != number[:, None]
        found = found | xp.any(follows[..., 0] & xp.all(rows == model, axis=-1), axis=-1)
        rest = rows - model
        largest = xp.max(xp.abs(rest), axis=-1, keepdims=True)
        hashes = _hash(xp, rest / xp.where(largest == 0, 1.0, largest))
        alike = alike & (hashes == hashes.mT) & (largest == largest.mT)
        alike = alike & follows & follows.mT & ~found[..., None, None]
        if not library.may_hold(alike):
            break
    return found


def _normaliser(xp: Namespace, size: Array) -> Array:
    """The power of two that brings `size` into [1, 2), even where its logarithm rounds badly."""
    size = xp.where(size == 0, 1.0, size)
    factor = 2.0 ** -exponent(xp, size)
    return xp.where(size * factor < 1, 2 * factor, xp.where(size * factor < 2, factor, factor / 2))


def _hash(xp: Namespace, rows: Array) -> Array:
    """For entries below 2. Integers are summed, so the order of the sum cannot part two twins."""
    column = xp.arange(1, rows.shape[-1] + 1, dtype=rows.dtype, device=place(rows))
    weights = 2.0**28 * (2.5 + xp.sin(column * column))
    return xp.sum(xp.astype(rows * weights, xp.int32), axis=-1, keepdims=True)
