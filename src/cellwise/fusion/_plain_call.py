"""A call of a plain function, which has no signature to tell its arrays or their batch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._model._dtypes import check_supported
from .._model._errors import named_errors
from .._model._signature import Argument, Signature
from ..frameworks import adapt
from ._tracer._recorder import MAX_ELEMENTS, UNROUNDED_GROWTH
from ._tracer._trace import NUMBER_DTYPES, Traceable


def as_one_cell(
    name: str, function: Callable[..., Any], args: Sequence[Any], named: dict[str, Any]
) -> tuple[Traceable, list[Any]]:
    """Each array is passed whole. Also returns the caller's own objects for the inputs."""
    by_position = {i: x for i, x in enumerate(args) if _is_data(name, args, i)}
    by_name = {key: x for key, x in named.items() if _is_array(x)}
    numbers = {i: x for i, x in enumerate(args) if type(x) in NUMBER_DTYPES or _is_scalar(x)}
    if not by_position and not by_name:  # As arrays, `math` cannot round them unnoticed.
        data = (
            i
            for i, x in numbers.items()
            if i == min(numbers) or isinstance(x, float | complex | np.inexact)
        )
        by_position = {i: np.asarray(numbers.pop(i)) for i in [*data]}
    if not by_position and not by_name:
        raise TypeError(f"exact: {name} needs at least one array, list or number to work on")
    if is_own := str(getattr(function, "__module__", "")).startswith("cellwise."):
        numbers = {}  # They are options, whose types are checked.

    held = {key: _parts(name, x, is_own) for key, x in (by_position | by_name).items()}
    given = [x for parts in held.values() for x in parts]
    names = [
        f"argument {key + 1}" if isinstance(key, int) else key for key in held for _ in held[key]
    ]
    host, arrays = adapt(name, names, given)
    inputs = []
    for own, x in zip(names, arrays, strict=True):
        shape, dtype = host.specify(x).form
        with named_errors(name):
            check_supported(own, dtype)
        if (size := math.prod(shape)) > (most := UNROUNDED_GROWTH * MAX_ELEMENTS):
            raise ValueError(
                f"exact: {own} has {size:,} elements, and the limit is {most:,}; pass fewer cells"
            )
        inputs.append(Argument(own, tuple(map(int, shape)), whole=True))
    inputs += [Argument(f"argument {i + 1}", ()) for i in numbers]

    def place(values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        rest, every = iter(values), dict[Any, Any](enumerate(args)) | named
        for key, parts in held.items():
            own = [next(rest) for _ in parts]
            every[key] = own if type(parts) is list else own[0]
        every.update(zip(numbers, rest, strict=True))
        return [every[i] for i in range(len(args))], {key: every[key] for key in named}

    arguments = [*arrays, *(x.item() if _is_scalar(x) else x for x in numbers.values())]
    stated = Signature(tuple(inputs), ())
    return Traceable(name, function, stated, {}, host, arrays[0], arguments, place), given


def _is_scalar(x: Any) -> bool:
    return isinstance(x, np.number | np.bool_) and type(x.item()) in NUMBER_DTYPES


def _is_array(x: Any) -> bool:
    protocols = "__array__", "__dlpack__", "__array_namespace__"
    return not isinstance(x, type | np.generic) and any(hasattr(x, own) for own in protocols)


def _is_data(name: str, args: Sequence[Any], place: int) -> bool:
    """Whether an argument is an array or a list of numbers, and not one of axes or labels."""
    if not isinstance(x := args[place], list | tuple):
        return _is_array(x)
    if name == "einsum" and not isinstance(args[0], str):
        return place % 2 == 0 and place < len(args) - 1
    return not (type(x) is tuple and place > 0 and all(type(item) is int for item in x))


def _parts(name: str, x: Any, is_own: bool) -> list[Any] | tuple[Any]:
    """A list, if the argument is several arrays that no one NumPy array could stand for."""
    if not isinstance(x, list | tuple) or not x:
        return (x,)
    kinds = {(type(item), item.shape) for item in x if hasattr(item, "shape") and _is_array(item)}
    is_unlike = len(kinds) > 1 or not (is_own or all(kind is np.ndarray for kind, _ in kinds))
    return list(x) if name == "multi_dot" or is_unlike else (x,)


def with_batch(call: Traceable) -> Traceable:
    """The same call, in which the longest of the first axes is the batch."""
    longest = max(x.axes[:1] for x in call.signature.inputs)
    inputs = (
        Argument(x.name, x.axes[1:]) if x.axes[:1] == longest else x for x in call.signature.inputs
    )
    return call._replace(signature=Signature(tuple(inputs), ()))
