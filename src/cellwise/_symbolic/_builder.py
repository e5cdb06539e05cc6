"""Collecting the instructions of a program, and the numbers that emit them."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from .._model._shapes import broadcast
from .._model._typing import Shape
from ._folding import FOLDED, folded
from ._machine import ABSENT, EFFECTS, TRANSCENDENTAL, Instruction, Positions

Operand: TypeAlias = "Number | float"
_COMMUTING = ("add", "multiply")
# An operation on more numbers than this is a block. Long functions gain nothing from registers.
_MOST_APART, _MOST_TRANSCENDENTAL_APART = 48, 12


class Builder:
    """Collects instructions, each once."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._positions: dict[Instruction, int] = {}
        self.literals: dict[int, float] = {}
        self.absent: set[int] = set()
        """The positions of the `ABSENT` zeros."""

    def add(self, x: Instruction) -> int:
        position = len(self.instructions)
        known = position if x.op in EFFECTS else self._positions.setdefault(x, position)
        if known == position:
            varies = x.op in EFFECTS or any(self.instructions[arg].varying for arg in x.args)
            x = x._replace(varying=True) if varies and not x.varying else x
            result = Instruction("result", x.type, (position,), varying=x.varying)
            self.instructions += [x, *[result] * x.results]
        return known

    def variable(self, start: "Number") -> "Number":
        made = [self.add(Instruction("variable", start.type, (x,))) for x in _listed(start)]
        return Number(self, np.array(made, int).reshape(start.shape), start.type)

    def assign(self, variables: Sequence["Number"], values: Sequence["Number"]) -> None:
        """All at once: a value may be another of the variables."""
        assignments = []
        for variable, value in zip(variables, values, strict=True):
            for x, new in zip(_listed(variable), _listed(variable.like(value)), strict=True):
                if new == x:
                    continue
                if self.instructions[new].op == "variable":
                    new = self.add(Instruction("copy", variable.type, (new,)))
                assignments.append(Instruction("assign", variable.type, (x, new)))
        for assignment in assignments:
            self.add(assignment)

    @contextmanager
    def loop(self, steps: int, going: "Number | None") -> Iterator[None]:
        args = () if going is None else (int(going.positions),)
        type = "int64" if going is None else going.type
        start = self.add(Instruction("loop", type, args, 0, (steps,)))
        yield
        self.add(Instruction("repeat", type))
        # What the body has computed is gone, and would mean something else now.
        for key, position in [*self._positions.items()]:
            if position > start and key.op != "input" and self.instructions[position].varying:
                del self._positions[key]

    def emit(self, x: Instruction) -> "Number":
        """The number that it computes, or for a block a row of them."""
        position = self.add(x)
        found = np.arange(x.results) + position + 1 if x.results else np.array(position)
        return Number(self, found, x.type)

    def literal(self, value: float, type: str, is_absent: bool = False) -> "Number":
        # The slot tells 0.0 from -0.0, which are equal.
        negative = type != "int64" and math.copysign(1, value) < 0
        found = self.emit(
            Instruction("literal", type, (), ABSENT if is_absent else negative, (value,))
        )
        self.literals[int(found.positions)] = (
            float(np.float32(value)) if type == "float32" and abs(value) < 1e38 else value
        )
        if is_absent:
            self.absent.add(int(found.positions))
        return found

    def each(self, model: Instruction, args: Sequence[Positions]) -> "Number":
        """Apply an instruction to each element of the arguments, which broadcast."""
        op, type, *_ = model
        shapes = {x.shape for x in args}
        shape = args[0].shape if len(shapes) == 1 else broadcast(*shapes)
        assert shape is not None
        columns = [(x if x.shape == shape else np.broadcast_to(x, shape)).ravel() for x in args]
        if self.absent and op in FOLDED:
            rows = zip(*(x.tolist() for x in columns), strict=True)
            simple = (folded(self, model, row) for row in rows)
            made = np.array([-1 if x is None else x for x in simple], int)
            made[made < 0] = self._each(model, [x[made < 0] for x in columns]).positions
            return Number(self, made.reshape(shape), type)
        return self._each(model, columns).reshape(shape)

    def _each(self, model: Instruction, columns: Sequence[Positions]) -> "Number":
        (op, type, _, slot, values, *_), count = model, columns[0].size
        if count > (_MOST_TRANSCENDENTAL_APART if op in TRANSCENDENTAL else _MOST_APART):
            listed = tuple(np.stack(columns, axis=-1).ravel().tolist())
            return self.emit(Instruction(op, type, listed, slot, values, count))
        found = []
        for row in zip(*(x.tolist() for x in columns), strict=True):
            given = self.instructions[row[0]]
            undoes = op == given.op and (op == "negative" or (op == "cast" and given.slot))
            if undoes and self.instructions[given.args[0]].type == type:
                found.append(given.args[0])
                continue
            ordered = tuple(sorted(row)) if op in _COMMUTING else row
            found.append(self.add(Instruction(op, type, ordered, slot, values)))
        return Number(self, np.array(found, int), type)

    def needed_for(self, wanted: Sequence[int]) -> tuple[tuple[Instruction, ...], dict[int, int]]:
        """Return the instructions that these depend on, and the new position of each."""
        code, live = self.instructions, set[int]()
        assigning = {x.args[0]: i for i, x in enumerate(code) if x.op == "assign"}
        roots = (i for i, x in enumerate(code) if x.op in ("loop", "repeat", "store", "sum"))
        pending = [*wanted, *roots]
        while pending:
            if (position := pending.pop()) not in live:
                live.update([position, *code[position].made(position)])
                pending += [*code[position].args, assigning.get(position, position)]
        moved = {old: new for new, old in enumerate(sorted(live))}
        kept = [code[i]._replace(args=tuple([moved[a] for a in code[i].args])) for i in moved]
        return _with_lasting(kept), moved


