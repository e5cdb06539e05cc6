"""What the caller has asked of the calls in the current thread or task."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

BACKEND_NAMES = ("cpu", "cuda", "library", "reference")


@dataclass(frozen=True, slots=True)
class Settings:
    backend: str | None = None
    explaining: bool = False
    failures: list[Any] | tuple[()] | None = None
    """If it is set, a call that is given no ``on_error`` does not raise for its failed cells. It
    adds their mask to this list, or with ``()`` does not look for them."""


current: ContextVar[Settings] = ContextVar("cellwise.settings", default=Settings())  # noqa: B039


@contextmanager
def changed(**changes: Any) -> Iterator[None]:
    token = current.set(replace(current.get(), **changes))
    try:
        yield
    finally:
        current.reset(token)


def backend(name: str) -> AbstractContextManager[None]:
    """Make the calls within a ``with`` block use one backend.

    A call that the backend cannot serve raises RuntimeError, with the reason. The choice holds for
    the current thread or task only.

    Parameters
    ----------
    name : {"cpu", "cuda", "library", "reference"}
        The compiled core, the CUDA kernels, the array library's own routines, or pure Python.

    Examples
    --------
    >>> with cw.backend("reference"):
    ...     cw.explain(cw.linalg.inv, np.eye(2)).backend
    'reference'
    """
    if name not in BACKEND_NAMES:
        raise ValueError(f"name must be one of {', '.join(map(repr, BACKEND_NAMES))}, not {name!r}")
    return changed(backend=name)
