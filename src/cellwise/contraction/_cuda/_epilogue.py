"""A lowered program as C++ statements, for the namespace ``cw::elementwise``."""

from collections.abc import Callable, Iterator

from ..._model._dtypes import C_TYPES
from ..._symbolic import Program
from ..._symbolic._printing import expression


def constant_words(program: Program) -> list[int]:
    """Return which words of the expression's constants the program reads."""
    return sorted({x.slot for x in program.instructions if x.op == "constant"})


def statements(program: Program, read: Callable[[int, int, str], str]) -> Iterator[str]:
    """Define ``v<i>`` as the value of instruction i. `read` gives an input's part in a type."""
    words = constant_words(program)
    for position, x in enumerate(program.instructions):
        type = "Integer" if x.type == "int64" else C_TYPES[x.type]  # One word, as a cast needs.
        if x.op == "input":
            value = read(x.slot, x.values[0], x.type)
        elif x.op == "constant":
            value = f"loops.constant[{words.index(x.slot)}]"
            value = value if x.type == "int64" else f"{type}(__builtin_bit_cast(double, {value}))"
        else:
            value = expression(x, [f"v{arg}" for arg in x.args], type)
        yield f"const {type} v{position} = {value};"
