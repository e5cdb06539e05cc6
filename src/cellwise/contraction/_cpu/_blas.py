"""Handing plain products of large matrices to NumPy's BLAS.

Another library's arrays are viewed as NumPy's, so its settings of precision have no effect.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._model._shapes import LONGEST_SHORT_AXIS, Shapes
from ..._model._typing import Array, Arrays, Outcome, Shape, Term
from ..._runtime._extension import core
from ...backends._problem import Runner
from ...frameworks._adapter import Adapter, Buffer
from ...frameworks._numpy import ADAPTER as NUMPY
from .._subscripts import Subscripts

# For each width of the core's vectors in bytes, the size of matrices from which BLAS is faster.
# With 16, BLAS probably has instructions that the core has not. With 64 it has no better ones, and
# often worse: OpenBLAS uses AVX2 on a processor that it does not know.
_LEAST_SIZE = {16: 128, 32: 256, 64: 4096}
# For a matrix times its own transpose, of which BLAS computes only one triangle.
_LEAST_SYMMETRIC_SIZE = 96
# BLAS adds its blocks of a few hundred terms one by one, so a longer sum would lose accuracy.
_LONGEST_SUM = 1 << 16


class _Matrices(NamedTuple):
    """Which of an array's axes make its batch, and the rows and the columns of its matrices."""

    batch: Shape
    rows: Shape
    columns: Shape

    def sides(self, shape: Shape) -> tuple[int, int]:
        return math.prod(shape[i] for i in self.rows), math.prod(shape[i] for i in self.columns)

    def view(self, x: Array) -> Array | None:
        """None unless each matrix is contiguous in either order, so that BLAS needs no copy."""
        batch, rows, columns = self
        straight = x.transpose(batch + rows + columns)
        orders = straight, x.transpose(batch + columns + rows)
        if x.flags.aligned and any(y[(0,) * len(batch)].flags.c_contiguous for y in orders):
            return straight.reshape(*straight.shape[: len(batch)], *self.sides(x.shape))
        return None


class MatrixProduct(NamedTuple):
    """How a contraction's two operands and its result become those of ``matmul``."""

    adapter: Adapter
    dtype: str
    left: int
    """Which operand is the left factor."""
    matrices: tuple[_Matrices, _Matrices, _Matrices]
    """For the left factor, the right one and the result."""

    def _least_size(self, shapes: Sequence[Shape]) -> int:
        a, b, _ = self.matrices
        return min(*a.sides(shapes[self.left]), *b.sides(shapes[1 - self.left]))

    def _views(self, arrays: Arrays, outs: Arrays) -> list[Array | None]:
        ordered = arrays[self.left], arrays[1 - self.left], *outs
        pairs = zip(self.matrices, map(self.adapter.read, ordered), strict=False)
        return [matrices.view(_in_numpy(buffer, self.dtype)) for matrices, buffer in pairs]

    def _may_be_symmetric(self, arrays: Arrays) -> bool:
        """Whether the factors share memory and sum along it alike, which is quick to see."""
        a, b = self.adapter.read(arrays[self.left]), self.adapter.read(arrays[1 - self.left])
        i, j = self.matrices[0].columns[-1], self.matrices[1].rows[-1]
        if isinstance(a, np.ndarray):
            return a.strides[i] == b.strides[j] and np.may_share_memory(a, b)
        return bool(a[0] == b[0] and a[2][i] == b[2][j])

    def why_faster(self, arrays: Arrays, outs: Arrays) -> str | None:
        """None if the kernels should compute it."""
        least = self._least_size([x.shape for x in arrays])
        return None if least < _LEAST_SYMMETRIC_SIZE else self._why_faster(least, arrays, outs)

    def _why_faster(self, least: int, arrays: Arrays, outs: Arrays) -> str | None:
        is_large = least >= _LEAST_SIZE[core.vector_bytes()]
        may_be_symmetric = self._may_be_symmetric(arrays)
        if not (is_large or may_be_symmetric):
            return None
        a, b, *given = self._views(arrays, outs)
        if a is None or b is None or any(x is None for x in given):
            return None
        if may_be_symmetric and NUMPY.region(a) == NUMPY.region(b.mT):
            return "NumPy's BLAS computes only half of a symmetric product"
        return "NumPy's BLAS is faster on this product" if is_large else None

    def before(self, own: Runner, shapes: Shapes) -> Runner:
        """A runner that leaves to the kernels' `own` what BLAS does no faster."""
        if (least := self._least_size(shapes.inputs)) < _LEAST_SYMMETRIC_SIZE:
            return own
        adapter = self.adapter

        def launch(buffers: Sequence[Buffer], report: bool) -> None:
            ordered = buffers[self.left], buffers[1 - self.left], buffers[2]
            arrays = (_in_numpy(buffer, self.dtype) for buffer in ordered)
            views = [*map(_Matrices.view, self.matrices, arrays)]
            NUMPY.with_enough_stack(lambda: _multiply(*views))

        allocating = adapter.on_host(launch, shapes.results, [self.dtype])

        def run(arrays: Arrays, report: bool, outs: Arrays = ()) -> Outcome:
            if self._why_faster(least, arrays, outs) is None:
                if outs and own.run_into:
                    return own.run_into(arrays, report, outs)
                return own.run(arrays, report)
            if not outs:
                return allocating(arrays, report)
            launch([*map(adapter.read, arrays), adapter.write(outs[0])], report)
            return outs, None

        return Runner(run, run)


