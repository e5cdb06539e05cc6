"""The functions that a trace knows, by their names in NumPy and in the standard.

Each takes the arguments of both. `_torch` has those that differ in torch.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from ..._model._options import dtype_name
from ..._symbolic._typing import KINDS
from ._state import current
from ._traced import Traced

_Function = TypeVar("_Function", bound=Callable[..., Any])

Table = dict[str, Callable[..., Any]]
FUNCTIONS: Table = {}
LINALG: Table = {}
STANDARD: Table = {}
"""Where the standard's function gives something else than NumPy's of that name."""


def entered(table: Table, also: str = "") -> Callable[[_Function], _Function]:
    """Put a function in a table under the names `also`, and under its own unless that is private.

    A final ``_``, as in ``round_``, is dropped.
    """

    def enter(function: _Function) -> _Function:
        own = [] if function.__name__.startswith("_") else [function.__name__.rstrip("_")]
        table.update(dict.fromkeys([*own, *also.split()], function))
        return function

    return enter


known = functools.partial(entered, FUNCTIONS)


def operand(x: Any) -> Traced:
    """An argument of a function as a traced value, which may stand for a Python number."""
    recorder = current()
    if type(x) is Traced and x.recorder is recorder:
        return x
    dtype, (plain,) = recorder.promote([x])
    weak = recorder.host.has_weak_types
    return plain if type(plain) is Traced else recorder.constant(plain, dtype, weak)


def traced(x: Any) -> Traced:
    """An argument of a function as an array."""
    if not (x := operand(x)).is_number:
        return x
    recorder = x.recorder
    own = recorder.convert(x, recorder.promotion.defaults[KINDS[x.dtype_name]])
    return own.aliased(recorder.host.has_weak_types)


def promoted(*args: Any) -> list[Traced]:
    recorder = current()
    dtype, plain = recorder.promote(args)
    return [recorder.convert(x, dtype) for x in plain]


def dtype_named(dtype: Any) -> str:
    """The name of a dtype of the library or of NumPy, or of what one of Python's types means."""
    recorder = current()
    if isinstance(dtype, type) and dtype in (float, int, complex):
        return recorder.held({float: "float64", int: "int64", complex: "complex128"}[dtype])
    name = str(dtype).rpartition(".")[2]
    return recorder.held(name if name in KINDS else dtype_name("fuse", dtype))
