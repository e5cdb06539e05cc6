"""Making a call on plain arrays, and giving its results the subclass of its arguments.

Every public function enters through `all_plain` and `on_plain`, so no other code meets a subclass,
with its own idea of ``*`` or of indexing.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._model._errors import LinAlgError
from .._model._typing import Array
from . import as_array, is_foreign, library_of

# The types seen so far that a function takes as they are: plain arrays, and all that is no array.
PLAIN: set[type] = {np.ndarray}


def all_plain(values: Iterable[Any]) -> bool:
    """Whether no value is of a subclass to keep, or an array that must first be read."""
    for x in values:
        if type(x) not in PLAIN:
            if is_kept(x) or is_foreign(x):
                return False
            PLAIN.add(type(x))
    return True


def is_kept(x: Any) -> bool:
    adapter = None if type(x) in PLAIN else library_of(x)
    return adapter is not None and adapter.keeps(type(x))


def on_plain(
    function: str,
    names: Sequence[str],
    values: Sequence[Any],
    run: Callable[[tuple[Any, ...], Any], Any],
    out: Any = None,
) -> Any:
    """Return ``run(values, out)``, where `run` gets plain arrays and `names` are for messages.

    The results, also those in a `LinAlgError`, get the values' subclass, or else are `out` itself.
    """
    read = [_plain(function, name, x) for name, x in zip(names, values, strict=True)]
    target = _plain_out(function, out)
    outcome: list[tuple[Any, LinAlgError | None]] = []
    adapter = next((library_of(x) for x in values if is_kept(x)), None)
    places = [i for i, x in enumerate(values) if adapter is not None and adapter.is_array(x)]

    def call(*arrays: Array) -> Any:
        for i, x in zip(places, arrays, strict=True):
            read[i] = x
        try:
            outcome.append((run(tuple(read), target), None))
        except LinAlgError as error:
            outcome.append((error.result, error))
        result = outcome[-1][0]
        # torch's subclasses cannot rebuild a named tuple.
        return tuple(result) if isinstance(result, tuple) else result

    kept = adapter.call_keeping(function, call, [values[i] for i in places]) if adapter else call()
    plain, error = outcome.pop() if outcome else (None, None)  # A subclass may answer by itself.
    if out is not None and _first(plain) is _first(target):
        kept = out
    elif hasattr(plain, "_fields"):
        kept = type(plain)(*kept)
    if error is None:
        return kept
    error.result = kept
    try:
        raise error
    finally:
        del error  # Its traceback holds this frame, and the cycle would keep the arrays alive.


def _plain(function: str, name: str, x: Any) -> Any:
    return x if all_plain([x]) else as_array(function, name, x)[1]


def _plain_out(function: str, out: Any) -> Any:
    if out is None:
        return None
    if isinstance(out, tuple):
        return tuple(_plain_out(function, x) for x in out)
    if is_foreign(out) and not hasattr(out, "__dlpack__"):
        raise TypeError(
            f"{function}: out is a {type(out).__name__}, whose __array__ may give a copy in which "
            "the result would be lost; assign the returned array to it"
        )
    return _plain(function, "out", out)


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) and result else result
