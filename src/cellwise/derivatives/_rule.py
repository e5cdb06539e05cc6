"""The derivative rule of an operation, and what all rules share: failed cells and vector forms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from .._engine._cell_primitive import CellPrimitive
from .._model._change import ZERO, Change, Changes, batch_of, widened
from .._model._cut import Cut
from .._model._primitive import Primitive
from .._model._typing import Array, Arrays, Namespace
from ..frameworks import may_hold
from ._operator import held

_P = ParamSpec("_P")
_C = TypeVar("_C", bound=Change | Changes)


class SortedValues(NamedTuple):
    """An operation's eigenvalues or singular values, which `cw.fuse` moves apart where they tie."""

    place: int
    """Among its results."""
    are_singular: bool = False
    with_vectors: Callable[..., Arrays] | None = None
    """If it gives only values, the function that gives vectors too."""


@dataclass(frozen=True)
class Rule(Generic[_P, _C]):
    """An `Operation` names one of these as its `derivative`."""

    function: Callable[_P, _C]
    """Takes the namespace, then the inputs, the results and the inputs' changes, one by one, and
    the options by name. Returns the change of each result."""
    for_gradient: Callable[[Primitive], Primitive] = lambda primitive: primitive
    cut: Callable[[Primitive, Arrays, Arrays], Cut | None] = lambda *_: None
    """These two are the methods of `Primitive` of the same names."""
    spectrum: SortedValues | None = None

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _C:
        return self.function(*args, **kwargs)

    def linearise(
        self: "Rule[..., Change | Changes]",
        primitive: CellPrimitive,
        xp: Namespace,
        inputs: Arrays,
        results: Arrays,
        changes: Changes,
    ) -> Changes:
        operation = primitive.operation
        if any(x is not None and 0 in x.shape for x in (inputs[0], *results)):
            return [ZERO] * len(results)
        inputs, results = ([widened(xp, x) for x in arrays] for arrays in (inputs, results))
        changes = [change.through(lambda x: widened(xp, x), lambda x: x) for change in changes]

        on_vectors = operation.on_vectors
        if results[0] is not None:
            # A NaN cell passes nothing back, so it cannot spoil an input that other cells share.
            by_columns = operation.kernel is not None and operation.kernel.columns is not None
            lost = _lost_cells(xp, results[0], len(primitive.cells.outputs[0]), by_columns)
            if lost is not None:
                changes = [_without(xp, lost, c, by_columns or on_vectors) for c in changes]
                if changes[0] and batch_of(inputs[0], changes[0].rank) == tuple(lost.shape):
                    # Nor at the next order, which goes through the rule's constants.
                    cells = lost[(..., *[None] * changes[0].rank)]
                    inputs[0] = xp.where(cells, held(inputs[0]), inputs[0])

        if on_vectors:
            inputs[1] = None if inputs[1] is None else inputs[1][..., None]
            results[0] = None if results[0] is None else results[0][..., None]
            changes[1] = changes[1].as_column()
        options = dict(zip(operation.options, primitive.options, strict=True))
        outputs = self(xp, *inputs, *results, *changes, **options)
        if isinstance(outputs, Change):
            return [outputs.as_vector() if on_vectors else outputs]
        return outputs


def rule(**more: Any) -> Callable[[Callable[_P, _C]], Rule[_P, _C]]:
    return lambda function: Rule(function, **more)


def _lost_cells(xp: Namespace, result: Array, rank: int, by_columns: bool) -> Array | None:
    """The cells whose result is NaN, if there may be any. A solver loses columns one by one."""
    lost = xp.isnan(result[(..., *[0] * rank)])
    if not may_hold(xp, lost):
        return None
    return xp.all(xp.isnan(result[..., 0, :]), axis=-1) if by_columns else lost


def _without(xp: Namespace, lost: Array, change: Change, stays_shared: bool) -> Change:
    """Zero a change in the lost cells.

    With `stays_shared`, an operand that several cells share is zeroed only if all of them are lost,
    since a mask for each cell would copy it for each. The solver's rule masks the other cases.
    """
    if not change:
        return ZERO
    if stays_shared and change.batch != tuple(lost.shape):
        own = (1,) * (lost.ndim - len(change.batch)) + change.batch
        shared = tuple(axis for axis, n in enumerate(own) if n == 1)
        lost = xp.reshape(xp.all(lost, axis=shared), change.batch)
    return change.where(~lost[(..., *[None] * change.rank)])
