"""Balancing: the diagonal similarity, by powers of two, that makes the largest entry least.

A similarity leaves the product of the entries along each cycle i → j → … → i as it is, so the
largest entry cannot fall below the largest geometric mean of a cycle. Karp's (1978) formula finds
that mean from the heaviest walks of each length, and the same walks give a scaling that reaches it.
Only logarithms are added, so nothing overflows or underflows on the way.
"""

from typing import NamedTuple

from ._cells import CELL, Array, Namespace, magnitude
from ._iteration import read_all
from ._scaling import ldexp

# Where values cannot be read, every cell pays for the walks, so they are cut short at this length.
_BLIND_STEPS = 16
# A smaller gain, in bits, is not worth the harm that balancing can do to eigenvectors.
_LEAST_GAIN = 4


class Balanced(NamedTuple):
    """The original is 2**shifts · cells · 2**-shifts.mT."""

    cells: Array
    shifts: Array | None
    """A column of exponents for each cell, or None if all are 0."""


def balance(xp: Namespace, a: Array, wanted: Array, floor: Array | float) -> Balanced:
    """Balance the finite cells that are `wanted`, as far as a largest entry of 2**floor.

    `wanted` and `floor` broadcast against ``(..., 1, 1)``.
    """
    n, none_wanted = a.shape[-1], read_all(xp, ~wanted)
    if n < 2 or none_wanted:
        return Balanced(a, None)
    size = magnitude(xp, a)
    # A zero entry weighs so little that no walk through it can be the heaviest.
    weights = xp.where(size == 0, -4096.0 * n, xp.log2(xp.where(size == 0, 1.0, size)))

    # The cycles of one or two steps mostly show that there is nothing to gain.
    before, short = (xp.max(x, axis=CELL, keepdims=True) for x in (weights, weights + weights.mT))
    if read_all(xp, ~wanted | (before - short / 2 <= _LEAST_GAIN)):
        return Balanced(a, None)

    steps = min(n, _BLIND_STEPS) if none_wanted is None else n
    walks = [xp.zeros_like(weights[..., :1])]  # The heaviest from each row, of 0, 1, 2… steps.
    for _ in range(steps):
        walks.append(xp.max(weights + walks[-1].mT, axis=-1, keepdims=True))
    shorter = xp.concat(walks[:-1], axis=-1)
    length = xp.cumulative_sum(xp.ones_like(shorter), axis=-1) - 1
    means = xp.min((walks[-1] - shorter) / (steps - length), axis=-1, keepdims=True)
    mean = xp.max(means, axis=CELL, keepdims=True)
    mean = xp.where(mean < floor, floor, mean)
    shifts = xp.round(xp.max(shorter - length * mean, axis=-1, keepdims=True))

    after = xp.max(weights + shifts.mT - shifts, axis=CELL, keepdims=True)
    shifts = xp.where(wanted & (before - after > _LEAST_GAIN), shifts, 0.0)
    return Balanced(ldexp(xp, a, shifts.mT - shifts), shifts)


def entry_range(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """The least entry that is not zero and the largest, as ``(..., 1, 1)``; 0 for a zero cell."""
    size = magnitude(xp, a)
    largest = xp.max(size, axis=CELL, keepdims=True)
    return xp.min(xp.where(size == 0, largest, size), axis=CELL, keepdims=True), largest
