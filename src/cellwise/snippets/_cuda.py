"""Running a pass on CUDA. Only checked mode waits for the device."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from .. import _dtypes
from .._errors import CompileError
from .._memory import Region, dense_region
from .._problem import Form
from .._typing import Array
from ..backends._cuda import warn_once_if_missing, why_missing, why_not_on_cuda
from ..backends.cuda import _launcher, _threads
from ..backends.cuda._batch import Operand
from ..frameworks._adapter import Adapter, Spec
from ..frameworks._cuda import Device, Queue, device_for
from ._cuda_source import operands_of, plan
from ._passes import Pass, out_of_range
from ._source import compile_error

_FAULT_BYTES = 64


def why_unable(adapter: Adapter, specs: Sequence[Spec]) -> str | None:
    return why_not_on_cuda(adapter, specs) if specs else "no argument is on a CUDA device"


def warn_if_missing(reason: str) -> None:
    if reason == why_missing():
        warn_once_if_missing()


def _slot_forms(work: Pass) -> list[Form]:
    """What the kernel sees of each slot."""
    results = iter(work.results)
    return [
        Form((next(results) if s.source is None else work.arrays[s.source]).shape, s.stored)
        for s in work.program.slots
    ]


def source(work: Pass) -> str:
    """For dense arrays. Other layouts differ in how cells are loaded."""
    regions = [dense_region(*form) for form in _slot_forms(work)]
    return plan(work.program, operands_of(work.program, work.batch, regions)).kernel.text


def _bytes(form: Form) -> int:
    return math.prod(form.shape) * _dtypes.ITEM_BYTES[form.dtype]


def _convert(queue: Queue, source: Region, stored: str, target: Region, wanted: str) -> None:
    """Enqueue a copy into an array of another dtype, which takes the real part if need be."""
    read = stored if wanted in _dtypes.COMPLEX else _dtypes.real_of(stored)
    computed = _dtypes.computing_type(read)
    operands = (
        Operand.of(source, 0, read, computed, False),
        Operand.of(target, 0, wanted, computed, True),
    )
    _threads.plan("", "*x1 = *x0;", operands).launch(queue, [source.address, target.address])


def copy(device: Device, x: Array, form: Form) -> Array:
    def enqueue(queue: Queue, regions: Sequence[Region]) -> None:
        _convert(queue, regions[0], form.dtype, regions[1], form.dtype)

    return device.bind(enqueue, [form])([x], None)[0]


class Launcher:
    """An `Enqueue`. Its outputs are the results, then temporaries as bytes, and last any Fault."""

    def __init__(self, work: Pass) -> None:
        self.work, self.program, self.forms = work, work.program, _slot_forms(work)
        made = [n for n, slot in enumerate(self.program.slots) if slot.source is None]
        self.result_of = {n: place for place, n in enumerate(made)}
        self.temporary = [
            n
            for n, slot in enumerate(self.program.slots)
            if slot.copied or (n in made and slot.stored != work.results[self.result_of[n]].dtype)
        ]
        # As bytes, since JAX may have no 64-bit types.
        sizes = [_bytes(self.forms[n]) for n in self.temporary]
        sizes += [_FAULT_BYTES] * self.program.checked
        self.outputs = (*work.results, *(Form((size,), "uint8") for size in sizes))
        self.plan = functools.lru_cache(maxsize=16)(functools.partial(plan, self.program))

    def __call__(self, queue: Queue, regions: Sequence[Region]) -> None:
        work, program = self.work, self.program
        outputs = regions[len(work.arrays) :]
        spare = dict(zip(self.temporary, outputs[len(work.results) :], strict=False))
        placed, extras = [], [outputs[-1].address if program.checked else 0]
        if program.checked:
            _launcher.clear(queue, extras[0], _FAULT_BYTES)
        for n, (slot, form) in enumerate(zip(program.slots, self.forms, strict=True)):
            region = outputs[self.result_of[n]] if slot.source is None else regions[slot.source]
            if n in spare:
                given, region = region, dense_region(*form, spare[n].address)
                if slot.source is not None:
                    _convert(queue, given, work.arrays[slot.source].dtype, region, slot.stored)
            if (
                slot.source is None
                and (slot.parameter.whole or slot.role == "sum")
                and _bytes(form)
            ):
                _launcher.clear(queue, region.address, _bytes(form))
            if slot.parameter.whole:
                if not Operand.of(region, 0, slot.stored, slot.computed, False).aligned:
                    raise ValueError(
                        f"{program.definition.name}: {slot.name} is misaligned; copy it"
                    )
                extras += [region.address, *region.shape, *region.strides]
            placed.append(region)

        pairs = zip(program.slots, placed, strict=True)
        pointers = [region.address for slot, region in pairs if not slot.parameter.whole]
        try:
            self.plan(operands_of(program, work.batch, placed)).launch(
                queue, [*pointers, 0], extras
            )
        except CompileError as error:
            raise compile_error(program, str(error)) from None
        for n, place in self.result_of.items():
            if n in spare:
                stored, wanted = program.slots[n].stored, work.results[place].dtype
                _convert(queue, placed[n], stored, outputs[place], wanted)

    def launch_and_check(self, queue: Queue, regions: Sequence[Region]) -> None:
        """The `Enqueue` for a compiled program, which must raise for a Fault as it runs."""
        self(queue, regions)
        self.check(_launcher.read(queue, regions[-1].address, _FAULT_BYTES))

    def check(self, fault: bytes) -> None:
        fields = np.frombuffer(fault, np.int64).tolist()
        if fields[0]:
            raise out_of_range(self.program, fields)


def prepare(work: Pass, adapter: Adapter, specs: Sequence[Spec]) -> Callable[..., list[Array]]:
    """Return the pass as a function of its arrays."""
    program, device = work.program, device_for(adapter)
    definition, cells = program.definition, math.prod(work.batch)
    assert device is not None
    if definition.synchronises(program.backward) and cells % (definition.block_dim or 1) != 0:
        raise ValueError(
            f"{definition.name}: every thread of a block must reach __syncthreads, so the launch "
            f"size must be a multiple of block_dim={definition.block_dim}, not {cells}"
        )
    launcher = Launcher(work)
    bound = device.bind(launcher, launcher.outputs)
    mutable = [i for i, x in enumerate(definition.inputs) if x.mutable]
    if any(specs[i].needs_copy for i in mutable):
        raise ValueError(f"{definition.name}: a mut argument is a conjugated or negated view")

    def run(arrays: Sequence[Array], like: Array) -> list[Array]:
        arrays = [
            adapter.resolve(x) if s.needs_copy else x for x, s in zip(arrays, specs, strict=True)
        ]
        for i in mutable:
            adapter.write(arrays[i])
            written = adapter.region(arrays[i])
            for j, x in enumerate(arrays):
                if j not in mutable and written.may_overlap(adapter.region(x)):
                    arrays[j] = copy(device, x, work.arrays[j])
        outputs = bound(arrays, None)
        if program.checked and adapter.specify(outputs[-1]).traced:
            # Only the outputs tell: under jit, even those for constants have no values yet.
            # The compiler drops the first call, whose outputs are not used.
            outputs = device.bind(launcher.launch_and_check, launcher.outputs)(arrays, None)
        elif program.checked:
            launcher.check(bytes(outputs[-1].tolist()))
        return outputs[: len(work.results)]

    return run
