"""Running a traced call for each cell, at a precision that gives the digits that were asked for."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._model._dtypes import COMPLEX, FLOATING, blank
from ..._model._typing import Shape
from ..._symbolic._graph import Graph
from ._evaluation import Values, Walk
from ._nodes import filled
from ._numbers import Complex, Real, each, exponent, from_numpy, gaps, mp, mpf, precision, to_numpy

_GUARD_BITS = 96
_LEAP = 1280
"""The second evaluation has at least so many more bits, so that its noise underflows a double."""
_MOST_DOUBLINGS = 3
_UNDERFLOW = -1080

Results = list[np.ndarray]


def _span(x: np.ndarray, cell_rank: int) -> np.ndarray:
    """For each cell, the largest exponent above that of 1, and the largest below it."""
    if x.dtype.kind in "biu":
        return np.zeros((*x.shape[: x.ndim - cell_rank], 2), int)
    x = x.astype(complex)
    parts = np.stack([x.real, x.imag], -1)
    exponents = np.frexp(np.where(np.isfinite(parts), parts, 0))[1]
    cell = tuple(range(-cell_rank - 1, 0))
    return np.stack([side.max(cell, initial=0) for side in (exponents, -exponents)], -1)


class Cells:
    """The cells of some arrays, one at a time. One that many share is converted only once."""

    def __init__(self, graph: Graph, arrays: Sequence[Any], batch: Shape) -> None:
        self._arrays, self._forms = arrays, graph.operands
        self._converted: dict[tuple[int, Shape], np.ndarray] = {}
        self._batch, spans = batch, np.zeros((*batch, 2), int)
        for x, form in zip(arrays, self._forms, strict=True):
            spans = spans if x is None else np.maximum(spans, _span(x, len(form.shape)))
        self.spans = spans.sum(-1)
        """For each cell, how many bits lie between its least and its largest number, and 1."""

    def own_batch(self, place: int) -> Shape:
        x = self._arrays[place]
        return () if x is None else x.shape[: x.ndim - len(self._forms[place].shape)]

    def __getitem__(self, at: Shape) -> list[Any]:
        cells: list[Any] = []
        for place, (x, form) in enumerate(zip(self._arrays, self._forms, strict=True)):
            own = self.own_batch(place)
            index = tuple(i % n for i, n in zip(at[len(at) - len(own) :], own, strict=True))
            if (cell := self._converted.get((place, index))) is None and x is not None:
                with precision(64):
                    cell = from_numpy(x[*index, ...], form.dtype)
                if math.prod(own) < math.prod(self._batch):
                    self._converted[place, index] = cell
            cells.append(cell)
        return cells


class Runner:
    """If it `blanks`, a failed cell is NaN. The `extra` nodes follow the results."""

    def __init__(
        self, graph: Graph, varying: Sequence[int], blanks: bool, extra: Sequence[int] = ()
    ) -> None:
        self._graph, self._blanks, self._wanted = graph, blanks, [*graph.outputs, *extra]
        self.forms = [graph.nodes[at].form for at in self._wanted]
        self._walk = Walk(graph, [*self._wanted, graph.failed or 0])
        self._fixed = graph.fixed_nodes(varying)
        self._known = defaultdict[tuple[int, bool], Values](dict)
        """The values that all cells share, at each precision."""

    def __call__(self, cells: Sequence[np.ndarray]) -> list[np.ndarray]:
        """At the present precision."""
        known = self._known[mp.prec, gaps.exaggerates]
        graph, values = self._graph, self._walk(cells, known, self._fixed)
        results = [self._walk.dense(values, at) for at in self._wanted]
        if self._blanks and graph.failed is not None and values[graph.failed]:
            results[: len(graph.outputs)] = (filled(s, blank(t), t) for s, t in graph.results)
        return results

    def empty(self, batch: Shape) -> list[np.ndarray]:
        return [np.zeros(batch + shape, _rounded_type(dtype)) for shape, dtype in self.forms]


def _rounded_type(dtype: str) -> str:
    return "complex128" if dtype in COMPLEX else "float64" if dtype in FLOATING else dtype


def _confirmed(low: Any, high: Any, bits: int, leap: int) -> Any:
    """The more precise of two values, or None if the other does not vouch for it."""
    if type(high) is Complex:
        parts = [
            _confirmed(*own, bits, leap) for own in ((low.real, high.real), (low.imag, high.imag))
        ]
        return None if parts[0] is None or parts[1] is None else Complex(*parts)
    if type(high) is mpf and type(low) is mpf:
        if not (gap := high - low) or exponent(gap) < exponent(high) - bits:
            return high
    elif type(high) is not mpf and type(low) is not mpf:
        return high if high == low or (high != high and low != low) else None

    def is_below(x: Real, limit: int) -> bool:
        return exponent(x) < limit if type(x) is mpf else x == 0

    # What should be zero is noise in both, and the second's is smaller by the leap.
    return 0.0 if is_below(high, _UNDERFLOW) and is_below(low, _UNDERFLOW + leap) else None


def _agreed(run: Runner, before: Results, after: Results, bits: int, leap: int) -> Results | None:
    """The later results, rounded, or None if the earlier ones do not vouch for them all."""
    found = []
    for low, high, (_, dtype) in zip(before, after, run.forms, strict=True):
        if dtype in FLOATING:
            own = each(lambda a, b: _confirmed(a, b, bits, leap), low, high)
            agrees = not any(x is None for x in own.flat)
        else:
            own, agrees = high, np.array_equal(low, high)
        if not agrees:
            return None
        found.append(to_numpy(own, dtype))
    return found


def _settled(run: Runner, cells: Sequence[np.ndarray], digits: int, span: int) -> Results | None:
    """The rounded results of one cell, or None if no two precisions agree on them."""
    wanted = math.ceil(digits * math.log2(10)) + 2
    bits = wanted * 8 // 7 + _GUARD_BITS
    with precision(bits):
        before = run(cells)
        # Few precisions occur, so that cells can share what they have in common.
        second = bits + _LEAP + (max(span, gaps.widest) + 128) // 256 * 384
    for higher in (second << i for i in range(_MOST_DOUBLINGS + 1)):
        with precision(higher):
            after = run(cells)
            found, has_lost = _agreed(run, before, after, wanted, higher - bits), gaps.has_lost
        if found is not None and has_lost:
            with precision(higher, exaggerates=True):
                found = None if _agreed(run, run(cells), after, wanted, 0) is None else found
        if found is not None:
            return found
        before, bits = after, higher
    return None


def rounded(
    name: str,
    graph: Graph,
    operands: Sequence[np.ndarray],
    batch: Shape,
    digits: int,
    blanks: bool,
    extra: Sequence[int],
) -> list[np.ndarray]:
    """The results, and then the values of the `extra` nodes."""
    cells = Cells(graph, operands, batch)
    varying = [i for i in range(len(operands)) if math.prod(cells.own_batch(i)) > 1]
    # A lone cell has nothing to share, and need not keep its steps.
    run = Runner(graph, varying or range(len(operands)), blanks, extra)
    results = run.empty(batch)
    for at in np.ndindex(batch):
        if (found := _settled(run, cells[at], digits, int(cells.spans[at]))) is None:
            where = f" at batch index {at}" if at else ""
            raise ArithmeticError(
                f"exact: no two precisions up to {_LEAP << _MOST_DOUBLINGS:,} bits agree on "
                f"{digits} digits of {name}{where}. It may jump or have a pole there, or depend "
                "on a term that is thousands of digits below another"
            )
        for result, own in zip(results, found, strict=True):
            result[at] = own
    return results
