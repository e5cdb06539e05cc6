"""The table of rules, and their shortcut past rare cases."""

from collections.abc import Callable, Sequence
from typing import TypeVar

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


def is_readable(x: Array) -> bool:
    """Whether its values can be seen without waiting for a device."""
    spec = adapter_for("", "", x).specify(x)
    return not spec.traced and spec.obstacle is None and spec.device_type == "cpu"


def may_hold(xp: Namespace, mask: Array) -> bool:
    """False if no element is true, where that can be seen."""
    return not is_readable(mask) or bool(xp.any(mask))
