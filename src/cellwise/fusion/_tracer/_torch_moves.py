"""torch's functions and methods that pick or rearrange elements."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from ._axes import in_cell, places_of
from ._computed import not_from_end
from ._moves import broadcast_to, flattened, reshape
from ._table import FUNCTIONS, entered, traced
from ._torch import TORCH, Chosen, sizes_of, sort
from ._traced import Traced

_F = FUNCTIONS
_torch = functools.partial(entered, TORCH)


def _place(x: Traced, dim: int) -> int:
    """The axis, counted from the front."""
    (place,) = places_of(dim, x.ndim)
    return place


@_torch()
def diagonal(x: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Traced:
    """Unlike NumPy's, it can be written to."""
    view, is_writable = _F["diagonal"](x, offset, dim1, dim2), traced(x).places.flags.writeable
    return view.view_of(view.places.copy(), view.axes) if is_writable else view


@_torch()
def diag_embed(x: Traced, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Traced:
    in_cell("diag_embed", (x := traced(x)).axes, [-1])
    size = x.axes[-1] + abs(offset)
    matrices = _F["zeros"]((*x.axes[:-1], size, size), x.dtype)
    diagonal(matrices, offset, -2, -1)[...] = x
    return _F["moveaxis"](matrices, (-2, -1), (dim1, dim2))


@_torch()
def select(x: Any, dim: int, index: Any) -> Traced:
    return (x := traced(x))[(*[slice(None)] * _place(x, dim), index)]


@_torch()
def narrow(x: Any, dim: int, start: int, length: int) -> Traced:
    in_cell("narrow", (x := traced(x)).axes, [_place(x, dim)])
    n = x.axes[dim]
    first = start + n if start < 0 else start
    if not 0 <= first <= first + length <= n:
        raise ValueError(f"an axis of size {n} does not have {length} elements from {start} on")
    return select(x, dim, slice(first, first + length))


@_torch()
def topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return Chosen(*(narrow(y, dim, 0, k).aliased() for y in sort(x, dim, largest)))


@_torch()
def take_along_dim(x: Any, indices: Any, dim: int | None = None) -> Any:
    """Unlike `take_along_axis`, it flattens both arrays by default."""
    return _F["take_along_axis"](x, flattened(indices) if dim is None else indices, dim)


@_torch()
def gather(x: Any, dim: int, index: Any) -> Any:
    """Unlike `take_along_axis` it does not broadcast, and reads only as far as the index goes."""
    x, index = traced(x), traced(index)
    in_cell("gather", x.axes, [place := _place(x, dim)])
    reach = tuple(slice(None if i == place else n) for i, n in enumerate(index.axes))
    return _F["take_along_axis"](x[reach], not_from_end(index, x.axes[place]), dim)


@_torch()
def index_select(x: Any, dim: int, index: Any) -> Any:
    """Unlike `take`, it keeps the axis for an index that has none."""
    in_cell("index_select", (x := traced(x)).axes, [place := _place(x, dim)])
    return _F["take"](x, not_from_end(_F["atleast_1d"](index), x.axes[place]), dim)


@_torch("broadcast_to")
def expand(x: Any, *sizes: Any, size: Any = None) -> Traced:
    x, shape = traced(x), sizes_of(sizes) if size is None else size
    return broadcast_to(x, [x.axes[i] if n == -1 else n for i, n in enumerate(shape, -len(shape))])


@_torch()
def squeeze(x: Traced, *dims: Any, dim: Any = None, axis: Any = None) -> Any:
    """It leaves an axis whose size is not 1, where NumPy raises."""
    named = axis if dim is None else dim
    places = places_of(sizes_of(dims) if dims else named, x.ndim)
    return _F["squeeze"](x, tuple(i for i in places if x.axes[i] == 1))


@_torch()
def flatten(x: Traced, start_dim: int = 0, end_dim: int = -1) -> Traced:
    x = _F["atleast_1d"](x)
    first, end = _place(x, start_dim), _place(x, end_dim) + 1
    if first >= end:
        raise ValueError(f"start_dim must not be after end_dim, but they are {start_dim, end_dim}")
    return reshape(x, (*x.axes[:first], math.prod(x.axes[first:end]), *x.axes[end:]))


@_torch()
def unflatten(x: Traced, dim: int, sizes: Any) -> Traced:
    place = _place(x, dim)
    return reshape(x, (*x.axes[:place], *sizes, *x.axes[place + 1 :]))


@_torch()
def split(x: Traced, sizes: Any, dim: int = 0) -> tuple[Traced, ...]:
    in_cell("split", x.axes, [_place(x, dim)])
    n = x.axes[dim]
    if not isinstance(sizes, list | tuple):
        if sizes < min(n, 1):
            raise ValueError(f"the size of a split must be positive, not {sizes}")
        sizes = [min(sizes, n - start) for start in range(0, n, max(sizes, 1))] or [0]
    if sum(sizes) != n or min(sizes, default=0) < 0:
        raise ValueError(f"the sizes of a split must add up to {n}, but are {list(sizes)}")
    return tuple(_F["split"](x, [*itertools.accumulate(sizes[:-1])], dim))


@_torch()
def chunk(x: Traced, chunks: int, dim: int = 0) -> tuple[Traced, ...]:
    in_cell("chunk", x.axes, [_place(x, dim)])
    if chunks < 1:
        raise ValueError(f"the number of chunks must be positive, not {chunks}")
    return split(x, math.ceil(x.axes[dim] / chunks) or [0] * chunks, dim)


@_torch()
def roll(x: Any, shifts: Any, dims: Any = ()) -> Any:
    """With no axes it rolls the flattened array, where NumPy's rolls nothing."""
    return _F["roll"](x, shifts, None if dims in ((), []) else dims)


def _at_least(function: Callable[..., Any]) -> Callable[..., Any]:
    """To torch a list is several arrays, and not the rows of one."""

    def at_least(*arrays: Any) -> Any:
        is_list = len(arrays) == 1 and isinstance(arrays[0], list | tuple)
        return tuple(map(function, arrays[0])) if is_list else function(*arrays)

    return at_least


TORCH.update(
    {name: _at_least(_F[name]) for name in ("atleast_1d", "atleast_2d")},
    **dict.fromkeys(("reshape", "view"), lambda x, *shape: reshape(x, sizes_of(shape))),
    **dict.fromkeys(("reshape_as", "view_as"), lambda x, other: reshape(x, other.shape)),
    **dict.fromkeys(("repeat", "tile"), lambda x, *counts: _F["tile"](x, sizes_of(counts))),
    expand_as=lambda x, other: broadcast_to(x, other.shape),
    flip=lambda x, *places, dims=None: _F["flip"](x, tuple(dims or sizes_of(places))).aliased(),
    fliplr=lambda x: TORCH["flip"](x, 1),
    flipud=lambda x: TORCH["flip"](x, 0),
    permute=lambda x, *order, dims=None: _F["permute_dims"](x, dims or sizes_of(order)),
    repeat_interleave=lambda x, repeats, dim=None: _F["repeat"](x, repeats, dim),
    rot90=lambda x, k=1, dims=(0, 1): _F["rot90"](x, k, dims).aliased(),
    t=lambda x: _F["transpose"](x),
    transpose=lambda x, dim0, dim1: _F["swapaxes"](x, dim0, dim1),
    unbind=lambda x, dim=0: _F["unstack"](x, axis=dim),
)
