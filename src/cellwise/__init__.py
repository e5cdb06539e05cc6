"""Fast, accurate linear algebra on huge batches of small problems, for any array library.

Only the names in ``__all__``, here and in the modules that it lists, are public.
"""

import importlib as _importlib
import typing as _typing

from ._model._errors import LinAlgError
from ._model._settings import backend
from ._model._version import VERSION as __version__  # noqa: F401
from ._runtime._threads import get_num_threads, set_num_threads

if _typing.TYPE_CHECKING:
    from . import epilogues, launch, linalg, reference, testing
    from ._config import show_config
    from ._engine._explain import explain
    from ._namespace import array_namespace
    from .acceleration._accelerate import accelerate
    from .contraction import contract, einsum
    from .fusion._fused import fuse
    from .fusion._gradients import grad, hessian, jacobian
    from .fusion._loops import scan, while_loop
    from .snippets._native import native
else:
    # The module that defines each function. The other names of `__all__` are modules themselves.
    _HOMES = {
        "accelerate": ".acceleration._accelerate",
        "array_namespace": "._namespace",
        "explain": "._engine._explain",
        "fuse": ".fusion._fused",
        "native": ".snippets._native",
        "show_config": "._config",
        **dict.fromkeys(["contract", "einsum"], ".contraction"),
        **dict.fromkeys(["grad", "hessian", "jacobian"], ".fusion._gradients"),
        **dict.fromkeys(["scan", "while_loop"], ".fusion._loops"),
    }

    def __getattr__(name: str) -> object:
        """Import the rest on first use, so that a program pays only for what it calls."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # Threads wait for each other here. Entering the packages in different orders can deadlock.
        _importlib.import_module(".linalg", __name__)
        module = _importlib.import_module(_HOMES.get(name, f".{name}"), __name__)
        return globals().setdefault(name, getattr(module, name) if name in _HOMES else module)


__all__ = [
    "LinAlgError",
    "accelerate",
    "array_namespace",
    "backend",
    "contract",
    "einsum",
    "epilogues",
    "explain",
    "fuse",
    "get_num_threads",
    "grad",
    "hessian",
    "jacobian",
    "launch",
    "linalg",
    "native",
    "reference",
    "scan",
    "set_num_threads",
    "show_config",
    "testing",
    "while_loop",
]


def load_ipython_extension(shell: object) -> None:
    """``%load_ext cellwise`` opens `accelerate` for the rest of the notebook."""
    _importlib.import_module(".acceleration._notebook", __name__).load()


def unload_ipython_extension(shell: object) -> None:
    """``%unload_ext cellwise`` closes it, and prints the report."""
    _importlib.import_module(".acceleration._notebook", __name__).unload()


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
