"""The forward and the backward pass as lists of operands, which each device runs its own way."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .. import _dtypes
from .._problem import Form
from .._typing import Shape
from ._definition import Definition
from ._problem import Problem
from ._signature import Parameter
from ._text import code_of, words

# "sum" is an adjoint that threads add to together, and "own" a whole one where they keep apart.
Role = Literal["read", "write", "sum", "own"]

_OWN_ELEMENT = r"\s*(?:\[\s*tid\s*\]|\(\s*tid\s*[,)])"
_OTHER_TID = re.compile(r"\w[\s&]+tid\b|\btid\s*(?:=[^=]|[({:])")


class Slot(NamedTuple):
    """An operand of a kernel. Nothing here depends on the batch's size."""

    name: str
    role: Role
    parameter: Parameter
    stored: str
    computed: str
    cell_shape: Shape
    """Empty for a whole array."""
    source: int | None
    """Which of the pass's arrays it is, or None if the pass allocates it."""
    copied: bool = False
    """The kernel gets a copy of that array, to write to."""


class Program(NamedTuple):
    """All that a kernel's source depends on."""

    definition: Definition
    device: str
    backward: bool
    checked: bool
    computing_type: str
    slots: tuple[Slot, ...]
    result_shapes: tuple[Shape, ...]
    """Of the function's results that are cells."""


class Pass(NamedTuple):
    program: Program
    batch: Shape
    arrays: tuple[Form, ...]
    results: tuple[Form, ...]
    """One for each slot that is allocated. Its dtype may differ from the slot's."""


def forward_pass(problem: Problem, device: str, checked: bool) -> Pass:
    """Its arrays are the inputs."""
    slots = _input_slots(problem)
    for x, form in zip(problem.definition.outputs, problem.outputs, strict=True):
        stored = problem.computing_type_of(x) if x.whole else form.dtype
        slots.append(_slot(problem, x.name, "write", x, stored, None))
    program = _program(problem, device, False, checked, slots)
    return Pass(program, problem.batch, problem.inputs, problem.outputs)


def backward_pass(problem: Problem, device: str, checked: bool, seeds: Sequence[Form]) -> Pass:
    """Its arrays are the inputs, the results if the function keeps them, and their adjoints."""
    definition = problem.definition
    slots, arrays = _input_slots(problem), list(problem.inputs)
    if definition.keeps_results(device):
        replayed = words(definition.code[device].replay_snippet)
        for x, form in zip(definition.outputs, problem.outputs, strict=True):
            slot = _slot(problem, x.name, "read", x, form.dtype, len(arrays))
            if x.whole and x.name in replayed:
                slot = slot._replace(role="write", stored=slot.computed, copied=True)
            slots.append(slot)
            arrays.append(form)
    for x, form in zip((x for x in definition.outputs if x.has_adjoint), seeds, strict=True):
        slots.append(_slot(problem, f"adj_{x.name}", "read", x, form.dtype, len(arrays)))
        arrays.append(form)

    differentiable = (x for x in definition.inputs if x.has_adjoint)
    for x, form in zip(differentiable, problem.input_adjoints, strict=True):
        role, stored = _adjoint_role(problem, device, x, form)
        slots.append(_slot(problem, f"adj_{x.name}", role, x, stored, None))
    program = _program(problem, device, True, checked, slots)
    return Pass(program, problem.batch, tuple(arrays), problem.input_adjoints)


def _program(
    problem: Problem, device: str, backward: bool, checked: bool, slots: Sequence[Slot]
) -> Program:
    definition, computing_type = problem.definition, problem.computing_type
    shapes = tuple(x.cell_shape(problem.sizes) for x in definition.outputs if not x.whole)
    return Program(definition, device, backward, checked, computing_type, tuple(slots), shapes)


def _slot(
    problem: Problem, name: str, role: Role, x: Parameter, stored: str, source: int | None
) -> Slot:
    cell_shape = () if x.whole else x.cell_shape(problem.sizes)
    return Slot(name, role, x, stored, problem.computing_type_of(x), cell_shape, source)


def _input_slots(problem: Problem) -> list[Slot]:
    slots = []
    for source, x in enumerate(problem.definition.inputs):
        stored = problem.inputs[source].dtype
        if x.mutable and not x.whole:
            slots.append(_slot(problem, f"cw_old_{x.name}", "read", x, stored, source))
        slots.append(_slot(problem, x.name, "write" if x.mutable else "read", x, stored, source))
    return slots


def _adjoint_role(problem: Problem, device: str, x: Parameter, form: Form) -> tuple[Role, str]:
    computed = problem.computing_type_of(x)
    is_complex = computed in _dtypes.COMPLEX
    if x.whole:
        if _keeps_to_own_elements(problem.definition, device, f"adj_{x.name}"):
            return "own", computed
    elif form.shape == problem.full_shape(x) and is_complex == (form.dtype in _dtypes.COMPLEX):
        return "write", form.dtype
    # In float32, a sum of a million terms would lose half its digits.
    return "sum", "complex128" if is_complex else "float64"


def _keeps_to_own_elements(definition: Definition, device: str, name: str) -> bool:
    """Whether the first index of an adjoint is always `tid`, so that adding to it needs no care."""
    code = code_of(f"{definition.header}\n{definition.code[device].adj_snippet}")
    elsewhere = re.search(rf"\b{name}\b(?!{_OWN_ELEMENT})|#", code)
    return not elsewhere and not _OTHER_TID.search(code)


def out_of_range(program: Program, fault: Sequence[int]) -> IndexError:
    """Word the `Fault` of snippet/context.hpp."""
    _, number, axis, index, extent, tid, *_ = fault
    name = "a local matrix" if number < 0 else program.slots[number].name
    return IndexError(
        f"{program.definition.name}: index {index} is out of range for axis {axis} of {name}, "
        f"which has size {extent}, at tid {tid} of the "
        f"{'backward' if program.backward else 'forward'} pass"
    )
