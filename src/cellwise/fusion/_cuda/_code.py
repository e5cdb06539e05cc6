"""The C++ of a graph that is the same for every layout: a function for each of its launches."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..._model._dtypes import COMPLEX
from ..._model._scratch import aligned
from ..._model._shapes import Form
from ..._symbolic import Program, machine_type
from ..._symbolic._flow_lowering import lower_graph
from ..._symbolic._graph import Graph
from ..._symbolic._machine import LENGTH, KernelUse
from ..._symbolic._printing import expression
from ...backends.cuda import _shared
from ._analysis import aliases, shared_first, sums_of, too_long_to_copy
from ._frame import TYPES, Frame, Place
from ._kernels import NOT_INLINED, suits_a_thread
from ._pieces import Piece, written
from ._sharing import shared_work
from ._statements import Listing, Statements, Value

MOST_THREAD_BYTES = 3 << 10
"""For a thread's cells and frame, so that the driver reserves less than a gigabyte for them."""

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
    """Defines ``fused(scratch, work, lengths..., inputs..., arrays..., results...)``.

    That returns whether the cell has failed. Only a team has ``work``.
    """

    text: str
    lengths: tuple[int, ...]
    """The lengths of the loops. They are arguments, so that one kernel serves every length."""
    inputs: dict[int, str]
    """The inputs that it reads as flat arrays, and the machine type in which it takes each."""
    arrays: tuple[int, ...]
    """The arrays that it loads from, stores in or adds to, numbered as the program's are."""
    results: dict[int, str]
    """The results that it writes as flat arrays, and the computing type of each."""
    kernels: list[KernelUse]
    frame_bytes: int
    length: int
    work_bytes: int | None
    """If a team runs it, the shared memory for its frame and its kernels' scratch."""


class Code(NamedTuple):
    prologue: Function | None
    """It runs first, once. Its frame is the scratch, where the body finds what it made."""
    body: Function
    in_place: frozenset[int]
    """The inputs of which no thread makes a copy."""
    scratch: dict[int, Form]
    """The arrays that each cell has to itself while it runs."""
    sums: dict[int, bool]
    """The arrays that cells add to, and whether any does so at a computed index."""


@functools.lru_cache(maxsize=64)
def code_for(graph: Graph, shared: frozenset[int]) -> Code:
    program = shared_first(lower_graph(graph, shared))
    large = [
        x for x in program.instructions if x.op == "kernel" and not suits_a_thread(x.values[0])
    ]
    team_first, team_each = (any(x.varying == varying for x in large) for varying in (False, True))
    code = _code(graph, shared, program, team_first, team_each)
    if not team_each and cell_bytes(graph, code) + code.body.frame_bytes > MOST_THREAD_BYTES:
        return _code(graph, shared, program, team_first, True)
    return code


def cell_bytes(graph: Graph, code: Code) -> int:
    """The bytes in a cell of the inputs and results that the batch driver copies."""
    operands, results, body = graph.operands, graph.results, code.body
    cells = [
        *(operands[i] for i in body.inputs if i not in code.in_place),
        *(results[i] for i in body.results),
    ]
    types = ((shape, x if x in COMPLEX else machine_type(x)) for shape, x in cells)
    return _shared.most_bytes(types, 0)


