"""``cw.accelerate``, and the blocks of it that are open in the process."""

import os
import sys
import threading
from contextlib import AbstractContextManager, suppress
from typing import Any

from .._model._errors import warn
from .._model._options import integer
from .._runtime._extension import core, load_error
from . import _gains
from ._hooks import Hooks
from ._imports import ImportWatcher
from ._report import Report
from .hosts import TRUSTED, host_of

_lock = threading.RLock()
_blocks: dict[Report, int | None] = {}  # Each open block's min_batch. The latest is in force.
_attached: dict[str, Hooks] = {}
_said: set[str] = set()


def accelerate(min_batch: int | None = None) -> AbstractContextManager[Report]:
    """Send the batched calls of NumPy, torch and SciPy to cellwise, within a ``with`` block.

    It reaches ``np.linalg``, ``np.einsum``, ``@``, ``torch.linalg``, torch's batched products and
    ``scipy.linalg``, in every module and thread. They behave as before, but for rounding, the signs
    and bases of vectors, the order of ``eig``, and which nearly singular cells raise.

    Parameters
    ----------
    min_batch : int, optional
        The fewest cells of a call that is taken. By default each function has its own number, from
        which cellwise was measured to be faster. With 1, single matrices are taken too, and so are
        small cells on which it gains nothing; that is for testing.

    Returns
    -------
    context manager
        It gives a report. ``str(report)`` is a table of the calls that were taken and left.
        ``report.rows`` maps each function's name to its ``taken``, ``left`` and ``seconds``.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(10_000, 3, 3))
    >>> with cw.accelerate() as report:
    ...     identities = np.linalg.inv(x) @ x
    ...     one = np.linalg.inv(x[0])
    >>> report.rows["numpy.linalg.inv"].taken, report.rows["numpy.linalg.inv"].left
    (1, {'too few cells': 1})
    """
    if min_batch is not None and (min_batch := integer("accelerate", "min_batch", min_batch)) < 1:
        raise ValueError(f"accelerate: min_batch must be None, or 1 or more, not {min_batch}")
    return _Block(min_batch and min(min_batch, sys.maxsize))


class _Block(AbstractContextManager[Report]):
    """A class, as a generator would close if a worker's initializer entered and dropped it."""

    def __init__(self, min_batch: int | None) -> None:
        self._min_batch = min_batch
        self._reports: list[Report] = []

    def __enter__(self) -> Report:
        self._reports.append(report := Report())
        try:
            with _lock:
                _blocks[report] = self._min_batch
                for hooks in _attached.values():
                    report._follow(hooks.listed)
                _settle()
            for module in TRUSTED:
                if sys.modules.get(module) is not None:
                    _attach(module)
        except BaseException:
            self.__exit__()
            raise
        return report

    def __exit__(self, *error: object) -> None:
        try:
            self._close()
        except KeyboardInterrupt:
            self._close()
            raise
        finally:
            self._reports.pop()

    def _close(self) -> None:
        """It may run again after Ctrl-C, so each step must be safe to repeat."""
        with _lock:
            _blocks.pop(report := self._reports[-1], None)
            _settle()
            report._close()


def _attach(module: str) -> None:
    if not _blocks:  # The import began within a block that has ended since.
        return
    hooks, complaint = host_of(module)  # It may wait for an import, so it runs without the lock.
    with _lock:
        if hooks is not None and _blocks and module not in _attached:
            _attached[module] = hooks
            hooks.attach()
            for report in _blocks:
                report._follow(hooks.listed)
    if complaint is not None and complaint not in _said:
        _said.add(complaint)
        warn(complaint)


_watcher: Any = ImportWatcher(TRUSTED, _attach)


def _settle() -> None:
    """Bring the process into line with the open blocks."""
    _gains.is_on = bool(_blocks)
    _gains.min_batch = next(reversed(_blocks.values()), None)
    if load_error is None:
        core.hook_everywhere(_gains.is_on, _gains.min_batch or 0)
    if _blocks and _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
    if not _blocks:
        with suppress(ValueError):  # The program may have reset the list.
            sys.meta_path.remove(_watcher)
        for hooks in _attached.values():
            hooks.detach()
        _attached.clear()


os.register_at_fork(
    before=_lock.acquire,
    after_in_parent=_lock.release,
    after_in_child=_lock._at_fork_reinit,  # type: ignore[attr-defined]
)
