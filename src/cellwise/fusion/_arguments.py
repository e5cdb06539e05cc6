"""Sorting the arguments of a call into the inputs of the signature and the options."""

import inspect
import keyword
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from .._model._signature import Signature

_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_BY_VALUE = frozenset([type(None), bool, int, str, bytes, range])
_MOST_ITEMS, _MOST_LEVELS = 32, 4  # Of a list or dict that counts by its items.


def parse(text: str) -> Signature:
    """Raises ValueError."""
    if not isinstance(text, str):
        raise TypeError(
            f'cw.fuse takes a signature, as in @cw.fuse("x(3), a(3,3)"), not {type(text).__name__}'
        )
    signature = Signature.parse(text)
    inputs, outputs = signature
    if not inputs:
        raise ValueError("the signature needs at least one input")
    signature.check_pure("a fused function writes only its results")
    if len(outputs) > 1 and (reserved := [x.name for x in outputs if keyword.iskeyword(x.name)]):
        raise ValueError(f"the result {reserved[0]} is named like a keyword of Python; rename it")
    if taken := [x.name for x in inputs if x.name in ("out", "on_error")]:
        raise ValueError(f"the name {taken[0]} is that of a keyword of every call; choose another")
    return signature


class Options(NamedTuple):
    """The arguments of a call that are not in the signature. The function gets them as they are."""

    by_position: tuple[Any, ...]
    """Its arguments by position, with None in the place of each input."""
    by_name: Mapping[str, Any]

    @property
    def values(self) -> list[Any]:
        return [*self.by_position, *self.by_name.values()]

    def key(self) -> Hashable:
        named = self.by_name
        return *named, len(named), *map(key_of, self.by_position), *map(key_of, named.values())

    def hold_objects(self) -> bool:
        """Whether some are more than plain values, and so may keep much memory alive."""
        return _has_identity(tuple(map(key_of, self.values)))


NO_OPTIONS = Options((), {})


def key_of(x: Any, level: int = 0) -> Any:
    """An object counts by its identity. Its trace keeps it alive, and watches its insides.

    Not so for what a caller makes anew for each call: a short list or dict, or a bound method.
    """
    kind = type(x)
    if kind in _BY_VALUE:
        return kind, x
    if kind is float or kind is complex or issubclass(kind, np.number | np.bool_):
        return kind, np.asarray(x).tobytes()  # 0.0 equals -0.0, and NaN does not equal itself.
    if kind is MethodType:
        return object, id(x.__func__), id(x.__self__)
    if kind in (tuple, list, dict) and len(x) <= _MOST_ITEMS and level < _MOST_LEVELS:
        return kind, *(key_of(item, level + 1) for item in (x.items() if kind is dict else x))
    return object, id(x)


def _has_identity(key: tuple[Any, ...]) -> bool:
    return any(x is object or (type(x) is tuple and _has_identity(x)) for x in key)


class Parameters:
    """Where the inputs of the signature are among the parameters of the function.

    They are found by name. If the function lacks one of the names, they are its first parameters.
    """

    def __init__(self, name: str, function: Callable[..., Any], names: Sequence[str]) -> None:
        self._name, self._names = name, names
        try:
            own = inspect.signature(function).parameters
        except ValueError:  # A function in C need not tell.
            own = {}  # type: ignore[assignment]
        in_order = [x.name for x in own.values() if x.kind in _BY_POSITION]
        has_rest = not own or any(x.kind is x.VAR_POSITIONAL for x in own.values())
        if all(x in own and own[x].kind not in _VARIADIC for x in names):
            self._places = [in_order.index(x) if x in in_order else math.inf for x in names]
            self._keywords = list(names)
        elif len(in_order) >= len(names) or has_rest:
            self._places = list(range(len(names)))
            self._keywords = [*in_order, *names[len(in_order) :]][: len(names)]
        else:
            raise TypeError(
                f"{name} takes {len(in_order)} arguments, but its signature has {len(names)} inputs"
            )
        self.lead = self._places == list(range(len(names)))
        """Whether the inputs are the first parameters, in order."""
        self._spellings = frozenset([*names, *self._keywords])
        self._count_by_position = max(self._places) + 1
        self._defaults = [
            getattr(own.get(x), "default", inspect.Parameter.empty) for x in self._keywords
        ]

    def sort(self, args: Sequence[Any], named: dict[str, Any]) -> tuple[list[Any], Options]:
        inputs, rest = [], list(args)
        if len(args) >= self._count_by_position and self._spellings.isdisjoint(named):
            for at in map(int, self._places):  # The usual call, in a third of the time.
                inputs.append(args[at])
                rest[at] = None
            return inputs, Options(tuple(rest), named)
        named = dict(named)
        for name, own, place, default in zip(
            self._names, self._keywords, self._places, self._defaults, strict=True
        ):
            given = [named.pop(x) for x in dict.fromkeys((name, own)) if x in named]
            if place < len(args):
                given.append(args[int(place)])
                rest[int(place)] = None
            if len(given) > 1 or (not given and default is inspect.Parameter.empty):
                fault = "got two values for" if given else "is missing"
                raise TypeError(f"{self._name}({', '.join(self._names)}) {fault} {name}")
            inputs.append(given[0] if given else default)
        return inputs, Options(tuple(rest), named)

    def place(self, options: Options, inputs: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The reverse of `sort`."""
        args, named = list(options.by_position), dict(options.by_name)
        for place, name, x in sorted(
            zip(self._places, self._keywords, inputs, strict=True), key=lambda x: x[0]
        ):
            if place <= len(args):
                args[int(place) : int(place) + 1] = [x]
            else:
                named[name] = x
        return args, named
