"""torch on CUDA."""

from collections.abc import Callable, Sequence

import torch

from .._model._memory import dense_strides
from .._model._shapes import Form
from .._model._typing import Array
from . import _torch_private as private
from ._cuda import EagerDevice
from ._torch import ADAPTER


class TorchDevice(EagerDevice):
    # CuPy's current stream knows nothing of torch's. And since the work is on the stream that torch
    # allocates for, torch may reuse a freed temporary at once.
    stream = staticmethod(private.current_stream)  # type: ignore[assignment]

    # Autograd may have saved a tensor, and must learn that it changes.
    note_writes = staticmethod(torch.autograd.graph.increment_version)

    def ordinal(self, x: Array) -> int:
        return int(torch.cuda.current_stream(x.device).device_index)

    def allocator(self, forms: Sequence[Form], like: Array) -> Callable[[], list[Array]]:
        device, empty = like.device, torch.empty_strided
        described = [(shape, dense_strides(shape, 1), ADAPTER.dtype(t)) for shape, t in forms]

        def allocate() -> list[Array]:
            if not private.may_be_in_transform():
                try:
                    made = []
                    for shape, strides, dtype in described:
                        made.append(empty(shape, strides, dtype=dtype, device=device))
                    return made
                except (RuntimeError, TypeError):
                    pass  # The adapter words the error.
            like = empty((0,), (1,), device=device)
            return [ADAPTER.allocate(*form, like)[0] for form in forms]

        return allocate


DEVICE = TorchDevice(ADAPTER)
