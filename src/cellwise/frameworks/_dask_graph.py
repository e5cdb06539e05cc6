"""Calling a function on the chunks of Dask arrays whose axes are labelled.

Of Dask this uses only ``blockwise``, ``rechunk`` and reductions, which also exist under its
``array.query-planning``, and the one private attribute in `example`.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from .._model._shapes import Form, Labels, hint, is_unknown
from .._model._typing import Array, Arrays, Term
from .._runtime._threads import one_thread
from ._chunked import Reducer

_SMALL_CHUNK_BYTES = 2**20

# An array's number, and one of its axes.
Place = tuple[int, int]


def example(x: Array, rank: int = 0, dtype: Any = None) -> Array:
    """An empty array of the chunks' type. Given a dtype, a plain one of their library."""
    meta = np.asarray(x._meta) if np.isscalar(x._meta) else x._meta
    return meta if dtype is None else np.empty((0,) * rank, dtype, like=meta)


def _add_up(parts: Array, axes: tuple[int, ...]) -> Array:
    return parts.sum(axis=axes, dtype=parts.dtype)


def on_chunks(
    name: str,
    function: Callable[[Arrays], Arrays],
    arrays: Arrays,
    labels: Labels,
    outputs: Sequence[Form],
    may_split: Callable[[str], bool] = lambda _: True,
    combine: Reducer = _add_up,
) -> list[Array]:
    """Return the lazy results of `function`, which takes a chunk of each array.

    The chunks along an axis that may not be split are joined. If a result lacks a split axis, it
    has a part for each chunk of that axis, and `combine` reduces over the parts.
    """
    whole, split = _classified(arrays, labels.inputs, may_split)
    arrays = [_joined(x, axes) for x, axes in zip(arrays, whole, strict=True)]
    arguments: list[Any] = []
    for number, x in enumerate(_aligned(name, arrays, list(split.values()))):
        term = labels.inputs[number]
        own = (f"{number} {i}" if i in whole[number] else label for i, label in enumerate(term))
        arguments += [x, tuple(own)]
    joint = da.blockwise(
        functools.partial(_evaluate, name, function, whole, list(split.values())),
        tuple(split),
        *arguments,
        align_arrays=False,
        meta=example(arrays[0], len(split), "float64"),
        token=f"cellwise-{name}",
    )
    return [
        _result(joint, tuple(split), number, term, form, combine)
        for number, (term, form) in enumerate(zip(labels.outputs, outputs, strict=True))
    ]


def aligned(name: str, arrays: Arrays, terms: Sequence[Term]) -> list[Array]:
    """The arrays, with the same chunks along all axes of one label."""
    _, split = _classified(arrays, terms, lambda _: True)
    return _aligned(name, arrays, list(split.values()))


def _classified(
    arrays: Arrays, terms: Sequence[Term], may_split: Callable[[str], bool]
) -> tuple[list[list[int]], dict[str, list[Place]]]:
    """The axes of each array that stay whole, and the places of each label that is split."""
    whole: list[list[int]] = [[] for _ in arrays]
    split: dict[str, list[Place]] = {}
    for number, (x, term) in enumerate(zip(arrays, terms, strict=True)):
        for axis, label in enumerate(term):
            # An axis of size 1 may broadcast, and an empty one cannot be rechunked.
            if may_split(label) and x.shape[axis] not in (0, 1):
                split.setdefault(label, []).append((number, axis))
            else:
                whole[number].append(axis)
    return whole, split


def _joined(x: Array, axes: Sequence[int]) -> Array:
    """Make one chunk of each of these axes. The others give way, so that chunks do not grow.

    Where Dask cannot plan that, the array stays as it is, and `_evaluate` joins the chunks.
    """
    if all(x.numblocks[axis] == 1 for axis in axes) or 0 in x.shape or math.isnan(x.size):
        return x
    chunks = [-1 if axis in axes else "auto" for axis in range(x.ndim)]
    limit = max(x.dtype.itemsize * math.prod(map(max, x.chunks)), _SMALL_CHUNK_BYTES)
    return x.rechunk(tuple(chunks), block_size_limit=limit)


def _aligned(name: str, arrays: Arrays, groups: Sequence[Sequence[Place]]) -> list[Array]:
    """Give all the axes of each group the same chunks."""
    wanted: list[dict[int, tuple[int, ...]]] = [{} for _ in arrays]
    for places in groups:
        chunks = [arrays[number].chunks[axis] for number, axis in places]
        if any(is_unknown(arrays[number].shape[axis]) for number, axis in places):
            if len(set(map(len, chunks))) > 1:
                counts = " and ".join(str(len(sizes)) for sizes in chunks)
                raise ValueError(
                    f"{name}: axes of unknown size must have the same chunks, as after filtering "
                    f"by one mask, but they have {counts} chunks{hint(*chunks)}"
                )
        elif len(set(chunks)) > 1:
            ends = sorted({0}.union(*map(itertools.accumulate, chunks)))
            for number, axis in places:
                wanted[number][axis] = tuple(b - a for a, b in itertools.pairwise(ends))
    return [x.rechunk(own) if own else x for x, own in zip(arrays, wanted, strict=True)]


def _evaluate(
    name: str,
    function: Callable[[Arrays], Arrays],
    whole: Sequence[Sequence[int]],
    groups: Sequence[Sequence[Place]],
    *nested: Any,
) -> tuple[Array, ...]:
    chunks = [_concatenated(x, axes) for x, axes in zip(nested, whole, strict=True)]
    for places in groups:
        # Left to the function, a chunk that happens to have size 1 would broadcast.
        sizes = sorted({chunks[number].shape[axis] for number, axis in places})
        if len(sizes) > 1:
            raise ValueError(
                f"{name}: axes of unknown size must have the same chunks, as after filtering by "
                f"one mask, but chunks of the sizes {sizes} meet; call compute_chunk_sizes() first"
            )
    with one_thread():  # Dask already runs a chunk on each core.
        return tuple(function(chunks))


def _concatenated(nested: Any, axes: Sequence[int]) -> Array:
    """Join the lists that Dask passes for whole axes. Its own way would copy a lone chunk too."""
    if not axes:
        return nested
    parts = [_concatenated(x, axes[1:]) for x in nested]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axes[0])


def _result(
    joint: Array, split: Term, number: int, term: Term, form: Form, combine: Reducer
) -> Array:
    own = [label if label in split else f"result {axis}" for axis, label in enumerate(term)]
    reduced = [label for label in split if label not in own]
    parts = da.blockwise(
        functools.partial(_pick, number, len(reduced)),
        (*own, *reduced),
        joint,
        split,
        new_axes={x: size for x, size in zip(own, form.shape, strict=True) if x not in split},
        adjust_chunks=dict.fromkeys(reduced, 1),
        align_arrays=False,
        meta=example(joint, len(own) + len(reduced), form.dtype),
    )
    return combine(parts, tuple(range(len(own), parts.ndim))) if reduced else parts


def _pick(number: int, new_axes: int, results: Arrays) -> Array:
    return results[number][(..., *[None] * new_axes)]
