"""The step in the time per matrix from each size to the next.

The peer of a case is cellwise itself at the size below, on as many cells, so that the two are timed
within a moment of each other.
"""

from functools import partial
from itertools import product
from typing import Any

import cellwise as cw

from . import core, decompositions
from .harness import Case, Cases, Target
from .inputs import inputs_for

ELEMENTS = 300_000
WHOLE_PACKS = 64  # For two threads.


def _inputs(op: str, cells: int, n: int, dtype: str) -> list[Any]:
    return inputs_for("cholesky" if op == "eigh" else op, cells, n, dtype)


def _case(op: str, n: int, dtype: str) -> Case:
    cells = max(ELEMENTS // n**2 // WHOLE_PACKS, 1) * WHOLE_PACKS
    inputs, function = _inputs(op, cells, n, dtype), getattr(cw.linalg, op)
    suite = core if op in core.OPERATIONS else decompositions
    return Case(
        partial(function, *inputs),
        {"n - 1": partial(function, *_inputs(op, cells, n - 1, dtype))},
        partial(suite.check, op, inputs),
        cells,
    )


def cases() -> Cases:
    operations = (*core.OPERATIONS, *decompositions.MAIN)
    for op, dtype, n in product(operations, ("float32", "float64"), range(6, 65)):
        labels = {"op": op, "n": n, "dtype": dtype}
        yield labels, partial(_case, **labels)


TARGETS = (Target("no step of more than 2× from n = 5 to 64", lambda c: True, least=0.5),)
