"""Connects a library's arrays to the core's contraction."""

from collections.abc import Sequence

from ..._extension import load_error, warn_once_if_missing
from ..._memory import dense_strides
from ..._typing import Array
from ...frameworks._adapter import Buffer
from .._contraction import Contraction
from .._engine import Engine
from .._setup import Setup
from . import _plan


class CpuEngine(Engine):
    fuses_after_library = False

    def refusal(self, setup: Setup) -> str | None:
        if load_error is not None:
            warn_once_if_missing()
            return "the compiled core is missing"
        for spec in setup.specs:
            if spec.device_type != "cpu":
                return f"the array is on a {spec.device_type} device"
            if spec.obstacle is not None:
                return spec.obstacle
        return None

    def prefers_library(self, setup: Setup, arrays: Sequence[Array]) -> str | None:
        return None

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
