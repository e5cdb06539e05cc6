"""Which calls the kernels do faster than their hosts.

The rules are fixed, and not timed as the program runs, so that a program gives the same bits every
time. ``python -m benchmarks gains`` times the calls that they take, at their edges.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from .._model._typing import Arrays, Shape
from .._runtime._extension import core
from ..contraction._subscripts import Subscripts

is_on = False
"""Whether a block of ``cw.accelerate`` is open."""
min_batch: int | None = None
"""That of the latest one, which replaces every least number of cells."""


class Range(NamedTuple):
    least_cells: int
    largest_side: int


_SOLVER, _DECOMPOSITION = Range(64, 32), Range(16, 32)
RANGES = {
    **dict.fromkeys(["inv", "solve", "solve_1d", "solve_triangular", "lu_solve"], _SOLVER),
    **dict.fromkeys(["det", "slogdet", "cholesky", "lu_factor", "qr", "qr_complete"], _SOLVER),
    **dict.fromkeys(["eigh", "eigvalsh", "svd", "svd_full", "svdvals"], _DECOMPOSITION),
    **dict.fromkeys(["eig", "eigvals", "expm", "lstsq"], _DECOMPOSITION),
}
_HAS_SQUARE_FACTORS = ("svd_full", "qr_complete")

LEAST_PRODUCTS = 256
LEAST_ROWS = 1024
"""Of the largest operand of an einsum or a norm, along its shortest axis."""


def enough(cells: int, least: int) -> bool:
    return cells >= (min_batch or least)


def on_cells(operation: str, shape: Shape) -> bool:
    """Whether it gains on a batch of matrices of this shape."""
    m, n = shape[-2:]
    area = max(m, n) ** 2 if operation in _HAS_SQUARE_FACTORS else m * n
    return area <= RANGES.get(operation, _DECOMPOSITION).largest_side ** 2


def on_product(m: int, k: int, n: int, shared: tuple[bool, bool], is_complex: bool) -> bool:
    """Whether it beats a call of BLAS for each cell. `shared` says which factors have no batch."""
    if not core.has_constant_sizes():
        return False
    if (n == 1 and shared[0]) or (m == 1 and shared[1]):  # The batch becomes one large product.
        return True
    return m * k * n <= 1024 and max(m, n) <= 32


def on_planned_sum(
    labels: Subscripts, sizes: Mapping[str, int], is_complex: bool, least: int
) -> bool:
    """Whether it beats an einsum that its host takes as a series of matrix products."""
    shared = {x for x in labels.output if sum(x in term for term in labels.inputs) > 1}
    cells = math.prod(sizes[x] for x in shared)
    terms = math.prod(sizes.values()) // max(cells, 1)
    return core.has_constant_sizes() and enough(cells, least) and terms <= 256 * len(labels.inputs)


def on_plain_sum(labels: Subscripts, sizes: Mapping[str, int], arrays: Arrays) -> bool:
    """Whether it beats NumPy's einsum, which takes every term in turn, on one thread."""
    return min_batch is not None or math.prod(sizes.values()) >= 8192


def on_torch_product(left: Shape, right: Shape, is_complex: bool) -> bool:
    (m, k), n = left[-2:], right[-1]
    return on_product(m, k, n, (False, False), is_complex)


def on_torch_norm(length: int) -> bool:
    return length <= 16
