"""What a kernel takes of a device, from the report that ptxas gives on its cubin."""

import re
from typing import NamedTuple

from cellwise.backends.cuda import _compiler


class Resources(NamedTuple):
    registers: int
    local: int
    """Bytes for each thread, in the frames of all its functions."""
    spilled: int
    shared: int
    """Bytes for each block."""


def resources(source, dynamic_shared=0, architecture="sm_90"):
    """It must compile without a warning, and no path of it may run out of scratch.

    The compiler knows the size of every allocation, and so drops the calls of ``__trap`` that
    cannot be reached. One that stays is an unresolved name here.
    """
    source = f"__device__ void out_of_scratch();\n{source.replace('__trap()', 'out_of_scratch()')}"
    image, log = _compiler.compile_source(source, architecture, ["--ptxas-options=-v"])
    assert image.startswith(b"\x7fELF")
    assert "warning" not in log

    def numbers(pattern):
        return [*map(int, re.findall(pattern, log))]

    (registers,), frames = numbers(r"Used (\d+) registers"), numbers(r"(\d+) bytes stack frame")
    assert frames, log
    shared = dynamic_shared + sum(numbers(r"(\d+) bytes smem"))
    return Resources(registers, sum(frames), sum(numbers(r"(\d+) bytes spill stores")), shared)
