"""The C++ of a program's compiled stages. Each is a function on one group of lanes of the frame."""

import os
from collections.abc import Generator, Iterator, Sequence

from ..._model._dtypes import C_TYPES, ITEM_BYTES
from ..._symbolic import Program
from ..._symbolic._machine import TRANSCENDENTAL, Instruction, KernelUse
from ..._symbolic._printing import expression, literal
from ._frame import Frame
from ._stages import Stage

_TYPES = {"float32": "F", "float64": "D", "int64": "I"}
# Further calls of long functions share one copy of each, which is quicker to compile.
_MOST_INLINED = 12

_SOURCE = """\
{includes}
namespace cw::elementwise {{
{stages}}}
"""
_OUTLINED = "CW_OUTLINED auto outlined_{0}(auto... x) {{ return {0}(x...); }}"
_STAGE = """\
extern "C" __attribute__((visibility("default"), flatten))
bool stage{number}(char* __restrict frame, Index first) {{
  using F = {single};
  using D = {double};
  using I = Integers<{lanes}>;
  char *const narrow = frame + 4 * first, *const wide = frame + 8 * first;
  bool ordinary = true;
{body}
  return ordinary;
}}
"""


class Source:
    def __init__(self, program: Program, stages: Sequence[Stage], frame: Frame) -> None:
        self._code, self._frame, self._long_calls = program.instructions, frame, 0
        self._families: dict[str, None] = {}
        self._outlined: dict[str, None] = {}
        self.groups = [self._group(stage) for stage in stages]
        """The lanes that the function of each stage takes."""
        texts = [self._stage(i, stage) for i, stage in enumerate(stages) if stage.compiled]
        texts[:0] = (_OUTLINED.format(op) for op in self._outlined)
        headers = ["simd/instructions", *self._families]
        includes = "\n".join(f'#include "cellwise/{header}.hpp"' for header in headers)
        self.text = _SOURCE.format(includes=includes, stages="\n".join(texts)) if texts else ""

    def _group(self, stage: Stage) -> int:
        """Two vectors at a time hide the latency of long chains, but need twice the registers."""
        if os.environ.get("PAIR") and not self._frame.mixed:
            return self._frame.granule
        return self._frame.vector_lanes

    def _stage(self, number: int, stage: Stage) -> str:
        lanes, frame = self.groups[number], self._frame
        names: dict[int, str] = {}
        lines = [line for position in stage.positions for line in self._lines(position, names)]
        paired = lanes > frame.vector_lanes
        return _STAGE.format(
            number=number,
            single="Paired<float>" if paired else "Pack<float>",
            double="Paired<double>" if paired or frame.mixed else "Pack<double>",
            lanes=lanes,
            body="\n".join(f"  {line}" for line in lines),
        )

    def _address(self, value: int) -> str:
        register = self._frame.register[value]
        base = "narrow" if ITEM_BYTES[self._code[value].type] == 4 else "wide"
        base = "frame" if self._frame.is_uniform(register) else base
        return f"{base} + {self._frame.offsets[register]}"

    def _read(self, value: int, names: dict[int, str]) -> str:
        """What an earlier stage made is loaded at each use, and so takes no register between."""
        x = self._code[value]
        if value in names or x.op == "literal":
            return names.get(value) or expression(x, (), _TYPES[x.type])
        return f"{'get' if x.varying else 'get_uniform'}<{_TYPES[x.type]}>({self._address(value)})"

    def _lines(self, position: int, names: dict[int, str]) -> Iterator[str]:
        x = self._code[position]
        type, args = _TYPES[x.type], [self._read(arg, names) for arg in x.args]
        if x.op == "kernel":
            made = dict(enumerate((yield from self._kernel(position, x, args)), position + 1))
        else:
            self._long_calls += x.op in TRANSCENDENTAL
            if x.op in TRANSCENDENTAL and self._long_calls > _MOST_INLINED:
                self._outlined[x.op] = None
                text = f"outlined_{x.op}({', '.join(args)})"
            else:
                text = expression(x, args, type)
            yield f"const {type} v{position} = {text};"
            made = {position: f"v{position}"}
        names.update(made)
        for value, name in made.items():
            if not self._frame.is_local(self._frame.register[value]):
                yield f"put({self._address(value)}, {name});"

    def _kernel(
        self, position: int, x: Instruction, args: list[str]
    ) -> Generator[str, None, list[str]]:
        """The compiler sees that calls on one matrix factor it alike, and does so once."""
        use: KernelUse = x.values[0]
        kernel, type = use.kernel, _TYPES[x.type]
        self._families[kernel.family] = None
        columns = use.sizes[kernel.sizes.index(kernel.columns)] if kernel.columns else 1
        sizes = use.sizes[:1] if kernel.inlined == "attempt" else use.sizes
        given = use.split(args)[: use.inputs]
        counts = [count // columns for count, _ in use.operands[use.inputs :]]
        options = ", ".join(literal(option, "float64") for option in use.options or [0])
        yield f"const double options{position}[] = {{{options}}};"
        for column in range(columns):
            arrays = [f"k{position}_{column}_{i}" for i in range(len(use.operands))]
            for i, numbers in enumerate(given):
                own = numbers[column::columns] if i else numbers
                yield f"{type} {arrays[i]}[] = {{{', '.join(own)}}};"
            for array, count in zip(arrays[use.inputs :], counts, strict=True):
                yield f"{type} {array}[{count}];"
            cell = f"cell{position}_{column}"
            yield f"Cell {cell}{{{{{', '.join(arrays)}}}, options{position}, {{}}}};"
            constants = "".join(f", Const<{size}>{{}}" for size in sizes)
            yield f"ordinary &= !any({kernel.name}::{kernel.inlined}<{type}>({cell}{constants}));"
        results = [
            f"k{position}_{column}_{i}[{element}]"
            for i, count in enumerate(counts, use.inputs)
            for element in range(count)
            for column in range(columns)
        ]
        return [*results, f"{type}({C_TYPES[x.type]}(0))"]
