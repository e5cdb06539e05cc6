"""Tensor contraction, as a sequence of batched matrix products.

Each axis has a label, as in Einstein's notation. A label of two tensors is of one of four kinds:

    batch     in both, and kept
    summed    in both, and not kept
    row       only in the first
    column    only in the second

Once the axes of each kind are merged into one, the contraction is a batch of matrix products:

    c[g, m, n] = Σₖ a[g, m, k]·b[g, k, n]

More tensors are contracted two at a time.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._cells import Array, Namespace
from .._sums import pairwise_matmul, pairwise_sum


class _Tensor(NamedTuple):
    """An array, and a label for each of its axes."""

    array: Array
    labels: list[str]


def contract(
    xp: Namespace,
    operands: Sequence[Array],
    inputs: Sequence[Sequence[str]],
    output: Sequence[str],
    extents: Mapping[str, int],
    path: Sequence[tuple[int, int]],
) -> Array:
    """Multiply the operands, and sum over the labels that ``output`` lacks.

    ``inputs`` labels the axes of each operand. The operands share one dtype. ``path``
    gives the order: each pair is contracted, and its result is numbered after all before it.
    ``extents`` has the size for each label. The result may be a view of an operand.

    >>> a, v = np.array([[1, 2], [3, 4]]), np.array([10, 1])
    >>> contract(np, [a, v], ["mk", "k"], "m", {"m": 2, "k": 2}, [(0, 1)])
    array([12, 34])
    """
    tensors = {i: simplify(xp, x, list(inputs[i])) for i, x in enumerate(operands)}
    for step, pair in enumerate(path):
        left, right = (tensors.pop(position) for position in pair)
        needed = {*output, *(label for tensor in tensors.values() for label in tensor.labels)}
        tensors[len(operands) + step] = _multiply(xp, left, right, needed, extents)
    (last,) = tensors.values()
    result = _arrange(xp, sum_others(xp, last, set(output)), [[label] for label in output])
    if any(size == 0 for size in extents.values()):
        # An empty sum is 0, even if a factor that was taken out of it is infinite.
        return xp.where(xp.zeros_like(result, dtype=xp.bool), result, xp.zeros_like(result))
    return result


def simplify(xp: Namespace, x: Array, labels: list[str]) -> _Tensor:
    """Drop the axes of size 1, which broadcast, and take the diagonal of repeated labels."""
    labels = [label for label, size in zip(labels, x.shape, strict=True) if size != 1]
    x = xp.reshape(x, tuple(size for size in x.shape if size != 1))
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            pair = [axis for axis, other in enumerate(labels) if other == label][:2]
            rest = [axis for axis in range(x.ndim) if axis not in pair]
            x = xp.permute_dims(x, (*rest, *pair))
            n = x.shape[-1]
            x = xp.reshape(x, (*x.shape[:-2], n * n))[..., :: n + 1]
            labels = [*(labels[axis] for axis in rest), label]
    return _Tensor(x, labels)


def sum_others(
    xp: Namespace, tensor: _Tensor, needed: set[str], *, in_blocks: bool = True
) -> _Tensor:
    """Sum over the labels that are not needed. `in_blocks` reshapes the array, for accuracy."""
    x, labels = tensor
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    if not axes:
        return tensor
    if x.dtype == xp.bool:
        total = xp.any(x, axis=axes)
    else:
        total = pairwise_sum(xp, x, axes) if in_blocks else xp.sum(x, axis=axes, dtype=x.dtype)
    return _Tensor(total, [label for label in labels if label in needed])


def _arrange(xp: Namespace, tensor: _Tensor, groups: Sequence[Sequence[str]]) -> Array:
    """Return the tensor with one axis for each group of labels."""
    x, labels = tensor
    axes = [[labels.index(label) for label in group if label in labels] for group in groups]
    shape = tuple(math.prod(x.shape[axis] for axis in group) for group in axes)
    return xp.reshape(xp.permute_dims(x, tuple(axis for group in axes for axis in group)), shape)


def _multiply(
    xp: Namespace, a: _Tensor, b: _Tensor, needed: set[str], extents: Mapping[str, int]
) -> _Tensor:
    """Contract two tensors by one batched matrix product, and keep only the `needed` labels."""
    a = sum_others(xp, a, needed | set(b.labels))
    b = sum_others(xp, b, needed | set(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    summed = [label for label in a.labels if label in b.labels and label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    left, right = _arrange(xp, a, [batch, rows, summed]), _arrange(xp, b, [batch, summed, columns])
    if left.dtype == xp.bool:  # A count of true terms may be rounded, but never to 0.
        product = xp.matmul(xp.astype(left, xp.float32), xp.astype(right, xp.float32)) != 0
    else:
        product = pairwise_matmul(xp, left, right) if summed else left * right
    labels = batch + rows + columns
    return _Tensor(xp.reshape(product, tuple(extents[label] for label in labels)), labels)
