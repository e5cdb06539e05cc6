"""Where to cut the batch of `lstsq`, so that its rule can run on a piece at a time.

The rule of `lstsq` needs a weighted matrix and a residual for each cell. If the matrix or the
right-hand sides are shared, those of a whole batch are far larger than the call's own arrays.
"""

import math

from .._model._change import batch_of
from .._model._cut import Cut
from .._model._primitive import Primitive
from .._model._shapes import joint_batch
from .._model._typing import Arrays

# The rule keeps about this many arrays of a piece's size at once.
_COPIES = 8
_SMALLEST_PIECE = 2**18


def cut_lstsq(primitive: Primitive, inputs: Arrays, results: Arrays) -> Cut | None:
    """None if the batch should run at once."""
    pairs = zip(inputs, primitive.cells.inputs, strict=True)
    of_a, of_b, *others = (batch_of(x, len(cell)) for x, cell in pairs)
    batch = joint_batch(of_a, of_b, *others)
    weighted = math.prod((*joint_batch(of_a, *others), *inputs[0].shape[len(of_a) :]))
    scratch = weighted + math.prod((*batch, *inputs[1].shape[len(of_b) :]))
    given = sum(math.prod(x.shape) for x in (*inputs, *results))
    if not batch or scratch <= 2 * given or scratch <= _SMALLEST_PIECE:
        return None
    length = max(batch)
    size = max(length * max(given // _COPIES, _SMALLEST_PIECE) // scratch, 1)
    return Cut(batch.index(length) - len(batch), length, size)
