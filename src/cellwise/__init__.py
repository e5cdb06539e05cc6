"""Fast, accurate linear algebra on huge batches of small problems, for any array library.

Only the names in ``__all__``, here and in the modules that it lists, are public.
"""

from . import epilogues, launch, linalg, testing
from ._config import show_config
from ._errors import LinAlgError
from ._explain import explain
from ._namespace import array_namespace
from ._settings import backend
from ._threads import get_num_threads, set_num_threads
from .contraction import contract, einsum
from .snippets._native import native

__version__ = "0.1.0"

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
