"""The errors for cells that have no answer, and for code that does not compile."""

import math
from typing import Any

import numpy as np

from ._typing import Array, Namespace
from .frameworks import adapter_for


class LinAlgError(np.linalg.LinAlgError):
    """Some cells failed. The others were computed, and are in `result`.

    It is a ``numpy.linalg.LinAlgError``, and for tensors a ``torch.linalg.LinAlgError`` too.

    Attributes
    ----------
    failed : array of bool
        Which cells of the batch failed.
    result : array or named tuple
        What ``on_error="nan"`` would have returned.

    Examples
    --------
    >>> try:
    ...     cw.linalg.inv(np.array([[[2.0]], [[0.0]]]))
    ... except cw.LinAlgError as error:
    ...     print(error.failed, error.result.ravel())
    [False  True] [0.5 nan]
    """

    __module__ = "cellwise"

    def __init__(self, message: str = "", failed: Array = None, result: Any = None) -> None:
        super().__init__(message)
        self.failed = failed
        self.result = result


class CompileError(RuntimeError):
    """NVRTC or the host's compiler rejected a source. The message holds the compiler's."""


def failure(name: str, cause: str, xp: Namespace, failed: Array, result: Any) -> LinAlgError:
    """Word the error for a mask with at least one failed cell."""
    (numbers,) = xp.nonzero(xp.reshape(failed, (-1,)))
    if failed.ndim == 0:
        where = f"the matrix is {cause}"
    else:
        count = numbers.shape[0]
        first = tuple(int(i) for i in np.unravel_index(int(numbers[0]), tuple(failed.shape)))
        where = (
            f"{count} of {math.prod(failed.shape)} cells {'is' if count == 1 else 'are'} {cause}, "
            f"the first at batch index {first}"
        )
    advice = 'This error holds .failed and .result; on_error="nan" returns NaN for such cells.'
    kind = adapter_for(name, "failed", failed).own_error(LinAlgError)
    return kind(f"{name}: {where}. {advice}", failed, result)
