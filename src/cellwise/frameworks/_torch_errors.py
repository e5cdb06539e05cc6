"""Errors that can be caught both as cellwise's and as torch's. Pickles name these classes."""

from typing import Any

import torch

from .._model import _errors


class LinAlgError(_errors.LinAlgError, torch.linalg.LinAlgError):  # type: ignore[misc]
    def __reduce__(self) -> tuple[Any, ...]:
        # torch refuses to send a tensor that has a graph to another process.
        state = dict(vars(self))
        if isinstance(self.result, torch.Tensor) and self.result.grad_fn is not None:
            state["result"] = self.result.detach().requires_grad_()
        return type(self), self.args, state


class OutOfMemoryError(MemoryError, torch.cuda.OutOfMemoryError):  # type: ignore[misc]
    """torch's class is the same for every device, and is a RuntimeError."""


class CellIndexError(LinAlgError, _errors.CellIndexError):
    pass


OWN: dict[type, Any] = {
    _errors.LinAlgError: LinAlgError,
    _errors.CellIndexError: CellIndexError,
    MemoryError: OutOfMemoryError,
}
