"""Connects a library's arrays to the core's contraction."""

from collections.abc import Sequence

from ..._extension import core, load_error, warn_once_if_missing
from ..._memory import dense_strides
from ..._typing import Array
from ...backends._backend import why_unreadable
from ...frameworks._adapter import Buffer
from ...frameworks._numpy import ADAPTER as NUMPY
from .._contraction import Contraction
from .._engine import Engine
from .._setup import Setup
from . import _plan


class CpuEngine(Engine):
    def refusal(self, setup: Setup) -> str | None:
        if load_error is not None:
            warn_once_if_missing()
            return "the compiled core is missing"
        return why_unreadable(setup.specs, "cpu")

    def run(
        self,
        setup: Setup,
        contraction: Contraction,
        arrays: Sequence[Array],
        outs: Sequence[Array] | None,
    ) -> list[Array]:
        adapter, like = setup.adapter, arrays[0]
        arrays, dtypes = setup.readable(arrays)
        buffers = [*map(adapter.read, arrays)]
        if outs and self.writable(setup, outs, arrays):
            _plan.run(
                contraction, [*buffers, *map(adapter.write, outs)], dtypes + contraction.results
            )
            return list(outs)
        owners = []
        for dtype in contraction.results:
            owner, buffer = adapter.allocate(setup.shape, dtype, like)
            owners.append(owner)
            buffers.append(buffer)
        _plan.run(contraction, buffers, dtypes + contraction.results)
        return self.deliver(setup, [adapter.finish(owner, like) for owner in owners], outs)

    def describe(
        self,
        setup: Setup,
        contraction: Contraction,
        arrays: Sequence[Array],
        outs: Sequence[Array] | None,
    ) -> str:
        arrays, dtypes = setup.readable(arrays)
        buffers: list[Buffer] = [*map(setup.adapter.read, arrays)]
        if outs and self.writable(setup, outs, arrays):
            buffers += map(setup.adapter.read, outs)
        else:
            buffers += [(0, setup.shape, dense_strides(setup.shape, 1))] * len(contraction.results)
        return str(_plan.make_plan(contraction, buffers, dtypes + contraction.results))


def suits_blas(setup: Setup) -> bool:
    """Tell whether this is a plain product of two NumPy matrices, so large that BLAS wins."""
    if setup.adapter is not NUMPY:
        return False
    (inputs, output), dtype = setup.sum.labels, setup.sum.dtype
    # With 16-byte vectors, BLAS probably has instructions that the core has not. With 64 it has no
    # better ones, and often worse: OpenBLAS uses AVX2 on a processor that it does not know.
    least = {16: 128, 32: 1024}.get(core.vector_bytes(), 4096)
    return (
        setup.defaults is None  # No epilogue, no dtype and no integers.
        and len(inputs) == len(output) == 2
        and len(setup.extents) == 3
        and min(setup.extents.values()) >= least
        and all(len(term) == len({*term}) == 2 for term in inputs)
        and all(
            own in term and own not in other
            for own, term, other in zip(output, inputs, inputs[::-1], strict=True)
        )
        and all(spec.dtype == dtype and not spec.needs_copy for spec in setup.specs)
    )
