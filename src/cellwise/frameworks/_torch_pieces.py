"""Forward and reverse mode for torch, a piece of the batch at a time if the rule needs that."""

from collections.abc import Sequence
from itertools import compress

from .._model import _modes
from .._model._primitive import Primitive
from .._model._shapes import Form, Labels
from .._model._typing import Array, Arrays
from ._autodiff import ByReference
from ._torch import ADAPTER, is_recording
from ._torch import XP as xp


def _only(wanted: Sequence[bool], inputs: Arrays) -> Arrays:
    return [x if is_wanted else None for x, is_wanted in zip(inputs, wanted, strict=True)]


def jvp(primitive: Primitive, inputs: Arrays, results: Arrays, tangents: Arrays) -> list[Array]:
    cut = primitive.cut(inputs, results)
    if cut is None or is_recording():  # Each piece would be compiled.
        return _modes.jvp(primitive, xp, inputs, results, tangents)
    (given, (cell,)), count = primitive.cells, len(inputs)
    found = [
        _modes.jvp(primitive, xp, piece[:count], [result], piece[count:])[0]
        for *piece, result in cut.pieces([*inputs, *tangents, *results], [*given, *given, cell])
    ]
    return [None if found[0] is None else xp.concat(found, axis=cut.axis - len(cell))]


def vjp(
    primitive: Primitive, inputs: Arrays, results: Arrays, adjoints: Arrays, wanted: Sequence[bool]
) -> list[Array]:
    if adjoints[0] is None or primitive.cut(inputs, results) is None:
        return _modes.vjp(primitive, xp, inputs, results, adjoints, _only(wanted, inputs))
    pullback, arrays = _Pullback(primitive, tuple(wanted)), [*inputs, *results, *adjoints]
    traced = any(ADAPTER.specify(x).traced for x in arrays)
    found = iter(ADAPTER.apply(pullback, arrays) if traced else pullback.evaluate(arrays))
    return [next(found) if is_wanted else None for is_wanted in wanted]


class _Pullback(ByReference):
    """The wanted adjoints of a primitive, from its inputs, its result and that result's adjoint.

    As one primitive, it hides its pieces from torch. ``torch.compile`` would compile each,
    and ``torch.func`` would keep the temporaries of all for a second derivative.
    """

    primitive: Primitive
    wanted: tuple[bool, ...]
    independent = False  # The adjoint of a shared input is a sum over the batch.

    @property
    def name(self) -> str:
        return f"the gradient of {self.primitive.name}"

    @property
    def cells(self) -> Labels:
        given, made = self.primitive.cells
        return Labels((*given, *made, *made), tuple(compress(given, self.wanted)))

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return [*compress(inputs, self.wanted)]

    def evaluate(self, arrays: Arrays) -> Arrays:
        cut = self.primitive.cut(arrays[:-2], arrays[-2:-1])
        if cut is None:  # A program that was traced at a larger size.
            return self._by_reference(arrays)
        axes = [*compress(map(cut.axis_of, arrays, self.cells.inputs), self.wanted)]
        found: list[list[Array]] = [[] for _ in axes]
        for piece in cut.pieces(arrays, self.cells.inputs):
            for kept, axis, adjoint in zip(found, axes, self._by_reference(piece), strict=True):
                kept.append(kept.pop() + adjoint if kept and axis is None else adjoint)
        return [
            kept[0] if axis is None else xp.concat(kept, axis=axis)
            for kept, axis in zip(found, axes, strict=True)
        ]

    def _by_reference(self, arrays: Arrays) -> list[Array]:
        """The adjoints for all the cells of `arrays` at once."""
        *inputs, result, adjoint = arrays
        varied = _only(self.wanted, inputs)
        found = _modes.vjp(self.primitive, xp, inputs, [result], [adjoint], varied)
        pairs = compress(zip(inputs, found, strict=True), self.wanted)
        return [xp.zeros_like(x) if gradient is None else gradient for x, gradient in pairs]
