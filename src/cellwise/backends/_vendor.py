"""Calling cuSOLVER and cuBLAS, through an array library, on no more than they take at once.

Only the routine itself is repeated. The array code around it takes hundreds of launches, and runs
on far larger pieces, which `_pieces.py` bounds by their bytes. That bound also keeps the counts of
elements within 32 bits.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .._model._typing import Array, Arrays, Shape
from ..frameworks._adapter import Adapter
from ._pieces import Pieces, piece_of

# Batched routines put matrices, or right-hand sides, on a grid's second or third axis. So torch has
# had failures of MAGMA's inverse at 65,536 matrices, and of trsmBatched at 8 · 65,535 columns.
MOST_MATRICES = MOST_COLUMNS = 65_535
# The workspace of cusolverDnXsyevBatched, which torch and JAX call, grows with the batch, and it
# refuses about 32,000 matrices. CuPy's syevjBatched takes 1,000 numbers for even a 2×2 matrix.
MOST_HERMITIAN = 4096

Routine = Callable[..., Any]


def in_pieces(adapter: Adapter, name: str, routine: Routine) -> Routine:
    """Wrap a routine of a stack of matrices, or of that and right-hand sides for each."""
    xp = adapter.xp

    def run(a: Array, b: Array | None = None, **keywords: Any) -> Any:
        given = [a] if b is None else [a, b]
        batch, columns = tuple(a.shape[:-2]), 1 if b is None else b.shape[-1]
        most = MOST_HERMITIAN if name in ("eigh", "eigvalsh") else MOST_MATRICES
        known = all(type(size) is int for size in (*batch, columns))
        if not known or ((count := math.prod(batch)) <= most and columns <= MOST_COLUMNS):
            return routine(*given, **keywords)

        def decompose(part: Array) -> Arrays:
            found = routine(part, **keywords)
            return found if isinstance(found, tuple | list) else [found]

        def solve(part: Array, vectors: Array) -> Arrays:
            return [routine(part[:, 0], vectors.mT, **keywords).mT]

        flat = [xp.reshape(x, (count, *x.shape[-2:])) for x in given]
        if b is None:
            found = _cut(adapter, decompose, flat, [2], (count,), [most])
        else:  # Each column is a cell, on a second axis along which the matrix is shared.
            operands, limits = [flat[0][:, None], flat[1].mT], [most, MOST_COLUMNS]
            found = [x.mT for x in _cut(adapter, solve, operands, [2, 1], (count, columns), limits)]
        results = tuple(xp.reshape(x, (*batch, *x.shape[1:])) for x in found)
        return results[0] if len(results) == 1 else results

    return run


def _cut(
    adapter: Adapter,
    compute: Callable[..., Arrays],
    arrays: Arrays,
    ranks: Sequence[int],
    batch: Shape,
    limits: Sequence[int],
) -> Arrays:
    """The fewest pieces, of equal sizes: libraries give a lone matrix another algorithm."""
    counts = (math.ceil(size / most) for size, most in zip(batch, limits, strict=True))
    piece = tuple(math.ceil(size / count) for size, count in zip(batch, counts, strict=True))
    if adapter.compiles_loops and any(adapter.specify(x).traced for x in arrays):
        return adapter.loop_over_pieces(compute, arrays, ranks, batch, piece)
    pairs = [*zip(arrays, ranks, strict=True)]
    return Pieces(batch, piece).join(
        adapter.xp, lambda index: compute(*(piece_of(x, rank, index) for x, rank in pairs))
    )
