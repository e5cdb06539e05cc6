"""Applying the rule of an operation of the table."""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from .._cell_primitive import CellPrimitive
from .._operation import OPERATIONS
from .._typing import Array, Namespace
from ._change import ZERO, Change, batch_of, widened
from ._operator import held
from ._rule import RULES, Rule, may_hold

# Importing a family registers its rules, so a new one needs only its own file.
for _module in pkgutil.iter_modules(sys.modules[__package__].__path__):
    import_module(f".{_module.name}", __package__)


def rule_for(name: str) -> tuple[Rule, bool]:
    """The rule, and whether it is that of the form with a matrix where this one has a vector."""
    matrix_form = name.removesuffix("_1d").removesuffix("_vector")
    return (RULES[name], False) if name in RULES else (RULES[matrix_form], True)


def _lost_cells(xp: Namespace, result: Array, rank: int, by_columns: bool) -> Array | None:
    """The cells whose result is NaN, if there may be any. A solver loses columns one by one."""
    lost = xp.isnan(result[(..., *[0] * rank)])
    if not may_hold(xp, lost):
        return None
    return xp.all(xp.isnan(result[..., 0, :]), axis=-1) if by_columns else lost


def _without(xp: Namespace, lost: Array, change: Change, stays_shared: bool) -> Change:
    """A solver's operand is left out only if all its cells are lost. Its rule leaves out the rest,
    since a mask for each cell would need a copy of the operand for each."""
    if not change:
        return ZERO
    if stays_shared and change.batch != tuple(lost.shape):
        own = (1,) * (lost.ndim - len(change.batch)) + change.batch
        shared = tuple(axis for axis, n in enumerate(own) if n == 1)
        lost = xp.reshape(xp.all(lost, axis=shared), change.batch)
    return change.where(~lost[(..., *[None] * change.rank)])


def linearise(
    primitive: CellPrimitive,
    xp: Namespace,
    inputs: Sequence[Array],
    results: Sequence[Array],
    changes: Sequence[Change],
) -> Sequence[Change]:
    operation = OPERATIONS[primitive.operation]
    if any(x is not None and 0 in x.shape for x in (*inputs, *results)):
        return [ZERO] * len(results)
    inputs, results = ([widened(xp, x) for x in arrays] for arrays in (inputs, results))
    changes = [change.through(lambda x: widened(xp, x), lambda x: x) for change in changes]

    rule, on_vectors = rule_for(operation.name)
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
        inputs[1], results[0] = (
            None if x is None else x[..., None] for x in (inputs[1], results[0])
        )
        changes[1] = changes[1].as_column()
    options = dict(zip(operation.options, primitive.options, strict=True))
    outputs = rule(xp, *inputs, *results, *changes, **options)
    if isinstance(outputs, Change):
        return [outputs.as_vector() if on_vectors else outputs]
    return outputs