def _in_numpy(buffer: Buffer, dtype: str) -> Array:
    """A tensor's own ``numpy()`` would forbid resizing it for good."""
    return buffer if isinstance(buffer, np.ndarray) else core.view(buffer, np.dtype(dtype), *buffer)


def _multiply(a: Array, b: Array, out: Array) -> None:
    with np.errstate(all="ignore"):  # NaN and inf are ordinary values, as in the kernels.
        np.matmul(a[..., :_LONGEST_SUM], b[..., :_LONGEST_SUM, :], out=out)
        for k in range(_LONGEST_SUM, a.shape[-1], _LONGEST_SUM):
            out += a[..., k : k + _LONGEST_SUM] @ b[..., k : k + _LONGEST_SUM, :]


def may_go_to_blas(arrays: Arrays) -> bool:
    """A quick test that is true of any operands whose product does."""
    return len(arrays) == 2 and all(math.prod(x.shape) >= _LEAST_SYMMETRIC_SIZE**2 for x in arrays)


def as_matrix_product(
    adapter: Adapter, dtype: str, labels: Subscripts, shapes: Sequence[Shape]
) -> MatrixProduct | None:
    """None unless the result's axes are a batch, then one operand's own, and then the other's.

    The answer holds for a whole plan, in which only the long axes change their sizes.
    """
    inputs, output = labels
    if len(inputs) != 2 or not output or any(len({*term}) < len(term) for term in inputs):
        return None
    left = int(output[-1] in inputs[0])
    a, b = (dict(zip(inputs[i], shapes[i], strict=True)) for i in (left, 1 - left))
    rest, columns = _split_off(output, b.keys() - a.keys())
    batch, rows = _split_off(rest, a.keys() - b.keys())
    summed = tuple(x for x in a if x not in output)
    if {*a} != {*batch, *rows, *summed} or {*b} != {*batch, *summed, *columns}:
        return None
    if any(a[x] != b[x] for x in summed) or not all(map(all, shapes)):  # Broadcast, or empty.
        return None
    for group in rows, summed, columns:
        if math.prod((a | b)[x] for x in group) <= LONGEST_SHORT_AXIS:
            return None

    def matrices(term: Term, *sides: Term) -> _Matrices:
        return _Matrices(*(tuple(map(term.index, group)) for group in (batch, *sides)))

    factors = matrices(inputs[left], rows, summed), matrices(inputs[1 - left], summed, columns)
    return MatrixProduct(adapter, dtype, left, (*factors, matrices(output, rows, columns)))


def _split_off(term: Term, labels: set[str]) -> tuple[Term, Term]:
    """Cut a term before the longest ending that has only these labels."""
    start = max((i + 1 for i, x in enumerate(term) if x not in labels), default=0)
    return term[:start], term[start:]
