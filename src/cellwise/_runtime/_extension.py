"""Loading the compiled core, which the package can do without."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from .._model._errors import warn

__all__ = ["core", "instruction_set", "load_error", "warn_once_if_missing"]

load_error: str | None = None
if TYPE_CHECKING:
    from .. import _core as core
else:
    try:
        core = import_module("cellwise._core")
    except ImportError as error:
        core, load_error = None, str(error)


@functools.cache
def warn_once_if_missing() -> None:
    if load_error is not None:
        warn(
            f"cellwise's compiled core did not load ({load_error}), so the much slower reference "
            "runs in its place. Reinstalling cellwise builds the core."
        )


def _use(name: str) -> None:
    if name not in core.isas:
        raise ValueError(
            f"the instruction set (CELLWISE_ISA) must be one of {', '.join(core.isas)} "
            f"on this machine, not {name!r}"
        )
    core.set_current_isa(core.isas[name])


@contextmanager
def instruction_set(name: str) -> Iterator[None]:
    """Run the kernels of one instruction set, in the whole process. For tests."""
    before = core.current_isa()
    _use(name)
    try:
        yield
    finally:
        _use(before)


if load_error is None and (_forced := os.environ.get("CELLWISE_ISA")):
    _use(_forced)
