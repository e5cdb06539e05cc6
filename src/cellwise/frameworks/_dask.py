"""Dask. A call stays lazy, and becomes the same call on each chunk."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import array_api_compat.dask.array
import dask.array as da
import numpy as np

from .._primitive import Primitive
from .._problem import Form
from .._threads import one_thread
from .._typing import Array, Shape
from . import adapter_for
from ._adapter import Adapter, Spec
from ._overlay import overlay

_SMALL_CHUNK_BYTES = 2**20


def _on_chunks(primitive: Primitive, *chunks: Array) -> tuple[Array, ...]:
    with one_thread():  # Dask already runs a chunk on each core.
        return tuple(primitive.evaluate(chunks))


def _pick(results: Sequence[Array], index: int, summed: int) -> Array:
    return results[index][(..., *[None] * summed)]


def _example(x: Array) -> Array:
    """An empty array of the chunks' library."""
    return np.asarray(x._meta) if np.isscalar(x._meta) else x._meta


def _joined(x: Array, axes: Sequence[int]) -> Array:
    """Make one chunk of each of these axes. The others give way, so that chunks do not grow."""
    if all(x.numblocks[axis] == 1 for axis in axes):
        return x
    if np.isnan(x.size):
        return x.rechunk(dict.fromkeys(axes, -1))
    chunks = [-1 if axis in axes else "auto" for axis in range(x.ndim)]
    limit = max(x.dtype.itemsize * math.prod(x.chunksize), _SMALL_CHUNK_BYTES)
    return x.rechunk(tuple(chunks), block_size_limit=limit)


def _reshape(x: Array, shape: Shape) -> Array:
    """Dask's own fails on an empty array of several chunks."""
    if x.size != 0:
        return da.reshape(x, shape)
    return da.zeros_like(x, shape=shape, chunks=-1)


class DaskAdapter(Adapter):
    raises = False

    def is_array(self, x: Any) -> bool:
        return isinstance(x, da.Array)

    def specify(self, x: Array) -> Spec:
        chunk = adapter_for("a Dask array", "each chunk", _example(x)).specify(_example(x))
        return Spec(
            x.shape,
            x.dtype.name,
            None,
            chunk.device_type,
            "the array is lazy",
            traced=True,
            intercepted=True,
        )

    def key(self, x: Array) -> Hashable:
        return x.shape, x.dtype, type(x._meta).__module__

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def default_dtypes(self, like: Array) -> tuple[str, str]:
        return "float64", np.dtype(int).name

    def scalar(self, value: float, dtype: str, like: Array) -> Array:
        return da.from_array(np.asarray(value, like=_example(like)), chunks=())

    def why_read_only(self, out: Array) -> str | None:
        return "a Dask array is only a recipe; use the returned array"

    def routine(self, name: str) -> None:
        return None  # Its linalg is for one large matrix.

    def apply(self, primitive: Primitive, arrays: Sequence[Array]) -> Sequence[Array]:
        inputs = [Form(x.shape, x.dtype.name) for x in arrays]
        labels, outputs = primitive.labels(inputs), primitive.forms(inputs)

        def indices(term: Sequence[str], owner: str) -> tuple[str, ...]:
            return tuple(
                label if primitive.may_split(label) else f"{owner} {axis}"
                for axis, label in enumerate(term)
            )

        def meta(rank: int, dtype: str) -> Array:
            return np.empty((0,) * rank, dtype, like=_example(arrays[0]))

        arguments = []
        for number, (x, term) in enumerate(zip(arrays, labels.inputs, strict=True)):
            whole = [axis for axis, label in enumerate(term) if not primitive.may_split(label)]
            arguments += [_joined(x, whole), indices(term, f"input {number}")]
        split = tuple(
            dict.fromkeys(
                label for term in labels.inputs for label in term if primitive.may_split(label)
            )
        )
        joint = da.blockwise(
            functools.partial(_on_chunks, primitive),
            split,
            *arguments,
            concatenate=True,
            meta=meta(len(split), "float64"),
            token=f"cellwise-{primitive.name}",
        )

        results = []
        for number, (term, (shape, dtype)) in enumerate(zip(labels.outputs, outputs, strict=True)):
            own = indices(term, "result")
            summed = [label for label in split if label not in own]
            parts = da.blockwise(
                _pick,
                (*own, *summed),
                joint,
                split,
                number,
                None,
                len(summed),
                None,
                new_axes={
                    label: size
                    for label, size in zip(own, shape, strict=True)
                    if label not in split
                },
                adjust_chunks=dict.fromkeys(summed, 1),
                meta=meta(len(own) + len(summed), dtype),
            )
            results.append(
                parts.sum(axis=tuple(range(-len(summed), 0)), dtype=dtype) if summed else parts
            )
        return results


ADAPTER = DaskAdapter(overlay(array_api_compat.dask.array, reshape=_reshape), "Dask")
