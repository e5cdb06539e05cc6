"""torch on CUDA."""

import torch

from .._model._typing import Array
from ._cuda import EagerDevice, Queue
from ._torch import ADAPTER


class TorchDevice(EagerDevice):
    def queue(self, x: Array) -> Queue:
        # CuPy's current stream knows nothing of torch's. And since the work is on the stream that
        # torch allocates for, torch may reuse a freed temporary at once.
        stream = torch.cuda.current_stream(x.device)
        return Queue(stream.device_index, stream.cuda_stream)


DEVICE = TorchDevice(ADAPTER)
