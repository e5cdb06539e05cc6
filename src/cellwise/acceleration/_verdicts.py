"""What becomes of a hooked call: it is taken, or left to its library for a reason."""

from enum import IntEnum


class Verdict(IntEnum):
    """``cpp/bindings/hooks.cpp`` gives the first five by itself, and has room for 16."""

    TAKEN = 0
    NO_KERNEL = 1
    FEW_CELLS = 2
    NOT_PLAIN = 3
    WATCHED = 4
    NO_GAIN = 5
    DTYPE = 6
    OPTION = 7
    UNUSUAL = 8
    VIEW = 9
    INVALID = 10
    FORCED = 11


REASONS = {
    Verdict.NO_KERNEL: "no kernel for such a call",
    Verdict.FEW_CELLS: "too few cells",
    Verdict.NOT_PLAIN: "not plain arrays on the CPU",
    Verdict.WATCHED: "traced, compiled or checkpointed",
    Verdict.NO_GAIN: "no gain at this cell size",
    Verdict.DTYPE: "no kernel for the dtype",
    Verdict.OPTION: "no kernel for an option",
    Verdict.UNUSUAL: "NaN, inf, overflow or singular cells",
    Verdict.VIEW: "the result is a view",
    Verdict.INVALID: "empty or invalid arguments",
    Verdict.FORCED: "cw.backend is set",
}


class Left(Exception):
    """Ends a handler, whose call then goes to the library as if nothing had happened."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


def require(condition: object, otherwise: Verdict) -> None:
    if not condition:
        raise Left(otherwise)
