"""Objects that pass for a module, a function or an instance."""

import functools
from collections.abc import Callable
from typing import Any


class StandIn:
    """It has the attributes and the class of the original, and is equal to it."""

    def __init__(
        self, original: Any, make: Callable[[], Any], replace: Callable[[Any], Any]
    ) -> None:
        object.__setattr__(self, "_own", (original, functools.cache(make), replace))

    def __getattribute__(self, name: str) -> Any:
        original, _, replace = own = object.__getattribute__(self, "_own")
        return own if name == "_own" else replace(getattr(original, name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(original_of(self), name, original_of(value))

    def __eq__(self, other: object) -> bool:
        return bool(original_of(self) == original_of(other))

    def __hash__(self) -> int:
        return hash(original_of(self))

    def __repr__(self) -> str:
        return repr(original_of(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return original_of, (original_of(self),)


class CallableStandIn(StandIn):
    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self._own[1]()(*args, **named)


def original_of(x: Any) -> Any:
    return x._own[0] if type(x) in (StandIn, CallableStandIn) else x
