"""Failed cells: whether to raise for them, and the error."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._model._errors import OUT_OF_RANGE, STILL_GOING, LinAlgError
from .._model._typing import Array
from ..frameworks._adapter import Adapter


def must_raise(name: str, on_error: str, traced: bool) -> bool:
    if on_error not in ("raise", "nan"):
        raise ValueError(f'{name}: on_error must be "raise", "nan" or None, not {on_error!r}')
    if on_error == "raise" and traced:
        raise ValueError(
            f'{name}: on_error="raise" needs values, and a traced or lazy array has none yet; '
            'use on_error="nan" and test the result'
        )
    return on_error == "raise"


def failure(
    name: str,
    cause: str,
    adapter: Adapter,
    failed: Array,
    result: Any,
    kind: type[LinAlgError] = LinAlgError,
) -> LinAlgError:
    """Word the error for a mask with at least one failed cell."""
    where = (
        f"the {'cell' if OUT_OF_RANGE in cause or STILL_GOING in cause else 'matrix'} is {cause}"
    )
    if failed.ndim > 0:
        with adapter.placed(failed):
            (numbers,) = adapter.xp.nonzero(adapter.xp.reshape(failed, (-1,)))
            count, number = numbers.shape[0], int(numbers[0])
        first = tuple(int(i) for i in np.unravel_index(number, tuple(failed.shape)))
        where = (
            f"{count} of {math.prod(failed.shape)} cells {'is' if count == 1 else 'are'} {cause}, "
            f"the first at batch index {first}"
        )
    advice = 'This error holds .failed and .result; on_error="nan" returns NaN for such cells.'
    return adapter.own_error(kind)(f"{name}: {where}. {advice}", failed, result)


def failed_in(adapter: Adapter, raising_call: Callable[[], Any]) -> Array | None:
    """The mask of a call's failed cells. A framework's node has none, so the call is made again."""
    try:
        with adapter.directly():
            raising_call()
    except LinAlgError as error:
        return error.failed
    return None
