"""Scheduling a contraction once for all the batch sizes of a class.

Choosing the steps and their tiles takes milliseconds, and real batches change size at every call.
So a long axis that acts as a batch is *open*: the schedule is made for a stand-in, at least as long
as any size in the axis's class. The stand-in is a prime that divides no other size or stride. Each
extent and stride of the schedule then shows by its factors how it grows with the axis, and `Scale`
turns it into the number for the real size. What holds for the stand-in, such as that two axes are
contiguous with each other, holds for every size.

A schedule follows from shapes and strides alone, so no result depends on which calls came before.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from .._model._dtypes import ITEM_BYTES
from .._model._memory import dense_strides
from .._model._shapes import LONGEST_SHORT_AXIS
from .._model._typing import Shape, Term
from ._contraction import Contraction, LaidOut, Strided

# Classes are octaves. For a lone batch axis, which changes little, the first ones end only here.
_COARSE_CLASSES = (2**9, 2**14)
# An axis of one operand, or a summed one, is open only if it is this much longer than all others.
_DOMINANCE = 4
_MOST_OPEN_CELLS = 2**40  # Beyond this a stand-in could pass a limit that the real sizes keep.
_MOST_SCHEDULES = 256

_S = TypeVar("_S")
_Strides = tuple[Shape, ...] | None
# A stride, as a number of bytes and the open axes whose sizes multiply that.
_Stride = tuple[int, tuple[int, ...]]


class Scale(NamedTuple):
    """Turns a schedule's numbers into a call's. ``Scale`` in cpu/contraction/step.hpp does too."""

    stand_ins: tuple[int, ...]
    """For each long axis; 0 if it is not open."""
    sizes: Sequence[int]

    def real(self, number: int) -> int:
        factor = 1
        for stand_in, size in zip(self.stand_ins, self.sizes, strict=True):
            while stand_in and number and number % stand_in == 0:
                number, factor = number // stand_in, factor * size
        return number * factor


class Schedules(Generic[_S]):
    """The schedules of one plan: one for each class of sizes and kind of layout."""

    def __init__(
        self,
        contraction: Contraction,
        shapes: Sequence[Shape],
        dtypes: Sequence[str],
        build: Callable[[LaidOut], _S],
    ) -> None:
        """`shapes` and `dtypes` are those of the inputs and results of one call of the plan."""
        self._contraction, (inputs, output) = contraction, contraction.labels
        self._terms = contraction.labels.terms_of(shapes)
        self._shapes, self._dtypes, self._build = shapes, dtypes, build
        places = {
            label: (array, axis)
            for array, term in enumerate(inputs)
            for axis, label in enumerate(term)
            if shapes[array][axis] > LONGEST_SHORT_AXIS
        }
        self._long, self._places = list(places), list(places.values())
        self._is_batch = [
            x in output and (x.startswith("...") or all(x in term for term in inputs))
            for x in places
        ]
        self._ends = _COARSE_CLASSES if len(places) == 1 and self._long[0] in output else ()
        self._by_strides: dict[Hashable, tuple[_S, tuple[int, ...]]] = {}
        self._by_growth: dict[Hashable, tuple[_S, tuple[int, ...]]] = {}

    def find(
        self, shapes: Sequence[Shape], strides: _Strides, vector_bytes: int
    ) -> tuple[_S, Scale]:
        """A schedule and its scale, given the inputs' shapes.

        `strides` are in bytes, for the inputs and the results. None says that all are row-major.
        """
        sizes = [shapes[array][axis] for array, axis in self._places]
        classes = self._classes(sizes)
        known = self._by_strides.get((classes, strides, vector_bytes))
        schedule, stand_ins = known or self._find_by_growth(classes, sizes, strides, vector_bytes)
        return schedule, Scale(stand_ins, sizes)

    def _classes(self, sizes: Sequence[int]) -> tuple[int, ...]:
        """For each long axis its size, or if it is open the negative of the end of its class."""
        if math.prod(sizes) > _MOST_OPEN_CELLS:
            return tuple(sizes)
        for end in self._ends:
            if sizes[0] <= end:
                return (-end,)
        second = sorted([0, 0, *sizes])[-2]
        return tuple(
            -(1 << (size - 1).bit_length()) if is_batch or size >= _DOMINANCE * second else size
            for size, is_batch in zip(sizes, self._is_batch, strict=True)
        )

    def _find_by_growth(
        self, classes: Shape, sizes: Sequence[int], strides: _Strides, vector_bytes: int
    ) -> tuple[_S, Shape]:
        opened = {x: i for i, x in enumerate(self._long) if classes[i] < 0}
        items = map(ITEM_BYTES.__getitem__, self._dtypes)
        given = strides or [*map(dense_strides, self._shapes_with(sizes), items)]
        arrays = zip(self._terms, self._shapes, given, strict=True)
        growths, may_grow = zip(*(_growth(*x, opened, sizes) for x in arrays), strict=True)
        key = classes, growths, vector_bytes
        found = self._by_growth.get(key) or self._make(classes, growths, vector_bytes)
        if len(self._by_growth) >= _MOST_SCHEDULES or len(self._by_strides) >= _MOST_SCHEDULES:
            self._by_growth, self._by_strides = {}, {}
        self._by_growth[key] = found
        if strides is None or not any(may_grow):  # Then they say the same for the whole class.
            self._by_strides[classes, strides, vector_bytes] = found
        return found

    def _make(
        self, classes: tuple[int, ...], growths: Sequence[Sequence[_Stride]], vector_bytes: int
    ) -> tuple[_S, tuple[int, ...]]:
        others = {size for size in classes if size > 0}
        others |= {count for growth in growths for count, _ in growth if count}
        stand_ins = []
        for size in classes:
            stand_ins.append(0 if size > 0 else _prime_apart_from(others, -size))
            others.add(stand_ins[-1] or 1)
        shapes = self._shapes_with([x or size for x, size in zip(stand_ins, classes, strict=True)])
        strides = [tuple(n * math.prod(stand_ins[i] for i in at) for n, at in x) for x in growths]
        arrays = [*map(Strided, shapes, strides, self._dtypes)]
        laid_out = LaidOut(self._contraction, arrays, tuple(filter(None, stand_ins)), vector_bytes)
        return self._build(laid_out), tuple(stand_ins)

    def _shapes_with(self, sizes: Sequence[int]) -> list[Shape]:
        """The shapes of all the arrays, if the long axes have these sizes."""
        long = dict(zip(self._long, sizes, strict=True))
        return [
            tuple(n if n == 1 else long.get(x, n) for x, n in zip(term, shape, strict=True))
            for term, shape in zip(self._terms, self._shapes, strict=True)
        ]


def _growth(
    term: Term, shape: Shape, strides: Shape, opened: dict[str, int], sizes: Sequence[int]
) -> tuple[tuple[_Stride, ...], bool]:
    """How an array's strides grow with the open axes, and whether any axis lies outside such a one.

    A stride grows with the open axes inside it if it is a multiple of what those span.
    """
    totals = [0] * len(term)  # A diagonal steps along all its axes at once.
    for label, size, stride in zip(term, shape, strides, strict=True):
        totals[term.index(label)] += stride if size != 1 else 0
    growth: list[_Stride] = [(0, ())] * len(term)
    span, factor, may_grow = 0, 1, False
    inside: tuple[int, ...] = ()
    for distance, axis in sorted(zip(map(abs, totals), itertools.count())):
        if distance:
            may_grow = may_grow or span > 0
            grows = span and distance % span == 0
            growth[axis] = (totals[axis] // factor, inside) if grows else (totals[axis], ())
            if (i := opened.get(term[axis])) is not None:
                span, factor = distance * sizes[i], (factor if grows else 1) * sizes[i]
                inside = (*growth[axis][1], i)
    return tuple(growth), may_grow


def _prime_apart_from(numbers: set[int], least: int) -> int:
    return next(
        n
        for n in itertools.count(least | 1, 2)
        if all(n % d for d in range(3, math.isqrt(n) + 1, 2)) and all(x % n for x in numbers)
    )
