"""The instructions of a lowered program, and numbers that emit them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

Operand: TypeAlias = "Number | float"
_COMPARISONS = ("if_less", "if_less_equal", "if_equal")


class Instruction(NamedTuple):
    """One operation. Its arguments have its own type, except that of "cast".

    ``op`` names a function of cellwise/elementwise.hpp, or is one of these:

    - "input": part ``slot % 2`` of the input ``slot // 2``;
    - "constant": word ``slot`` of the expression's constants;
    - "literal": the number ``values[0]``;
    - "polynomial": with the coefficients ``values``;
    - "cast".
    """

    op: str
    type: str
    args: tuple[int, ...] = ()
    slot: int = 0
    values: tuple[float, ...] = ()


class Builder:
    """Collects instructions, each once."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._positions: dict[Instruction, int] = {}

    def emit(self, instruction: Instruction) -> "Number":
        position = self._positions.setdefault(instruction, len(self.instructions))
        if position == len(self.instructions):
            self.instructions.append(instruction)
        return Number(self, position)

    def needed_for(self, wanted: Sequence[int]) -> tuple[tuple[Instruction, ...], dict[int, int]]:
        """Return the instructions that these depend on, and the new position of each."""
        live = set(wanted)
        for position in reversed(range(len(self.instructions))):
            if position in live:
                live.update(self.instructions[position].args)
        moved = {old: new for new, old in enumerate(sorted(live))}
        kept = (self.instructions[old] for old in moved)
        return tuple(i._replace(args=tuple(moved[a] for a in i.args)) for i in kept), moved


class Number:
    """The result of an instruction. Arithmetic on it emits more."""

    def __init__(self, builder: Builder, position: int) -> None:
        self.builder, self.position = builder, position
        self.instruction = builder.instructions[position]
        self.type = self.instruction.type

    def like(self, other: Operand) -> "Number":
        """Return a number or a literal in this number's type."""
        if isinstance(other, Number):
            return other.cast(self.type)
        return self.builder.emit(Instruction("literal", self.type, values=(other,)))

    def cast(self, type: str) -> "Number":
        if type == self.type:
            return self
        return self.builder.emit(Instruction("cast", type, (self.position,)))

    def apply(self, op: str, *others: Operand) -> "Number":
        args = (self.position, *(self.like(other).position for other in others))
        return self.builder.emit(Instruction(op, self.type, args))

    def polynomial(self, coefficients: tuple[float, ...]) -> "Number":
        instruction = Instruction("polynomial", self.type, (self.position,), 0, coefficients)
        return self.builder.emit(instruction)

    def choose(self, if_true: "Number", if_false: "Number") -> "Number":
        """Select by this boolean. If it comes from a comparison, the two become one instruction."""
        op, args = self.instruction.op, [Number(self.builder, a) for a in self.instruction.args]
        if op in _COMPARISONS and self.type == if_true.type:
            literals = [x.instruction.values for x in args[2:] if x.instruction.op == "literal"]
            if literals == [(1,), (0,)]:
                return args[0].apply(op, args[1], if_true, if_false)
        return self.cast(if_true.type).if_equal(0, if_false, if_true)

    def if_less(self, other: Operand, then: Operand = 1, otherwise: Operand = 0) -> "Number":
        return self.apply("if_less", other, then, otherwise)

    def if_less_equal(self, other: Operand, then: Operand = 1, otherwise: Operand = 0) -> "Number":
        return self.apply("if_less_equal", other, then, otherwise)

    def if_equal(self, other: Operand, then: Operand = 1, otherwise: Operand = 0) -> "Number":
        return self.apply("if_equal", other, then, otherwise)

    def not_equal(self, other: Operand) -> "Number":
        return self.if_equal(other, 0, 1)

    def __add__(self, other: Operand) -> "Number":
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> "Number":
        return self.apply("subtract", other)

    def __mul__(self, other: Operand) -> "Number":
        return self.apply("multiply", other)

    def __truediv__(self, other: Operand) -> "Number":
        return self.apply("divide", other)

    def __neg__(self) -> "Number":
        return self.apply("negative")

    def __abs__(self) -> "Number":
        return self.apply("abs")
