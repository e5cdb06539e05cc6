"""A library's namespace with some of its names replaced."""

import functools
from types import ModuleType
from typing import Any

from .._model._typing import Namespace


def overlay(base: Namespace, **own: Any) -> Namespace:
    # It keeps the name, by which is_numpy_namespace and its kin know a library.
    namespace = ModuleType(base.__name__, f"{base.__name__}, with cellwise's {', '.join(own)}.")
    vars(namespace).update(
        own,
        __getattr__=functools.partial(getattr, base),
        __dir__=lambda: sorted({*dir(base), *own}),
    )
    return namespace


# What `cellwise.array_namespace` puts into a library's namespace. Its module fills this.
EXTENSIONS: dict[str, Any] = {}


@functools.cache
def extended(base: Namespace) -> Namespace:
    return overlay(base, **EXTENSIONS)
