"""Names that NumPy's ``linalg`` has beyond the standard, with NumPy's arguments."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from numpy.linalg import LinAlgError

from .._model._errors import renamed
from .._model._options import flag
from .._model._typing import Array
from ..frameworks._opaque import opaque
from ..frameworks._subclasses import on_plain
from ..reference import _compositions, _matrix_norms
from ._arguments import Given, axis_of
from ._norms import matrix_norm, norm_over, reduced_axes, with_axes
from ._products import matmul, tensordot

__all__ = ["LinAlgError", "multi_dot", "norm"]


@opaque
def norm(
    x: Array,
    ord: float | str | None = None,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Compute `vector_norm` along one axis or `matrix_norm` over two, as NumPy's ``norm`` does.

    Parameters
    ----------
    x : array
    ord : float or {"fro", "nuc"}, optional
        The default is the root of the sum of squares.
    axis : int or (int, int), optional
        The axis of a vector, or the rows and the columns of a matrix. The default is all axes, of
        which there must be one or two if `ord` is given.
    keepdims : bool, default False
        Whether those axes stay, with length 1.
    out : array, optional
        As for `inv`.

    Returns
    -------
    real array

    Examples
    --------
    >>> cw.linalg.norm([[3.0, 4.0], [0.0, -2.0]], axis=1)
    array([5., 2.])
    >>> float(cw.linalg.norm([[3.0, 4.0], [0.0, -2.0]], 1))
    6.0
    """
    given, keepdims = Given("norm", ["x"], x), flag("keepdims", keepdims)
    axes = reduced_axes(given, axis)
    if len(axes) not in (1, 2) and (ord is not None or axis is not None):
        raise ValueError(
            f"norm: a vector has one axis and a matrix two, not {len(axes)}; name them with axis=, "
            "or use vector_norm"
        )
    if len(axes) == 1 and isinstance(ord, str):
        raise ValueError(f"norm: the ord of a vector must be a number, not {ord!r}")
    rank = len(given.specs[0].shape)
    # The rows are named first, and `axes` is sorted.
    named = [axis_of("norm", one, rank) for one in axis] if isinstance(axis, tuple) else axes
    x, order, of_vectors = _matrix_norms.norm(
        given.xp, given.arrays[0], ord, named, *_STEPS_OF_NORM
    )
    with renamed("norm", "vector_norm", "matrix_norm"):
        if of_vectors:
            return norm_over(given, axes, order, keepdims, out)
        size = matrix_norm(x, ord=order, out=None if keepdims else out)
        return given.deliver(with_axes(size, axes, rank), out) if keepdims else size


# The definition only names its step, which `norm` then runs with the caller's options.
_STEPS_OF_NORM: tuple[Callable[..., Any], ...] = (
    lambda x, axes, order: (x, order, True),
    lambda x, order: (x, order, False),
)


def _dot(given: Given, out: Array | None) -> Array:
    (a, b), ranks = given.arrays, [len(spec.shape) for spec in given.specs]
    if 0 in ranks:
        with given.adapter.placed(a):
            return given.deliver(a * b, out)
    if ranks[1] <= 2:
        return matmul(a, b, out=out)
    return tensordot(a, b, axes=((-1,), (-2,)), out=out)


def multi_dot(arrays: Iterable[Array], *, out: Array | None = None) -> Array:
    """Multiply a chain of matrices, in the order that takes the fewest operations.

    As in NumPy it takes no batches. For those, `cellwise.einsum` chooses the order.

    Parameters
    ----------
    arrays : sequence of arrays
        Matrices. The first may be a row and the last a column, each of one axis. Two arrays may
        have any shapes that NumPy's ``dot`` takes.
    out : array, optional
        As for `inv`.

    Returns
    -------
    array

    Examples
    --------
    >>> cw.linalg.multi_dot([[1.0, 2.0], [[0.0, 1.0], [1.0, 0.0]], [[1.0, 0.0], [0.0, 10.0]]])
    array([ 2., 10.])
    """
    return _multi_dot(*arrays, out=out)


@opaque
def _multi_dot(*arrays: Array, out: Array | None) -> Array:
    if len(arrays) < 2:
        raise ValueError(f"multi_dot: it needs at least two arrays, not {len(arrays)}")
    names = [f"arrays[{i}]" for i in range(len(arrays))]
    return on_plain("multi_dot", names, arrays, functools.partial(_chain, names), out)


def _chain(names: list[str], arrays: Sequence[Array], out: Array | None) -> Array:
    given = Given("multi_dot", names, *arrays)
    with renamed("multi_dot", "matmul", "tensordot"):
        if len(arrays) == 2:
            return _dot(given, out)
        shapes = [spec.shape for spec in given.specs]
        shapes[0] = (1, *shapes[0]) if len(shapes[0]) == 1 else shapes[0]
        shapes[-1] = (*shapes[-1], 1) if len(shapes[-1]) == 1 else shapes[-1]
        for name, shape in zip(names, shapes, strict=True):
            if len(shape) != 2:
                raise LinAlgError(
                    f"multi_dot: {name} must be a matrix, not of shape {shape}; for batches, use "
                    "matmul or cw.einsum"
                )
        for name, (left, right) in zip(names[1:], itertools.pairwise(shapes), strict=True):
            if left[1] != right[0]:
                raise ValueError(f"multi_dot: {name} must have {left[1]} rows, not {right[0]}")
        outs = iter([*[None] * (len(arrays) - 2), out])  # The last product is the result.
        return _compositions.multi_dot(
            given.xp, given.arrays, lambda xp, a, b: matmul(a, b, out=next(outs))
        )
