"""Running a pass on CUDA. Only checked mode waits for the device."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .._engine._plan import keep
from .._model import _dtypes
from .._model._errors import CompileError
from .._model._memory import Region, dense_region
from .._model._shapes import Form, Shapes
from .._model._typing import Array, Arrays
from ..backends._problem import FitOnDevice
from ..backends.cuda import _threads
from ..backends.cuda._backend import Enqueuer, bind
from ..backends.cuda._batch import Operand
from ..backends.cuda._commands import Commands
from ..frameworks._cuda import Bound, Device
from ..frameworks._spec import Spec
from ._cuda_source import launch_for, operands_of
from ._passes import Program, out_of_range
from ._source import compile_error

_FAULT_BYTES = 64
_copiers: dict[Hashable, Bound] = {}


def _slot_forms(program: Program, shapes: Shapes) -> list[Form]:
    """What the kernel sees of each slot."""
    every = [*shapes.inputs, *shapes.results]
    return [Form(every[i], x.stored) for x, i in zip(program.slots, program.arrays, strict=True)]


def source(program: Program, shapes: Shapes) -> str:
    """For dense arrays. Other layouts differ in how cells are loaded."""
    regions = [dense_region(*form) for form in _slot_forms(program, shapes)]
    return launch_for(program, operands_of(program, shapes.batch, regions)).module.text


def _convert(commands: Commands, source: Region, stored: str, target: Region, wanted: str) -> None:
    """Enqueue a copy into an array of another dtype, which takes the real part if need be."""
    read = stored if wanted in _dtypes.COMPLEX else _dtypes.real_of(stored)
    computed = _dtypes.computing_type(read)
    given = Operand.of(source, 0, read, computed, False)
    operands = given, Operand.of(target, 0, wanted, computed, True)
    _threads.launch_for("", "*x1 = *x0;", operands).enqueue(
        commands, [source.address, target.address]
    )


def copy(device: Device, x: Array, spec: Spec) -> Array:
    def record(commands: Commands, regions: Sequence[Region]) -> None:
        _convert(commands, regions[0], form.dtype, regions[1], form.dtype)

    form = Form(tuple(x.shape), spec.dtype)
    if (copier := _copiers.get(key := (device, spec.device, form, device.layout(x)))) is None:
        keep(_copiers, key, copier := bind(device, record, [x], [form, form]))
    return copier([x], ())[0]


class PassEnqueuer(Enqueuer):
    """Launches a pass. Its scratch holds the slots that are copied or converted, and any Fault."""

    def __init__(self, program: Program, shapes: Shapes, dtypes: Sequence[str]) -> None:
        """`dtypes` are those of the pass's arrays and of its results."""
        self.program, self.batch, self.dtypes = program, shapes.batch, dtypes
        forms = _slot_forms(program, shapes)
        self.slots = slots = [*zip(program.slots, program.arrays, forms, strict=True)]
        self.apart = [n for n, (x, i, _) in enumerate(slots) if x.copied or x.stored != dtypes[i]]
        sizes = [self.slots[n][2].nbytes for n in self.apart] + [_FAULT_BYTES] * program.checked
        # As bytes, since JAX may have no 64-bit types.
        self.scratch = tuple(Form((size,), "uint8") for size in sizes)
        self.inspect = self._check_fault if program.checked else None

    def enqueue(self, commands: Commands, regions: Sequence[Region], flag: int) -> None:
        program, dtypes = self.program, self.dtypes
        spare = dict(zip(self.apart, regions[len(dtypes) + program.reports :], strict=False))
        placed, extras = [], [regions[-1].address if program.checked else 0, flag]
        if program.checked:
            commands.clear(extras[0], _FAULT_BYTES)
        for n, (slot, i, form) in enumerate(self.slots):
            region = dense_region(*form, spare[n].address) if n in spare else regions[i]
            if slot.copied:
                _convert(commands, regions[i], dtypes[i], region, slot.stored)
            starts_at_zero = slot.source is None and (slot.parameter.whole or slot.role == "sum")
            if starts_at_zero and form.nbytes:
                commands.clear(region.address, form.nbytes)
            if slot.parameter.whole:
                if not Operand.of(region, 0, slot.stored, slot.computed, False).aligned:
                    name = program.definition.name
                    raise ValueError(f"{name}: {slot.name} is misaligned; copy it")
                extras += [region.address, *region.shape, *region.strides]
            placed.append(region)

        pairs = zip(program.slots, placed, strict=True)
        pointers = [region.address for slot, region in pairs if not slot.parameter.whole]
        mask = regions[len(dtypes)].address if program.reports else 0
        try:
            launch = launch_for(program, operands_of(program, self.batch, placed))
            launch.enqueue(commands, [*pointers, 0], [mask, *extras])
        except CompileError as error:
            raise compile_error(program, str(error)) from None
        for n, (slot, i, _) in enumerate(self.slots):
            if n in spare and slot.source is None:
                _convert(commands, placed[n], slot.stored, regions[i], dtypes[i])

    def _check_fault(self, fault: bytes) -> None:
        fields = np.frombuffer(fault, np.int64).tolist()
        if fields[0]:
            raise out_of_range(self.program, fields)


def prepare(program: Program, dtypes: Sequence[str]) -> FitOnDevice:
    definition = program.definition
    block = definition.block_dim if definition.synchronises(program.backward) else None

    def fit(shapes: Shapes, _: Any) -> Callable[[Arrays, bool], Enqueuer]:
        if block and (cells := math.prod(shapes.batch)) % block != 0:
            raise ValueError(
                f"{definition.name}: every thread of a block must reach __syncthreads, so the "
                f"launch size must be a multiple of block_dim={block}, not {cells}"
            )
        enqueuer = functools.cache(
            lambda x: PassEnqueuer(program._replace(reports=x), shapes, dtypes)
        )
        return lambda arrays, report: enqueuer(report)

    return fit
