"""A native function's ``vjp`` on subclasses of arrays, and on arrays that must first be read."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..frameworks._subclasses import all_plain, is_kept, on_plain
from ._arguments import in_order

if TYPE_CHECKING:
    from ._native import NativeFunction

_OPTIONS = ("dim", "checked", "on_error", "wrt")
_Vjp = TypeVar("_Vjp", bound=Callable[..., Any])


def vjp_on_any(vjp: _Vjp) -> _Vjp:
    """The result has the inputs' subclass, and an adjoint that of the inputs and the seeds."""

    @functools.wraps(vjp)
    def wrapper(function: "NativeFunction", /, *arguments: Any, **named: Any) -> Any:
        if all_plain(arguments) and all_plain(named.values()):
            result, pullback = vjp(function, *arguments, **named)
            return result, functools.partial(_pull_back, function, pullback, [])
        names = function._definition.names
        options = {x: named.pop(x) for x in _OPTIONS if x in named and x not in names}
        values, pullbacks = in_order(function._definition, arguments, named), []

        def forward(plain: Sequence[Any], _: None) -> Any:
            result, pullback = vjp(function, *plain, **options)
            pullbacks.append(pullback)
            return result

        result = on_plain(function.__name__, names, values, forward)
        models = [x for x in values if is_kept(x)]
        return result, functools.partial(_pull_back, function, pullbacks[-1], models)

    return cast(_Vjp, wrapper)


def _pull_back(
    function: "NativeFunction", pullback: Callable[..., Any], models: Sequence[Any], *seeds: Any
) -> Any:
    if len(seeds) == 1 and isinstance(seeds[0], tuple) and len(function._definition.seeded) > 1:
        seeds = seeds[0]
    if not models and all_plain(seeds):
        return pullback(*seeds)
    values, count = (*models, *seeds), len(models)
    names = ["an adjoint"] * len(values)
    return on_plain(function.__name__, names, values, lambda plain, _: pullback(*plain[count:]))
