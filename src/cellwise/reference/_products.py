"""Tensor contraction, as a sequence of batched matrix products."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._sums import pairwise_matmul, pairwise_sum


class _Tensor(NamedTuple):
    array: Any
    labels: list[str]


def contract(
    xp: Any,
    operands: Sequence[Any],
    inputs: Sequence[Sequence[str]],
    output: Sequence[str],
    extents: Mapping[str, int],
    path: Sequence[tuple[int, int]],
) -> Any:
    """Multiply the operands, and sum over the labels that ``output`` lacks.

    ``inputs`` labels the axes of each operand. The operands share one dtype. ``path``
    gives the order: each pair is contracted, and its result is numbered after all before it.
    The result may be a view of an operand.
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


def simplify(xp: Any, x: Any, labels: list[str]) -> _Tensor:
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


def sum_others(xp: Any, tensor: _Tensor, needed: set[str], *, in_blocks: bool = True) -> _Tensor:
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


def _arrange(xp: Any, tensor: _Tensor, groups: Sequence[Sequence[str]]) -> Any:
    """Return the tensor with one axis for each group of labels."""
    x, labels = tensor
    axes = [[labels.index(label) for label in group if label in labels] for group in groups]
    shape = tuple(math.prod(x.shape[axis] for axis in group) for group in axes)
    return xp.reshape(xp.permute_dims(x, tuple(axis for group in axes for axis in group)), shape)


def _multiply(
    xp: Any, a: _Tensor, b: _Tensor, needed: set[str], extents: Mapping[str, int]
) -> _Tensor:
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
