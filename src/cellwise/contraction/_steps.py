"""Splits a contraction into steps of one product each, for any device."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .._model._dtypes import COMPLEX, ITEM_BYTES, real_of
from .._model._memory import dense_strides
from .._model._shapes import Form
from .._symbolic import Program
from ._axes import Axis, count
from ._contraction import LaidOut, Strided, conversion
from ._paths import Pair, find_path
from ._subscripts import extents as label_extents

# Arrays are numbered as the contraction's, then the temporaries. These two are scalars of the
# step's type.
ZERO, ONE = -2, -1

_SMALL = 1 << 16  # Elements in a temporary that is no larger than a packing buffer.
_MOST_WORK = 1 << 62
_PART = "re/im"  # The label of the two parts of a complex number.


class Step(NamedTuple):
    """The product of some factors, summed over some axes, taken through a program."""

    arrays: tuple[int, ...]
    """The factors, the program's other inputs, and the results."""
    stored: tuple[str, ...]
    factors: int
    """How many factors it has. A lone one is only copied: nothing is summed."""
    results: int
    type: str
    kept: tuple[Axis, ...]
    summed: tuple[Axis, ...]
    pairs: tuple[Pair, ...]
    """The order in which the factors are multiplied."""
    conjugated: int
    """Which factor is conjugated, or -1."""
    program: Program
    plain: bool
    """The program does no more than convert the sum."""
    stand_ins: tuple[int, ...]
    """The sizes that stand for the open axes: see `_schedules`."""

    def exchanged(self) -> "Step":
        """Exchange two factors, to go with `Groups.transposed`. The axes stay as they are."""
        (a, b, *arrays), (a_type, b_type, *stored) = self.arrays, self.stored
        conjugated = self.conjugated if self.conjugated < 0 else 1 - self.conjugated
        return self._replace(
            arrays=(b, a, *arrays), stored=(b_type, a_type, *stored), conjugated=conjugated
        )


class Steps(NamedTuple):
    steps: tuple[Step, ...]
    temporaries: tuple[Form, ...]

    def describe(self, ways: Sequence[object], scale: Callable[[int], int]) -> str:
        """Tell how each step runs, with the real sizes in place of the stand-ins."""
        texts = (re.sub(r"\d+", lambda found: str(scale(int(found[0]))), str(way)) for way in ways)
        lines = [f"step {i}: {text}" for i, text in enumerate(texts, 1)]
        size = sum(scale(form.shape[0]) * ITEM_BYTES[form.dtype] for form in self.temporaries)
        return "\n".join([*lines, f"intermediates: {size} bytes"])


class _Tensor(NamedTuple):
    array: int
    dtype: str
    strides: Mapping[str, int]


def split(laid_out: LaidOut, fuses: Callable[[Step], bool], type: str | None = None) -> Steps:
    """`fuses` tells whether the device can run a step of over two factors.

    `type` is that of the sums and the temporaries, if not the contraction's own.
    """
    return _Splitter(laid_out, type or laid_out.contraction.type).split(fuses)


