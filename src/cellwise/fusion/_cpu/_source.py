"""The C++ of a program's compiled stages. Each is a function on one group of lanes of the frame."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._model._dtypes import COMPLEX, ITEM_BYTES
from ..._symbolic import Program
from ..._symbolic._machine import LENGTH, TRANSCENDENTAL, Instruction, KernelUse
from ..._symbolic._printing import VECTOR_TYPES, expression, literal, vector_aliases
from ._frame import Frame
from ._stages import OF_CORE, Stage, gains_from_pairs, length, time_of
from ._zeros import factors_to_test, leaves_out

# Further calls of long functions share one copy of each, which is quicker to compile.
_MOST_INLINED = 12
# After so many reads, a number in the frame is loaded anew. The compiler would rather keep it, and
# for lack of registers copy it to the stack.
_READS_IN_REGISTERS = 80
_LINE, _MOST_FETCHED = 64, 128  # The bytes of a cache line, and the lines for one group.
_MOST_PAIRED = 2000  # Pairs double the time to compile.
# Loops and accesses leave stages so short that a call for each group would take most of the time.
_LONGEST_SWEEP = 150
# The time of GCC's combiner soars with a long chain of `ordinary &=`. After so many kernels in a
# stage, an empty asm statement cuts the chain at each.
_MOST_CHAINED = 4

_SOURCE = """\
#define CW_SHARED CW_FN
{includes}
namespace cw::elementwise {{
{stages}}}
"""
_OUTLINED = "CW_OUTLINED auto outlined_{0}(auto... x) {{ return {0}(x...); }}"
_STAGE = """\
extern "C" __attribute__((visibility("default"), flatten))
bool stage{number}(char* frame, Index first, const char* const* ahead) {{
  {aliases}
  char *narrow = frame + 4 * first, *wide = frame + 8 * first;
  bool ordinary = true;
{body}
  return ordinary;
}}
"""
_SWEEP = """\
extern "C" __attribute__((visibility("default"), flatten))
bool stage{number}(char* frame, Index count, const char* const*) {{
  {aliases}
  bool ordinary = true;
  for (Index first = 0; first < count; first += {lanes}) {{
    char *narrow = frame + 4 * first, *wide = frame + 8 * first;
{body}
  }}
  return ordinary;
}}
"""


class Source:
    """`moved` has the bytes of a cell, by the number of each array that a stage may prefetch."""

    def __init__(
        self, program: Program, stages: Sequence[Stage], frame: Frame, moved: Mapping[int, int]
    ) -> None:
        self.code, self.frame, self._long_calls = program.instructions, frame, 0
        self.headers = {"simd/instructions": None}
        self._outlined: dict[str, None] = {}
        own = (self.code[i] for stage in stages if stage.compiled for i in stage.positions)
        self._is_short = sum(map(length, own)) <= _MOST_PAIRED
        self.groups = [self._group(stage) for stage in stages]
        """The lanes that the function of each stage takes."""
        self._fetching = self._fetching_stage(stages, sum(moved.values())) if moved else None
        self._moved = moved
        self.fetched = [] if self._fetching is None else [*moved]
        """The arrays whose next cells that stage prefetches. The core does so for any others."""
        cut = any(x.op in OF_CORE for x in self.code)
        self.sweeps = {i for i, stage in enumerate(stages) if cut and self._can_sweep(i, stage)}
        """The stages whose functions loop over the whole block."""
        texts = [self._stage(i, stage) for i, stage in enumerate(stages) if stage.compiled]
        texts[:0] = (_OUTLINED.format(op) for op in self._outlined)
        includes = "\n".join(f'#include "cellwise/{header}.hpp"' for header in self.headers)
        self.text = _SOURCE.format(includes=includes, stages="\n".join(texts)) if texts else ""

    def _group(self, stage: Stage) -> int:
        code, frame = self.code, self.frame
        pairs = self._is_short and not frame.mixed and gains_from_pairs(stage, code)
        return frame.granule if pairs else frame.vector_lanes

    def _can_sweep(self, number: int, stage: Stage) -> bool:
        time = sum(time_of(self.code[i]) for i in stage.positions)
        return number != self._fetching and time <= _LONGEST_SWEEP

    def _fetching_stage(self, stages: Sequence[Stage], cell_bytes: int) -> int | None:
        """The stage that prefetches: one that takes most of the time. The core could do it only
        between calls, and then for so many lines at once that the processor would stall."""
        times = [sum(time_of(self.code[i]) for i in stage.positions) for stage in stages]
        for i, stage in enumerate(stages):
            few = cell_bytes * self.groups[i] <= _MOST_FETCHED * _LINE
            if stage.compiled and few and 2 * times[i] > sum(times):
                return i
        return None

    def _stage(self, number: int, stage: Stage) -> str:
        lanes, body = self.groups[number], _Body(self, stage)
        fetches = [
            f"__builtin_prefetch(ahead[{i}] + first * {size} + {at});"
            for i, size in enumerate(self._moved.values() if number == self._fetching else ())
            for at in range(0, size * lanes, _LINE)
        ]
        times = np.cumsum([0, *(time_of(self.code[i]) for i in stage.positions)])
        shares = itertools.pairwise((times * len(fetches) // times[-1]).tolist())
        for position, (start, end) in zip(stage.positions, shares, strict=True):
            body.lines += fetches[start:end]
            body.add(position)
        body.finish()
        form, indent = (_SWEEP, "    ") if number in self.sweeps else (_STAGE, "  ")
        return form.format(
            number=number,
            lanes=lanes,
            aliases=vector_aliases(lanes, self.frame.vector_bytes),
            body="\n".join(indent + line for line in body.lines),
        )

    def expression(self, x: Instruction, args: Sequence[str]) -> str:
        if x.op == "dot from zero":
            zero = f"{VECTOR_TYPES[x.type]}(0)"
            return expression(x._replace(op="dot"), [zero, zero, *args], VECTOR_TYPES[x.type])
        self._long_calls += x.op in TRANSCENDENTAL
        if x.op in TRANSCENDENTAL and self._long_calls > _MOST_INLINED:
            self._outlined[x.op] = None
            return f"outlined_{x.op}({', '.join(args)})"
        return expression(x, args, VECTOR_TYPES[x.type])


class _Place(NamedTuple):
    """Where a value is in memory: `form`, with `number` in the place of its ``{}``."""

    form: str
    number: int

    def __str__(self) -> str:
        return self.form.format(self.number)


class _Body:
    """The statements of one stage."""

    def __init__(self, source: Source, stage: Stage) -> None:
        self._source, self._code, self._frame = source, source.code, source.frame
        self.lines: list[str] = []
        self._made: dict[int, str | _Place] = {}
        self._reads = self._kernels = 0
        self._untested = factors_to_test(self._code, stage.positions)
        self._tests = sorted({VECTOR_TYPES[self._code[i].type] for i in self._untested})
        self.lines += [f"{type} test{type} = {type}(0);" for type in self._tests]

    def finish(self) -> None:
        for value in sorted(self._untested):
            self._test(value)
        self.lines += [f"ordinary &= !any(test{type} != test{type});" for type in self._tests]

    def _test(self, value: int) -> None:
        """Add 0 times the value to a sum, which so becomes NaN unless the value is finite."""
        type = VECTOR_TYPES[self._code[value].type]
        self.lines.append(f"test{type} = fma({self._find(value)}, {type}(0), test{type});")
        self._untested.remove(value)

    def _shortened(self, x: Instruction) -> Instruction:
        """Without the vanishing terms. `expression` starts it from zero."""
        for value in sorted(self._untested.intersection(x.args)):
            self._test(value)
        return x._replace(args=x.args[2 * x.slot :], op="dot from zero")

    def add(self, position: int) -> None:
        x = self._code[position]
        x = self._shortened(x) if leaves_out(x) else x
        self._reads += len(x.args)
        if self._reads > _READS_IN_REGISTERS:
            self.lines.append("forget(frame, narrow, wide);")
            self._reads = 0
        if x.op == "kernel":
            self._keep(dict(enumerate(self._kernel(position, x), position + 1)))
        elif x.op == "assign":
            variable, source = x.args
            self._put(variable, self._find(source))
            self._made.pop(variable, None)
        elif x.op == "variable":
            self._put(position, self._find(x.args[0]))
        elif x.results:
            self._block(position, x)
        else:
            value = self._source.expression(x, [str(self._find(arg)) for arg in x.args])
            self.lines.append(f"const {VECTOR_TYPES[x.type]} v{position} = {value};")
            self._keep({position: f"v{position}"})

    def _find(self, value: int) -> str | _Place:
        """What an earlier stage made is loaded at each use, and so takes no register between."""
        x = self._code[value]
        if value in self._made or (x.op == "literal" and x.slot != LENGTH):
            return self._made.get(value) or expression(x, (), VECTOR_TYPES[x.type])
        load = f"{'get' if x.varying else 'get_uniform'}<{VECTOR_TYPES[x.type]}>"
        return _Place(f"{load}({self._base(value)} + {{}})", self._offset(value))

    def _named(self, value: int) -> str:
        """A variable, by which the compiler knows the value again."""
        if isinstance(found := self._find(value), _Place) and value not in self._made:
            self.lines.append(f"const {VECTOR_TYPES[self._code[value].type]} v{value} = {found};")
            found = self._made[value] = f"v{value}"
        return str(found)

    def _base(self, value: int) -> str:
        if self._frame.is_uniform(self._frame.register[value]):
            return "frame"
        return "narrow" if ITEM_BYTES[self._code[value].type] == 4 else "wide"

    def _offset(self, value: int) -> int:
        return self._frame.offsets[self._frame.register[value]]

    def _escapes(self, value: int) -> bool:
        return not self._frame.is_local(self._frame.register[value])

    def _keep(self, made: dict[int, str]) -> None:
        self._made.update(made)
        for value in filter(self._escapes, made):
            self._put(value, made[value])

    def _put(self, value: int, number: str | _Place) -> None:
        self.lines.append(f"put({self._base(value)} + {self._offset(value)}, {number});")

    def _subscript(self, numbers: np.ndarray, counters: str) -> str:
        """An expression in a counter for each axis. Evenly spaced numbers need no table."""
        first = int(numbers.flat[0])
        steps = [np.diff(numbers, axis=axis) for axis in range(numbers.ndim)]
        if all(step.size == 0 or (step == step.flat[0]).all() for step in steps):
            pairs = zip(steps, counters, strict=True)
            return " + ".join([str(first), *(f"{s.flat[0]} * {i}" for s, i in pairs if s.size)])
        name, extents = f"table{len(self.lines)}", "".join(f"[{n}]" for n in numbers.shape)
        listed = ", ".join(map(str, numbers.ravel().tolist()))
        self.lines.append(f"static constexpr int {name}{extents} = {{{listed}}};")
        return name + "".join(f"[{i}]" for i in counters)

    def _element(self, values: np.ndarray, counters: str) -> str:
        """One of an array of values, within loops over its axes."""
        distinct, inverse = np.unique(values, return_inverse=True)
        found = [*map(self._find, distinct.tolist())]
        if len(found) == 1:
            return str(found[0])
        places = [x for x in found if isinstance(x, _Place)]
        if len(places) < len(found) or len({x.form for x in places}) > 1:
            name, type = f"joined{len(self.lines)}", VECTOR_TYPES[self._code[distinct[0]].type]
            self.lines.append(f"const {type} {name}[] = {{{', '.join(map(str, found))}}};")
            places = [_Place(f"{name}[{{}}]", i) for i in range(len(found))]
        numbers = np.array([x.number for x in places])[inverse].reshape(values.shape)
        return places[0].form.format(self._subscript(numbers, counters))

    def _block(self, position: int, x: Instruction) -> None:
        name, args = f"block{position}", x.arguments()
        self.lines.append(f"{VECTOR_TYPES[x.type]} {name}[{x.results}];")
        if x.op == "product":
            self._source.headers["simd/product"] = None
            rows, columns, terms = x.values
            a, b = (f"[&](int k, int i) {{ return {self._element(y, 'ki')}; }}" for y in args)
            self.lines.append(f"product<{rows}, {columns}, {terms}>({a}, {b}, {name});")
        else:
            given = [self._element(column, "i") for column in args]
            self._loop(x.results, f"{name}[i] = {self._source.expression(x, given)};")
        values = x.made(position)
        self._made.update({value: _Place(f"{name}[{{}}]", i) for i, value in enumerate(values)})
        if kept := [*filter(self._escapes, values)]:
            offset = self._subscript(np.array([*map(self._offset, kept)]), "i")
            value = self._element(np.array(kept), "i")
            self._loop(len(kept), f"put({self._base(kept[0])} + {offset}, {value});")

    def _loop(self, count: int, statement: str) -> None:
        self.lines += ["#pragma GCC unroll 1", f"for (int i = 0; i < {count}; ++i) {statement}"]

    def _kernel(self, position: int, x: Instruction) -> list[str]:
        """The compiler sees that calls on one matrix factor it alike, and does so once."""
        use: KernelUse = x.values[0]
        kernel, real = use.kernel, VECTOR_TYPES[x.type]
        self._source.headers[kernel.family] = None
        types = [f"Complex<{real}>" if is_complex else real for _, is_complex in use.operands]
        columns = use.sizes[kernel.sizes.index(kernel.columns)] if kernel.columns else 1
        sizes = use.sizes[:1] if kernel.inlined == "attempt" else use.sizes
        given = [
            [f"{{{a}, {b}}}" for a, b in zip(own[::2], own[1::2], strict=True)] if parts else own
            for own, (_, parts) in zip(
                use.split([*map(self._named, x.args)]),
                use.operands[: use.inputs],
                strict=False,
            )
        ]
        options = ", ".join(literal(option, "float64") for option in use.options or [0])
        self.lines.append(f"const double options{position}[] = {{{options}}};")
        function = f"{kernel.inlined}<{f'Complex<{real}>' if use.dtype in COMPLEX else real}>"
        for column in range(columns):
            arrays = [f"k{position}_{column}_{i}" for i in range(len(use.operands))]
            for i, (array, type) in enumerate(zip(arrays, types, strict=True)):
                if i < use.inputs:
                    own = given[i][column::columns] if i else given[i]
                    self.lines.append(f"{type} {array}[] = {{{', '.join(own)}}};")
                else:
                    self.lines.append(f"{type} {array}[{use.operands[i][0] // columns}];")
            cell, constants = f"cell{position}_{column}", [f"Const<{n}>{{}}" for n in sizes]
            self.lines += [
                f"Cell {cell}{{{{{', '.join(arrays)}}}, options{position}, {{}}}};",
                f"ordinary &= !any({kernel.name}::{function}({', '.join([cell, *constants])}));",
            ]
            self._kernels += 1
            if self._kernels > _MOST_CHAINED:
                self.lines.append('asm("" : "+r"(ordinary));')
        results = [
            f"k{position}_{column}_{i}[{element}]{part}"
            for i, (count, is_complex) in enumerate(use.operands[use.inputs :], use.inputs)
            for element in range(count // columns)
            for column in range(columns)
            for part in ((".re", ".im") if is_complex else ("",))
        ]
        return [*results, f"{real}({literal(0, x.type)})"]
