"""The copies of its inputs that a pullback keeps."""

import weakref
from collections import deque

import numpy as np

from .._model._typing import Array, Arrays
from ..frameworks._adapter import Adapter
from ..snippets._mutable import snapshot

# Fresh memory costs the system more than a light kernel takes in all. So the next pullback gets
# that of the last one that has died, unless it is too large to hold on to.
_LEAST_REUSED, _MOST_REUSED = 1 << 20, 1 << 27
_spare: deque[np.ndarray] = deque(maxlen=1)
_LINE = 64


class Kept(list[Array]):
    """The values that some arrays have now, whatever is written to them later."""

    def __init__(self, adapter: Adapter, arrays: Arrays) -> None:
        if adapter.records:
            super().__init__(x if x.store.is_foreign else x.aliased() for x in arrays)
            return
        sizes = [-(-x.nbytes // _LINE) * _LINE if _is_dense(x) else 0 for x in arrays]
        if not _LEAST_REUSED <= sum(sizes) <= _MOST_REUSED:
            sizes = [0] * len(arrays)
        free = self._memory(sum(sizes))
        for x, size in zip(arrays, sizes, strict=True):
            if size:
                self.append(free[: x.nbytes].view(x.dtype).reshape(x.shape))
                self[-1][...], free = x, free[size:]
            else:
                self.append(snapshot(adapter, x, adapter.specify(x)))

    def _memory(self, size: int) -> np.ndarray:
        if not size:
            return np.empty(0, np.uint8)
        try:
            memory = _spare.pop()
        except IndexError:
            memory = np.empty(0, np.uint8)
        memory = memory if size <= memory.size else np.empty(size, np.uint8)
        weakref.finalize(self, _spare.append, memory)
        return memory


def _is_dense(x: Array) -> bool:
    return type(x) is np.ndarray and x.flags.c_contiguous
