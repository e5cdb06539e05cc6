"""Connects a library's arrays to the CUDA kernels."""

import functools
from collections.abc import Sequence

from ..._dtypes import FLOATING, ITEM_BYTES
from ..._memory import dense_strides
from ..._problem import Form
from ..._symbolic import Untraceable
from ..._typing import Array, Shape
from ...backends._cuda import warn_once_if_missing, why_not_on_cuda
from ...backends.cuda._launcher import MAX_PARAMETER_BYTES
from ...frameworks._cuda import Bound, Device, EagerDevice, device_for
from .._contraction import Contraction, Strided
from .._engine import Engine
from .._portable import matrix_products
from .._setup import Setup
from ._epilogue import constant_words
from ._plan import MOST_CHAIN_ARRAYS, Plan, make_plan


class CudaEngine(Engine):
    def refusal(self, setup: Setup) -> str | None:
        if setup.specs[0].device_type == "cuda":
            warn_once_if_missing()
        return why_not_on_cuda(setup.adapter, setup.specs)

    def prefers_library(self, setup: Setup) -> str | None:
        if setup.sum.dtype in FLOATING:  # cuBLAS has no product of wide integers.
            for g, m, n, k in matrix_products(setup):
                if min(m, n, k) >= 32 and g * m * n * k >= 1 << 24:
                    return "the product is large, and only the library uses the matrix units"
                if g * m * n <= 256 and k >= 1 << 18:
                    return "the sum is long, and only the library spreads it over the device"
        return None

    def check(self, setup: Setup, contraction: Contraction) -> None:
        arrays, axes = len(setup.specs) + len(contraction.results) + 1, len(setup.extents) + 1
        in_one_step = min(arrays, arrays - setup.operands + MOST_CHAIN_ARRAYS)
        words = (in_one_step + 1) * (axes + 1) + len(constant_words(contraction.program()))
        if contraction.epilogue is not None and 8 * (words + 4) > MAX_PARAMETER_BYTES:
            raise Untraceable("its arrays and constants are too many for a CUDA kernel's arguments")

    def run(
        self,
        setup: Setup,
        contraction: Contraction,
        arrays: Sequence[Array],
        outs: Sequence[Array] | None,
    ) -> list[Array]:
        arrays, dtypes = setup.readable(arrays)
        direct = self.writable(setup, outs, arrays)
        device, plan = _plan(setup, contraction, [*arrays, *direct], dtypes)
        results = () if direct else tuple(Form(setup.shape, dtype) for dtype in contraction.results)
        for out in direct:
            setup.adapter.write(out)
        made = _bind(device, plan, contraction.constants, results)([*arrays, *direct], None)
        return list(direct) or self.deliver(setup, made[: len(results)], outs)

    def describe(
        self,
        setup: Setup,
        contraction: Contraction,
        arrays: Sequence[Array],
        outs: Sequence[Array] | None,
    ) -> str:
        arrays, dtypes = setup.readable(arrays)
        return str(
            _plan(setup, contraction, [*arrays, *self.writable(setup, outs, arrays)], dtypes)[1]
        )


def _plan(
    setup: Setup, contraction: Contraction, given: Sequence[Array], dtypes: tuple[str, ...]
) -> tuple[Device, Plan]:
    """Plan for the inputs, any results that are given, and dense arrays for the other results."""
    device, dtypes = device_for(setup.adapter), dtypes + contraction.results
    assert device is not None

    def strided(shape: Shape, dtype: str, x: Array | None) -> Strided:
        # A library that is not eager has only dense arrays, whose memory may not exist yet.
        if x is not None and isinstance(device, EagerDevice):
            return Strided(shape, setup.adapter.region(x).strides, dtype)
        return Strided(shape, dense_strides(shape, ITEM_BYTES[dtype]), dtype)

    arrays = [strided(tuple(x.shape), dtype, x) for x, dtype in zip(given, dtypes, strict=False)]
    arrays += [strided(setup.shape, dtype, None) for dtype in dtypes[len(given) :]]
    return device, make_plan(contraction.without_constants(), tuple(arrays))


@functools.lru_cache(maxsize=256)
def _bind(device: Device, plan: Plan, constants: bytes, results: tuple[Form, ...]) -> Bound:
    return device.bind(functools.partial(plan.enqueue, constants), results + plan.temporaries)
