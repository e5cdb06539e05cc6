"""Matrix and tensor products, which all run on the contraction engine."""

from collections.abc import Sequence
from typing import Any

from numpy.exceptions import AxisError

from .._engine._call import call
from .._model._options import integer
from .._model._shapes import batch_labels
from .._model._typing import Array
from ..contraction._functions import numbered
from ..contraction._problem import Function
from ..contraction._subscripts import Subscripts, with_batch
from ..frameworks._opaque import opaque
from ..reference import _products as reference

__all__ = ["matmul", "matvec", "tensordot", "vecdot"]

_Axes = tuple[int, ...]


def _batched(
    names: Sequence[str], ranks: Sequence[int], cells: Sequence[str], result: str
) -> Subscripts:
    """`with_batch`, for operands that may have too few axes."""
    for name, rank, cell in zip(names, ranks, cells, strict=True):
        if rank < len(cell):
            raise ValueError(
                f"{name} has {rank} axes, but must have the shape (..., {', '.join(cell)})"
            )
    return with_batch(cells, result, ranks)


def _label_matmul(_: None, ranks: tuple[int, ...]) -> Subscripts:
    m, n = ("m" if ranks[0] > 1 else ""), ("n" if ranks[1] > 1 else "")
    return _batched(("x1", "x2"), ranks, (m + "k", "k" + n), m + n)


def _label_matvec(_: None, ranks: tuple[int, ...]) -> Subscripts:
    return _batched(("a", "v"), ranks, ("mk", "k"), "m")


def _label_vecdot(axis: int, ranks: tuple[int, ...]) -> Subscripts:
    places = [_position(name, axis, rank) for name, rank in zip(("x1", "x2"), ranks, strict=True)]
    others = [batch_labels(rank - 1) for rank in ranks]
    inputs = tuple((*rest[:at], "k", *rest[at:]) for rest, at in zip(others, places, strict=True))
    return Subscripts(inputs, batch_labels(max(ranks) - 1))


def _label_tensordot(axes: int | tuple[_Axes, _Axes], ranks: tuple[int, ...]) -> Subscripts:
    if isinstance(axes, int):
        if not 0 <= axes <= min(ranks):
            raise ValueError(f"axes must be from 0 to {min(ranks)} for these operands, not {axes}")
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    terms = []
    for name, letter, rank, own in zip(("x1", "x2"), "MN", ranks, axes, strict=True):
        places = [_position(name, axis, rank) for axis in own]
        if len(set(places)) < len(places):
            raise ValueError(f"axes names an axis of {name} twice: {own}")
        summed = dict(zip(places, numbered("K", len(places)), strict=True))
        terms.append(tuple(summed.get(i, label) for i, label in enumerate(numbered(letter, rank))))
    return Subscripts(tuple(terms), tuple(x for term in terms for x in term if x[0] != "K"))


def _position(name: str, axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise AxisError(f"{name} has {rank} axes, so it has no axis {axis}")
    return axis % rank


MATMUL = Function("matmul", _label_matmul, ("x1", "x2"), reference=reference.matmul)
MATVEC = Function("matvec", _label_matvec, ("a", "v"), reference=reference.matvec)
VECDOT = Function("vecdot", _label_vecdot, ("x1", "x2"), conjugate=True, reference=reference.vecdot)
_TENSORDOT = Function("tensordot", _label_tensordot, ("x1", "x2"), reference=reference.tensordot)


def multiply(x1: Array, x2: Array) -> Array:
    """`matmul`, for a public function whose arrays are plain already."""
    return call(MATMUL, (x1, x2), (None, None))


@opaque
def matmul(x1: Array, x2: Array, /, *, out: Array | None = None) -> Array:
    """Multiply each pair of matrices.

    Parameters
    ----------
    x1 : array, shape (..., m, k) or (k,)
    x2 : array, shape (..., k, n) or (k,)
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (..., m, n)
        Without the axis m or n where that operand is a vector. Integers stay integers, and wrap
        around if they overflow, as in NumPy.

    Examples
    --------
    >>> cw.linalg.matmul([[1, 2], [3, 4]], [[0, 1], [1, 0]])
    array([[2, 1],
           [4, 3]])
    """
    return call(MATMUL, (x1, x2), (None, None), None, out)


@opaque
def matvec(a: Array, v: Array, *, out: Array | None = None) -> Array:
    """Multiply each matrix by its own vector.

    Parameters
    ----------
    a : array, shape (..., m, k)
    v : array, shape (..., k)
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (..., m)

    Examples
    --------
    >>> cw.linalg.matvec([[0.0, -1.0], [1.0, 0.0]], [[1.0, 0.0], [0.0, 2.0]])
    array([[ 0.,  1.],
           [-2.,  0.]])
    """
    return call(MATVEC, (a, v), (None, None), None, out)


@opaque
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1, out: Array | None = None) -> Array:
    """Compute the inner product ``Σ conj(x1) · x2`` along one axis.

    Parameters
    ----------
    x1, x2 : array
        Their sizes along `axis` are equal, and their other axes broadcast.
    axis : int
    out : array, optional
        As for `inv`.

    Returns
    -------
    array
        Of the broadcast shape, without `axis`.

    Examples
    --------
    >>> cw.linalg.vecdot([[1j, 2], [0, 1]], [1j, 3])
    array([7.+0.j, 3.+0.j])
    """
    return call(VECDOT, (x1, x2), (integer("vecdot", "axis", axis), None), None, out)


@opaque
def tensordot(
    x1: Array,
    x2: Array,
    /,
    *,
    axes: int | tuple[Sequence[int], Sequence[int]] = 2,
    out: Array | None = None,
) -> Array:
    """Contract two tensors over some of their axes.

    Parameters
    ----------
    x1, x2 : array
    axes : int or pair of sequences of int
        So many last axes of `x1` and first axes of `x2`, or the axes of each. They don't broadcast.
    out : array, optional
        As for `inv`.

    Returns
    -------
    array
        With the other axes of `x1`, then those of `x2`.

    Examples
    --------
    >>> cw.linalg.tensordot(np.ones((2, 3, 4)), np.ones((4, 3)), axes=([1, 2], [1, 0]))
    array([12., 12.])
    """
    return call(_TENSORDOT, (x1, x2), (_tensordot_axes(axes), None), None, out)


def _tensordot_axes(axes: Any) -> int | tuple[_Axes, ...]:
    def listed(x: Any) -> list[Any] | None:
        return list(x) if isinstance(x, Sequence) or len(getattr(x, "shape", ())) else None

    sides = listed(axes)
    if sides is None:
        return integer("tensordot", "axes", axes)
    members = [[side] if (own := listed(side)) is None else own for side in sides]
    if len(members) != 2 or len(members[0]) != len(members[1]):
        raise ValueError(
            f"tensordot: axes must be an integer or two equally long sequences, not {axes!r}"
        )
    return tuple(tuple(integer("tensordot", "each axis", x) for x in side) for side in members)
