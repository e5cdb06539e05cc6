"""Running a composition as a fused function, on CUDA, where each step would be a launch."""

import functools
from collections.abc import Callable
from typing import Any

from .._model._dtypes import ITEM_BYTES, computing_type
from .._model._settings import current
from ..backends.cuda._availability import shared_bytes, why_missing
from ..backends.cuda._launcher import DEFAULT_SHARED_BYTES
from ._arguments import Given

# More than any composition holds at once, counted in square cells of the longer side.
_MOST_CELLS = 12
_LONGEST_SIDE = 32  # Of the cells that have kernels, whose modules a CPU call need not import.


def is_worth_fusing(given: Given, cell_rank: int = 2, longest_side: int = _LONGEST_SIDE) -> bool:
    """Whether the arrays have small cells that CUDA kernels can read, and need no gradient."""
    specs = given.specs
    if specs[0].device_type != "cuda" or current.get().backend not in (None, "cuda"):
        return False
    if not all(spec.in_memory and 0 not in spec.shape for spec in specs):
        return False
    side = max(specs[0].shape[-cell_rank:])
    if side > longest_side or why_missing(specs) is not None:
        return False
    needed = _MOST_CELLS * side * side * ITEM_BYTES[computing_type(given.floating_type())]
    return needed <= DEFAULT_SHARED_BYTES or needed <= shared_bytes(specs)


@functools.cache
def fused(name: str, signature: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` may call the public one again, since no stand-in `is_worth_fusing`."""
    from ..fusion._fused import FusedFunction

    return FusedFunction(name, function, signature)
