"""Generates a kernel's source from dtypes, ranks and the sizes of tiny cells: no user's text."""

from collections.abc import Iterator, Sequence

from ..._model._dtypes import C_TYPES, COMPLEX, ITEM_BYTES, real_of
from .._axes import Axis, count
from .._cells import Division, slots
from .._steps import ONE, ZERO
from . import _epilogue
from ._dense import DenseCells
from ._ways import Way

_PLACED = "const Loops& loops, const Loops::At& place"


def source(way: Way, aligned: Sequence[bool], dense: DenseCells) -> str:
    """Return the source for arrays of which these are aligned."""
    step, body = way.step, _Body(way, aligned)
    sizes = (len(step.arrays), len(_epilogue.constant_words(step.program)), *map(len, way.groups))
    words = sizes[0] + sizes[1] + len(layout(way))
    parameters = "".join(f", {str(x).lower()}" for x in way.parameters)
    members = body.operands() if way.division is None else body.cell(way.division)
    run = f"cw::cuda::{way.function}<cw::elementwise::Body{parameters}>(loops);"
    lines = [
        '#include "cuda/contraction.hpp"',
        *['#include "cuda/threads.hpp"'] * bool(dense),
        f"using Loops = cw::cuda::Loops<{', '.join(map(str, sizes))}>;",
        f"static_assert(sizeof(Loops) == {8 * words});",
        "namespace cw::elementwise {",
        "struct Body {",
        f"using T = {body.type};",
        *body.finish(),
        *members,
        "};",
        "}",
        f'extern "C" __global__ void __launch_bounds__({way.threads})',
        "kernel(const Loops loops) {",
        *(dense.statements() if dense else [run]),
        "}",
    ]
    return "\n".join(lines)


def layout(way: Way) -> list[int]:
    """Return the words of the kernel's parameter that follow its pointers and constants."""
    axes = way.axes
    words = [0, *map(count, way.groups), *(axis.extent for axis in axes), 0]
    for array in range(len(way.step.arrays)):
        words += [*(axis.strides[array] for axis in axes), 0]
    return words


class _Body:
    def __init__(self, way: Way, aligned: Sequence[bool]) -> None:
        self.step, self.axes, self.aligned = way.step, way.axes, aligned
        self.type = C_TYPES["uint64" if self.step.type == "int64" else self.step.type]

    def _element(self, array: int, stored: str, type: str) -> str:
        aligned = str(self.aligned[array]).lower()
        return f"cw::cuda::Element<{C_TYPES[stored]}, {type}, {aligned}>"

    def _part(self, array: int, part: int, type: str) -> tuple[str, str]:
        """Return the element type and the address of one part of an array's number."""
        stored = real_of(self.step.stored[array])
        address = f"loops.address({array}, place) + {part * ITEM_BYTES[stored]}"
        return self._element(array, stored, C_TYPES[type]), address

    def _factor(self, array: int, place: str) -> str:
        if self.step.arrays[array] in (ZERO, ONE):
            return f"cw::cuda::whole<T>({int(self.step.arrays[array] == ONE)})"
        element = self._element(array, self.step.stored[array], "T")
        value = f"{element}::load(loops.address({array}, {place}))"
        return f"cw::conj({value})" if array == self.step.conjugated else value

    def finish(self) -> Iterator[str]:
        step = self.step

        def read(array: int, part: int, type: str) -> str:
            if array == 0:
                whole = f"({C_TYPES[type]})sum"
                return ("sum.re", "sum.im")[part] if step.type in COMPLEX else whole
            return "{}::load({})".format(*self._part(step.factors + array - 1, part, type))

        yield f"static CW_FN void finish({_PLACED}, T sum) {{"
        yield from _epilogue.statements(step.program, read)
        for array, part, value in step.program.outputs:
            type = step.program.instructions[value].type
            element, address = self._part(len(step.arrays) - step.results + array, part, type)
            yield f"{element}::store({address}, v{value});"
        yield "}"

    def operands(self) -> Iterator[str]:
        for array, name in enumerate("ab"[: self.step.factors]):
            yield f"static CW_FN T {name}({_PLACED}) {{ return {self._factor(array, 'place')}; }}"
        product = "cw::cuda::multiply_add(a(loops, place), b(loops, place), sum)"
        value = product if self.step.factors == 2 else "a(loops, place)"
        yield f"static CW_FN T add_term({_PLACED}, T sum) {{ return {value}; }}"

    def cell(self, division: Division) -> Iterator[str]:
        """Load each factor's cell, multiply pair by pair, and finish each element of the last."""
        cells = division.cells

        def slot(i: int) -> str:
            terms = (f"{size} * i{self.axes.index(axis)}" for axis, size in slots(cells[i]).items())
            return f"x{i % len(cells)}[{' + '.join(terms) or 0}]"

        yield f"static CW_FN void cell({_PLACED}) {{"
        for i, cell in enumerate(cells):
            yield f"T x{i}[{count(cell)}];"
            is_factor, zero = i < self.step.factors, "cw::cuda::whole<T>(0)"
            value = self._factor(i, self._moved(cell)) if is_factor else zero
            yield from self._over(cell, f"{slot(i)} = {value};")
            if i >= self.step.factors:
                pair = i - self.step.factors
                left, right = map(slot, self.step.pairs[pair])
                term = f"{slot(i)} = cw::cuda::multiply_add({left}, {right}, {slot(i)});"
                yield from self._over(division.loops[pair], term)
        yield from self._over(cells[-1], f"finish(loops, {self._moved(cells[-1])}, {slot(-1)});")
        yield "}"

    def _over(self, axes: Sequence[Axis], statement: str) -> Iterator[str]:
        for axis in axes:
            i = f"i{self.axes.index(axis)}"
            yield f"CW_UNROLL for (int {i} = 0; {i} < {axis.extent}; ++{i})"
        yield statement

    def _moved(self, axes: Sequence[Axis]) -> str:
        place = "place"
        for number in map(self.axes.index, axes):
            place = f"loops.step({place}, {number}, i{number})"
        return place
