"""Tensors that a compiled graph fetches from Python each time that it runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from .._model._memory import Region
from .._model._typing import Array, Arrays
from . import _torch_private as private
from ._numpy import ADAPTER as NUMPY
from ._torch import ADAPTER as TORCH
from ._torch import is_recording

# The graph holds only a name. torch's disk caches are keyed by the graph, names included, so code
# from another process can only ever call what this one has registered under the same name.
_sources: "WeakValueDictionary[str, Source]" = WeakValueDictionary()


def is_symbolic(tensors: Arrays) -> bool:
    """Whether a call on them is being compiled, and not run."""
    return private.is_compiling() and (is_recording() or any(map(private.is_fake, tensors)))


@contextmanager
def with_real_tensors() -> Iterator[None]:
    """A context in which torch computes at once, and records nothing."""
    with private.outside_modes(), private.outside_transforms():
        yield


def may_share_memory(written: Arrays, read: Sequence[Any]) -> bool:
    """Whether a tensor of the first overlaps a tensor or NumPy array of the second."""

    def region(x: Any) -> Region:
        return TORCH.region(x) if TORCH.is_array(x) else NUMPY.region(np.asarray(x))

    with with_real_tensors():
        others = [region(x) for x in read if TORCH.is_array(x) or NUMPY.is_array(x)]
        return any(region(x).may_overlap(other) for x in written for other in others)


def real_like(x: Array, cell_rank: int) -> Callable[[], Array]:
    """Makes a tensor that differs from x only in its values and the sizes of its batch."""
    split = max(x.ndim - cell_rank, 0)
    shape, dtype, device = (*[1] * split, *map(int, x.shape[split:])), x.dtype, x.device
    return lambda: torch.empty((), dtype=dtype, device=device).expand(shape)


class Source:
    """`produce` gives tensors with the forms of the `examples`. Keep this while the graph lives."""

    def __init__(self, name: str, produce: Callable[[], Arrays], examples: Arrays) -> None:
        self._name, self._produce, self._with_grad = name, produce, torch.is_grad_enabled()
        self.forms = [(tuple(x.shape), x.dtype, x.device) for x in examples]
        _sources[name] = self

    def record(self) -> list[Array]:
        # An operator with no tensor has no backend. A fresh one is outside every transform.
        tensors: list[Array] = torch.ops.cellwise.late(self._name, torch.empty(0, device="cpu"))
        return tensors

    def fetch(self) -> list[Array]:
        with torch.set_grad_enabled(self._with_grad):
            tensors = self._produce()
        # The graph owns what it gets, and may write over it.
        return [x.detach().clone(memory_format=torch.contiguous_format) for x in tensors]


def _source(name: str) -> Source:
    if (source := _sources.get(name)) is None:
        raise RuntimeError(f"this process has not traced the cellwise call that it runs: {name}")
    return source


def _fake(name: str, anchor: Array) -> list[Array]:
    return [anchor.new_empty(shape, dtype=t, device=at) for shape, t, at in _source(name).forms]


# A CUDA graph would replay the first values for ever.
_tags: Any = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []
_library = torch.library.Library("cellwise", "FRAGMENT")
_library.define("late(str name, Tensor anchor) -> Tensor[]", tags=_tags)
_library.impl("late", lambda name, anchor: _source(name).fetch(), "CompositeExplicitAutograd")
private.register_fake("cellwise::late", _fake, lib=_library)
