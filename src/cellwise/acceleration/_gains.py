"""Which calls the kernels do faster than their hosts.

The rules are fixed, and not timed as the program runs, so that a program gives the same bits every
time. ``python -m benchmarks gains`` times the calls at their edges.
"""

import math
from collections.abc import Mapping

from .._model._typing import Arrays, Shape
from .._runtime._extension import core
from ..contraction._subscripts import Subscripts

is_on = False
"""Whether a block of ``cw.accelerate`` is open."""
min_batch: int | None = None
"""The latest open block's `min_batch`. It replaces every rule on how much work a call must have."""

LEAST_TERMS = 2**14
"""The fewest terms of an einsum that is taken."""
_LARGEST_SIDE = {"cholesky": 12}
_HAS_SQUARE_FACTORS = ("svd_full", "qr_complete")


def enough(work: float, least: float) -> bool:
    """Whether a call has the work that pays for taking it, which costs some 20 µs from NumPy."""
    return min_batch is not None or work >= least


def takes_all() -> bool:
    """With a `min_batch` of 1, which is for testing, small cells are taken at any speed."""
    return min_batch == 1


def on_cells(operation: str, shape: Shape) -> bool:
    """Whether it gains on a batch of matrices of this shape."""
    m, n = shape[-2:]
    area = max(m, n) ** 2 if operation in _HAS_SQUARE_FACTORS else m * n
    if takes_all():
        return area <= 32**2
    return 1 < area <= _LARGEST_SIDE.get(operation, 32) ** 2


def _has_threads() -> bool:
    """Then the kernels gain more: BLAS does a small product on one thread, and NumPy a sum."""
    return core.thread_count() > 1


def on_product(m: int, k: int, n: int, shared: tuple[bool, bool], is_complex: bool) -> bool:
    """Whether it beats a call of BLAS for each cell. `shared` says which factors have no batch."""
    if takes_all() and max(m, k, n) <= 32:
        return True
    if min_batch is None and not core.has_constant_sizes():
        return False
    if (n == 1 < m and shared[0]) or (m == 1 < n and shared[1]):  # They make one large product.
        return max(m, n, k) <= 512
    terms, side = m * k * n, max(m, n)
    if min(m, n) == 1:
        longest = (8 if is_complex else 16) * (2 if _has_threads() else 1)
        return side <= longest and terms <= 32 * longest
    if is_complex:
        return terms <= (2**15 if _has_threads() else 256) and side <= 2 * k + 4
    if not _has_threads():
        return terms <= 4096 and side <= 16
    return terms <= 2**18 and side <= 2 * k + 32


def shared_cells(labels: Subscripts, sizes: Mapping[str, int]) -> int:
    """The batch of an einsum that is taken as matrix products."""
    shared = {x for x in labels.output if sum(x in term for term in labels.inputs) > 1}
    return math.prod(sizes[x] for x in shared)


def on_planned_sum(labels: Subscripts, sizes: Mapping[str, int], is_complex: bool) -> bool:
    """Whether it beats NumPy's einsum with ``optimize``, which is a series of matrix products."""
    cells, terms = shared_cells(labels, sizes), math.prod(sizes.values())
    is_small = terms <= cells * (64 if is_complex else 512) * (len(labels.inputs) - 1)
    return takes_all() or (core.has_constant_sizes() and is_small and enough(cells, 256))


def on_plain_sum(
    labels: Subscripts, sizes: Mapping[str, int], arrays: Arrays, is_complex: bool
) -> bool:
    """Whether it beats NumPy's einsum, which takes every term in turn, on one thread.

    That is as quick as memory allows if its inner loop is long, and slow if the loop is short.
    """
    if takes_all():
        return True
    terms, is_short = math.prod(sizes.values()), _inner_loop(labels, sizes, arrays) <= 8
    largest = max(math.prod(sizes[x] for x in labels.output), *(x.size for x in arrays))
    if terms >= 2 * largest:  # The kernels reuse what they have loaded, or find a cheaper order.
        return is_short or enough(terms, 4 * LEAST_TERMS)
    if (is_complex and len(arrays) == 1) or (
        len(arrays) > 2 and all(x.size == terms for x in arrays)
    ):
        return False
    if is_short:
        return enough(terms, 2 * LEAST_TERMS)
    return len(arrays) == 2 and enough(terms, 12 * LEAST_TERMS) and _has_threads()


def _inner_loop(labels: Subscripts, sizes: Mapping[str, int], arrays: Arrays) -> int:
    """The length of the inner loop of NumPy's einsum.

    It runs over the innermost axes of the largest operand, as long as the same arrays have them.
    """
    term, x = max(zip(labels.inputs, arrays, strict=True), key=lambda pair: pair[1].size)
    axes = sorted((abs(s), a) for s, a, n in zip(x.strides, term, x.shape, strict=True) if n > 1)
    holders = {a: [a in t for t in (*labels.inputs, labels.output)] for _, a in axes}
    length = 1
    for label, own in holders.items():
        if own != holders[axes[0][1]]:
            break
        length *= sizes[label]
    return length
