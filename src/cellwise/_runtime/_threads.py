"""How many threads the core may use."""

import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager

from .._model._errors import warn
from .._model._version import VERSION
from ._extension import core, load_error


def get_num_threads() -> int:
    """Return the most threads that one call may use.

    Unless it was set, this is ``CELLWISE_NUM_THREADS``, else ``OMP_NUM_THREADS``, else the number
    of CPUs that the process may run on.

    Examples
    --------
    >>> cw.get_num_threads() >= 1
    True
    """
    return core.thread_count() if load_error is None else 1


def set_num_threads(n: int) -> None:
    """Set the most threads that one call may use, for the whole process.

    Results do not depend on it. ``threadpoolctl.threadpool_limits`` sets it too.

    Parameters
    ----------
    n : int
        From 1 to 1024.

    Examples
    --------
    >>> before = cw.get_num_threads()
    >>> cw.set_num_threads(1)
    >>> cw.get_num_threads()
    1
    >>> cw.set_num_threads(before)
    """
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"n must be an integer, not {type(n).__name__}")
    if not 1 <= operator.index(n) <= _MOST:
        raise ValueError(f"n must be from 1 to {_MOST}, not {n}")
    if load_error is None:
        core.set_thread_count(operator.index(n))


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the calls of this thread off the pool."""
    before = load_error is None and core.keep_to_own_thread(True)
    try:
        yield
    finally:
        if load_error is None:
            core.keep_to_own_thread(before)


def _read_environment() -> None:
    for name in ("CELLWISE_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP allows a list, with a count for each level of nesting.
        text = os.environ.get(name, "").split(",")[0].strip()
        if text.isdecimal() and int(text) > 0:
            set_num_threads(min(int(text), _MOST))
            return
        if text:
            warn(f"{name}={text!r} is not a positive integer, and is ignored")


def _register_with_threadpoolctl() -> None:
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return

    class Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "cellwise"
        filename_prefixes = ("_core.",)
        check_symbols = ("cellwise_thread_count",)

        def get_num_threads(self) -> int:
            return get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            set_num_threads(min(max(num_threads, 1), _MOST))

        def get_version(self) -> str:
            return VERSION

    register(Controller)


_MOST = core.max_threads if load_error is None else 1024
_read_environment()
_register_with_threadpoolctl()
