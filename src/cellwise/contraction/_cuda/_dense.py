"""A thread's dense cells, which the driver of cuda/threads.hpp moves in vectors."""

from collections.abc import Iterator, Sequence

from ..._model._dtypes import C_TYPES, ITEM_BYTES
from ...backends.cuda import _movers
from ...backends.cuda._batch import WARP, Operand, is_dense
from ...backends.cuda._launcher import DEFAULT_SHARED_BYTES
from .._axes import Axis, by_stride, count
from ._ways import CELL_THREADS, Way


class DenseCells:
    """The arrays of a step whose cells lie end to end, from an address that is a multiple of 16."""

    def __init__(self, way: Way, starts_at_vector: Sequence[bool]) -> None:
        self._way, self._operands = way, {}
        for array, starts in enumerate(starts_at_vector if way.division else ()):
            if starts and (operand := self._flattened(array)):
                self._operands[array] = operand
        warps = CELL_THREADS // WARP
        room = DEFAULT_SHARED_BYTES // warps
        self._types, self._warp_bytes = _movers.choose([*self._operands.values()], room)
        self.shared_bytes = warps * self._warp_bytes

    def __bool__(self) -> bool:
        return bool(self._operands)

    def _flattened(self, array: int) -> Operand | None:
        """The array as a batch of cells with one axis, in the order of their memory."""
        step, (batch, within, _, _) = self._way.step, self._way.groups
        dtype, cell = step.stored[array], by_stride([x for x in within if x.strides[array]], array)
        item, size = ITEM_BYTES[dtype], count(cell)
        if size <= 1 or not _lie_end_to_end((*batch, *cell), array, item):
            return None
        is_result = array >= len(step.arrays) - step.results
        layout = (count(batch),), (size * item,), (size,), (item,)
        return Operand(*layout, dtype, dtype, True, is_result, starts_at_vector=True)

    def statements(self) -> Iterator[str]:
        """The kernel, which runs `Body::cell` with these arrays replaced by the thread's cells."""
        operands, (batch, within, _, _) = self._operands, self._way.groups
        yield f"cw::cuda::Batch<{len(operands)}, 1, 1, 1> batch{{}};"
        yield "batch.count = loops.count[cw::cuda::kBatch];"
        for i, (array, x) in enumerate(operands.items()):
            yield f"batch.data[{i}] = loops.data[{array}];"
            yield f"batch.batch_stride[{i}][0] = {x.cell_bytes};"
            yield f"batch.cell_stride[{i}][0] = {x.cell_strides[0]};"
        cells = "".join(f", {C_TYPES[x.stored]}* x{array}" for array, x in operands.items())
        yield f"cw::cuda::for_each_cell<{', '.join([str(self._warp_bytes), *self._types])}>("
        yield f"batch, [&](cw::Index index{cells}) {{"
        yield "Loops own = loops;"
        yield "auto place = loops.move<cw::cuda::kBatch>({}, index);"
        for array in operands:
            yield f"own.data[{array}] = reinterpret_cast<char*>(x{array});"
            yield f"place.offset[{array}] = 0;"
            for number, axis in enumerate(within, len(batch)):  # Constants keep it in registers.
                yield f"own.stride[{array}][{number}] = {axis.strides[array]};"
        yield "cw::elementwise::Body::cell(own, place);"
        yield "});"


def _lie_end_to_end(axes: Sequence[Axis], array: int, item: int) -> bool:
    return is_dense([x.extent for x in axes], [x.strides[array] for x in axes], item)
