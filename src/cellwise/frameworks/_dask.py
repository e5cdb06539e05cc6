"""Dask. A call stays lazy, and becomes the same call on each chunk."""

import copy as copying
import functools
from collections.abc import Callable, Sequence
from typing import Any

import array_api_compat.dask.array
import dask.array as da
import numpy as np

from .._model._primitive import Primitive
from .._model._shapes import Form, Labels, hint, is_unknown, joint_batch
from .._model._typing import Array, Arrays, Shape, Term
from .._runtime._threads import one_thread
from . import adapter_for
from ._adapter import Key
from ._chunked import ChunkedAdapter, Reducer
from ._dask_graph import aligned, example, on_chunks
from ._numpy import LikeNumPy
from ._overlay import overlay
from ._spec import Spec


def _shape(shape: Sequence[Any]) -> Shape:
    """The shape with ``np.nan`` for each unknown size: in tuples, only the same NaN is equal."""
    unknown: Any = np.nan
    return tuple(unknown if is_unknown(size) else size for size in shape)


def _numbered(rank: int) -> Term:
    """Labels that broadcast from the right."""
    return tuple(map(str, range(-rank, 0)))


def _elementwise(function: Callable[..., Array], *arrays: Array) -> Array:
    shape = joint_batch(*(_shape(x.shape) for x in arrays))
    dtype = function(*(example(x, 1, x.dtype) for x in arrays)).dtype
    labels = Labels(tuple(_numbered(x.ndim) for x in arrays), (_numbered(len(shape)),))
    forms = [Form(shape, dtype.name)]
    return on_chunks("elementwise", lambda chunks: [function(*chunks)], arrays, labels, forms)[0]


