"""The table of rules, and tools that several use."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .._primitive import Primitive
from .._typing import Array, Namespace
from ..frameworks import adapter_for
from ._change import Change

# Called with the namespace, then the inputs, the results and the inputs' changes, one by one, and
# the options by name. It returns the change of each result.
Rule = Callable[..., Change | Sequence[Change]]

RULES: dict[str, Rule] = {}


_R = TypeVar("_R", bound=Rule)


def rule(*names: str) -> Callable[[_R], _R]:
    def register(function: _R) -> _R:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def reciprocal(xp: Namespace, x: Array) -> Array:
    """1 / x, and 0 for 0, with a finite derivative there too."""
    zero = x == 0
    return xp.where(zero, 0.0, 1 / xp.where(zero, 1.0, x))


def may_hold(xp: Namespace, mask: Array) -> bool:
    """False if no element is true, where that can be seen without waiting for a device."""
    spec = adapter_for("", "", mask).specify(mask)
    return (
        spec.traced or spec.obstacle is not None or spec.device_type != "cpu" or bool(xp.any(mask))
    )


def apply(primitive: Primitive, *arrays: Array) -> Any:
    """Run a primitive of one result, as a step that its framework can differentiate."""
    adapter = adapter_for(primitive.name, "", arrays[0])
    return adapter.apply(primitive, arrays)[0]
