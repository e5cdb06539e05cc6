"""Arrays that are written: `mut` arguments, and inputs that a pullback will read again."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dtypes
from .._memory import Region
from .._problem import Form
from .._typing import Array
from ..frameworks._adapter import Adapter, Spec, as_kernels_see
from ..frameworks._cuda import device_for
from . import _cuda
from ._cpu import bytes_of
from ._definition import Definition

# Deciding overlap exactly can take exponential time. NumPy's stubs allow only -1 and 0 here.
_MOST_WORK: Any = 100_000
_SMALL_ELEMENTS = 4096  # Copying so many takes less time than looking at the strides.


class Mutables:
    """The `mut` arguments of calls with these specs."""

    def __init__(self, definition: Definition, adapter: Adapter, specs: Sequence[Spec]) -> None:
        self.definition, self.adapter = definition, adapter
        self._places = [i for i, x in enumerate(definition.inputs) if x.mutable]
        in_memory = [
            i
            for i, spec in enumerate(as_kernels_see(specs))
            if not spec.traced and spec.obstacle is None and spec.device_type in ("cpu", "cuda")
        ]
        self._written = [i for i in in_memory if i in self._places]
        self._read = [i for i in in_memory if i not in self._places]
        self._check_gradients(specs)

    def _error(self, place: int, reason: str) -> ValueError:
        definition = self.definition
        return ValueError(
            f"{definition.name}: {definition.inputs[place].name} is mut, but {reason}"
        )

    def _check_gradients(self, specs: Sequence[Spec]) -> None:
        # An adj_snippet states the whole gradient. Without one, some may be meant to flow through.
        stated = any(code.adj_snippet is not None for code in self.definition.code.values())
        pairs = zip(self.definition.inputs, specs, strict=True)
        needy = [x.name for x, spec in pairs if spec.differentiated]
        unseen = "needs a gradient, and autograd would not see the write; use a result instead"
        for i in self._places:
            if specs[i].differentiated:
                raise self._error(i, f"it {unseen}")
            if needy and not stated and specs[i].dtype in _dtypes.FLOATING:
                raise self._error(i, f"{needy[0]} {unseen}")

    def check(self, arrays: Sequence[Array]) -> None:
        """Raise unless each can be written, and each of their elements has memory of its own."""
        for i in self._places:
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

    def kept_apart(self, arrays: Sequence[Array]) -> list[Array]:
        """The arrays, with a copy of each input that the writes would change."""
        adapter, apart = self.adapter, list(arrays)
        for i, j in itertools.product(self._read, self._written):
            if _overlap(adapter.region(apart[i]), adapter.region(arrays[j])):
                apart[i] = adapter.xp.astype(arrays[i], arrays[i].dtype, copy=True)
        return apart


def snapshot(adapter: Adapter, x: Array, spec: Spec) -> Array:
    """The values that an array has now, whatever is written to it later."""
    if adapter.library == "JAX":
        return x  # Nothing can be.
    xp = adapter.xp
    in_memory = spec.obstacle is None and spec.device_type in ("cpu", "cuda") and not spec.traced
    on_cuda = in_memory and spec.device_type == "cuda" and not _cuda.why_unable(adapter, [spec])
    device = device_for(adapter) if on_cuda else None

    def copied(x: Array) -> Array:
        if device is None or spec.needs_copy:
            return xp.astype(x, x.dtype, copy=True)
        return _cuda.copy(device, x, Form(tuple(x.shape), spec.dtype))

    large = in_memory and math.prod(spec.shape) > _SMALL_ELEMENTS
    if not large or 0 not in (strides := adapter.region(x).strides):
        return copied(x)
    # A broadcast axis is copied once, and not once for each repeat.
    distinct = x[tuple(slice(None) if stride else slice(1) for stride in strides)]
    return xp.broadcast_to(copied(distinct), spec.shape)


def _overlap(first: Region, second: Region) -> bool:
    """Columns of one array do not. No memory is read, so it may be a device's."""
    if not first.may_overlap(second):
        return False
    try:
        return bool(np.shares_memory(bytes_of(first), bytes_of(second), max_work=_MOST_WORK))
    except np.exceptions.TooHardError:
        return True
