"""The C++ of a graph that is the same for every layout: a function for each of its launches."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..._model._dtypes import COMPLEX
from ..._symbolic import Instruction, Program, machine_type
from ..._symbolic._cell_lowering import lower_graph
from ..._symbolic._graph import Graph
from ..._symbolic._machine import KernelUse
from ..._symbolic._printing import expression
from ._frame import TYPES, Frame, Place
from ._kernels import NOT_INLINED
from ._sharing import shared_work
from ._statements import Statements, Value

_TEXT = """\
#include "cuda/fused.hpp"
{includes}
namespace cw::elementwise {{
{definitions}
CW_FN bool fused({parameters}) {{
{body}
}}
}}  // namespace cw::elementwise
"""


class Function(NamedTuple):
    """Defines ``fused(scratch, inputs..., results...)``, which returns whether the cell failed."""

    text: str
    inputs: dict[int, str]
    """Those that it reads, and the machine type in which it takes each."""
    results: dict[int, str]
    """Those that it writes, and the computing type of each."""
    kernels: list[KernelUse]
    frame_bytes: int
    length: int


class Code(NamedTuple):
    prologue: Function | None
    """One thread runs it first. Its frame is the scratch, where the body finds what it made."""
    body: Function


@functools.lru_cache(maxsize=64)
def code_for(graph: Graph, shared: frozenset[int]) -> Code:
    program = lower_graph(graph, shared)
    code, values = program.instructions, _leaves(program)
    work = [i for i, x in enumerate(code) if i not in values and x.op not in ("copy", "result")]
    # A "copy" only makes a shared value a varying one, and a thread has no need to tell them apart.
    origin = [x.args[0] if x.op == "copy" else i for i, x in enumerate(code)]
    code = tuple(x._replace(args=tuple([origin[arg] for arg in x.args])) for x in code)
    once, joined = shared_work(code, work)
    each = sorted(set(work).difference(once))

    outputs: dict[int, list[int]] = defaultdict(list)
    for array, _, value in program.outputs:
        outputs[array].append(origin[value])
    stored = {value: math.inf for cell in outputs.values() for value in cell}
    last_use = {arg: float(i) for i in each for arg in code[i].args} | stored

    prologue, scratch = None, Frame("once")
    if once or joined:
        kept = dict.fromkeys(last_use, math.inf)
        last_in_prologue = {arg: i for i in once for arg in code[i].args} | kept
        first = Statements(code, once, values, last_in_prologue, scratch)
        made = (i for i in kept if i in values and code[i].op not in ("input", "literal"))
        # What its blocks make is in the scratch already.
        first.move_to_frame(joined.union(i for i in made if isinstance(values[i], str)))
        prologue = _function(code, first, scratch, {}, ["return false;"])

    body = Statements(code, each, values, last_use, Frame("own"))
    failed = outputs.pop(len(graph.results), None)
    ending = [f"const bool failed = {values[failed[0]] if failed else 0} != 0;"]
    body.reads.update(failed or ())
    for array, cell in outputs.items():
        body.copy(cell, Place(f"y{array}", 0))
        ending += [f"if (failed) cuda::blank<{len(cell)}>(y{array});"] * (failed is not None)
    results = {array: _computing_type(graph.results[array].dtype) for array in outputs}
    return Code(prologue, _function(code, body, scratch, results, [*ending, "return failed;"]))


def _leaves(program: Program) -> dict[int, Value]:
    literals = ((i, x) for i, x in enumerate(program.instructions) if x.op == "literal")
    values: dict[int, Value] = {i: expression(x, (), TYPES[x.type]) for i, x in literals}
    return values | {value: Place(f"x{array}", part) for array, part, value in program.inputs}


def _computing_type(dtype: str) -> str:
    return dtype if dtype in COMPLEX or dtype == "bool" else machine_type(dtype)


def _function(
    code: Sequence[Instruction],
    statements: Statements,
    scratch: Frame,
    results: dict[int, str],
    ending: Sequence[str],
) -> Function:
    read = (code[value] for value in statements.reads)
    inputs = dict(sorted((x.slot, x.type) for x in read if x.op == "input"))
    kernels, frame = statements.kernels, statements.frame
    definitions = [*statements.indexer.declarations(), *kernels.definitions()]
    lines = [
        *scratch.declared_at("scratch"),
        *(() if frame is scratch else frame.declared_locally()),
    ]
    seen = [*(f"x{i}" for i in inputs), *dict.fromkeys([*scratch.arrays, *frame.arrays])]
    for i, piece in enumerate(statements.pieces):
        taken = ", ".join(f"const auto {name}" for name in seen)
        definitions += [f"{NOT_INLINED} void piece{i}({taken}) {{", _indented(piece), "}"]
        lines.append(f"piece{i}({', '.join(seen)});")
    parameters = [*(f"const auto x{i}" for i in inputs), *(f"auto* y{i}" for i in results)]
    text = _TEXT.format(
        includes="\n".join(kernels.includes()),
        definitions="\n".join(definitions),
        parameters=", ".join(["char* scratch", *parameters]),
        body=_indented([*lines, *statements.lines, *ending]),
    )
    return Function(text, inputs, results, kernels.uses, frame.bytes, statements.length)


def _indented(lines: Sequence[str]) -> str:
    return "\n".join(f"  {line}" for line in lines)
