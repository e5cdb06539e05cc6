"""Running an attempt, and the guarded routine on the cells that it leaves."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..._model._typing import Array, Arrays
from ...frameworks._lapack import Unavailable
from .._problem import Problem
from ._checks import Unusual

Routine = Callable[..., Arrays]


def attempting(
    problem: Problem, attempt: Routine, guarded: Routine, ranks: Sequence[int]
) -> Routine:
    """A routine like `guarded`, whose mask of failed cells may be None. `ranks` are the cells'."""
    adapter, no_failure = problem.adapter, [None] * (problem.failure is not None)
    lapack, resolves = adapter.lapack, any(spec.needs_copy for spec in problem.specs)
    assert lapack is not None

    def run(*arrays: Array) -> Arrays:
        views = [*map(lapack.view, map(adapter.resolve, arrays) if resolves else arrays)]
        try:
            return [*map(lapack.wrap, attempt(lapack, *views)), *no_failure]
        except Unusual as error:
            unusual = error.cells
        except Exception as error:  # Each library has its own LinAlgError.
            if not (isinstance(error, Unavailable) or type(error).__name__.endswith("LinAlgError")):
                raise
            unusual = True
        batches = [x.shape[: x.ndim - rank] for x, rank in zip(views, ranks, strict=True)]
        batch = np.broadcast_shapes(*batches)
        unusual = np.broadcast_to(unusual, batch)
        # To select cells from an operand that is partly broadcast would multiply its memory.
        if unusual.all() or any(own not in ((), batch) for own in batches):
            return guarded(*arrays)

        def on_cells(routine: Routine, cells: Array) -> list[Array]:
            parts = (x[cells] if own else x for x, own in zip(views, batches, strict=True))
            found = routine(*map(lapack.wrap, parts))
            return [False if x is None else adapter.to_numpy(x) for x in found]

        results = []
        for rare, rest in zip(on_cells(guarded, unusual), on_cells(run, ~unusual), strict=True):
            whole = np.empty((*batch, *rare.shape[1:]), rare.dtype)
            whole[unusual], whole[~unusual] = rare, rest
            results.append(lapack.wrap(whole))
        return results

    return partial(lapack.run, run)
