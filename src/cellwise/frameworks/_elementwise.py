"""The entry of a public elementwise function."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from .._model._typing import Array
from ._chunked import chunkwise
from ._numpy import ADAPTER as NUMPY
from ._opaque import opaque
from ._refusals import is_masked, own_protocol

_Function = TypeVar("_Function", bound=Callable[..., Any])


def elementwise(function: _Function) -> _Function:
    """Like `opaque`, for array code that takes each element of its first argument by itself.

    So it need refuse neither a mask, which stays, nor a subclass with its own arithmetic, such as a
    quantity, which sees each step and decides.
    """
    entered = opaque(chunkwise(function))

    @functools.wraps(function)
    def wrapper(x: Array, /, *options: Any, **named: Any) -> Any:
        if isinstance(x, np.ndarray) and type(x) is not np.ndarray:
            if is_masked(x):
                values = wrapper(np.ma.getdata(x), *options, **named)
                return np.ma.array(values, mask=np.zeros(values.shape, bool) | np.ma.getmask(x))
            if own_protocol(x, NUMPY) is not None:
                return function(x, *options, **named)
        return entered(x, *options, **named)

    return cast(_Function, wrapper)
