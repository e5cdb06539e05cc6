"""The source of a kernel for the CPU, and the choice of how it fills the SIMD lanes."""

import math
import re

from .._model import _dtypes
from ._passes import Program, Slot
from ._source import api_type, numbered, shared_source, value_type, view_type
from ._text import code_of, outline_of, words

_MOST_WIDE_ELEMENTS = 1024  # Each takes a whole vector of the stack.

_BRANCHES = {"if", "?", "while"}
# Compilers do not vectorise calls of these, and snippet/wide_math.hpp has them for packs.
_COSTLY = {"exp", "expm1", "log", "log1p", "log2", "log10", "pow", "cbrt", "erf", "erfc", "atan2"}
_COSTLY |= {f"{a}{name}{h}" for name in ("sin", "cos", "tan") for a in ("", "a") for h in ("", "h")}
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
const cellwise::SnippetEntry cellwise_snippet = {{tile, kLanes, CW_WIDE, {borrows}}};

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


def _why_impure(program: Program) -> str | None:
    """Why running a cell might have an effect besides its results, or depend on what `T` is."""
    definition, backward = program.definition, program.backward
    if written := [s.name for s in program.slots if s.parameter.whole and s.role != "read"]:
        return f"it writes the whole array {written[0]}"
    mentioned = definition.mentions("cpu", backward)
    if opaque := sorted(word for word in mentioned if word in _OPAQUE or word.startswith("__")):
        return f"it has the word {opaque[0]}"
    if any(_POINTER_CAST.search(code_of(text)) for text in definition.texts("cpu", backward)):
        return "it may cast a pointer or a reference"
    for function, _ in definition.parts("cpu", backward):
        if not _STATELESS.fullmatch(outline_of(code_of(function.header))):
            return f"the header of {function.name} may hold a variable"
    return None


def why_not_wide(program: Program) -> str | None:
    """Why to leave a loop over the cells to the vectoriser, rather than try a wide `T`.

    The vectoriser compiles sooner and blends short branches, but gives up on inner loops and calls.
    """
    definition, cells = program.definition, [x for x in program.slots if not x.parameter.whole]
    if program.checked or program.computing_type in _dtypes.COMPLEX:
        return "the call is checked" if program.checked else "T is complex"
    if (reason := _why_impure(program)) is not None:
        return reason
    for slot in cells:
        if slot.parameter.pinned:
            return f"the cell {slot.parameter.name} is pinned to {slot.parameter.kind}"
        if math.prod(slot.cell_shape) > _MOST_WIDE_ELEMENTS:
            return f"the cell {slot.parameter.name} has over {_MOST_WIDE_ELEMENTS} elements"
    for function, _ in definition.parts("cpu", program.backward):
        if "auto" in words(function.header):  # It could be chosen over an overload for float.
            return f"the header of {function.name} has the word auto"
    mentioned = definition.mentions("cpu", program.backward)
    if mentioned & _COSTLY or definition.kernels("cpu", program.backward):
        return None
    if branches := sorted(mentioned & _BRANCHES):
        return f"it branches with {branches[0]}, and calls nothing that would pay for that"
    loops = "for" in mentioned or any(slot.cell_shape for slot in cells)
    return None if loops else "it has no loop, array or costly call, which suits such a loop"


def _operand(program: Program, slot: Slot) -> str:
    if slot.parameter.whole:
        return f"AsWhole<{view_type(slot)}, {len(slot.parameter.axes)}>"
    in_memory = access(program, slot) in ("load", "store")
    types = [*[api_type(slot.stored)] * in_memory, value_type(slot)]
    arguments = [str(slot.role != "read").lower(), *types, *map(str, slot.cell_shape)]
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
    return numbered(f"#define CW_PURE {_why_impure(program) is None:d}\n{shared}{entry}")
