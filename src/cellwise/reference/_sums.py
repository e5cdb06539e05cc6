"""Long sums whose error hardly grows with their length.

Adding n terms one after another loses up to n·eps, which is every digit for a few million in
float32, and NumPy does just that along any axis that is not contiguous. Here a sum is cut into
blocks, whose sums are added in the same way, so the error grows only with the logarithm of n.
"""

import itertools
import math

from ._cells import Array, Namespace

_BLOCK = 128
# The sums of the blocks of a product take at most this share of the memory of its operands.
_PARTIAL_SHARE = 1 / 64


def pairwise_sum(
    xp: Namespace, x: Array, axis: int | tuple[int, ...], *, keepdims: bool = False
) -> Array:
    """``xp.sum`` in the dtype of `x`, accurate at any length and in any layout."""
    axes = sorted(a % x.ndim for a in (axis if isinstance(axis, tuple) else (axis,)))
    if 0 not in x.shape and math.prod(x.shape[a] for a in axes) > 2 * _BLOCK:
        for a in sorted(axes, key=lambda a: -x.shape[a]):
            x = _sum_blocks(xp, x, a)
    return xp.sum(x, axis=tuple(axes), keepdims=keepdims, dtype=x.dtype)


def _sum_blocks(xp: Namespace, x: Array, axis: int) -> Array:
    """Sum along one axis, which stays with length 1."""
    before, (count, left_over) = (slice(None),) * axis, divmod(x.shape[axis], _BLOCK)
    if count < 2:
        return xp.sum(x, axis=axis, keepdims=True, dtype=x.dtype)
    blocks = xp.reshape(
        x[(*before, slice(count * _BLOCK), ...)],
        (*x.shape[:axis], count, _BLOCK, *x.shape[axis + 1 :]),
    )
    total = _sum_blocks(xp, xp.sum(blocks, axis=axis + 1, dtype=x.dtype), axis)
    if left_over:
        return total + _sum_blocks(xp, x[(*before, slice(count * _BLOCK, None), ...)], axis)
    return total


def pairwise_matmul(xp: Namespace, a: Array, b: Array) -> Array:
    """``a @ b`` for matrices, with a long inner sum added in blocks.

    Only a product with few results is cut up. The partial sums of a large one would take too much
    memory, and BLAS works on it in blocks anyway.
    """
    inner = a.shape[-1]
    if inner <= 8 * _BLOCK or 0 in (*a.shape, *b.shape):
        return xp.matmul(a, b)
    batch = map(max, itertools.zip_longest(a.shape[:-2][::-1], b.shape[:-2][::-1], fillvalue=1))
    result_size = math.prod((*batch, a.shape[-2], b.shape[-1]))
    most_blocks = int(_PARTIAL_SHARE * (math.prod(a.shape) + math.prod(b.shape)) / result_size)
    count = min(inner // (2 * _BLOCK), most_blocks)
    if count < 2:
        return xp.matmul(a, b)
    block = inner // count
    cut = count * block
    left = xp.moveaxis(xp.reshape(a[..., :cut], (*a.shape[:-1], count, block)), -2, -3)
    right = xp.reshape(b[..., :cut, :], (*b.shape[:-2], count, block, b.shape[-1]))
    total = pairwise_sum(xp, xp.matmul(left, right), -3)
    return total + pairwise_matmul(xp, a[..., cut:], b[..., cut:, :]) if cut < inner else total
