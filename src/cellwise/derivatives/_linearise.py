"""Applying the rule of an operation of the table."""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from .._cell_primitive import CellPrimitive
from .._operation import OPERATIONS
from .._typing import Array, Namespace
from ._change import ZERO, Change
from ._rule import RULES, Rule, may_hold

# Importing a family registers its rules, so a new one needs only its own file.
for _module in pkgutil.iter_modules(sys.modules[__package__].__path__):
    import_module(f".{_module.name}", __package__)


def rule_for(name: str) -> tuple[Rule, bool]:
    """The rule, and whether it is that of the form with a matrix where this one has a vector."""
    matrix_form = name.removesuffix("_1d").removesuffix("_vector")
    return (RULES[name], False) if name in RULES else (RULES[matrix_form], True)


def _widened(xp: Namespace, x: Array) -> Array:
    narrow = x is not None and xp.isdtype(x.dtype, "real floating") and xp.finfo(x.dtype).bits < 32
    return xp.astype(x, xp.float32) if narrow else x


def _lost_cells(xp: Namespace, result: Array, rank: int, by_columns: bool) -> Array | None:
    """The cells whose result is NaN, if there may be any. A solver loses columns one by one."""
    lost = xp.isnan(result[(..., *[0] * rank)])
    if not may_hold(xp, lost):
        return None
    return xp.all(xp.isnan(result[..., 0, :]), axis=-1) if by_columns else lost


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
    inputs, results = ([_widened(xp, x) for x in arrays] for arrays in (inputs, results))
    changes = [change.through(lambda x: _widened(xp, x), lambda x: x) for change in changes]

    if results[0] is not None:
        # A NaN cell passes nothing back, so it cannot spoil an input that other cells share.
        by_columns = operation.kernel is not None and operation.kernel.columns is not None
        lost = _lost_cells(xp, results[0], len(primitive.cells.outputs[0]), by_columns)
        if lost is not None:
            pairs = zip(changes, primitive.cells.inputs, strict=True)
            changes = [c.where(~lost[(..., *[None] * len(cell))]) if c else c for c, cell in pairs]

    rule, on_vectors = rule_for(operation.name)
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
