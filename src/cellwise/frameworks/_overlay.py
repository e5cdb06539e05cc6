"""A library's namespace with some of its names replaced."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .._model._typing import Namespace


def overlay(base: Namespace, /, *further: Namespace, **own: Any) -> Namespace:
    """A name that `base` lacks too is looked for in the `further` namespaces."""

    def find(name: str) -> Any:
        try:
            return getattr(base, name)
        except AttributeError:
            is_public = name == "__version__" or not name.startswith("_")
            for other in further if is_public else ():
                if hasattr(other, name):
                    return getattr(other, name)
            raise

    # It keeps the name, by which is_numpy_namespace and its kin know a library.
    namespace = ModuleType(base.__name__, f"{base.__name__}, with cellwise's {', '.join(own)}.")
    vars(namespace).update(
        own,
        __getattr__=find if further else functools.partial(getattr, base),
        __dir__=lambda: sorted({*own, *(name for x in (base, *further) for name in dir(x))}),
    )
    return namespace


class Extended(ModuleType):
    """An overlay for users. Libraries key their tables on a namespace, so it equals another."""

    _equal: object
    _recipe: tuple[Any, ...]

    @classmethod
    def of(cls, namespace: Any, equal: object, recipe: tuple[Any, ...]) -> Namespace:
        """`recipe` is for pickle."""
        namespace.__class__ = cls
        namespace._equal, namespace._recipe = equal, recipe
        return namespace

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._equal or NotImplemented

    def __hash__(self) -> int:
        return hash(self._equal)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe


# The function that puts cellwise's functions into a namespace. `cellwise._namespace` adds it.
EXTENDERS: list[Callable[[Namespace], Namespace]] = []


@functools.cache
def extended(base: Namespace) -> Namespace:
    return EXTENDERS[0](base)
