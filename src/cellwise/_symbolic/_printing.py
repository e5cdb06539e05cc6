"""Instructions as C++, for the namespace ``cw::elementwise``. The CPU and CUDA share the text."""

import math
from collections.abc import Sequence

from .._model._dtypes import C_TYPES
from ._machine import Instruction

VECTOR_TYPES = {"float32": "F", "float64": "D", "int64": "I"}
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


def vector_aliases(lanes: int, vector_bytes: int) -> str:
    """Defines the `VECTOR_TYPES` for the CPU. All three have this many lanes."""
    single, double = ("Paired" if lanes * size > vector_bytes else "Pack" for size in (4, 8))
    return f"using F = {single}<float>; using D = {double}<double>; using I = Integers<{lanes}>;"


def literal(value: float, type: str) -> str:
    """A scalar of a machine type."""
    spelled = C_TYPES[type]
    if type == "int64":
        return f"Integer({int(value) % 2**64}ull)"
    if math.isfinite(value):
        return f"{spelled}({float(value).hex()})"
    return f"{'-' * (value < 0)}{'nan' if math.isnan(value) else 'infinity'}<{spelled}>()"


def expression(x: Instruction, args: Sequence[str], type: str) -> str:
    """What computes an instruction, or one result of a block, as a value of this C++ type."""
    if x.op == "literal":
        return f"{type}({literal(x.values[0], x.type)})"
    if x.op == "copy":
        return args[0]
    if x.op in _OPERATORS and x.type != "int64":  # A compiler is quicker with fewer calls.
        return f"{args[0]} {_OPERATORS[x.op]} {args[1]}"
    if x.op == "dot":
        total = f"{args[0]} * {args[1]}"
        for a, b in zip(args[2::2], args[3::2], strict=True):
            total = f"fma({a}, {b}, {total})"
        return total
    if x.op == "polynomial":
        total, *others = (f"{type}({literal(value, x.type)})" for value in x.values)
        for coefficient in others:
            total = f"fma({total}, {args[0]}, {coefficient})"
        return total
    if x.op.startswith("round_to_"):
        return f"round_to<{C_TYPES[x.op.removeprefix('round_to_')]}>({args[0]})"
    return f"cast_lanes<{type}>({args[0]})" if x.op == "cast" else f"{x.op}({', '.join(args)})"
