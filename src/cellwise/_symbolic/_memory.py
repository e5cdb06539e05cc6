"""Lowering what lives in memory, and not in registers: long arrays, gathers and scatters."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from .._model._dtypes import COMPLEX, FLOATING
from .._model._memory import dense_strides
from .._model._shapes import Form
from ._builder import Builder, Number
from ._graph import Graph
from ._lowering import Parts, machine_type
from ._machine import Box, Instruction

_MOST_AT_ONCE = 16  # Elements that one step of a loop over a whole array takes.


class Stored(NamedTuple):
    """A value in one of the program's arrays."""

    array: int
    form: Form
    start: int | None = None
    """Where it begins, if the array is a pool."""
    is_summed: bool = False
    """Whether the array is a result that cells share."""


class Memory:
    def __init__(self, builder: Builder, graph: Graph, boolean_type: str) -> None:
        self._builder, self._boolean_type = builder, boolean_type
        self._first_scratch = len(graph.operands) + len(graph.results)
        self.scratch: list[Form] = []

    def type_of(self, dtype: str) -> str:
        return machine_type(dtype, self._boolean_type)

    def new(self, form: Form) -> Stored:
        dtype = form.dtype if form.dtype in COMPLEX else self.type_of(form.dtype)
        self.scratch.append(Form(form.shape, dtype))
        return Stored(self._first_scratch + len(self.scratch) - 1, form)

    def filled(self, form: Form, value: float = 0) -> Parts:
        number = self._builder.literal(value, self.type_of(form.dtype))
        return (number.moved(lambda x: np.broadcast_to(x, form.shape)),) * _parts(form.dtype)

    def load(self, x: Stored, box: Box, indices: Sequence[Number]) -> Parts:
        type, parts = self.type_of(x.form.dtype), _parts(x.form.dtype)
        if (count := math.prod(box.shape) * parts) == 0 or 0 in x.form.shape:
            return self.filled(Form(box.shape, x.form.dtype))
        if x.start is not None:
            box, indices = _in_pool(x.start, x.form, box, indices)
        args = tuple([int(index.positions) for index in indices])
        found = self._builder.emit(Instruction("load", type, args, x.array, (box,), count))
        return tuple(found[part::parts].reshape(box.shape) for part in range(parts))

    def store(self, x: Stored, box: Box, indices: Sequence[Number], value: Parts) -> None:
        if 0 in (*box.shape, *x.form.shape):
            return
        type, op = self.type_of(x.form.dtype), "sum" if x.is_summed else "store"
        numbers = np.stack([part.cast(type).positions for part in value], -1).ravel().tolist()
        args = (*(int(index.positions) for index in indices), *numbers)
        self._builder.add(Instruction(op, type, args, x.array, (box,)))

    def add(self, x: Stored, box: Box, indices: Sequence[Number], value: Parts) -> None:
        if not x.is_summed:
            pairs = zip(self.load(x, box, indices), value, strict=True)
            value = tuple(old + new for old, new in pairs)
        self.store(x, box, indices, value)

    def clear(self, x: Stored) -> None:
        self.each_piece(x, lambda box, at: self.store(x, box, at, self.filled(_form_in(x, box))))

    def blank(self, x: Stored, failed: Number, value: float) -> None:
        """Overwrite the failed cells with a value, or with zero if the array is not floating."""

        def overwrite(box: Box, indices: Sequence[Number]) -> None:
            blank = self.filled(_form_in(x, box), value if x.form.dtype in FLOATING else 0)
            old = self.load(x, box, indices)
            self.store(x, box, indices, tuple(map(failed.choose, blank, old)))

        with self._builder.loop(1, self._builder.variable(failed)):
            self.each_piece(x, overwrite)

    def each_piece(self, x: Stored, act: Callable[[Box, Sequence[Number]], None]) -> None:
        """Loop over the longest axes, so that the program does not grow with the array."""
        shape = x.form.shape

        def within(axes: tuple[int, ...], indices: tuple[Number, ...]) -> None:
            box = Box.of_rest(axes, shape)
            if math.prod(box.shape) <= _MOST_AT_ONCE:
                return act(box, indices)
            axis = max({*range(len(shape))}.difference(axes), key=shape.__getitem__)
            with self.counted(shape[axis]) as counter:
                return within((*axes, axis), (*indices, counter))

        within((), ())

    @contextmanager
    def counted(self, steps: int, going: Number | None = None) -> Iterator[Number]:
        """The instructions of the block are the body of a loop. It gives the step's number."""
        counter = self._builder.variable(self._builder.literal(0, "int64"))
        with self._builder.loop(steps, going):
            yield counter
            self._builder.assign([counter], [counter + 1])


def _parts(dtype: str) -> int:
    return 1 + (dtype in COMPLEX)


def _form_in(x: Stored, box: Box) -> Form:
    return Form(box.shape, x.form.dtype)


def _in_pool(
    start: int, form: Form, box: Box, indices: Sequence[Number]
) -> tuple[Box, Sequence[Number]]:
    """The same box and indices in the pool, which is flat, and holds the array from `start` on."""
    strides = np.array(dense_strides(form.shape, 1), int)
    first, *steps = ((int(strides @ np.array(row, int)),) for row in (box.start, *box.steps))
    terms = [index * int(strides[axis]) for axis, index in zip(box.axes, indices, strict=True)]
    flat = Box((0,) * bool(terms), (start + first[0],), box.shape, tuple(steps))
    return flat, [sum(terms[1:], terms[0])] if terms else []
