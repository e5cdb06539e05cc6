"""Arrays that are written: `mut` arguments, and inputs that a pullback will read again."""

import ctypes
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model import _dtypes
from .._model._memory import Region
from .._model._typing import Array, Arrays
from ..backends.cuda._availability import why_missing
from ..frameworks._adapter import Adapter
from ..frameworks._cuda import device_for
from ..frameworks._spec import Spec, as_kernels_see
from . import _cuda
from ._definition import Definition

# Deciding overlap exactly can take exponential time. NumPy's stubs allow only -1 and 0 here.
_MOST_WORK: Any = 100_000
_SMALL_ELEMENTS = 4096  # Copying so many takes less time than looking at the strides.


class Mutables:
    """The `mut` arguments of calls with these specs."""

    def __init__(self, definition: Definition, adapter: Adapter, specs: Sequence[Spec]) -> None:
        self.definition, self.adapter = definition, adapter
        self.places = [i for i, x in enumerate(definition.inputs) if x.mutable]
        in_memory = [i for i, spec in enumerate(as_kernels_see(specs)) if spec.in_memory]
        self._written = [i for i in in_memory if i in self.places]
        self._read = [i for i in in_memory if i not in self.places and not specs[i].is_number]
        self._specs = specs

    def _error(self, place: int, reason: str) -> ValueError:
        name = self.definition.names[place]
        return ValueError(f"{self.definition.name}: {name} is mut, but {reason}")

    def check_gradients(self) -> None:
        specs = self._specs
        # An adj_snippet states the whole gradient. Without one, some may be meant to flow through.
        stated = self.definition.has_adj_snippet
        pairs = zip(self.definition.inputs, specs, strict=True)
        needy = [x.name for x, spec in pairs if spec.differentiated]
        unseen = "needs a gradient, and autograd would not see the write; use a result instead"
        for i in self.places:
            if specs[i].differentiated:
                raise self._error(i, f"it {unseen}")
            if needy and not stated and specs[i].dtype in _dtypes.FLOATING:
                raise self._error(i, f"{needy[0]} {unseen}")

    def check(self, arrays: Arrays) -> None:
        """Raise unless each can be written, and each of their elements has memory of its own."""
        for i in self.places:
            if (reason := self.adapter.why_read_only(arrays[i])) is not None:
                raise self._error(i, reason)
        regions = {i: self.adapter.region(arrays[i]) for i in self._written}
        for i, region in regions.items():
            if region.may_overlap_itself():
                raise self._error(i, "its elements may share memory")
        for i, j in itertools.combinations(regions, 2):
            if _overlap(regions[i], regions[j]):
                other = self.definition.inputs[j].name
                raise self._error(i, f"it shares memory with {other}, which is mut too")

    def kept_apart(self, arrays: Arrays) -> list[Array]:
        """The arrays, with a copy of each input that the writes would change."""
        adapter, apart = self.adapter, list(arrays)
        for i, j in itertools.product(self._read, self._written):
            if _overlap(adapter.region(apart[i]), adapter.region(arrays[j])):
                apart[i] = snapshot(adapter, arrays[i], self._specs[i])
        return apart


def snapshot(adapter: Adapter, x: Array, spec: Spec) -> Array:
    """The values that an array has now, whatever is written to it later."""
    if not adapter.has_views:
        return x  # Nothing can be written to it.
    xp, in_memory = adapter.xp, spec.in_memory
    on_cuda = in_memory and spec.device_type == "cuda" and why_missing([spec]) is None
    device = device_for(adapter) if on_cuda else None

    def copied(x: Array) -> Array:
        if device is None or spec.needs_copy:
            return xp.astype(x, x.dtype, copy=True)
        return _cuda.copy(device, x, spec)

    large = in_memory and math.prod(x.shape) > _SMALL_ELEMENTS
    if not large or 0 not in (strides := adapter.region(x).strides):
        return copied(x)
    # A broadcast axis is copied once, and not once for each repeat.
    distinct = x[tuple(slice(None) if stride else slice(1) for stride in strides)]
    return xp.broadcast_to(copied(distinct), tuple(x.shape))


def _overlap(first: Region, second: Region) -> bool:
    """Whether they share a byte, as two columns do not. It reads none, so a GPU's will do."""
    if not first.may_overlap(second):
        return False
    try:
        return bool(np.shares_memory(_bytes_of(first), _bytes_of(second), max_work=_MOST_WORK))
    except np.exceptions.TooHardError:
        return True


def _bytes_of(region: Region) -> Any:
    """View any library's memory, of any dtype, as a NumPy array."""
    low, high = region.bounds()
    memory: Any = (ctypes.c_char * (high - low)).from_address(low)
    return np.ndarray(
        region.shape, f"V{region.item_bytes}", memory, region.address - low, region.strides
    )
