"""The source of a kernel for the CPU, and the choice of how it fills the SIMD lanes."""

import math
import re

from .. import _dtypes
from ._passes import Program, Slot
from ._source import LINALG, api_type, numbered, shared_source, value_type, view_type
from ._text import code_of, outline_of, words

_MOST_WIDE_ELEMENTS = 1024  # Each takes a whole vector of the stack.

_BRANCHES = {"if", "?", "while"}
# Compilers do not vectorise calls of these.
_COSTLY = {*LINALG, "exp", "expm1", "log", "log1p", "tanh", "sin", "cos"}
_COSTLY |= {f"{name}f" for name in _COSTLY}
# With any of these, code could have a side effect, or tell a wide `T` from a scalar.
_OPAQUE = {"tid", "static", "extern", "thread_local", "volatile", "asm", "printf", "atomic_add"}
_OPAQUE |= {"sizeof", "alignof", "decltype", "typeid", "requires", "template", "union", "include"}
_OPAQUE |= {"reinterpret_cast", "const_cast", "new"}
_POINTER_CAST = re.compile(r"[*&]\s*(?:const\s*)?[)>]")
# What a header may hold, once blocks are cut to @: macros, constants, types and functions.
_STATELESS = re.compile(
    r"(?>\s*(?:#.*|(?:inline\s+)?(?:constexpr|const|using|typedef)\b[^;*()]*(?:=[^;]*)?;"
    r"|(?:struct|enum)[\w\s]*@\s*;|[^;=@()]*\([^;@]*\)\s*@|;))*\s*"
)

_ENTRY = """
namespace cw::snippet {{

{types}

CW_OUTLINED static void tile(const SnippetWork& work) {{
  run_tile<{numbered}>(
      work, [](long long tid, auto&... x) CW_LAMBDA {{ cw_run(tid, x...); }},
      {operands});
}}

extern "C" __attribute__((visibility("default")))
const cellwise::SnippetEntry cellwise_snippet = {{tile, kLanes, {borrows}}};

}}
"""


def access(program: Program, slot: Slot) -> str:
    """The name of the slot's `Access` in cpu/snippet.hpp."""
    if slot.parameter.whole:
        return f"whole_{'write' if slot.role == 'own' else slot.role}"
    if slot.role == "sum":
        return "sum"
    if _dtypes.real_of(slot.computed) == _dtypes.real_of(program.computing_type):
        return "gather" if slot.role == "read" else "scatter"
    return "load" if slot.role == "read" else "store"


def is_numbered(program: Program) -> bool:
    return program.checked or "tid" in program.definition.mentions("cpu", program.backward)


def _is_pure(program: Program) -> bool:
    """Whether running a cell has no effect but its results, whatever `T` is."""
    definition, backward = program.definition, program.backward
    mentioned = definition.mentions("cpu", backward)
    return (
        all(slot.role == "read" for slot in program.slots if slot.parameter.whole)
        and mentioned.isdisjoint(_OPAQUE)
        and not any(word.startswith("__") for word in mentioned)
        and not any(_POINTER_CAST.search(code_of(x)) for x in definition.texts("cpu", backward))
        and all(_has_no_state(f.header) for f, _ in definition.parts("cpu", backward))
    )


def _has_no_state(header: str) -> bool:
    return _STATELESS.fullmatch(outline_of(code_of(header))) is not None


def suits_wide(program: Program) -> bool:
    """Whether to try a wide `T`, rather than leave a loop over the cells to the vectoriser.

    The vectoriser compiles sooner and blends short branches, but gives up on inner loops and calls.
    """
    cells = [slot for slot in program.slots if not slot.parameter.whole]
    if program.checked or program.computing_type in _dtypes.COMPLEX or not _is_pure(program):
        return False
    if any(s.parameter.pinned or math.prod(s.cell_shape) > _MOST_WIDE_ELEMENTS for s in cells):
        return False
    parts = program.definition.parts("cpu", program.backward)
    if any("auto" in words(function.header) for function, _ in parts):
        return False  # An overload for `auto` could be chosen in place of one for float.
    mentioned = program.definition.mentions("cpu", program.backward)
    loops = "for" in mentioned or any(slot.cell_shape for slot in cells)
    return not mentioned.isdisjoint(_COSTLY) or (loops and mentioned.isdisjoint(_BRANCHES))


def _operand(program: Program, slot: Slot) -> str:
    if slot.parameter.whole:
        return f"AsWhole<{view_type(slot)}, {len(slot.parameter.axes)}>"
    in_memory = access(program, slot) in ("load", "store")
    arguments = [
        str(slot.role != "read").lower(),
        *[api_type(slot.stored)] * in_memory,
        value_type(slot),
        *map(str, slot.cell_shape),
    ]
    return f"{'InMemory' if in_memory else 'InLanes'}<{', '.join(arguments)}>"


def source(program: Program) -> str:
    slots = list(enumerate(program.slots))
    # A cell that is written in place may have to be read again, by the lanes that dropped out.
    lent = [n for n, s in slots if s.role == "read" or (s.role == "write" and s.source is None)]
    entry = _ENTRY.format(
        types="\n".join(f"using Operand{n} = {_operand(program, slot)};" for n, slot in slots),
        numbered=str(is_numbered(program)).lower(),
        operands=",\n      ".join(f"Operand{n}{{work.operand[{n}], {n}}}" for n, _ in slots),
        borrows=" | ".join(f"1ull * Operand{n}::kBorrows << {n}" for n in lent) or 0,
    )
    shared = shared_source(program, "cellwise/snippet/cpu.hpp")
    return numbered(f"#define CW_PURE {_is_pure(program):d}\n{shared}{entry}")
