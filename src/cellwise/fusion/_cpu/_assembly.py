"""A program in the form that the core reads: the structs of cpu/program/fused.hpp."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._model._shapes import Form
from ..._model._typing import Shape
from ..._symbolic import Program, machine_type
from ..._symbolic._machine import Box, KernelUse
from ._frame import Frame
from ._source import Source
from ._stages import ACCESSES, Stage, prologue_of, time_of

# For one vector of cells: an instruction of the processor, and moving one number in or out.
_NANOSECONDS_PER_INSTRUCTION, _NANOSECONDS_PER_NUMBER = 0.25, 1.0
_STEPS_WITH_CONDITION = 16  # A guess, for a loop that may end early.
_MOST_ROWS = 16  # The core prefetches between instructions.


class Instruction(NamedTuple):
    op: str
    type: str
    places: Sequence[int]
    rows: int = 1
    terms: int = 0
    coefficients: Sequence[float] = ()

    def continues(self, last: "Instruction") -> bool:
        alike = self._replace(places=(), rows=0) == last._replace(places=(), rows=0)
        return alike and self.op not in ("product", "lookup") and last.rows < _MOST_ROWS


class KernelCall(NamedTuple):
    kernel: str
    type: str
    sizes: Sequence[int]
    options: Sequence[float]
    operands: Sequence[Sequence[int]]
    inputs: int
    failed: int
    first_is_uniform: bool


class Port(NamedTuple):
    array: int
    stored: str
    cell_shape: Shape
    type: str
    offset: int
    uniform: bool
    ahead: int = -1


class BoxAccess(NamedTuple):
    op: str
    array: int
    type: str
    box: Box
    indices: Sequence[int]
    numbers: Sequence[int]


class StageLoop(NamedTuple):
    steps: int
    condition: int
    type: str
    stages: "list[CoreStage]"


class CoreStage(NamedTuple):
    instructions: Sequence[Instruction | KernelCall]
    name: str = ""
    """Of its compiled function, if it has one."""
    group: int = 0
    access: BoxAccess | None = None
    loop: StageLoop | None = None


class Assembled(NamedTuple):
    isa: int
    lanes: int
    granule: int
    padding: int
    nanoseconds: float
    vector_nanoseconds: float
    frame_bytes: int
    uniform_bytes: int
    literals: bytes
    registers: Sequence[tuple[int, int]]
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    failed: int
    failed_type: str
    forms: Sequence[Form]
    summed: Sequence[int]
    streamed: Sequence[int]
    prologue: Sequence[Instruction | KernelCall]
    stages: Sequence[CoreStage]


class Assembler:
    def __init__(self, program: Program, frame: Frame, vector_bytes: int) -> None:
        self._program, self._frame, self._vector_bytes = program, frame, vector_bytes
        self._code = program.instructions
        self._used = {arg for x in self._code for arg in x.args} | {
            x.value for x in program.outputs
        }

    def assemble(
        self,
        stages: Sequence[Stage],
        source: Source,
        inputs: Sequence[Form],
        results: Sequence[Form],
        summed: Sequence[int],
        isa: int,
    ) -> Assembled:
        """The `summed` results start as zero."""
        frame, code, outputs = self._frame, self._code, self._program.outputs
        groups = [0 if i in source.sweeps else lanes for i, lanes in enumerate(source.groups)]
        listed = self._nested(stages, groups)
        copies: dict[str, list[int]] = {}
        first: dict[int, tuple[str, int]] = {}
        for (array, _, value), register in zip(outputs, frame.of_output, strict=True):
            first.setdefault(array, (code[value].type, register))
            if frame.register[value] != register:
                copies.setdefault(code[value].type, []).extend((register, frame.register[value]))
        listed.append(
            CoreStage([Instruction("copy", t, x, len(x) // 2) for t, x in copies.items()])
        )

        types = {x.array: code[x.value].type for x in self._program.inputs}
        given = [self._port(i, inputs[i], types[i], at) for i, at in frame.first_of_input.items()]
        sums = {x.slot for x in code if x.op == "sum"} | {len(inputs) + i for i in summed}
        has_effects = bool(sums) or any(x.op in ("loop", *ACCESSES) for x in code)
        made = [
            self._port(len(inputs) + i, x, *first.get(i, (machine_type(x.dtype), 0)))
            for i, x in enumerate(results)
            if i in first or not has_effects  # The batch driver needs even an empty result.
        ]
        ahead = {array: place for place, array in enumerate(source.fetched)}
        given, made = ([x._replace(ahead=ahead.get(x.array, -1)) for x in y] for y in (given, made))
        failed_type, failed = first.get(len(results), ("float32", -1))
        has_kernel = any(x.op == "kernel" and x.varying for x in code)
        in_pairs = has_kernel or frame.granule in source.groups
        time = self._vector_nanoseconds(stages)
        return Assembled(
            isa,
            frame.lanes,
            frame.granule,
            frame.granule if in_pairs else frame.vector_lanes,
            time / frame.vector_lanes,
            time,
            frame.ends[-1],
            frame.uniform_bytes,
            self._literals(),
            [(offset, self._step(i)) for i, offset in enumerate(frame.offsets)],
            given,
            [port._replace(uniform=False) for port in made],
            failed,
            failed_type,
            [*inputs, *results, *self._program.scratch],
            sorted(sums),
            sorted(self._streamed() & {*range(len(inputs) + len(results))} - sums),
            self._instructions(prologue_of(code)),
            listed,
        )

    def _nested(self, stages: Sequence[Stage], groups: Sequence[int]) -> list[CoreStage]:
        """The stages of a loop go inside it."""
        bodies: list[list[CoreStage]] = [[]]
        for i, (positions, compiled) in enumerate(stages):
            x = self._code[positions[0]]
            if x.op == "loop":
                condition, type = -1, "int64"
                if x.args:
                    condition, type = self._frame.register[x.args[0]], self._code[x.args[0]].type
                loop = StageLoop(min(x.values[0], 2**63 - 1), condition, type, [])
                bodies[-1].append(CoreStage([], loop=loop))
                bodies.append(loop.stages)
            elif x.op == "repeat":
                bodies.pop()
            elif x.op not in ACCESSES:
                name = f"stage{i}" * compiled
                bodies[-1].append(CoreStage(self._instructions(positions), name, groups[i]))
            elif 0 not in x.values[0].shape:
                bodies[-1].append(self._access(positions[0]))
        return bodies[0]

    def _streamed(self) -> set[int]:
        """The arrays that are reached within loops, none of which can end early."""
        arrays, conditions = set(), []
        for x in self._code:
            if x.op == "loop":
                conditions.append(bool(x.args))
            elif x.op == "repeat":
                conditions.pop()
            elif x.op in ACCESSES and conditions and not any(conditions):
                arrays.add(x.slot)
        return arrays

    def _access(self, position: int) -> CoreStage:
        x, register = self._code[position], self._frame.register
        box: Box = x.values[0]
        indices = [register[arg] for arg in x.args[: len(box.axes)]]
        values = x.made(position) if x.op == "load" else x.args[len(box.axes) :]
        spread = self._frame.spread.get(position, {})
        numbers = [spread.get(value, register[value]) for value in values]
        places = [place for value, to in spread.items() for place in (to, register[value])]
        copies = [Instruction("copy", x.type, places, len(spread))] if spread else []
        return CoreStage(copies, access=BoxAccess(x.op, x.slot, x.type, box, indices, numbers))

    def _step(self, register: int) -> int:
        return 0 if self._frame.is_uniform(register) else self._vector_bytes

    def _port(self, array: int, form: Form, type: str, register: int) -> Port:
        offset, uniform = self._frame.offsets[register], self._frame.is_uniform(register)
        return Port(array, form.dtype, form.shape, type, offset, uniform)

    def _literals(self) -> bytes:
        memory = np.zeros(self._frame.literal_bytes, np.uint8)
        for position, x in enumerate(self._code):
            if x.op == "literal":
                start = self._frame.offsets[self._frame.register[position]]
                with np.errstate(over="ignore"):
                    memory[start : start + self._vector_bytes].view(x.type)[:] = x.values[0]
        return memory.tobytes()

    def _vector_nanoseconds(self, stages: Sequence[Stage]) -> float:
        code, program = self._code, self._program
        moved = sum(code[x.value].varying for x in program.inputs) + len(program.outputs)
        times, runs = [moved * _NANOSECONDS_PER_NUMBER], [1.0]
        for x in (code[position] for stage in stages for position in stage.positions):
            if x.op == "loop":
                steps = min(x.values[0], _STEPS_WITH_CONDITION) if x.args else x.values[0]
                runs.append(runs[-1] * steps)
            elif x.op == "repeat":
                runs.pop()
            else:
                unit = _NANOSECONDS_PER_NUMBER if x.op in ACCESSES else _NANOSECONDS_PER_INSTRUCTION
                times.append(runs[-1] * time_of(x) * unit)
        return sum(times)

    def _instructions(self, positions: Sequence[int]) -> list[Instruction | KernelCall]:
        """Neighbours that do the same become rows of one, which spares the interpreter calls."""
        listed: list[Instruction | KernelCall] = []
        for x in map(self._instruction, positions):
            last = listed[-1] if listed else None
            if isinstance(x, Instruction) and isinstance(last, Instruction) and x.continues(last):
                listed[-1] = last._replace(
                    places=[*last.places, *x.places], rows=last.rows + x.rows
                )
            else:
                listed.append(x)
        return listed

    def _instruction(self, position: int) -> Instruction | KernelCall:
        x, frame = self._code[position], self._frame
        if x.op == "assign":
            places = [frame.register[arg] for arg in x.args]
            return Instruction("copy", self._code[x.args[0]].type, places)
        values = x.made(position)
        args, made = ([frame.register[i] for i in side] for side in (x.args, values))
        if x.op == "kernel":
            use: KernelUse = x.values[0]
            *operands, (failed,) = use.split(args + made)
            shared = x.varying and all(map(frame.is_uniform, operands[0]))
            failed = failed if values[-1] in self._used else -1
            fields = use.dtype, use.sizes, use.options, operands, use.inputs, failed, shared
            return KernelCall(use.kernel.name, *fields)
        if x.op == "lookup":
            return Instruction(x.op, x.type, args + made, x.results, len(args) - x.results)
        if x.op == "product":
            rows, columns, terms = x.values
            steps = map(self._step, (args[0], args[-1]))
            tables = (frame.offsets[register] for register in args + made)
            return Instruction(x.op, x.type, [rows, columns, *steps, *tables], 1, terms)
        if x.op == "variable":
            return Instruction("copy", x.type, made + args)
        op = f"from_{self._code[x.args[0]].type}" if x.op == "cast" else x.op
        if op == "dot":
            pairs = zip(args[::2], args[1::2], strict=True)
            ordered = (factor for term in pairs for factor in sorted(term, key=self._step))
            return Instruction(op, x.type, [*made, *ordered], 1, len(args) // 2)
        places = made + args
        if x.results:
            places = np.column_stack([made, np.reshape(args, (x.results, -1))]).ravel().tolist()
        return Instruction(op, x.type, places, len(made), len(x.values), x.values)