def _listed(x: "Number") -> list[int]:
    listed: list[int] = x.positions.ravel().tolist()
    return listed


def _with_lasting(code: list[Instruction]) -> tuple[Instruction, ...]:
    """Give each "repeat" its arguments: the values from before its loop that the loop reads."""
    starts = []
    for position, x in enumerate(code):
        if x.op == "loop":
            starts.append(position)
        elif x.op == "repeat":
            start = starts.pop()
            earlier = {arg for y in code[start:position] for arg in y.args if arg < start}
            code[position] = x._replace(args=tuple(sorted(earlier)))
    return tuple(code)


class Number:
    """An array of results of instructions, all of one type. Arithmetic on it emits more."""

    def __init__(self, builder: Builder, positions: Positions, type: str) -> None:
        self.builder, self.positions, self.type = builder, positions, type
        self._comparison: tuple[str, Number, Operand] | None = None

    @property
    def shape(self) -> Shape:
        return tuple(self.positions.shape)

    def moved(self, function: Callable[[Positions], Positions]) -> "Number":
        """The same numbers, as a function of arrays rearranges them."""
        return Number(self.builder, np.asarray(function(self.positions)), self.type)

    def reshape(self, shape: Shape) -> "Number":
        return self.moved(lambda x: x.reshape(shape))

    def __getitem__(self, index: Any) -> "Number":
        return self.moved(lambda x: x[index])

    def joined(self, *others: "Number") -> "Number":
        """Along the last axis, and in this number's type."""
        parts = [x.cast(self.type).positions for x in (self, *others)]
        return Number(self.builder, np.concatenate(parts, axis=-1), self.type)

    def like(self, other: Operand) -> "Number":
        """Return a number or a literal in this number's type."""
        if isinstance(other, Number):
            return other.cast(self.type)
        return self.builder.literal(other, self.type)

    def cast(self, type: str, is_index: bool = False) -> "Number":
        if type == self.type:
            return self
        return self.builder.each(Instruction("cast", type, (), is_index), [self.positions])

    def apply(self, op: str, *others: Operand) -> "Number":
        args = [self.positions, *(self.like(other).positions for other in others)]
        return self.builder.each(Instruction(op, self.type), args)

    def polynomial(self, coefficients: tuple[float, ...]) -> "Number":
        model = Instruction("polynomial", self.type, (), 0, coefficients)
        return self.builder.each(model, [self.positions])

    def choose(self, if_true: "Number", if_false: "Number") -> "Number":
        """Select by this boolean. If it comes from a comparison, the two become one instruction."""
        if self._comparison is not None and self.type == if_true.type:
            op, left, right = self._comparison
            return left.apply(op, right, if_true, if_false)
        return self.cast(if_true.type).if_equal(0, if_false, if_true)

    def _compare(
        self, op: str, other: Operand, then: Operand = 1, otherwise: Operand = 0
    ) -> "Number":
        result = self.apply(op, other, then, otherwise)
        if (then, otherwise) == (1, 0):
            result._comparison = op, self, other
        return result

    if_less = functools.partialmethod(_compare, "if_less")
    if_less_equal = functools.partialmethod(_compare, "if_less_equal")
    if_equal = functools.partialmethod(_compare, "if_equal")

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
