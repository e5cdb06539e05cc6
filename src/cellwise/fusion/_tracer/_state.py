"""The trace that is running, and the line of the user's code that it has reached."""

import linecache
from collections.abc import Iterable
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING

from ..._symbolic import Untraceable
from .._rebinding import is_library

if TYPE_CHECKING:
    from ._recorder import CellRecorder

active: ContextVar["CellRecorder"] = ContextVar("cellwise.trace")
UNKNOWN_CODE = (
    "it hands a value to a function that cellwise does not know, or indexes an array that was made "
    "elsewhere. Write that step with functions of the Array API standard, and index a table as in "
    "xp.take(table, i, axis=0), where xp = array_namespace(x)"
)


def current() -> "CellRecorder":
    if (recorder := active.get(None)) is None:
        raise kept_from_a_trace()
    return recorder


def in_unrounded_trace() -> bool:
    return (recorder := active.get(None)) is not None and recorder.is_unrounded


def kept_from_a_trace() -> TypeError:
    return TypeError(
        "this was kept from the trace of a fused function, and has no values. Return what you "
        "need from that function"
    )


def refuse(reason: str) -> Untraceable:
    """The trace remembers the error, so a function cannot catch it and take another path."""
    return current().refuse(reason)


def is_users(frame: FrameType) -> bool:
    return not is_library(frame.f_globals.get("__name__"))


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first of these lines that is in no library, as a traceback shows it."""
    lines = (quoted(frame.f_code.co_filename, n) for frame, n in frames if is_users(frame))
    return next(lines, "")


def quoted(file: str, number: int) -> str:
    return f'\n  File "{file}", line {number}\n    {linecache.getline(file, number).strip()}'
