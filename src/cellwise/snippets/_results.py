"""The named tuple of a function's results."""

import collections
import functools
from typing import Any

from .._model._typing import Array


def named_tuple(names: tuple[str, ...], *values: Array) -> tuple[Array, ...]:
    result: tuple[Array, ...] = result_type(names)(*values)
    return result


@functools.cache
def result_type(names: tuple[str, ...]) -> Any:
    def reduce(result: tuple[Array, ...]) -> tuple[Any, ...]:
        return named_tuple, (names, *result)  # No module holds the type.

    fields: Any = collections.namedtuple
    return type("Result", (fields("Result", names),), {"__slots__": (), "__reduce__": reduce})
