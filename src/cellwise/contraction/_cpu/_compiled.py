"""An epilogue as one compiled routine, which takes the place of all its instructions."""

import ctypes
import functools

from ..._model._dtypes import ITEM_BYTES
from ..._runtime import _compiler
from ..._runtime._extension import core
from ..._symbolic import Program
from ..._symbolic._machine import TRANSCENDENTAL
from ..._symbolic._printing import VECTOR_TYPES, expression, vector_aliases

# Compiling takes about a second. A result with fewer elements would take hundreds of calls to repay
# that, and so would an epilogue with fewer instructions.
LEAST_ELEMENTS, _LEAST_INSTRUCTIONS = 2**20, 3

_SOURCE = """\
#include "cellwise/simd/instructions.hpp"
#include "cellwise/simd/stream.hpp"
namespace cw::elementwise {{
extern "C" __attribute__((visibility("default"), flatten))
void epilogue(const void*, const cellwise::Stream* registers, Index count) {{
  {ports}
  Index i = 0;
  {loops}
}}
}}
"""
_LOOP = """\
if ({applies}) {{
    {aliases}
    {before}
    for (; (i + {vectors} - 1) * {lanes} < count; i += {vectors}) {{
      {body}
    }}
  }}"""


def source(program: Program, vector_bytes: int) -> str:
    """The registers are numbered as `_registers.assemble` does: inputs, outputs, uniforms."""
    code, inputs, outputs, _ = program
    widths = {ITEM_BYTES[x.type] for x in code}
    lanes, ports = vector_bytes // min(widths), [port.value for port in inputs + outputs]
    uniforms = [i for i, x in enumerate(code) if x.op in ("constant", "literal")]

    def address(port: int) -> str:
        vectors = ITEM_BYTES[code[ports[port]].type] // min(widths)
        return f"port{port}.data + i * {vectors} * port{port}.step"

    before = [
        f"const auto v{i} = get_uniform<{VECTOR_TYPES[code[i].type]}>(registers[{register}].data);"
        for register, i in enumerate(uniforms, len(ports))
    ]
    body = [
        f"const auto v{x.value} = get<{VECTOR_TYPES[code[x.value].type]}>({address(i)});"
        for i, x in enumerate(inputs)
    ]
    for position, x in enumerate(code):
        if x.args:
            value = expression(x, [f"v{arg}" for arg in x.args], VECTOR_TYPES[x.type])
            body.append(f"const auto v{position} = {value};")
    body += [f"put({address(i)}, v{x.value});" for i, x in enumerate(outputs, len(inputs))]

    # Two vectors at a time hide the latency of long chains. Mixed widths are in pairs already.
    in_pairs = len(widths) == 1 and any(x.op in TRANSCENDENTAL for x in code)
    # The parts of complex cells take turns, and so a port's vectors may lie apart.
    adjacent = " && ".join(f"port{i}.step == kVectorBytes" for i in range(len(ports)))
    loops = [
        _LOOP.format(
            applies=adjacent if vectors > 1 else "true",
            aliases=vector_aliases(vectors * lanes, vector_bytes),
            before="\n    ".join(before),
            vectors=vectors,
            lanes=lanes,
            body="\n      ".join(body),
        )
        for vectors in ((2, 1) if in_pairs else (1,))
    ]
    own = (f"const auto port{i} = registers[{i}];" for i in range(len(ports)))
    return _SOURCE.format(ports="\n  ".join(own), loops="\n  ".join(loops))


def library(program: Program) -> str:
    """The path of its routine for the current instruction set, or "" if it is to be interpreted."""
    is_short = sum(bool(x.args) for x in program.instructions) < _LEAST_INSTRUCTIONS
    if is_short or _compiler.why_interpreted() is not None:
        return ""
    return _library(source(program, core.vector_bytes()), core.current_isa())


@functools.lru_cache(maxsize=256)
def _library(text: str, isa: str) -> str:
    try:
        path = str(_compiler.vector_library(text, isa))
        ctypes.CDLL(path)
    except (OSError, RuntimeError):  # As on a full disk. The interpreter gives the same bits.
        return ""
    return path
