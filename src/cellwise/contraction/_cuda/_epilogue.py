"""A lowered program as C++ statements."""

import math
from collections.abc import Callable, Iterator

from ..._model._dtypes import C_TYPES
from ..._symbolic import Instruction, Program

_IN_NUMBER_HEADER = ("abs", "copysign", "sqrt")
_BUILT_IN = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "sin", "sinh"),
    *("tan", "tanh", "exp", "expm1", "log", "log1p", "log2", "log10", "pow", "fmod", "nextafter"),
)


def constant_words(program: Program) -> list[int]:
    """Return which words of the expression's constants the program reads."""
    return sorted({x.slot for x in program.instructions if x.op == "constant"})


def statements(program: Program, read: Callable[[int, int, str], str]) -> Iterator[str]:
    """Define ``v<i>`` as the value of instruction i. `read` gives an input's part in a type."""
    words = constant_words(program)
    for position, x in enumerate(program.instructions):
        type = C_TYPES[x.type]
        if x.op == "input":
            value = read(x.slot, x.values[0], x.type)
        elif x.op == "constant":
            value = f"loops.constant[{words.index(x.slot)}]"
            value = value if x.type == "int64" else f"{type}(__builtin_bit_cast(double, {value}))"
        else:
            value = _expression(x, type)
        yield f"const {type} v{position} = {value};"


def _literal(value: float, type: str) -> str:
    return f"cw::infinity<{type}>()" if value == math.inf else f"static_cast<{type}>({value!r})"


def _expression(x: Instruction, type: str) -> str:
    args = ", ".join(f"v{arg}" for arg in x.args)
    if x.op == "literal":
        return _literal(x.values[0], type)
    if x.op == "polynomial":
        total = _literal(x.values[0], type)
        for coefficient in x.values[1:]:
            total = f"cw::fma({total}, {args}, {_literal(coefficient, type)})"
        return total
    if x.op == "sigmoid":
        return f"cw::elementwise::sigmoid({args}, ::exp(-cw::abs({args})))"
    if x.op == "cast":
        return f"cw::elementwise::cast<{type}>({args})"
    if x.op.startswith("round_to_"):
        return f"cw::elementwise::round_to<{C_TYPES[x.op.removeprefix('round_to_')]}>({args})"
    scope = "" if x.op in _BUILT_IN else "cw" if x.op in _IN_NUMBER_HEADER else "cw::elementwise"
    return f"{scope}::{x.op}({args})"
