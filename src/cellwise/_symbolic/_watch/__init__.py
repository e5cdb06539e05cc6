"""Noticing that something which a function could read has changed, without running it.

A false alarm costs one more trace, and a miss gives a wrong result. So whatever is in doubt is
watched, and whatever cannot be watched makes the function *volatile*.

`_code` says what a function names, `_walk` goes to all that can be reached by those names, and
`_record` keeps what was found there. `_trust` lists the libraries at which the walk stops.
"""

from collections.abc import Collection, Sequence
from typing import Any

from ._record import NeedsGradient, Record, Unwatchable
from ._walk import Walk

__all__ = ["Watch"]


class Watch:
    """All that a callable and its non-array arguments can reach, as it is now.

    Make it before the trace, so that a function which changes its own state is traced again.
    """

    def __init__(self, function: Any, options: Sequence[Any] = ()) -> None:
        self._record = Record()
        self.volatile: str | None = None
        """Why a change could not be seen, or None if it could."""
        self.needs_gradient = False
        """Whether that is because it reaches an array that needs a gradient."""
        walk = Walk(self._record)
        try:
            walk.run([function, *options])
        except Unwatchable as reason:
            self.volatile, self.needs_gradient = str(reason), type(reason) is NeedsGradient
        except Exception as error:  # Such as a deleted array, or another thread's change.
            self.volatile = f"it reaches something that could not be read ({type(error).__name__})"
        if self.volatile is not None:
            self._record, walk = Record(), Walk(Record())
        self._reached = walk.seen
        self.arrays = [*walk.ndarrays, *walk.other_arrays]
        """Those whose memory it watches."""

    def may_read(self, objects: Collection[int], names: Collection[str]) -> bool:
        """Whether it could see a change to the objects with these ids, or to such globals."""
        if self.volatile is not None:
            return bool(objects or names)
        record = self._record
        holders = [x for x, _, _ in record.entries] + [x for _, x, _ in record.reads]
        if any(at in objects for at in (*self._reached, *map(id, holders))):
            return True
        return any(key in names for _, key, _ in record.entries)

    def unchanged(self) -> bool:
        """False if it is volatile, or if anything that the function could read may have changed."""
        try:
            return self.volatile is None and self._record.holds()
        except Exception:  # A variable or a slot has lost its value.
            return False
