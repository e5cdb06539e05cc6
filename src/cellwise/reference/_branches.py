"""Eigenvalues on the negative axis or at zero, where a root or a logarithm has to choose a branch.

Rounding moves such a value slightly off its place, and must not be what decides.
"""

from ._cells import Array, Namespace, all_in_cell, diagonal, real
from ._diagonals import with_diagonal
from ._iteration import is_finished
from ._vectors import epsilon, into_bases, length, product


def noise_of(xp: Namespace, values: Array) -> Array:
    """What rounding may have made of an eigenvalue of zero: 8·n·eps times the largest."""
    return 8 * values.shape[-1] * epsilon(xp, values) * xp.max(xp.abs(values), axis=-1)[..., None]


def principal_roots(xp: Namespace, a: Array, values: Array) -> tuple[Array, Array]:
    """The root of each eigenvalue of A, and whether the value is negative as far as one can tell.

    Such a root is positive imaginary, on whichever side of the axis rounding has left the value.
    """
    height, along = xp.abs(xp.imag(values)), xp.real(values)
    is_real = height <= xp.minimum(noise_of(xp, values), xp.abs(along) / 1024)
    # In a cell without imaginary parts, a value that is not real has a conjugate.
    distances = xp.abs(values[..., None, :] - xp.conj(values)[..., None])
    alone = ~xp.any(distances < height[..., None], axis=-1)
    is_real = is_real | (alone & all_in_cell(xp, a == real(xp, a))[..., None])
    negative, roots = is_real & (along < 0), xp.sqrt(values)
    return xp.where(negative & (xp.imag(roots) < 0), -roots, roots), negative


def _swapping(xp: Namespace, t: Array, swap: Array) -> Array:
    """The unitary G for which Gᴴ·T·G has the values i and i + 1 exchanged, for each i to `swap`.

    In its 2×2 block of T, the later value has the unit eigenvector (x, y). The rotation
    [[x, -ȳ], [y, x̄]] makes that the first axis. No two of the blocks may overlap.
    """
    values = diagonal(xp, t)
    x = xp.where(swap, diagonal(xp, t[..., :-1, 1:]), 1.0)
    y = xp.where(swap, values[..., 1:] - values[..., :-1], 0.0)
    size = length(xp, xp.stack([x, y], axis=-1), -1)[..., 0]
    x, y, one = x / size, y / size, xp.ones_like(values[..., :1])
    along = xp.concat([x, one], axis=-1) * xp.concat([one, xp.conj(x)], axis=-1)
    g = with_diagonal(xp, with_diagonal(xp, xp.zeros_like(t), -1, y), 1, -xp.conj(y))
    return with_diagonal(xp, g, 0, along)


def with_zeros_last(xp: Namespace, t: Array, z: Array, noise: Array) -> tuple[Array, Array]:
    """Reorder a Schur form with several values of at most `noise`, so that those come last.

    With another value between two zeros, the recurrence would give a square root that is no
    function of the cell. Each round exchanges every zero with a later neighbour that is not one.
    """
    n, rounds = t.shape[-1], 0
    while n > 2:
        zero = xp.abs(diagonal(xp, t)) <= noise
        several = xp.sum(xp.astype(zero, noise.dtype), axis=-1, keepdims=True) > 1
        misplaced = zero[..., :-1] & ~zero[..., 1:] & several
        if is_finished(xp, ~misplaced, rounds, blind=n, most=n):
            break
        g = _swapping(xp, t, misplaced)
        t, z, rounds = xp.triu(into_bases(xp, g, t, g)), product(xp, z, g), rounds + 1
    return t, z
