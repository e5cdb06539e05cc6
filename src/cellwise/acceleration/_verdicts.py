"""What becomes of a hooked call: it is taken, or left to its library for a reason."""

from enum import IntEnum


class Verdict(IntEnum):
    """``cpp/bindings/hooks.cpp`` gives some by itself, and has room for 16."""

    TAKEN = 0
    # A hook remembers these for the arguments' types, shapes, strides and options.
    NO_KERNEL = 1
    FEW_CELLS = 2
    NOT_PLAIN = 3
    NO_GAIN = 4
    DTYPE = 5
    OPTION = 6
    VIEW = 7
    # These may be otherwise at the next call.
    WATCHED = 8
    UNUSUAL = 9
    INVALID = 10
    FORCED = 11
    OVERLAP = 12


REASONS = {
    Verdict.NO_KERNEL: "no kernel for such a call",
    Verdict.FEW_CELLS: "too few cells",
    Verdict.NOT_PLAIN: "not plain arrays on the CPU",
    Verdict.WATCHED: "traced, compiled, checkpointed or recorded",
    Verdict.NO_GAIN: "no gain at this size",
    Verdict.DTYPE: "no kernel for the dtype",
    Verdict.OPTION: "no kernel for an option",
    Verdict.UNUSUAL: "NaN, inf, overflow or special cells",
    Verdict.VIEW: "the result is a view",
    Verdict.INVALID: "empty or invalid arguments",
    Verdict.FORCED: "cw.backend, np.errstate or autocast is set",
    Verdict.OVERLAP: "out overlaps an input",
}


class Left(Exception):
    """Ends a handler, whose call then goes to the library as if nothing had happened."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


def require(condition: object, otherwise: Verdict) -> None:
    if not condition:
        raise Left(otherwise)
