"""The forms of the reference's results. What is wrong with them or with the signature is no fault
of the kernel, so it is raised as ValueError or TypeError, and never as AssertionError."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from ..._model._signature import Argument, Signature
from ..._model._typing import Shape
from .._agreement import Operand
from .._arrays import dtype_of, on_host
from .._signs import FreeSigns
from ._samples import fits


class Undefined(ValueError):
    """The reference has no answer at some size."""


def check_arity(role: str, function: Any, signature: Signature) -> None:
    names = [x.name for x in signature.inputs]
    if not callable(function):
        raise TypeError(f"{role} must be callable, not {type(function).__name__}")
    try:
        # An object such as numba's gufunc wraps a function that takes other arguments.
        inspect.signature(function, follow_wrapped=inspect.isfunction(function)).bind(*names)
    except TypeError as error:
        raise TypeError(
            f"the {role} cannot take the signature's inputs ({', '.join(names)}): {error}"
        ) from None
    except ValueError:
        pass  # A built-in may not tell.


def leaves(result: Any, declared: Sequence[Argument] = ()) -> list[Any]:
    """The arrays in nested tuples, lists and dicts. A dict is in the order of the `declared`
    results if it has their names, and else sorted."""
    if isinstance(result, Mapping):
        names = [x.name for x in declared]
        result = [result[key] for key in (names if {*names} == {*result} else sorted(result))]
    if isinstance(result, tuple | list):
        return [x for item in result for x in leaves(item)]
    return [] if result is None else [result]


def forms_in(
    result: Any, declared: Sequence[Argument], count: int, sizes: Mapping[str, int], given: str
) -> tuple[list[Operand], list[Shape]]:
    """Each result, and its cell. `given` describes the inputs, a batch of `count` cells."""
    found, sizes, results, cells = leaves(result, declared), dict(sizes), [], []
    if not found or len(found) != len(declared or found):
        raise ValueError(
            f"the reference returns {len(found)} arrays, but the signature "
            + (f"has {len(declared)} results" if declared else "needs at least one")
        )
    for place, x in enumerate(found):
        argument = declared[place] if declared else None
        name = (argument and argument.name) or f"result {place}"
        try:
            shape, dtype = on_host(x).shape, dtype_of(x)
        except TypeError:
            raise TypeError(f"the reference gives {x!r} for {name}, not an array") from None
        if (cell := _cell_of(shape, count, argument, sizes)) is None:
            raise ValueError(
                f"the signature does not fit the reference, which gives {name} the shape "
                f"{shape} and not {argument or f'({count}, ...)'} for {given}"
            )
        cells.append(cell)
        results.append(
            Operand(name, argument.kind if argument and argument.pinned else dtype, len(cell))
        )
    return results, cells


def _cell_of(
    shape: Shape, count: int, declared: Argument | None, sizes: dict[str, int]
) -> Shape | None:
    """A declared result may lack the batch axis, and may bring sizes of its own."""
    if declared is None:
        return shape[1:] if shape[:1] == (count,) else None
    split = len(shape) - len(declared.axes)
    if split < 0 or shape[:split] not in ((count,), ()):
        return None
    return shape[split:] if fits(declared, shape[split:], sizes) else None


def free_signs_of(given: Sequence[Any], results: Sequence[Operand]) -> list[FreeSigns]:
    names = [x.name for x in results]

    def place(item: Any) -> int | None:
        if item is None or item in names:
            return None if item is None else names.index(item)
        if type(item) is int and -len(names) <= item < len(names):
            return item % len(names)
        raise ValueError(
            f"free_signs names {item!r}, but the results are {', '.join(names)}; name them in the "
            "signature, or give their numbers"
        )

    items = [x if isinstance(x, tuple | list) else (x,) for x in given]
    if any(len(x) not in (1, 2) for x in items):
        raise ValueError(f"free_signs holds results and pairs of them, not {given!r}")
    return [FreeSigns(*map(place, x)) for x in items]
