"""The forward and the backward pass as programs, which each device runs its own way."""

import itertools
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._model import _dtypes
from .._model._binding import Binding
from .._model._shapes import Form
from .._model._signature import Argument
from .._model._typing import Shape
from ._binding import input_adjoints
from ._definition import Definition
from ._text import code_of, words

# "sum" is an adjoint that threads add to together, and "own" a whole one where they keep apart.
Role = Literal["read", "write", "sum", "own"]

_OWN_ELEMENT = r"\s*(?:\[\s*tid\s*\]|\(\s*tid\s*[,)])"
_OTHER_TID = re.compile(r"\w[\s&]+tid\b|\btid\s*(?:=[^=]|[({:])")


class Slot(NamedTuple):
    """An operand of a kernel. Nothing here depends on the batch's size."""

    name: str
    role: Role
    parameter: Argument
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
    """The shapes of the results that are cells, for a backward pass to compute them again."""
    reports: bool = False
    """Whether it records the cells in which a kernel of `cellwise.linalg` fails."""

    @property
    def arrays(self) -> list[int]:
        """For each slot, its place among the pass's arrays followed by its results."""
        given = [slot.source for slot in self.slots if slot.source is not None]
        made = itertools.count(max(given, default=-1) + 1)
        return [next(made) if slot.source is None else slot.source for slot in self.slots]


def forward_program(
    definition: Definition, binding: Binding, device: str, checked: bool
) -> Program:
    """The forward pass, whose arrays are the inputs."""
    slots = _input_slots(binding)
    for x, form in zip(definition.outputs, binding.outputs, strict=True):
        stored = binding.computing_type_of(x) if x.whole else form.dtype
        slots.append(_slot(binding, x.name, "write", x, stored, None))
    return Program(definition, device, False, checked, binding.computing_type, tuple(slots), ())


def backward_program(
    definition: Definition, binding: Binding, device: str, checked: bool, seeds: Sequence[str]
) -> Program:
    """The backward pass, on the inputs, any kept results, and adjoints of the dtypes `seeds`."""
    slots, sources = _input_slots(binding), itertools.count(len(binding.inputs))
    if definition.keeps_results(device):
        replayed = words(definition.code[device].replay_snippet)
        for x, form in zip(definition.outputs, binding.outputs, strict=True):
            slot = _slot(binding, x.name, "read", x, form.dtype, next(sources))
            if x.whole and x.name in replayed:
                slot = slot._replace(role="write", stored=slot.computed, copied=True)
            slots.append(slot)
    elif definition.is_given_results:  # For the other device's sake.
        for x, form in zip(definition.outputs, binding.outputs, strict=True):
            slots.append(
                _slot(binding, f"cw_unused_{x.name}", "read", x, form.dtype, next(sources))
            )
    for x, dtype in zip(definition.seeded, seeds, strict=True):
        slots.append(_slot(binding, f"adj_{x.name}", "read", x, dtype, next(sources)))

    differentiable = (x for x in definition.inputs if x.has_adjoint)
    for x, form in zip(differentiable, input_adjoints(binding), strict=True):
        role, stored = _adjoint_role(definition, binding, device, x, form)
        slots.append(_slot(binding, f"adj_{x.name}", role, x, stored, None))
    shapes = tuple(x.cell_shape(binding.sizes) for x in definition.outputs if not x.whole)
    return Program(definition, device, True, checked, binding.computing_type, tuple(slots), shapes)


def _slot(
    binding: Binding, name: str, role: Role, x: Argument, stored: str, source: int | None
) -> Slot:
    cell_shape = () if x.whole else x.cell_shape(binding.sizes)
    return Slot(name, role, x, stored, binding.computing_type_of(x), cell_shape, source)


def _input_slots(binding: Binding) -> list[Slot]:
    slots = []
    for source, x in enumerate(binding.signature.inputs):
        stored = binding.inputs[source].dtype
        if x.mutable and not x.whole:
            slots.append(_slot(binding, f"cw_old_{x.name}", "read", x, stored, source))
        slots.append(_slot(binding, x.name, "write" if x.mutable else "read", x, stored, source))
    return slots


def _adjoint_role(
    definition: Definition, binding: Binding, device: str, x: Argument, form: Form
) -> tuple[Role, str]:
    computed = binding.computing_type_of(x)
    is_complex = computed in _dtypes.COMPLEX
    if x.whole:
        if _keeps_to_own_elements(definition, device, f"adj_{x.name}"):
            return "own", computed
    elif form.shape == binding.full_shape(x) and is_complex == (form.dtype in _dtypes.COMPLEX):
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
