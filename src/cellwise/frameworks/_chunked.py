"""What cellwise needs from a library whose arrays are lazy grids of chunks."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from .._model._typing import Array, Arrays
from . import adapter_for
from ._adapter import Adapter

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Takes an array and some of its axes, and returns an array without them.
Reducer = Callable[[Array, tuple[int, ...]], Array]


class ChunkedAdapter(Adapter):  # As an ABC it would make `isinstance` slow, in every small call.
    """Array code that merges axes would join chunks, and fails if their sizes are unknown."""

    @abstractmethod
    def typical_chunk(self, x: Array) -> Array:
        """Zeros of the form of a chunk, which take no memory."""

    @abstractmethod
    def aligned(self, function: str, *arrays: Array) -> Arrays:
        """Arrays that broadcast, in like chunks. Under query planning, operators need that."""

    @abstractmethod
    def elementwise(self, function: Callable[..., Array], *arrays: Array) -> Array:
        """Call an elementwise function on the chunks of arrays that broadcast."""

    @abstractmethod
    def per_matrix(self, function: Callable[[Array], Array], x: Array, dtype: str) -> Array:
        """Call a function that gives a number for each matrix, on chunks of whole matrices."""

    @abstractmethod
    def diagonal(self, x: Array) -> Array:
        """The diagonal of square matrices, from the chunks that it crosses."""

    @abstractmethod
    def reduce(self, x: Array, axes: Sequence[int], first: Reducer, merge: Reducer) -> Array:
        """Reduce each chunk with `first`, and a few of those results at a time with `merge`."""


def _is_chunked(x: Any) -> bool:
    return type(x).__module__.startswith("dask.array")


def chunkwise(function: _Function) -> _Function:
    """Make an elementwise function of its first argument one task for each chunk."""

    @functools.wraps(function)
    def wrapper(x: Array, /, *options: Any, **named: Any) -> Any:
        if not _is_chunked(x) or any(
            getattr(option, "shape", ()) != () or _is_chunked(option)
            for option in (*options, *named.values())
        ):
            return function(x, *options, **named)
        adapter = cast(ChunkedAdapter, adapter_for(function.__name__, "x", x))
        return adapter.elementwise(lambda chunk: function(chunk, *options, **named), x)

    return cast(_Function, wrapper)
