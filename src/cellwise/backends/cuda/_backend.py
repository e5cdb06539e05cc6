"""CUDA kernels, compiled by NVRTC and launched through CuPy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..._model._dtypes import ITEM_BYTES
from ..._model._memory import Bits, Region, dense_region
from ..._model._number import Number
from ..._model._shapes import Form, Shapes
from ..._model._typing import Array, Arrays, Outcome
from ...frameworks._cuda import Bound, Device, device_for
from .._problem import Fit, Problem, Runner
from ._commands import Commands, Replayer

_MOST_LAYOUTS = 32  # For each job.
_FLAG = Form((), "int32")


class Enqueuer(ABC):
    """Lists the launches of a call. It is asked once for each layout, alignment and device."""

    scratch: tuple[Form, ...] = ()
    """Further arrays that it needs."""
    inspect: Callable[[bytes], None] | None = None
    """If it is set, it gets the last of those after the kernels have run, and may raise."""

    @abstractmethod
    def enqueue(self, commands: Commands, regions: Sequence[Region], flag: int) -> None:
        """The regions are the inputs, the results, the mask if it reports, and the scratch.

        If it reports, `flag` is the address of an int32, to be set if any cell fails.
        """


def bind(
    device: Device,
    record: Callable[[Commands, Sequence[Region]], None],
    given: Arrays,
    forms: Sequence[Form],
) -> Bound:
    """Make a function that does what `record` lists, on arrays that are laid out as the `given`.

    `forms` are of those, and then of the arrays to allocate.
    """
    regions = [
        Region(Bits(0, i), (), (), ITEM_BYTES[dtype])
        if type(x) is Number
        else Region(0, shape, device.strides(x, dtype), ITEM_BYTES[dtype])
        for i, (x, (shape, dtype)) in enumerate(zip(given, forms, strict=False))
    ]
    regions += (dense_region(*form) for form in forms[len(given) :])
    return device.bind(Replayer(record, regions).enqueue, forms[len(given) :], given)


def _recorder(
    enqueuer: Enqueuer, report: bool, inspecting: bool
) -> Callable[[Commands, Sequence[Region]], None]:
    def record(commands: Commands, regions: Sequence[Region]) -> None:
        flag = regions[-1].address if report else 0
        if report:
            commands.clear(flag, regions[-1].item_bytes)
        regions = regions[: len(regions) - report]
        enqueuer.enqueue(commands, regions, flag)
        if inspecting and enqueuer.inspect:
            commands.read(regions[-1].address, regions[-1].shape[0], enqueuer.inspect)

    return record


def prepare(problem: Problem) -> Fit:
    adapter, enqueuer_for = problem.adapter, problem.on_device()
    device = device_for(adapter)
    assert device is not None
    of_array, dtypes = device.layout, [*(x.dtype for x in problem.specs), *problem.dtypes]

    def of_either(x: Array) -> Hashable:
        return None if type(x) is Number else of_array(x)

    layout = of_either if any(x.is_number for x in problem.specs) else of_array

    def fit(shapes: Shapes, values: Any) -> Runner:
        choose, count = enqueuer_for(shapes, values), len(shapes.results)
        known: dict[Hashable, tuple[Enqueuer, Bound]] = {}

        def bound(key: Hashable, given: Arrays, report: bool, inspecting: bool) -> Any:
            enqueuer = choose(given, report)
            forms = [*map(Form, [*shapes.inputs, *shapes.results], dtypes)]
            forms += [Form(shapes.batch, "bool")] * report + [*enqueuer.scratch] + [_FLAG] * report
            found = enqueuer, bind(device, _recorder(enqueuer, report, inspecting), given, forms)
            if len(known) >= _MOST_LAYOUTS:
                known.clear()
            known[key] = found
            return found

        def run(arrays: Arrays, report: bool, outs: Arrays = ()) -> Outcome:
            given = (*arrays, *outs) if outs else arrays
            key = report, *map(layout, given)
            enqueuer, function = known.get(key) or bound(key, given, report, False)
            made = function(arrays, outs)
            if enqueuer.inspect and adapter.specify(made[-1]).traced:
                # Only the outputs tell: under jit, even those for constants have no values yet.
                # The compiler drops the first call, whose outputs are not used.
                _, function = known.get((key,)) or bound((key,), given, report, True)
                made = function(arrays, outs)
            elif enqueuer.inspect:
                enqueuer.inspect(adapter.to_numpy(made[-1 - report]).tobytes())
            if not report:
                return made[:count], None
            adapter.check_reportable(problem.name, made[-1])
            return made[:count], made[count] if device.is_set(made[-1]) else None

        return Runner(run, run)

    return fit
