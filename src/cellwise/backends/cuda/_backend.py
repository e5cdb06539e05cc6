"""CUDA kernels, compiled by NVRTC and launched through CuPy."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from ..._model._memory import Region
from ..._model._shapes import Form, Shapes
from ..._model._typing import Arrays, Outcome
from ...frameworks._cuda import Bound, Queue, device_for
from .._problem import Fit, Problem, Runner
from . import _launcher


class Enqueuer(ABC):
    """Launches the kernels of a call."""

    scratch: tuple[Form, ...] = ()
    """Further arrays that it needs."""
    inspect: Callable[[bytes], None] | None = None
    """If it is set, it gets the last of those after the kernels have run, and may raise."""

    @abstractmethod
    def enqueue(self, queue: Queue, regions: Sequence[Region], flag: int) -> None:
        """The regions are the inputs, the results, the mask if it reports, and the scratch.

        If it reports, `flag` is the address of an int32, to be set if any cell fails.
        """


def prepare(problem: Problem) -> Fit:
    adapter, enqueuer_for = problem.adapter, problem.on_device()
    device = device_for(adapter)
    assert device is not None

    def fit(shapes: Shapes, values: Any) -> Runner:
        choose, count = enqueuer_for(shapes, values), len(shapes.results)

        @functools.lru_cache(maxsize=16)
        def bound(enqueuer: Enqueuer, report: bool, inspecting: bool = False) -> Bound:
            def enqueue(queue: Queue, regions: Sequence[Region]) -> None:
                flag = regions[-1].address if report else 0
                if report:
                    _launcher.clear(queue, flag, regions[-1].item_bytes)
                regions = regions[: len(regions) - report]
                enqueuer.enqueue(queue, regions, flag)
                if inspecting and enqueuer.inspect:
                    enqueuer.inspect(_launcher.read(queue, regions[-1].address, *regions[-1].shape))

            forms = [*map(Form, shapes.results, problem.dtypes)]
            forms += [Form(shapes.batch, "bool")] * report
            return device.bind(enqueue, (*forms, *enqueuer.scratch, *[Form((), "int32")] * report))

        def run(arrays: Arrays, report: bool, outs: Arrays = ()) -> Outcome:
            enqueuer = choose([*arrays, *outs], report)
            made = bound(enqueuer, report)(arrays, outs)
            if enqueuer.inspect and adapter.specify(made[-1]).traced:
                # Only the outputs tell: under jit, even those for constants have no values yet.
                # The compiler drops the first call, whose outputs are not used.
                made = bound(enqueuer, report, True)(arrays, outs)
            elif enqueuer.inspect:
                enqueuer.inspect(bytes(made[-1 - report].tolist()))
            if not report:
                return made[:count], None
            adapter.check_reportable(problem.name, made[-1])
            with adapter.placed(made[-1]):  # The one transfer, which waits for this stream alone.
                return made[:count], made[count] if int(made[-1]) else None

        return Runner(run, run)

    return fit
