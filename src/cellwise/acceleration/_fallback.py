"""The functions of ``cw.array_namespace``: cellwise's own, and the host's for what they refuse."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from .._model._errors import LinAlgError
from ..frameworks._opaque import in_dynamo

Function = Callable[..., Any]
_REFUSALS = (TypeError, ValueError)


class Fallback:
    """Calls the first of several functions that accepts the arguments."""

    def __init__(
        self,
        ours: Function | None,
        hosts: Callable[[], Sequence[Function]],
        recipe: tuple[Any, ...],
        host_first: bool = False,
    ) -> None:
        """`hosts` gives the library's own function, and then array-api-compat's. `recipe` is for
        pickle."""
        model: Any = hosts()[0] if host_first else ours
        functools.update_wrapper(self, model, updated=())
        self._ours, self._hosts, self._recipe, self._host_first = ours, hosts, recipe, host_first
        self._known_hosts = tuple(hosts())
        code = getattr(getattr(ours, "__wrapped__", ours), "__code__", None)
        first, most = (code.co_posonlyargcount, code.co_argcount) if code else (0, 0)
        self._most_positional = most
        self._keywords = code.co_varnames[first : most + code.co_kwonlyargcount] if code else ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if in_dynamo():
            return self._by_signature(args, kwargs)(*args, **kwargs)
        if self._host_first or self._ours is None:
            return self._on_host(args, kwargs, None)
        try:
            return self._ours(*args, **kwargs)
        except LinAlgError:  # The call was accepted, and some cells failed.
            raise
        except _REFUSALS as error:
            if not self._known_hosts:
                raise
            refusal = [error]
        return self._on_host(args, kwargs, refusal.pop())

    def _by_signature(self, args: Any, kwargs: dict[str, Any]) -> Any:
        """Dynamo cannot try a function and catch its error."""
        fits = len(args) <= self._most_positional and all(x in self._keywords for x in kwargs)
        is_ours = not self._known_hosts or (fits and not self._host_first)
        return self._ours if is_ours else self._known_hosts[0]

    def _on_host(self, args: Any, kwargs: dict[str, Any], refusal: Exception | None) -> Any:
        errors = []
        try:
            for host in self._hosts():
                try:
                    return accelerated(host, args, kwargs)
                except TypeError as error:
                    errors.append(error)
            if any(_names_keyword(errors[0], x) for x in kwargs if x in self._keywords):
                # The caller has used an option of cellwise's, and so expects its answer.
                if refusal is None and self._ours is not None:
                    return self._ours(*args, **kwargs)
                raise refusal or errors[0]
            raise errors[0]
        finally:  # Their tracebacks hold this frame, and the cycle would keep the arrays alive.
            del errors, refusal

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def __repr__(self) -> str:
        return f"<{self._recipe[1][-1]} of cellwise.array_namespace>"


def _names_keyword(error: Exception, keyword: str) -> bool:
    return re.search(rf"'{keyword}'|\b{keyword}=", str(error)) is not None


def accelerated(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Make one call of a library's function as ``cw.accelerate`` would, on this thread alone."""
    from .hosts import TRUSTED, host_of

    package = str(getattr(function, "__module__", "")).partition(".")[0]
    is_vector = bool(args) and getattr(args[0], "ndim", 2) < 2
    hooks = host_of(package).hooks if package in TRUSTED and not is_vector else None
    return function(*args, **kwargs) if hooks is None else hooks.call(function, args, kwargs)
