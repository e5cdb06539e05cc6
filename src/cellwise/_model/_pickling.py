"""Pickling a function that a decorator has made."""

import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any


def reduced(
    made: Any, plain: Any, rebuild: Callable[..., Any], recipe: Sequence[Any]
) -> str | tuple[Any, ...]:
    """By name if another process can import it, and otherwise by value.

    `rebuild` gets its name, the pickle of the `plain` function that it was made from, and `recipe`.
    """
    found: Any = sys.modules.get(made.__module__)
    for part in made.__qualname__.split("."):
        found = getattr(found, part, None)
    if found is made and made.__module__ != "__main__":
        return str(made.__qualname__)
    try:
        import cloudpickle as pickler  # Unlike pickle, it takes a function without a name.
    except ImportError:
        if found is made and plain is not None:
            return str(made.__qualname__)
        pickler = pickle
    return rebuild, (made.__name__, pickler.dumps(plain), *recipe)
