"""The norms of a cell's powers, which may be far beyond the range of its dtype."""

from ._cells import Array, Namespace
from ._scaling import ldexp
from ._vectors import smallest_normal, top_exponent


def log2_power_norms(xp: Namespace, a: Array, count: int) -> list[Array]:
    """For k = 1 to `count`, a whole number e, as (..., 1, 1), with ‖|A|ᵏ‖₁ < 2**e.

    It is the least one, unless terms have underflowed. |A| has no negative entry, so the column
    sums of its power are (1, …, 1)·|A|ᵏ, which takes k products with a row and none of two cells.
    The row is kept near 1, with its exponent apart.
    """
    room = a.shape[-1].bit_length() + 3  # With so many bits to spare, no sum overflows.
    halves = xp.abs(a / 2)  # The modulus of a complex entry itself might overflow.
    row = xp.ones_like(halves[..., :1, :])
    scale, bounds = xp.zeros_like(row[..., :1]), []  # The column sums are row · 2**scale.
    for _ in range(count):
        row = xp.sum(row.mT * 2.0**-room * halves, axis=-2, keepdims=True)
        row = row + smallest_normal(xp, row)  # What underflowed is no larger.
        top = top_exponent(xp, row, -1)
        row, scale = ldexp(xp, row, -top), scale + top + (room + 1)
        bounds.append(scale + 1)
    return bounds
