"""Products of vectors, matrices and tensors. Each is a sum over the indices that it names."""

import math
from collections.abc import Sequence

from ._cells import Array, Namespace, conj
from ._textbook._contraction import contract


def matmul(xp: Namespace, a: Array, b: Array) -> Array:
    """Multiply each pair of matrices.

        cₘₙ = Σₖ aₘₖ·bₖₙ

    An operand with one axis is a vector, and has only the index k.

    With K terms in the sum, an entry errs by about K · eps · Σₖ |aₘₖ|·|bₖₙ| at most, in whatever
    order they are added. That is small beside the terms, but not beside a result in which they
    cancel. A very long sum with few results is added in blocks, which keeps the error far below
    that bound. Nothing is scaled, so a term can overflow.

    Examples
    --------
    >>> cw.reference.matmul([[1, 2], [3, 4]], [[0, 1], [1, 0]])
    array([[2, 1],
           [4, 3]])
    """
    m = "m" if a.ndim > 1 else ""
    n = "n" if b.ndim > 1 else ""
    return sum_of_products(xp, f"{m}k, k{n} -> {m}{n}", a, b)


def matvec(xp: Namespace, a: Array, v: Array) -> Array:
    """Multiply each matrix by its own vector.

        yₘ = Σₖ aₘₖ·vₖ

    It is backward stable: with K columns, the result is exact for a matrix whose entries differ
    from those of A by a relative K · eps or so. The sum is taken as in `matmul`.

    Examples
    --------
    >>> cw.reference.matvec([[0.0, -1.0], [1.0, 0.0]], [[1.0, 0.0], [0.0, 2.0]])
    array([[ 0.,  1.],
           [-2.,  0.]])
    """
    return sum_of_products(xp, "mk, k -> m", a, v)


def vecdot(xp: Namespace, x: Array, y: Array, axis: int = -1) -> Array:
    """Compute the inner product along one axis.

        xᴴ·y = Σₖ conj(xₖ)·yₖ

    It is backward stable: with K terms, the result is exact for a y whose entries differ by a
    relative K · eps or so. Its own relative error is large if the vectors are nearly orthogonal.
    The sum is taken as in `matmul`.

    Examples
    --------
    >>> complex(cw.reference.vecdot([1j, 2], [1j, 3]))
    (7+0j)
    """
    if axis != -1:
        x, y = xp.moveaxis(x, axis, -1), xp.moveaxis(y, axis, -1)
    return sum_of_products(xp, "k, k ->", conj(xp, x), y)


def tensordot(xp: Namespace, a: Array, b: Array, axes: int | Sequence[Sequence[int]] = 2) -> Array:
    """Contract two tensors over some of their axes.

    Let k stand for all the summed indices together, m for the other indices of a, and n for the
    other indices of b. Then

        cₘₙ = Σₖ aₘₖ·bₖₙ

    So the tensors are laid out as two matrices, and the error is that of `matmul`.

    Examples
    --------
    >>> cw.reference.tensordot(np.ones((2, 3, 4)), np.ones((4, 3)), axes=([1, 2], [1, 0]))
    array([12., 12.])
    """
    of_a, of_b = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    (a, m), (b, n) = as_matrix(xp, a, of_a), as_matrix(xp, b, of_b)
    return xp.reshape(sum_of_products(xp, "mk, nk -> mn", a, b), (*m, *n))


def outer(xp: Namespace, x: Array, y: Array) -> Array:
    """Compute the outer product of two vectors.

        cₘₙ = xₘ·yₙ

    Neither is conjugated. There is no sum, so each entry has only the error of one multiplication.

    Examples
    --------
    >>> cw.reference.outer([1, 2], [3, 4])
    array([[3, 4],
           [6, 8]])
    """
    return x[:, None] * y[None, :]


def sum_of_products(xp: Namespace, formula: str, a: Array, b: Array) -> Array:
    """`contract` two operands by a formula such as "mk, k -> m", which names the axes of a cell.

    Any axes before those are the batch. They get numbers for labels, counted from the right, as
    broadcasting pairs them.
    """
    *cells, result = formula.replace(" ", "").replace("->", ",").split(",")
    ranks = [x.ndim - len(cell) for x, cell in zip((a, b), cells, strict=True)]
    batch = [str(axis) for axis in range(max(ranks))]
    inputs = [[*batch[len(batch) - rank :], *cell] for rank, cell in zip(ranks, cells, strict=True)]
    axes = [*zip([*inputs[0], *inputs[1]], [*a.shape, *b.shape], strict=True)]
    extents = dict(axes) | {label: size for label, size in axes if size != 1}
    return contract(xp, [a, b], inputs, [*batch, *result], extents, [(0, 1)])


def as_matrix(xp: Namespace, x: Array, summed: Sequence[int]) -> tuple[Array, list[int]]:
    """x with its `summed` axes merged into columns, and the others into rows. Also their shape."""
    summed = [axis % x.ndim for axis in summed]
    others = [axis for axis in range(x.ndim) if axis not in summed]
    shape, terms = [x.shape[axis] for axis in others], math.prod(x.shape[axis] for axis in summed)
    return xp.reshape(xp.permute_dims(x, (*others, *summed)), (math.prod(shape), terms)), shape
