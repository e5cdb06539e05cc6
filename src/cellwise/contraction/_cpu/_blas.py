"""Handing a plain product of two large matrices to the BLAS of their library."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._model._shapes import LONGEST_SHORT_AXIS
from ..._model._typing import Array, Arrays, Outcome, Shape
from ..._runtime._extension import core
from ...backends._problem import Runner
from ...frameworks._adapter import Adapter
from .._subscripts import Subscripts

# For each width of the core's vectors in bytes, the size of matrices from which BLAS is faster.
# With 16, BLAS probably has instructions that the core has not. With 64 it has no better ones, and
# often worse: OpenBLAS uses AVX2 on a processor that it does not know.
_LEAST_SIZE = {16: 128, 32: 256, 64: 4096}
# For a matrix times its own transpose, of which BLAS computes only one triangle.
_LEAST_SYMMETRIC_SIZE = 96
# BLAS adds its blocks of a few hundred terms one by one, so a longer sum would lose accuracy.
_LONGEST_SUM = 1 << 16


class MatrixProduct(NamedTuple):
    """How a contraction's two operands become the factors of ``matmul``."""

    adapter: Adapter
    exchanged: bool
    transposed: tuple[bool, bool]
    """For the left factor and the right one."""

    def _factors(self, arrays: Arrays) -> tuple[Array, Array]:
        a, b = reversed(arrays) if self.exchanged else arrays
        return a.T if self.transposed[0] else a, b.T if self.transposed[1] else b

    def why_faster(self, arrays: Arrays, outs: Arrays) -> str | None:
        """None if the kernels should compute it."""
        a, b = self._factors(arrays)
        least = min(*a.shape, b.shape[1])
        if least < _LEAST_SYMMETRIC_SIZE or not self.adapter.has_blas_for([*arrays, *outs]):
            return None
        if a.shape == b.shape[::-1] and self.adapter.region(a) == self.adapter.region(b.T):
            return "NumPy's BLAS computes only half of a symmetric product"
        if least >= _LEAST_SIZE[core.vector_bytes()]:
            return "NumPy's BLAS is faster on this product"
        return None

    def _multiply(self, arrays: Arrays, out: Array | None) -> Array:
        a, b = self._factors(arrays)
        with np.errstate(all="ignore"):  # NaN and inf are ordinary values, as in the kernels.
            total = np.matmul(a[:, :_LONGEST_SUM], b[:_LONGEST_SUM], out=out)
            for k in range(_LONGEST_SUM, len(b), _LONGEST_SUM):
                total += a[:, k : k + _LONGEST_SUM] @ b[k : k + _LONGEST_SUM]
        return total

    def before(self, own: Runner) -> Runner:
        """A runner that leaves to the kernels' `own` what BLAS does no faster."""

        def run(arrays: Arrays, report: bool, outs: Arrays = ()) -> Outcome:
            if self.why_faster(arrays, outs) is not None:
                out = outs[0] if outs else None
                return [self.adapter.with_enough_stack(lambda: self._multiply(arrays, out))], None
            if outs and own.run_into:
                return own.run_into(arrays, report, outs)
            return own.run(arrays, report)

        return Runner(run, run)


def as_matrix_product(
    adapter: Adapter, labels: Subscripts, shapes: Sequence[Shape]
) -> MatrixProduct | None:
    """None unless it is a product of two matrices. The answer holds for a whole plan."""
    inputs, output = labels
    if [*map(len, (*inputs, output))] != [2, 2, 2] or min(map(min, shapes)) <= LONGEST_SHORT_AXIS:
        return None
    row, column = output
    exchanged = row not in inputs[0]
    left, right = reversed(inputs) if exchanged else inputs
    summed = {*left} - {row, column}
    if not summed or {*left} != {row, *summed} or {*right} != {column, *summed}:
        return None
    return MatrixProduct(adapter, exchanged, (left[0] != row, right[1] != column))
