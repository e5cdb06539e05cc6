"""Balancing: the diagonal similarity, by powers of two, that makes the largest entry least.

D⁻¹·A·D has the eigenvalues of A, and f(D⁻¹·A·D) = D⁻¹·f(A)·D. But its norm can be far smaller, and
rounding errors are in proportion to the norm. [[2, 10³⁰⁰], [10⁻³⁰⁰, 2]] is [[2, 1], [1, 2]] in
disguise.

Think of A[i, j] as a step from i to j, which weighs log₂ |A[i, j]|. The similarity leaves the
weight of each cycle i → j → … → i as it is, so the largest entry cannot fall below the largest mean
weight of a cycle. Karp's formula finds that mean from the heaviest walks of each length, and the
same walks give a D that reaches it. Only logarithms are added, so nothing overflows on the way.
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
    """The original is D·cells·D⁻¹, where D = diag(2**shifts)."""

    cells: Array
    shifts: Array | None
    """A column of exponents for each cell, or None if all are 0."""


def _best_shifts(xp: Namespace, weights: Array, steps: int, floor: Array | float) -> Array:
    """The shifts that bring every weight down to the largest mean of a cycle, or to `floor`.

    Let Wₖ[i] be the weight of the heaviest walk of k steps from i. By Karp's formula the mean is
    the largest, over i, of the least (Wₙ[i] - Wₖ[i]) / (n - k). The shift of i is the most by which
    a walk from i outweighs that mean: the largest Wₖ[i] - k·mean.
    """
    walks = [xp.zeros_like(weights[..., :1])]
    for _ in range(steps):
        walks.append(xp.max(weights + walks[-1].mT, axis=-1, keepdims=True))
    longest, shorter = walks[-1], xp.concat(walks[:-1], axis=-1)
    k = xp.cumulative_sum(xp.ones_like(shorter), axis=-1) - 1
    means = xp.min((longest - shorter) / (steps - k), axis=-1, keepdims=True)
    mean = xp.max(means, axis=CELL, keepdims=True)
    mean = xp.where(mean < floor, floor, mean)
    return xp.round(xp.max(shorter - k * mean, axis=-1, keepdims=True))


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

    shifts = _best_shifts(xp, weights, min(n, _BLIND_STEPS) if none_wanted is None else n, floor)
    after = xp.max(weights + shifts.mT - shifts, axis=CELL, keepdims=True)
    shifts = xp.where(wanted & (before - after > _LEAST_GAIN), shifts, 0.0)
    return Balanced(ldexp(xp, a, shifts.mT - shifts), shifts)


def entry_range(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """The least entry that is not zero and the largest, as ``(..., 1, 1)``; 0 for a zero cell."""
    size = magnitude(xp, a)
    largest = xp.max(size, axis=CELL, keepdims=True)
    return xp.min(xp.where(size == 0, largest, size), axis=CELL, keepdims=True), largest
