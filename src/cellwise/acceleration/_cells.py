"""Running an operation for a host, which keeps the last word on every unusual cell.

A kernel gives NaN for a cell that fails, or that holds NaN or inf. The hosts each have their own
answers there, with errors and warnings, so those cells are computed again by the host itself.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._engine._call import call, job_for
from .._engine._operation import operations
from .._model._typing import Array, Arrays, Namespace, Shape
from . import _gains
from ._verdicts import Left, Verdict, require

REFUSALS = (TypeError, ValueError, MemoryError)
"""The host has its own words for each, or it accepts more than cellwise does."""

# Makes a result in the host's layout, given its shape, its dtype and the rank of the batch.
Allocate = Callable[[Shape, str, int], Array]

_OPERATIONS = operations()


def compute(
    name: str, arrays: Arrays, options: tuple[Any, ...] = (), allocate: Allocate | None = None
) -> list[Array]:
    """The results of an operation's kernel, if it gains on cells like those of the first array."""
    require(arrays[0].ndim >= 2 and all(0 not in x.shape for x in arrays), Verdict.INVALID)
    require(_gains.on_cells(name, arrays[0].shape), Verdict.NO_GAIN)
    operation, out = _OPERATIONS[name], None
    try:
        if allocate is not None:
            job, _ = job_for(operation, arrays, options)
            forms = zip(job.shapes.results, job.plan.problem.dtypes, strict=True)
            outs = tuple(allocate(shape, dtype, len(job.shapes.batch)) for shape, dtype in forms)
            out = outs if len(outs) > 1 else outs[0]
        result = call(operation, arrays, options, "nan", out)
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    return [*result] if isinstance(result, tuple) else [result]


def mend(
    xp: Namespace,
    results: Arrays,
    batch: Shape,
    inputs: Sequence[tuple[Array, int]],
    host: Callable[..., Any],
) -> None:
    """Have the host compute the cells whose results are not finite, in place.

    Each input comes with the rank of its cells. The results that are empty stay so.
    """
    cells = math.prod(batch)
    unusual = xp.zeros(cells, dtype=xp.bool, device="cpu")
    for x in results:
        if 0 not in x.shape:
            places = xp.where(~xp.isfinite(x).reshape(-1))[0]
            unusual[places // (math.prod(x.shape) // cells)] = True
    # Picking out most of the cells would cost more than it saves.
    require(2 * int(unusual.sum()) <= cells, Verdict.UNUSUAL)
    unusual = unusual.reshape(batch)
    picked = (
        xp.broadcast_to(x, (*batch, *x.shape[x.ndim - rank :]))[unusual] for x, rank in inputs
    )
    theirs = host(*picked)
    for x, own in zip(results, theirs if isinstance(theirs, tuple) else (theirs,), strict=True):
        if 0 not in x.shape:
            x[unusual] = own
