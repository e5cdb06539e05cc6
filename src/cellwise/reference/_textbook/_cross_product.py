"""The cross product, by its formula."""

from .._cells import Array, Namespace


def plain_cross(xp: Namespace, a: Array, b: Array) -> Array:
    """(a × b)ᵢ = aⱼ·bₖ - bⱼ·aₖ, where (i, j, k) is (0, 1, 2), (1, 2, 0) or (2, 0, 1).

    >>> plain_cross(np, np.array([1, 0, 0]), np.array([0, 1, 0]))
    array([0, 0, 1])
    """
    pairs = ((1, 2), (2, 0), (0, 1))
    return xp.stack([a[..., j] * b[..., k] - b[..., j] * a[..., k] for j, k in pairs], axis=-1)
