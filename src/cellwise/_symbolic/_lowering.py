"""Rewrites an expression as a program for a machine with three types and few operations.

The CPU interprets that program and CUDA compiles it, so both compute the same. A value is a
float32, a float64 or an int64. A complex number is two values, a narrow integer is wrapped after
each step, and a boolean is 0 or 1 in whichever type is at hand.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ._expression import Node, Untraceable, is_floating
from ._machine import Builder, Instruction, Number
from ._rules import COMPLEX_RULES, INTEGER_RULES, REAL_RULES
from ._typing import COMPLEX, INTEGER, KINDS, REAL_PART

Parts = tuple[Number, ...]  # One number, or a real and an imaginary part.


class Port(NamedTuple):
    """Where a program reads or writes one part of an array's element."""

    array: int  # Among the inputs, or among the outputs.
    part: int  # 1 for an imaginary part.
    value: int  # The instruction that reads it, or that computes it.


class Program(NamedTuple):
    """Instructions in static single assignment form. Storing converts to the array's dtype."""

    instructions: tuple[Instruction, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


def machine_type(dtype: str) -> str:
    """Return the type that holds a number of this dtype, or a part of it."""
    if not is_floating(dtype):
        return "int64"
    return "float64" if dtype in ("float64", "complex128") else "float32"


@functools.lru_cache(maxsize=256)
def lower(nodes: tuple[Node, ...], outputs: tuple[int, ...], dtypes: tuple[str, ...]) -> Program:
    """Return the program for an expression whose outputs are stored with these dtypes."""
    lowering = _Lowering(nodes)
    results = [lowering.stored(*output) for output in zip(outputs, dtypes, strict=True)]
    wanted = [number.position for parts in results for number in parts]
    instructions, moved = lowering.builder.needed_for(wanted)
    inputs = [Port(*divmod(x.slot, 2), i) for i, x in enumerate(instructions) if x.op == "input"]
    ports = [
        Port(array, part, moved[number.position])
        for array, parts in enumerate(results)
        for part, number in enumerate(parts)
    ]
    return Program(instructions, tuple(inputs), tuple(ports))


class _Lowering:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.builder, self.nodes = Builder(), nodes
        first = nodes[0].dtype
        self.boolean_type = "float32" if first == "bool" else machine_type(first)
        self.values: list[Parts] = []
        for node in nodes:
            self.values.append(self._node(node))

    def stored(self, position: int, dtype: str) -> Parts:
        parts, source = self.values[position], self.nodes[position].dtype
        if len(parts) > 1 or KINDS[dtype] == COMPLEX or (is_floating(source) and dtype == "uint64"):
            return self._cast(parts, source, dtype)
        # Storing rounds, wraps or compares with zero.
        return parts if dtype == "bool" else (parts[0].cast(machine_type(dtype)),)

    def _node(self, node: Node) -> Parts:
        args = [self.values[position] for position in node.args]
        if node.op in ("input", "constant"):
            return self._leaf(node)
        source = self.nodes[node.args[-1]].dtype
        if node.op == "astype":
            return self._cast(args[0], source, node.dtype)
        if node.op == "polynomial":
            return (args[0][0].polynomial(node.coefficients),)
        if node.op == "where":
            (condition,), if_true, if_false = args
            return tuple(map(condition.choose, if_true, if_false))
        if KINDS[source] == COMPLEX:
            rules, numbers = COMPLEX_RULES, [number for parts in args for number in parts]
        else:
            rules = REAL_RULES if is_floating(source) else INTEGER_RULES
            numbers = [number.cast(args[0][0].type) for (number,) in args]
        op = node.op.replace("bitwise_invert", "bitwise_not")
        op = op.replace("bitwise", "logical") if source == "bool" else op
        if op not in rules:
            raise Untraceable(f"it applies {node.op} to {source}, which has no native code")
        result = rules[op](*numbers)
        return result if isinstance(result, tuple) else (_wrap(result, node.dtype),)

    def _leaf(self, node: Node) -> Parts:
        _refuse_uint64(node.dtype)
        is_mask = node.dtype == "bool" and node.op == "input"
        type = self.boolean_type if is_mask else machine_type(node.dtype)
        parts = range(2 if node.dtype in REAL_PART else 1)
        leaves = [Instruction(node.op, type, (), 2 * node.slot + part) for part in parts]
        numbers = map(self.builder.emit, leaves)
        if is_mask and node.slot == 0:
            return tuple(x.not_equal(0) for x in numbers)  # A sum of booleans arrives as a count.
        return tuple(_round(x, node.dtype) if node.op == "constant" else x for x in numbers)

    def _cast(self, parts: Parts, source: str, target: str) -> Parts:
        if target == source:
            return parts
        _refuse_uint64(target)
        if target == "bool":
            truths = [number.not_equal(0) for number in parts]
            return (functools.reduce(REAL_RULES["maximum"], truths),)
        cast = [_round(_wrap(x.cast(machine_type(target)), target), target) for x in parts]
        if KINDS[target] == COMPLEX and len(cast) == 1:
            cast.append(cast[0].like(0))
        return tuple(cast)


def _refuse_uint64(dtype: str) -> None:
    if dtype == "uint64":
        raise Untraceable("it computes in uint64, which has no native code")


def _round(x: Number, dtype: str) -> Number:
    return x.apply(f"round_to_{dtype}") if dtype in ("float16", "bfloat16") else x


def _wrap(x: Number, dtype: str) -> Number:
    """Reduce an int64 to the range of a narrower integer dtype."""
    if KINDS[dtype] != INTEGER or dtype == "int64":
        return x
    bits = int(dtype.lstrip("uint"))
    if dtype.startswith("u"):
        return x.apply("bitwise_and", 2**bits - 1)
    return x.apply("bitwise_left_shift", 64 - bits).apply("bitwise_right_shift", 64 - bits)