def _merged(merge: Reducer, x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    """One level of Dask's tree of reductions."""
    with one_thread():
        result = merge(x, axis)
    return np.expand_dims(result, axis) if keepdims else result


def _unchanged(x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    return x


# These replace functions that fail on unknown sizes, or that query planning lacks.


def _astype(x: Array, dtype: Any, *, copy: bool = True) -> Array:
    return copying.copy(x) if copy and x.dtype == dtype else x.astype(dtype)


def _moveaxis(x: Array, source: int, destination: int) -> Array:
    order = [axis for axis in range(x.ndim) if axis != source % x.ndim]
    order.insert(destination % x.ndim, source % x.ndim)
    return x.transpose(order)


def _reshape(x: Array, shape: Shape) -> Array:
    """Indexing adds and drops axes of size 1. Dask's own fails on several empty chunks too."""
    if _shape([n for n in x.shape if n != 1]) == _shape([n for n in shape if n != 1]):
        squeezed = x[tuple(0 if n == 1 else slice(None) for n in x.shape)]
        return squeezed[tuple(None if n == 1 else slice(None) for n in shape)]
    return da.reshape(x, shape) if x.size != 0 else da.zeros_like(x, shape=shape, chunks=-1)


def _where(*arguments: Any) -> Array:
    """Scalars are passed as they are, so that they do not widen the result."""
    fixed = {i: x for i, x in enumerate(arguments) if not isinstance(x, da.Array)}

    def select(*chunks: Array) -> Array:
        rest = iter(chunks)
        return np.where(*(fixed[i] if i in fixed else next(rest) for i in range(3)))

    return _elementwise(select, *(x for i, x in enumerate(arguments) if i not in fixed))


def _broadcast_to(x: Array, shape: Shape) -> Array:
    if _shape(x.shape) == _shape(shape):
        return x
    if remedy := hint(shape):
        raise ValueError(f"the shape {x.shape} cannot be broadcast to {shape}{remedy}")
    return _where(da.ones(shape, dtype=bool), x, x)


XP = overlay(
    array_api_compat.dask.array,
    astype=_astype,
    broadcast_to=_broadcast_to,
    matrix_transpose=lambda x: _moveaxis(x, -1, -2),
    moveaxis=_moveaxis,
    reshape=_reshape,
    stack=functools.partial(da.stack, allow_unknown_chunksizes=True),
    where=_where,
)


class DaskAdapter(LikeNumPy, ChunkedAdapter):
    raises = False

    def is_array(self, x: Any) -> bool:
        return isinstance(x, da.Array)

    def specify(self, x: Array) -> Spec:
        chunk = adapter_for("a Dask array", "each chunk", example(x)).specify(example(x))
        spec = Spec(_shape(x.shape), x.dtype.name, None, chunk.device_type, "the array is lazy")
        return spec._replace(traced=True, intercepted=True)

    def key(self, x: Array) -> Key:
        return _shape(x.shape), x.dtype, type(example(x)).__module__

    def computed(self, x: Array) -> Array:
        return x.compute()

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        """One chunk, of the same library as those of `like`."""
        return da.from_array(np.asarray(value, dtype, like=example(like)), chunks=-1)

    def scalar(self, value: float, dtype: str, like: Array) -> Array:
        return da.from_array(np.asarray(value, like=example(like)), chunks=())

    def why_read_only(self, out: Array) -> str | None:
        return "a Dask array is only a recipe; use the returned array"

    def routine(self, name: str) -> None:
        return None  # Its linalg is for one large matrix.

    def apply(self, primitive: Primitive, arrays: Arrays) -> Arrays:
        inputs = [Form(_shape(x.shape), x.dtype.name) for x in arrays]
        labels, outputs = primitive.labels(inputs), primitive.forms(inputs)
        return on_chunks(
            primitive.name, primitive.evaluate, arrays, labels, outputs, primitive.may_split
        )

    def typical_chunk(self, x: Array) -> Array:
        shape = [1 if is_unknown(sum(sizes)) else max(sizes) for sizes in x.chunks]
        return np.broadcast_to(np.zeros((), x.dtype, like=example(x)), shape)

    def aligned(self, function: str, *arrays: Array) -> Arrays:
        return aligned(function, arrays, [_numbered(x.ndim) for x in arrays])

    def elementwise(self, function: Callable[..., Array], *arrays: Array) -> Array:
        return _elementwise(function, *arrays)

    def per_matrix(self, function: Callable[[Array], Array], x: Array, dtype: str) -> Array:
        axes, forms = _numbered(x.ndim), [Form(_shape(x.shape[:-2]), dtype)]
        labels, may_split = Labels((axes,), (axes[:-2],)), axes[:-2].__contains__
        return on_chunks("matrices", lambda c: [function(c[0])], [x], labels, forms, may_split)[0]

    def diagonal(self, x: Array) -> Array:
        kept = _numbered(x.ndim - 1)
        labels = Labels(((*kept, kept[-1]),), (kept,))
        forms = [Form(_shape(x.shape[:-1]), x.dtype.name)]
        return on_chunks(
            "diagonal", lambda c: [np.diagonal(c[0], 0, -2, -1).copy()], [x], labels, forms
        )[0]

    def reduce(self, x: Array, axes: Sequence[int], first: Reducer, merge: Reducer) -> Array:
        kept = [axis for axis in range(-x.ndim, 0) if axis not in axes]
        dtype = first(example(x, x.ndim, x.dtype), tuple(axes)).dtype
        step = functools.partial(_merged, merge)

        def combine(parts: Array, over: tuple[int, ...]) -> Array:
            meta = example(x, len(kept), dtype)
            return da.reduction(parts, _unchanged, step, over, dtype=dtype, name="merge", meta=meta)

        labels = Labels((_numbered(x.ndim),), (tuple(map(str, kept)),))
        forms = [Form(_shape([x.shape[axis] for axis in kept]), dtype.name)]
        return on_chunks(
            "reduce", lambda c: [first(c[0], tuple(axes))], [x], labels, forms, combine=combine
        )[0]


ADAPTER = DaskAdapter(XP, "Dask")
