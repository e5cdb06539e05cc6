"""The instructions of a lowered program."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._model._kernel import Kernel
from .._model._typing import Shape

Positions: TypeAlias = Any  # A NumPy array of the positions of instructions.

_TRANSCENDENTAL_NAMES = """
    acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp expm1 fmod log log10 log1p
    log2 nextafter pow sigmoid sin sinh tan tanh
"""
TRANSCENDENTAL = frozenset(_TRANSCENDENTAL_NAMES.split())
EFFECTS = frozenset(["variable", "assign", "loop", "repeat", "load", "store", "sum"])
ABSENT = 2
"""Marks a zero that stands for no term at all, so that its product even with NaN is zero."""
LENGTH = 3
"""Marks the length of a loop, which compiled code should not hold if it can read it."""


class Instruction(NamedTuple):
    """One operation. Its arguments have its own type, except that of "cast".

    ``op`` names a function of cellwise/simd/instructions.hpp, or is one of these:

    - "input": the number ``values[0]`` in the cell of the input ``slot``;
    - "constant": word ``slot`` of an epilogue's constants;
    - "literal": the number ``values[0]``. Its ``slot`` may be `ABSENT` or `LENGTH`;
    - "polynomial": with the coefficients ``values``;
    - "dot": the sum of the products of each pair of arguments;
    - "cast". If its ``slot`` is 1, the argument is an index, and so casting back loses nothing;
    - "product", a block: of the matrices Aᵀ and B, for C of ``values`` (rows, columns, terms);
    - "lookup", a block: of a table, followed by an index into it for each result;
    - "kernel", a block: ``values[0]`` is a `KernelUse`;
    - "result": a number of the block that is its argument.

    These have effects, and stay in their order. All count as varying, and indices are int64:

    - "variable": starts as its argument, and is changed only by "assign";
    - "assign": sets the variable ``args[0]`` to ``args[1]``, which is no variable of that loop;
    - "loop": what follows, up to its "repeat", runs ``values[0]`` times. If it has a variable as
      its argument, it ends before any step at which that is 0 in all the cells that run together;
    - "repeat": its arguments are the earlier values that must last until the loop has ended. What
      varies within a loop is read after it only through variables and arrays;
    - "load", a block: the `Box` ``values[0]`` of the array ``slot``, given the box's indices;
    - "store": the reverse. Its arguments are the indices, and then the box's numbers;
    - "sum": like "store", but it adds to a result that cells share, and that starts as zero.

    The arrays are numbered in a row: the inputs, the results, and `Program.scratch`.

    A *block* stays a loop in compiled code. Its results follow it. One of an elementwise function
    lists the arguments of each result in turn.
    """

    op: str
    type: str
    args: tuple[int, ...] = ()
    slot: int = 0
    values: tuple[Any, ...] = ()
    results: int = 0
    """How many it has, if it is a block."""
    varying: bool = False
    """Whether it can differ between cells."""

    def made(self, position: int) -> range:
        """The positions of its values, given its own."""
        first = position + bool(self.results)
        return range(first, position + 1 + self.results)

    def arguments(self) -> list[Positions]:
        """The operands of a block other than a kernel, each as an array of positions."""
        args = np.array(self.args)
        if self.op == "lookup":
            return np.split(args, [-self.results])
        if self.op != "product":
            return [*args.reshape(self.results, -1).T]
        rows, _, terms = self.values
        return [part.reshape(terms, -1) for part in np.split(args, [terms * rows])]


class Box(NamedTuple):
    """Some elements of an array's cell, in C order of its `shape`.

    Element k has the coordinates ``start + Σ k[j] * steps[j]``, plus an index on each of `axes`.
    """

    axes: tuple[int, ...]
    start: tuple[int, ...]
    shape: Shape
    steps: tuple[tuple[int, ...], ...]

    @classmethod
    def of_rest(cls, axes: tuple[int, ...], cell: Shape) -> "Box":
        """All of the axes that have no index."""
        rest = [axis for axis in range(len(cell)) if axis not in axes]
        steps = (tuple([int(own == axis) for own in range(len(cell))]) for axis in rest)
        return cls(axes, (0,) * len(cell), tuple([cell[axis] for axis in rest]), tuple(steps))

    def coordinates(self) -> np.ndarray:
        """A row for each element, without the indices."""
        each = np.indices(self.shape).reshape(len(self.shape), math.prod(self.shape))
        steps = np.array(self.steps, int).reshape(len(self.shape), len(self.start))
        found: np.ndarray = each.T @ steps + np.array(self.start, int)
        return found


class KernelUse(NamedTuple):
    """A built-in kernel on one cell. A last result after its own is 1 if the cell has failed."""

    kernel: Kernel
    dtype: str
    sizes: tuple[int, ...]
    options: tuple[float, ...]
    inputs: int
    operands: tuple[tuple[int, bool], ...]
    """For each input and result, how many elements it has, and whether they are complex."""

    def split(self, numbers: Sequence[Any]) -> list[Sequence[Any]]:
        """Cut the arguments, followed by the results, into the operands and that last result."""
        ends = np.cumsum([0, *(count * (1 + parts) for count, parts in self.operands), 1])
        return [numbers[start:end] for start, end in itertools.pairwise(ends)]
