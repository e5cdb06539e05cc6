"""A failing input as Python that rebuilds it."""

import keyword
import re
import sys
import textwrap
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .._model._dtypes import HALF
from .._model._typing import Array
from ._agreement import Operand
from ._arrays import Home
from ._layouts import repeats_one_cell

_MOST_NUMBERS = 5000  # In one array. Nobody pastes more.
_LONGEST_PERIOD = 80


def code_for(
    given: Sequence[tuple[Operand, Array]], home: Home, layout: str = "dense", call: str = ""
) -> str:
    """Code that gives each input its name, with the very bits, dtype, library and strides. It ends
    with a call of the function of that name, if there is one."""
    library = home.library if home.library != np.__name__ else "np"
    taken, names, lines = ("np", "cw", library.partition(".")[0], call), [], []
    for operand, x in given:
        name = operand.name + "_" * (keyword.iskeyword(operand.name) or operand.name in taken)
        shared = repeats_one_cell(x, operand.rank)
        lines.append(f"{name} = {_literal(x[:1] if shared else x)}")
        options = [f"xp={library}"] * (library != "np")
        options += [f"device={str(home.device)!r}"] * (home.device is not None)
        options += [f"dtype={operand.dtype!r}"] * (operand.dtype in HALF)
        if layout != "dense" or options:
            arguments = ", ".join([name, repr(layout), f"cell_rank={operand.rank}", *options])
            lines.append(f"{name} = cw.testing.in_layout({arguments})")
        lines += [f"{name} = {library}.broadcast_to({name}, {x.shape})"] * shared
        names.append(name)
    imports = ["import numpy as np", *[f"import {library}"] * (library != "np")]
    imports += ["import cellwise as cw"] * any("cw." in line for line in lines)
    if call and not any("= ..." in line for line in lines):
        lines.append(f"{call}({', '.join(names)})")
    return "\n".join([*imports, *lines])


def _literal(x: Array) -> str:
    if not x.size:
        return f"np.zeros({x.shape}, {x.dtype.name!r})"
    for period in range(1, min(len(x) // 2, _LONGEST_PERIOD) if x.ndim and len(x) > 8 else 0):
        if x[period:].tobytes() == x[:-period].tobytes():
            return f"np.resize({_literal(x[:period])}, {x.shape})"
    if x.size > _MOST_NUMBERS:
        return f"...  # {x.dtype.name} of shape {x.shape}, which is too long to show"
    digits = np.array2string(
        x, separator=", ", formatter=cast(Any, {"all": _number}), threshold=sys.maxsize
    )
    if "\n" in digits:
        digits = "\n" + textwrap.indent(re.sub("\n+", "\n", digits), "    ") + ",\n   "
        return f"np.array({digits} {x.dtype.name!r})"
    return f"np.array({digits}, {x.dtype.name!r})"


def _number(value: np.generic) -> str:
    """With as many digits as tell it from its neighbours. A complex literal would lose a -0."""
    if isinstance(value, np.complexfloating):
        return f"complex({_number(value.real)}, {_number(value.imag)})"
    return re.sub("(nan|inf)", r"np.\1", str(value))