class _Splitter:
    def __init__(self, laid_out: LaidOut, type: str) -> None:
        contraction, arrays, self.stand_ins, _ = laid_out
        self.contraction, self.given, self.type = contraction, len(arrays), type
        inputs, output = contraction.labels
        sizes = label_extents(contraction.labels, [x.shape for x in arrays[: len(inputs)]])
        self.extents = {label: size for label, size in sizes.items() if size != 1}
        self.output = [label for label in output if label in self.extents]
        terms = contraction.labels.terms_of([x.shape for x in arrays])
        tensors = [*map(self._tensor, range(len(arrays)), arrays, terms)]
        self.operands, self.others = tensors[: len(inputs)], tensors[len(inputs) :]
        self.steps: list[Step] = []
        self.temporaries: list[Form] = []

    def _tensor(self, array: int, x: Strided, term: Sequence[str]) -> _Tensor:
        strides: dict[str, int] = {}
        for label, size, stride in zip(term, x.shape, x.strides, strict=True):
            if size != 1:
                strides[label] = strides.get(label, 0) + stride  # A diagonal steps along both axes.
        # An operand that is broadcast along an axis of the result is the same as one without it.
        own = {label: s for label, s in strides.items() if s or label not in self.output}
        return _Tensor(array, x.dtype, own)

    def _size(self, labels: Iterable[str]) -> int:
        return math.prod(self.extents[label] for label in labels)

    def split(self, fuses: Callable[[Step], bool]) -> Steps:
        if self._size(self.output) == 0:
            return Steps((), ())
        if 0 in self.extents.values():
            return Steps((self._last([_Tensor(ZERO, self.type, {})]),), ())
        tensors = self.operands
        if len(tensors) == 1 and self._sums_complex(tensors[0], self.output):
            return self._sum_alone(tensors[0])
        if len(tensors) > 1:
            tensors = [
                self._presum(x, tensors[:i] + tensors[i + 1 :]) for i, x in enumerate(tensors)
            ]
        path = find_path([x.strides for x in tensors], self.output, self.extents)
        pending, live = list(enumerate(path, len(tensors))), dict(enumerate(tensors))

        # Products of shared operands are computed once, and not for every cell of a chain.
        largest = max(self._size(x.strides) for x in (*tensors, *self.others))
        self._multiply_out(pending, live, min(_SMALL, largest // 64))
        if len(pending) > 1:
            numbers = {old: new for new, old in enumerate([*live, *(n for n, _ in pending)])}
            pairs = [Pair(numbers[left], numbers[right]) for _, (left, right) in pending]
            chain = self._last(list(live.values()), pairs)
            if fuses(chain):
                return Steps((*self.steps, chain), tuple(self.temporaries))
        self._multiply_out(pending, live, math.inf)
        return Steps((*self.steps, self._last(list(live.values()))), tuple(self.temporaries))

    def _sums_complex(self, x: _Tensor, kept: Sequence[str]) -> bool:
        return x.dtype in COMPLEX and any(label not in kept for label in x.strides)

    def _sum_alone(self, x: _Tensor) -> Steps:
        """Sum the only operand, a complex one, straight into the result if that is all."""
        result = self.others[-1]
        if self.contraction.epilogue is None and result.dtype in COMPLEX:
            return Steps((self._sum_parts(x, result, self.output),), ())
        total = self._intermediate([x], self._needed([x], ()))
        return Steps((*self.steps, self._last([total])), tuple(self.temporaries))

    def _sum_parts(self, x: _Tensor, result: _Tensor, kept: Sequence[str]) -> Step:
        """A sum is a product with one, but inf · (1 + 0j) has a NaN. So it is done in reals."""
        type = real_of(self.type)
        self.extents[_PART] = 2

        def in_parts(z: _Tensor) -> _Tensor:
            dtype = real_of(z.dtype)
            return _Tensor(z.array, dtype, {**z.strides, _PART: ITEM_BYTES[dtype]})

        factors = [in_parts(x), _Tensor(ONE, type, {})]
        program = conversion(type, real_of(result.dtype))
        return self._step(factors, [in_parts(result)], [*kept, _PART], program)._replace(type=type)

    def _needed(self, factors: Sequence[_Tensor], others: Iterable[_Tensor]) -> list[str]:
        """Return the labels of a product that outlive it, in a good order for its memory."""
        needed = {*self.output, *(label for x in others for label in x.strides)}
        factors = sorted(factors, key=lambda x: -self._size(x.strides))
        labels = [
            label
            for x in factors
            for label, _ in sorted(x.strides.items(), key=lambda item: -abs(item[1]))
        ]
        if needed >= {*labels} == {*factors[0].strides}:
            return [*dict.fromkeys(labels)]  # The largest factor is only scaled, so keep its order.
        common = [label for label in labels if all(label in x.strides for x in factors)]
        return [label for label in dict.fromkeys(common + labels) if label in needed]

    def _presum(self, x: _Tensor, others: Sequence[_Tensor]) -> _Tensor:
        """Sum over the labels that only this operand has, if that is cheap or saves much."""
        labels = self._needed([x], others)
        size, terms = self._size(labels), self._size(x.strides) // self._size(labels)
        reuse = self._size({label for y in others for label in y.strides} - {*x.strides})
        if terms == 1 or (size > _SMALL and min(terms, reuse) < 8):
            return x
        return self._intermediate([x], labels)

    def _multiply_out(
        self, pending: list[tuple[int, Pair]], live: dict[int, _Tensor], most: float
    ) -> None:
        """Carry out the pairs before the last whose results have at most so many elements."""
        for number, pair in pending[:-1]:
            if pair.left in live and pair.right in live:
                factors = [live[i] for i in pair]
                labels = self._needed(factors, (x for i, x in live.items() if i not in pair))
                if self._size(labels) <= most:
                    live[number] = self._intermediate(factors, labels)
                    del live[pair.left], live[pair.right]
                    pending.remove((number, pair))

    def _intermediate(self, factors: Sequence[_Tensor], labels: Sequence[str]) -> _Tensor:
        # Counts of booleans would overflow along a chain.
        dtype = "bool" if self.contraction.dtype == "bool" else self.type
        shape = tuple(self.extents[label] for label in labels)
        strides = dict(zip(labels, dense_strides(shape, ITEM_BYTES[dtype]), strict=True))
        result = _Tensor(self.given + len(self.temporaries), dtype, strides)
        self.temporaries.append(Form((self._size(labels),), dtype))
        if len(self.operands) == 1:
            self.steps.append(self._sum_parts(factors[0], result, labels))
        else:
            self.steps.append(self._step(factors, [result], labels, conversion(dtype, dtype)))
        return result

    def _last(self, factors: Sequence[_Tensor], pairs: Sequence[Pair] = ()) -> Step:
        contraction = self.contraction
        step = self._step(factors, self.others, self.output, contraction.program(), pairs)
        return step._replace(results=len(contraction.results), plain=contraction.epilogue is None)

    def _step(
        self,
        factors: Sequence[_Tensor],
        others: Sequence[_Tensor],
        kept: Sequence[str],
        program: Program,
        pairs: Sequence[Pair] = (),
    ) -> Step:
        summed = dict.fromkeys(label for x in factors for label in x.strides if label not in kept)
        numbers = [x.array for x in factors]
        conjugated = numbers.index(0) if self.contraction.conjugate and 0 in numbers else -1
        if len(factors) == 1 and (summed or conjugated == 0):
            factors = [*factors, _Tensor(ONE, self.type, {})]
        tensors = [*factors, *others]

        def axes(labels: Iterable[str]) -> tuple[Axis, ...]:
            return tuple(
                Axis((label,), self.extents[label], tuple(x.strides.get(label, 0) for x in tensors))
                for label in labels
            )

        step = Step(
            tuple(x.array for x in tensors),
            tuple(x.dtype for x in tensors),
            len(factors),
            1,
            self.type,
            axes(kept),
            axes(summed),
            tuple(pairs) or (Pair(0, 1),) * (len(factors) - 1),
            conjugated,
            program,
            True,
            self.stand_ins,
        )
        if not pairs and (work := count(step.kept + step.summed)) > _MOST_WORK:
            raise ValueError(
                f"the contraction needs {float(work):.1e} multiplications; the limit is 2**62"
            )
        return step