def _code(
    graph: Graph, shared: frozenset[int], program: Program, team_first: bool, team_each: bool
) -> Code:
    """The flags say whether a team runs the prologue, and the body."""
    in_place = shared.union(too_long_to_copy(graph, program))
    pointers = {f"x{i}" for i in range(len(graph.operands)) if i not in in_place}
    listing = _listing(program, [*graph.operands, *graph.results, *program.scratch], pointers)
    code, values = listing.code, listing.values
    needless = {*values, *aliases(program)}
    work = [i for i, x in enumerate(code) if i not in needless and x.op != "result"]
    once, joined = shared_work(code, work)
    each = sorted(set(work).difference(once))

    outputs: dict[int, list[int]] = defaultdict(list)
    for array, _, value in program.outputs:
        outputs[array].append(value)
    stored = {value: math.inf for cell in outputs.values() for value in cell}
    last_use = {arg: float(i) for i in each for arg in code[i].args} | stored
    # The "repeat" of a loop does not list the shared work that has been moved out of it.
    last_use |= {i: math.inf for i in each if i in last_use and not code[i].varying}

    prologue, scratch = None, Frame("once")
    if once or joined:
        kept = dict.fromkeys(last_use, math.inf)
        last_in_prologue = {arg: i for i in once for arg in code[i].args} | kept
        first = Statements(listing, once, last_in_prologue, scratch, team_first)
        lines = written(first, once)
        made = (i for i in kept if i in values and code[i].op not in ("input", "literal"))
        # What its blocks make is in the scratch already.
        first.move_to_frame(joined.union(i for i in made if isinstance(values[i], str)))
        lines += [*first.take_lines(), "return false;"]
        prologue = _function(listing, first, lines, scratch, {})

    body = Statements(listing, each, last_use, Frame("own"), team_each)
    lines = written(body, each)
    failed = outputs.pop(len(graph.results), None)
    ending = [f"const bool failed = {values[failed[0]] if failed else 0} != 0;"]
    body.reads.update(failed or ())
    for array, cell in outputs.items():
        body.copy(cell, Place(f"y{array}", 0))
        ending += [f"if (failed) cuda::blank<{len(cell)}>(y{array});"] * (failed is not None)
    lines += [*body.take_lines(), *ending, "return failed;"]
    results = {array: _computing_type(graph.results[array].dtype) for array in outputs}
    return Code(
        prologue,
        _function(listing, body, lines, scratch, results),
        in_place,
        dict(enumerate(program.scratch, len(graph.operands) + len(graph.results))),
        sums_of(graph, program),
    )


def _listing(program: Program, forms: Sequence[Form], pointers: set[str]) -> Listing:
    lengths: dict[int, str] = {}
    values: dict[int, Value] = {i: Place(f"x{array}", part) for array, part, i in program.inputs}
    for i, x in enumerate(program.instructions):
        if x.op == "loop" or (x.op == "literal" and x.slot == LENGTH):
            name = lengths.setdefault(int(x.values[0]), f"n{len(lengths)}")
        if x.op == "literal":
            type = TYPES[x.type]
            values[i] = f"{type}({name})" if x.slot == LENGTH else expression(x, (), type)
    parts = [1 + (form.dtype in COMPLEX) for form in forms]
    return Listing(program.instructions, values, parts, lengths, pointers)


def _computing_type(dtype: str) -> str:
    return dtype if dtype in COMPLEX or dtype == "bool" else machine_type(dtype)


def _function(
    listing: Listing,
    statements: Statements,
    main: Sequence[str | Piece],
    scratch: Frame,
    results: dict[int, str],
) -> Function:
    read = (listing.code[value] for value in statements.reads)
    inputs = dict(sorted((x.slot, x.type) for x in read if x.op == "input"))
    kernels, frame, arrays = statements.kernels, statements.frame, tuple(sorted(statements.arrays))
    definitions = [*statements.indexer.declarations(), *kernels.definitions()]
    lines, team, work_bytes = scratch.declared_at("scratch"), statements.team, kernels.scratch_bytes
    if frame is not scratch and team:
        lines += frame.declared_at(f"work + {work_bytes}")
        work_bytes += aligned(frame.bytes)
    elif frame is not scratch:
        lines += frame.declared_locally()
    given = ["work"] * team + [*listing.lengths.values()]
    given += [*(f"x{i}" for i in inputs), *(f"a{i}" for i in arrays)]
    seen = dict.fromkeys([*given, *scratch.arrays, *frame.arrays])
    for i, line in enumerate(main):
        if isinstance(line, str):
            lines.append(line)
            continue
        body = _indented(line.lines)
        words = set(re.findall(r"\w+", body))
        used = [name for name in seen if name in words]
        taken = ", ".join(f"const auto {name}" for name in used)
        definitions += [f"{NOT_INLINED} void piece{i}({taken}) {{", body, "}"]
        lines.append(f"piece{i}({', '.join(used)});")
    parameters = [*(f"const auto {name}" for name in given), *(f"auto* y{i}" for i in results)]
    text = _TEXT.format(
        includes="\n".join(kernels.includes()),
        definitions="\n".join(definitions),
        parameters=", ".join(["char* scratch", *parameters]),
        body=_indented(lines),
    )
    sizes = frame.bytes, statements.length, work_bytes if team else None
    return Function(text, tuple(listing.lengths), inputs, arrays, results, kernels.uses, *sizes)


def _indented(lines: Sequence[str]) -> str:
    depth, shifted = 1, []
    for line in lines:
        depth -= line == "}"
        shifted.append("  " * depth + line)
        depth += line.endswith("{")
    return "\n".join(shifted)
