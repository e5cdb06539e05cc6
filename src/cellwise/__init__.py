"""Fast, accurate linear algebra on huge batches of small problems, for any array library.

Only the names in ``__all__``, here and in the modules that it lists, are public.
"""

import importlib as _importlib
import typing as _typing

from . import _old_modules, epilogues, launch, linalg  # noqa: F401
from ._config import show_config
from ._engine._explain import explain
from ._model._errors import LinAlgError
from ._model._settings import backend
from ._model._version import VERSION as __version__  # noqa: F401
from ._namespace import array_namespace
from ._runtime._threads import get_num_threads, set_num_threads
from .contraction import contract, einsum

if _typing.TYPE_CHECKING:
    from . import testing
    from .snippets._native import native
else:

    def __getattr__(name: str) -> object:
        """Import on first use what only some programs need, and would double the time to import."""
        if name == "testing":
            return _importlib.import_module(".testing", __name__)
        if name == "native":
            return _importlib.import_module(".snippets._native", __name__).native
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "LinAlgError",
    "array_namespace",
    "backend",
    "contract",
    "einsum",
    "epilogues",
    "explain",
    "get_num_threads",
    "launch",
    "linalg",
    "native",
    "set_num_threads",
    "show_config",
    "testing",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
