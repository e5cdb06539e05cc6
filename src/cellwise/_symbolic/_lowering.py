"""Rewrites an expression as a program for a machine with three types and few operations.

The CPU interprets that program and CUDA compiles it, so both compute the same. A value is a
float32, a float64 or an int64. A complex number is two values, a narrow integer is wrapped after
each step, and a boolean is 0 or 1 in whichever type is at hand.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._model._dtypes import FLOATING, HALF
from .._model._shapes import Form
from ._builder import Builder, Number
from ._expression import Node, Untraceable
from ._machine import Instruction
from ._rules import COMPLEX_RULES, INTEGER_RULES, REAL_RULES, Rules, either
from ._typing import COMPLEX, INTEGER, KINDS

Parts = tuple[Number, ...]  # One number, or a real and an imaginary part.


class Port(NamedTuple):
    """Where a program reads or writes one number of an array's cell."""

    array: int  # Among the inputs, or among the outputs.
    part: int  # Counting real and imaginary parts apart. For an epilogue, a cell is one element.
    value: int  # The instruction that reads it, or that computes it.


class Program(NamedTuple):
    """Instructions in static single assignment form. Storing converts to the array's dtype."""

    instructions: tuple[Instruction, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    """A result that "store" or "sum" writes has none."""
    scratch: tuple[Form, ...] = ()
    """Arrays that each cell has to itself while it runs. They start with any values."""


def machine_type(dtype: str, boolean_type: str = "int64") -> str:
    """Return the type that holds a number of this dtype, or a part of it."""
    if dtype not in FLOATING:
        return boolean_type if dtype == "bool" else "int64"
    return "float64" if dtype in ("float64", "complex128") else "float32"


@functools.lru_cache(maxsize=256)
def lower(nodes: tuple[Node, ...], outputs: tuple[int, ...], dtypes: tuple[str, ...]) -> Program:
    """Return the program for an expression whose outputs are stored with these dtypes."""
    lowering = Lowering(nodes, Builder(), machine_type(nodes[0].dtype, "float32"))
    lowering.run()
    return lowering.program([lowering.stored(*x) for x in zip(outputs, dtypes, strict=True)])


class Values:
    """The values of the nodes so far. One that is a function is made when it is first read."""

    def __init__(self) -> None:
        self.listed: list[Parts | Callable[[], Parts]] = []

    def __getitem__(self, position: int) -> Parts:
        made = self.listed[position] = self.uncached(position)()
        return made

    def uncached(self, position: int) -> Callable[[], Parts]:
        """For the body of a loop, whose instructions are of no use outside it."""
        found = self.listed[position]
        return found if callable(found) else lambda: found


class Lowering:
    """Turns elementwise nodes, as an epilogue has them, into instructions."""

    def __init__(self, nodes: Sequence[Node], builder: Builder, boolean_type: str) -> None:
        self.builder, self.nodes, self.boolean_type = builder, nodes, boolean_type
        self._rules = functools.cache(self._rules_for)
        self.values = Values()

    def run(self) -> None:
        for position, node in enumerate(self.nodes):
            self.values.listed.append(self._value(position, node))

    def _value(self, position: int, node: Node) -> Parts | Callable[[], Parts]:
        return self._node(node)

    def program(self, results: Sequence[Parts | None]) -> Program:
        """A result of None has no ports."""
        cells: list[list[int]] = [
            np.stack([x.positions for x in parts], -1).ravel().tolist() if parts else []
            for parts in results
        ]
        code, moved = self.builder.needed_for([position for cell in cells for position in cell])
        inputs = [Port(x.slot, x.values[0], i) for i, x in enumerate(code) if x.op == "input"]
        outputs = [
            Port(array, part, moved[position])
            for array, cell in enumerate(cells)
            for part, position in enumerate(cell)
        ]
        return Program(code, tuple(inputs), tuple(outputs))

    def stored(self, position: int, dtype: str) -> Parts:
        parts, source = self.values[position], self.nodes[position].dtype
        if len(parts) > 1 or KINDS[dtype] == COMPLEX or (source in FLOATING and dtype == "uint64"):
            return self._cast(parts, source, dtype)
        # Storing rounds, wraps or compares with zero.
        return parts if dtype == "bool" else (parts[0].cast(machine_type(dtype)),)

    def function(self, op: str, source: str, target: str, args: Sequence[Parts]) -> Parts:
        """Apply a function of the standard to arguments of the dtype `source`."""
        numbers = [number.cast(args[0][0].type) for parts in args for number in parts]
        name = op.replace("bitwise_invert", "bitwise_not")
        name = name.replace("bitwise", "logical") if source == "bool" else name
        if (rule := self._rules(source).get(name)) is None:
            raise Untraceable(f"it applies {op} to {source}, which has no native code")
        result = rule(*numbers)
        return result if isinstance(result, tuple) else (_wrap(result, target),)

    def _rules_for(self, dtype: str) -> Rules:
        if KINDS[dtype] == COMPLEX:
            return COMPLEX_RULES
        return REAL_RULES if dtype in FLOATING else INTEGER_RULES

    def _check_type(self, dtype: str) -> None:
        if dtype == "uint64":
            raise Untraceable("it computes in uint64, which has no native code")

    def _node(self, node: Node) -> Parts:
        args = [self.values[position] for position in node.args]
        if node.op in ("input", "constant"):
            return self._leaf(node)
        source = self.nodes[node.args[-1]].dtype
        if node.op == "astype":
            parts = self._cast(args[0], source, node.dtype)
        elif node.op == "polynomial":
            parts = (args[0][0].polynomial(node.params),)
        elif node.op == "where":
            (condition,), if_true, if_false = args
            parts = tuple(map(condition.choose, if_true, if_false))
        else:
            parts = self.function(node.op, source, node.dtype, args)
        # A rule may have given a literal, which is a single number.
        spread = functools.partial(np.broadcast_to, shape=node.shape)
        return tuple(x if x.shape == node.shape else x.moved(spread) for x in parts)

    def _leaf(self, node: Node) -> Parts:
        self._check_type(node.dtype)
        is_mask = node.dtype == "bool" and node.op == "input"
        type = self.boolean_type if is_mask else machine_type(node.dtype)
        parts = range(2 if KINDS[node.dtype] == COMPLEX else 1)
        if node.op == "constant":
            words = (Instruction("constant", type, (), 2 * node.slot + part) for part in parts)
            return tuple(_round(self.builder.emit(x), node.dtype) for x in words)
        leaves = (Instruction("input", type, (), node.slot, (i,), varying=True) for i in parts)
        numbers = map(self.builder.emit, leaves)
        if is_mask and node.slot == 0:
            return tuple(x.not_equal(0) for x in numbers)  # A sum of booleans arrives as a count.
        return tuple(numbers)

    def _converted(self, x: Number, source: str, target: str) -> Number:
        return x.cast(machine_type(target))

    def _cast(self, parts: Parts, source: str, target: str) -> Parts:
        if target == source:
            return parts
        self._check_type(target)
        if target == "bool":
            truths = [number.not_equal(0) for number in parts]
            return (functools.reduce(either, truths),)
        cast = [_round(_wrap(self._converted(x, source, target), target), target) for x in parts]
        if KINDS[target] == COMPLEX and len(cast) == 1:
            cast.append(cast[0].like(0))
        return tuple(cast)


def _round(x: Number, dtype: str) -> Number:
    return x.apply(f"round_to_{dtype}") if dtype in HALF else x


def _wrap(x: Number, dtype: str) -> Number:
    """Reduce an int64 to the range of a narrower integer dtype."""
    if KINDS[dtype] != INTEGER or dtype.endswith("64"):
        return x
    bits = int(dtype.lstrip("uint"))
    if dtype.startswith("u"):
        return x.apply("bitwise_and", 2**bits - 1)
    return x.apply("bitwise_left_shift", 64 - bits).apply("bitwise_right_shift", 64 - bits)
