"""Assigns the interpreter's registers to a step's program."""

from typing import NamedTuple

from ..._symbolic import machine_type
from .._steps import Step

_SUM = -1


class Port(NamedTuple):
    array: int
    part: int
    type: str


class Uniform(NamedTuple):
    type: str
    word: int
    literal: float


class Instruction(NamedTuple):
    op: str
    type: str
    places: tuple[int, ...]
    """The result's register, and then those of the arguments."""
    coefficients: tuple[float, ...] = ()


class Assembled(NamedTuple):
    """`Program` of cpp/cpu/contraction/interpreter.hpp."""

    inputs: list[Port]
    outputs: list[Port]
    uniforms: list[Uniform]
    temporaries: int
    instructions: list[Instruction]
    library: str = ""
    """If there is one, its routine runs in place of the instructions."""


def needs_program(step: Step) -> bool:
    """Tell whether storing the sum takes more than the conversions that a copy can do."""
    result = step.stored[-1]
    if not step.plain or result == step.type:
        return not step.plain
    if "complex" in result + step.type:
        return True
    return result != "bool" and machine_type(result) != step.type


def ports(step: Step) -> list[Port]:
    """List the program's inputs and outputs, numbered among the step's arrays."""
    code, inputs, outputs, _ = step.program
    arrays = [step.factors + port.array - 1 if port.array else _SUM for port in inputs]
    arrays += [len(step.arrays) - step.results + port.array for port in outputs]
    pairs = zip(arrays, inputs + outputs, strict=True)
    return [Port(array, port.part, code[port.value].type) for array, port in pairs]


def assemble(step: Step) -> Assembled:
    """Number the registers. A temporary is used again once its value is dead."""
    code, inputs, outputs, _ = step.program
    uniforms = [i for i, x in enumerate(code) if x.op in ("constant", "literal")]
    first_uniform = len(inputs) + len(outputs)
    first_temporary = first_uniform + len(uniforms)

    register = {port.value: i for i, port in enumerate(inputs)}
    register.update({value: i for i, value in enumerate(uniforms, first_uniform)})
    copies = []
    for i, port in enumerate(outputs, len(inputs)):
        if register.setdefault(port.value, i) != i:
            copies.append(Instruction("copy", code[port.value].type, (i, register[port.value])))

    last_use = {arg: position for position, x in enumerate(code) for arg in x.args}
    instructions, temporaries = [], 0
    free: list[int] = []
    for position, x in enumerate(code):
        if not x.args:
            continue
        if position not in register:
            temporaries += not free
            register[position] = free.pop() if free else first_temporary + temporaries - 1
        op = f"from_{code[x.args[0]].type}" if x.op == "cast" else x.op
        args = tuple(register[arg] for arg in x.args)
        instructions.append(Instruction(op, x.type, (register[position], *args), x.values))
        dead = {register[arg] for arg in x.args if last_use[arg] == position}
        free += sorted(r for r in dead if r >= first_temporary)

    numbered = ports(step)
    given, made = numbered[: len(inputs)], numbered[len(inputs) :]
    values = [
        Uniform(x.type, -1, x.values[0]) if x.op == "literal" else Uniform(x.type, x.slot, 0)
        for x in (code[i] for i in uniforms)
    ]
    return Assembled(given, made, values, temporaries, instructions + copies)
