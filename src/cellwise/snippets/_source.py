"""The part of a kernel's source that both devices share, and errors in compiling it."""

import re

from .._model import _dtypes
from .._model._dtypes import C_TYPES
from .._model._errors import CompileError
from .._runtime._compiler import why_too_large
from ._definition import Definition
from ._passes import Program, Slot
from ._struct import RESUME, Struct, cell_type, element_type, pasted
from ._text import left_open

_PLACE = re.compile(r"(\w+)\.(\w*snippet|header)[:(](\d+)")

_SOURCE = """\
#define CW_REAL {real}
#define CW_CHECKED {checked:d}
#define CW_REPORTS {reports:d}
#define CW_USES_LINALG {linalg:d}
{includes}

using namespace cw::math;
#if CW_WIDE
using T = cw::snippet::Wide<CW_REAL>;
using cw_real = T;
#else
using T = {value};
using cw_real = CW_REAL;
#endif

#define cw cw::api
{functions}

CW_FN void cw_run(long long tid{parameters}) {{
{body}
}}
#undef cw
"""


def api_type(dtype: str) -> str:
    """The C++ type of a dtype, for code outside the user's."""
    return C_TYPES[dtype].replace("cw::Complex", "cw::api::Complex")


def value_type(slot: Slot) -> str:
    """The type of the elements that a snippet sees. Only cells are ever wide."""
    x = slot.parameter
    return api_type(slot.computed) if x.pinned or x.whole else element_type(x)


def view_type(slot: Slot) -> str:
    """The type in snippet/whole.hpp of a whole array."""
    stored, rank = api_type(slot.stored), len(slot.parameter.axes)
    if slot.role == "read":
        return f"cw::snippet::Readable<{stored}, {value_type(slot)}, {rank}>"
    if slot.role == "write":
        return f"cw::snippet::Writable<{stored}, {rank}>"
    return f"cw::snippet::Adjoint<{stored}, {rank}, {str(slot.role == 'own').lower()}>"


def shared_source(program: Program, driver: str) -> str:
    """Define ``cw_run(tid, operands...)``. `driver` is the header with the device's loops."""
    definition, device = program.definition, program.device
    kernels = [x.kernel for x in definition.kernels(device, program.backward) if x.kernel]
    families = sorted({f"cellwise/snippet/linalg/{kernel.family}.hpp" for kernel in kernels})

    parts, labels = definition.parts(device, program.backward), _labels(program)
    own_headers = {f.header: label for f, label in labels.items() if f.header}
    functions = [pasted(text, f"{label}.header") for text, label in own_headers.items()]
    for function in labels:
        fields = [field for owner, field in parts if owner is function]
        functions.append(Struct(function, device, fields, labels).text(function is not definition))
    return _SOURCE.format(
        real=C_TYPES[_dtypes.real_of(program.computing_type)],
        checked=program.checked,
        reports=program.reports,
        linalg=bool(families),
        includes="\n".join(f'#include "{header}"' for header in (driver, *families)),
        value=api_type(program.computing_type),
        functions="\n\n".join(functions),
        parameters="".join(f", auto& {slot.name}" for slot in program.slots),
        body="\n".join(f"  {line}" for line in _body(program, labels[definition])),
    )


def numbered(source: str) -> str:
    """Give the generated lines their numbers again after each piece of the user's."""
    lines = enumerate(source.split("\n"), 2)
    return "\n".join(f'#line {n} "generated"' if line == RESUME else line for n, line in lines)


def _labels(program: Program) -> dict[Definition, str]:
    """A distinct identifier for each function, callees first."""
    labels: dict[Definition, str] = {}
    ordered: dict[Definition, None] = {}
    needed = dict(program.definition.parts(program.device, program.backward))

    def visit(function: Definition) -> None:
        if function in needed and function not in ordered:
            for used in function.uses:
                visit(used)
            ordered[function] = None

    visit(program.definition)
    for function in ordered:
        label = re.sub(r"[^A-Za-z0-9]+", "_", function.name).strip("_")
        while label in labels.values():
            label += "_2"
        labels[function] = label
    return labels


def _body(program: Program, label: str) -> list[str]:
    definition = program.definition
    inputs, outputs = definition.inputs, definition.outputs
    lines = [f"{x.name} = cw_old_{x.name};" for x in inputs if x.mutable and not x.whole]
    names = [x.name for x in inputs + outputs]
    if program.backward:
        names += [f"adj_{x.name}" for x in inputs + outputs if x.has_adjoint]
        if not definition.keeps_results(program.device):
            shapes = zip(outputs, program.result_shapes, strict=True)
            lines += [f"{cell_type(x, shape)} {x.name}{{}};" for x, shape in shapes]
    member = "cw_backward" if program.backward else "cw_snippet"
    return [*lines, f"cw_struct_{label}{{tid}}.{member}({', '.join(names)});"]


def _why_unclosed(program: Program) -> str | None:
    """A text that is left open breaks the generated code after it, which the compiler blames."""
    for function, name in program.definition.parts(program.device, program.backward):
        texts = {"header": function.header, name: getattr(function.code[program.device], name)}
        for field, text in texts.items():
            if (found := left_open(text or "")) is not None:
                number, fault = found
                line = text.split("\n")[number - 1].strip()
                return f"line {number} of the {field} of {function.name} {fault}:\n    {line}"
    return None


def compile_error(program: Program, log: str) -> CompileError:
    """Put the user's line that a compiler's message is about in front of that message."""
    functions = {label: function for function, label in _labels(program).items()}
    lines = log.splitlines()
    first_error = next((n for n, line in enumerate(lines) if "error" in line), 0)
    # An error within a header names the user's line shortly before it (GCC) or after it.
    nearby = [*lines[first_error::-1], *lines[first_error:]] if lines else []
    places = (found for line in nearby for found in _PLACE.finditer(line) if found[1] in functions)
    place, summary = next(places, None), "the generated code does not compile"
    if (too_large := why_too_large(log)) is not None:
        summary = too_large
    elif (place is None or "expected" in log) and (unclosed := _why_unclosed(program)):
        summary = unclosed
    elif place is not None:
        function, field = functions[place[1]], place[2]
        owner = function if field == "header" else function.code[program.device]
        text = (getattr(owner, field, "") or " ").rstrip().split("\n")
        number = max(min(int(place[3]), len(text)), 1)
        summary = (
            f"line {number} of the {field} of {function.name} does not compile:\n"
            f"    {text[number - 1].strip()}"
        )
    return CompileError(f"{program.definition.name}: {summary}\n\n{log[:20000]}")
