"""The errors for cells that have no answer, and for code that does not compile."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._typing import Array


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


OUT_OF_RANGE = "indexed out of range"
"""The cause of failure that makes the error a `CellIndexError`."""
STILL_GOING = "still going at max_steps"


class CellIndexError(LinAlgError, IndexError):
    """Cells of a fused function failed, and an index out of range may be the cause."""


class CompileError(RuntimeError):
    """NVRTC or the host's compiler rejected a source. The message holds the compiler's."""


@contextmanager
def named_errors(function: str) -> Iterator[None]:
    """Put a function's name before the message of a check that fails in this block."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kinds = (TypeError, np.exceptions.AxisError, np.linalg.LinAlgError, ValueError)
        raise next(k for k in kinds if isinstance(error, k))(f"{function}: {error}") from None


def warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=3)


class renamed:
    """A context in which the errors of some inner functions bear the name of the one that was
    called."""

    def __init__(self, function: str, *inner: str) -> None:
        self._function, self._inner = function, inner

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, TypeError | ValueError) and len(error.args) == 1:
            name, _, rest = str(error).partition(": ")
            if name in self._inner:
                error.args = (f"{self._function}: {rest}",)
