"""The instructions of a lowered program, and numbers that emit them."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._model._kernel import Kernel
from .._model._typing import Shape
from ._folding import FOLDED, folded

Operand: TypeAlias = "Number | float"
Positions: TypeAlias = Any  # A NumPy array of the positions of instructions.

_COMPARISONS = ("if_less", "if_less_equal", "if_equal")
_COMMUTING = ("add", "multiply")
_TRANSCENDENTAL_NAMES = """
    acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp expm1 fmod log log10 log1p
    log2 nextafter pow sigmoid sin sinh tan tanh
"""
TRANSCENDENTAL = frozenset(_TRANSCENDENTAL_NAMES.split())
EFFECTS = frozenset(["variable", "assign", "loop", "repeat", "load", "store", "sum"])
ABSENT = 2
"""Marks a zero that stands for no term at all, so that its product even with NaN is zero."""
LENGTH = 3
"""Marks the length of a loop, which compiled code should not hold if it can read it."""
# An operation on more numbers than this is a block. Long functions gain nothing from registers.
_MOST_APART, _MOST_TRANSCENDENTAL_APART = 48, 12


class Instruction(NamedTuple):
    """One operation. Its arguments have its own type, except that of "cast".

    ``op`` names a function of cellwise/simd/instructions.hpp, or is one of these:

    - "input": the number ``values[0]`` in the cell of the input ``slot``;
    - "constant": word ``slot`` of an epilogue's constants;
    - "literal": the number ``values[0]``. Its ``slot`` may be `ABSENT` or `LENGTH`;
    - "polynomial": with the coefficients ``values``;
    - "dot": the sum of the products of each pair of arguments;
    - "cast". If its ``slot`` is 1, the argument is an index, and so casting back loses nothing;
    - "product", a block: of the matrices Aᵀ and B, for C of ``values`` (rows, columns, terms);
    - "lookup", a block: of a table, followed by an index into it for each result;
    - "kernel", a block: ``values[0]`` is a `KernelUse`;
    - "result": a number of the block that is its argument.

    These have effects, and stay in their order. All count as varying, and indices are int64:

    - "variable": starts as its argument, and is changed only by "assign";
    - "assign": sets the variable ``args[0]`` to ``args[1]``, which is no variable of that loop;
    - "loop": what follows, up to its "repeat", runs ``values[0]`` times. If it has a variable as
      its argument, it ends before any step at which that is 0 in all the cells that run together;
    - "repeat": its arguments are the earlier values that must last until the loop has ended. What
      varies within a loop is read after it only through variables and arrays;
    - "load", a block: the `Box` ``values[0]`` of the array ``slot``, given the box's indices;
    - "store": the reverse. Its arguments are the indices, and then the box's numbers;
    - "sum": like "store", but it adds to a result that cells share, and that starts as zero.

    The arrays are numbered in a row: the inputs, the results, and `Program.scratch`.

    A *block* stays a loop in compiled code. Its results follow it. One of an elementwise function
    lists the arguments of each result in turn.
    """

    op: str
    type: str
    args: tuple[int, ...] = ()
    slot: int = 0
    values: tuple[Any, ...] = ()
    results: int = 0
    """How many it has, if it is a block."""
    varying: bool = False
    """Whether it can differ between cells."""

    def made(self, position: int) -> range:
        """The positions of its values, given its own."""
        first = position + bool(self.results)
        return range(first, position + 1 + self.results)

    def arguments(self) -> list[Positions]:
        """Those of a block that is no kernel, each as an array."""
        args = np.array(self.args)
        if self.op == "lookup":
            return np.split(args, [-self.results])
        if self.op != "product":
            return [*args.reshape(self.results, -1).T]
        rows, _, terms = self.values
        return [part.reshape(terms, -1) for part in np.split(args, [terms * rows])]


class Box(NamedTuple):
    """Some elements of an array's cell, in C order of its `shape`.

    Element k has the coordinates ``start + Σ k[j] * steps[j]``, plus an index on each of `axes`.
    """

    axes: tuple[int, ...]
    start: tuple[int, ...]
    shape: Shape
    steps: tuple[tuple[int, ...], ...]

    @classmethod
    def of_rest(cls, axes: tuple[int, ...], cell: Shape) -> "Box":
        """All of the axes that have no index."""
        rest = [axis for axis in range(len(cell)) if axis not in axes]
        steps = (tuple([int(own == axis) for own in range(len(cell))]) for axis in rest)
        return cls(axes, (0,) * len(cell), tuple([cell[axis] for axis in rest]), tuple(steps))

    def coordinates(self) -> np.ndarray:
        """A row for each element, without the indices."""
        each = np.indices(self.shape).reshape(len(self.shape), math.prod(self.shape))
        steps = np.array(self.steps, int).reshape(len(self.shape), len(self.start))
        found: np.ndarray = each.T @ steps + np.array(self.start, int)
        return found


class KernelUse(NamedTuple):
    """A built-in kernel on one cell. A last result after its own is 1 if the cell has failed."""

    kernel: Kernel
    dtype: str
    sizes: tuple[int, ...]
    options: tuple[float, ...]
    inputs: int
    operands: tuple[tuple[int, bool], ...]
    """For each input and result, how many elements it has, and whether they are complex."""

    def split(self, numbers: Sequence[Any]) -> list[Sequence[Any]]:
        """Cut the arguments, followed by the results, into the operands and that last result."""
        ends = np.cumsum([0, *(count * (1 + parts) for count, parts in self.operands), 1])
        return [numbers[start:end] for start, end in itertools.pairwise(ends)]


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
        pairs = []
        for variable, value in zip(variables, values, strict=True):
            for x, new in zip(_listed(variable), _listed(variable.like(value)), strict=True):
                if new != x and self.instructions[new].op == "variable":
                    new = self.add(Instruction("copy", variable.type, (new,)))
                pairs += [Instruction("assign", variable.type, (x, new))] * (new != x)
        for assignment in pairs:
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
        self.absent.update([int(found.positions)] * is_absent)
        return found

    def each(self, model: Instruction, args: Sequence[Positions]) -> "Number":
        """Apply an instruction to each element of the arguments, which broadcast."""
        op, type, *_ = model
        shapes = {x.shape for x in args}
        shape = args[0].shape if len(shapes) == 1 else np.broadcast_shapes(*shapes)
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
        kept = (code[old] for old in moved)
        return _with_lasting(
            [x._replace(args=tuple([moved[a] for a in x.args])) for x in kept]
        ), moved


def _listed(x: "Number") -> list[int]:
    listed: list[int] = x.positions.ravel().tolist()
    return listed


def _with_lasting(code: list[Instruction]) -> tuple[Instruction, ...]:
    """Give each "repeat" its arguments."""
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

    if_less, if_less_equal, if_equal = map(functools.partialmethod, [_compare] * 3, _COMPARISONS)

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
