"""The hooks on one library's functions."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from .._model._settings import current
from .._runtime._extension import core
from ._detour import Detour, copy_of
from ._verdicts import Left, Verdict

# It takes a function's own arguments, and returns the result. To leave the call it raises `Left`,
# or returns a `Verdict`, which is quicker. No hook sees the calls that it makes.
Handler = Callable[..., Any]


class Hooks:
    """Making one changes nothing. The library's functions are hooked while it is attached."""

    def __init__(self, package: Any, **reading: Any) -> None:
        """`reading` tells `core.Hook` how to read arrays that are not NumPy's."""
        self._package, self._reading = package, reading
        self.listed: list[tuple[str, core.Hook]] = []
        """Each hook, with its name in a report."""
        self.lacking: list[str] = []
        """The functions that are not what a hook expects, and so have none."""
        self._is_attached = False
        self._pointers: list[core.Hook] = []
        self._inner: list[core.Hook] = []
        self._detours: list[Detour] = []
        self._calls: dict[Any, Callable[..., Any]] = {}

    def add(
        self,
        path: str,
        handler: Callable[[Any], Handler] | None = None,
        ranks: Sequence[int] = (2,),
        least: float = 1,
        name: str = "",
    ) -> None:
        """Hook the function at a dotted path below the package.

        `handler` is given the function, and makes its handler; with none, calls are only counted.
        It is asked for calls of `least` cells or more, and `ranks` are those of the arguments'
        cells. `name` replaces the path in a report. Of hooked calls within each other, the
        outermost is counted.
        """
        prefix = self._package.__name__
        try:
            function = self._package
            for part in path.split("."):
                function = getattr(function, part)
            if function in self._calls:  # It has two names.
                return
            in_python = inspect.isfunction(function)
            target = copy_of(function) if in_python else function
            handle = handler and _guarded(handler(target))
            hook = core.Hook(target, handle, ranks, least, **self._reading)
        except (AttributeError, TypeError):
            self.lacking.append(f"{prefix}.{path}")
            return
        self._calls[function] = hook.call
        self.listed.append((f"{prefix}.{name or path}", hook))
        if in_python:
            self._detours.append(Detour(function, target, hook.call))
        else:
            self._pointers.append(hook)
            # A function of NumPy's reaches its handlers through other hooks. torch's has its mode.
            if handler is not None and not self._reading:
                self._inner.append(hook)

    def attach(self) -> None:
        self._is_attached = True
        core.attach(self._pointers)
        for detour in self._detours:
            detour.open()

    def detach(self) -> None:
        """It may be called again, if it was interrupted."""
        if self._is_attached:
            self._is_attached = False
            core.detach(self._pointers)
        for detour in self._detours:
            detour.close()

    def call(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        """Accelerate one call of one of the library's functions, and none on any other thread."""
        if (hooked := self._calls.get(function)) is None:
            return function(*args, **kwargs)
        try:
            core.attach(self._inner)
            return hooked(*args, **kwargs)
        finally:
            core.detach(self._inner)


def _guarded(handler: Handler) -> Handler:
    def handle(*args: Any, **kwargs: Any) -> Any:
        if current.get().backend not in (None, "cpu"):
            return Verdict.FORCED
        try:
            return handler(*args, **kwargs)
        except Left as left:
            return left.verdict

    return handle
