"""Choosing how calls run."""

import contextlib

import cellwise as cw
from cellwise._runtime._extension import core, instruction_set


@contextlib.contextmanager
def taking(route):
    """Force a backend, or the core with one instruction set."""
    native = route in core.isas
    isa = instruction_set(route) if native else contextlib.nullcontext()
    with isa, cw.backend("cpu" if native else route):
        yield
