"""NaN in place of a derivative that a rule cannot know.

A rule sees one operation of a function. At a tie, the second derivative of a smooth function of the
eigenvalues is a limit 0/0 that no one rule can take, and near a tie it is lost to rounding. The NaN
is made only for a change that reaches such a cell, so that the rest of a batch stays right.
"""

import math
from collections.abc import Callable
from dataclasses import field

from .._model._change import Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..frameworks import adapter_for, may_hold
from ..reference._cells import is_complex, place
from ._operator import Operator


def resolution(xp: Namespace, x: Array, order: int = 1) -> float:
    """The smallest relative gap that a derivative of this order may divide by.

    The quotient keeps six digits in float64. In float32 it keeps three, and two in a first
    derivative: there a wider margin would put a NaN into most large batches of good cells.
    """
    if xp.finfo(x.dtype).eps < 1e-10:
        return 2.0**-31
    return 2.0**-18 if order == 1 else 2.0**-14


def lost_where(xp: Namespace, mask: Array, x: Array) -> Array:
    """NaN in both parts. It is made by a product, since torch.fx cannot print a complex NaN."""
    nan = xp.full((), math.nan, dtype=x.dtype, device=place(x))
    return xp.where(mask, nan * 1j if is_complex(xp, x) else nan, x)


class _Spoil(Operator):
    rank: int

    @property
    def subscripts(self) -> str:
        cell = "mn"[: self.rank]
        return f"{cell},{cell}->{cell}"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        mask, e = arrays
        return lost_where(xp, _reached(xp, mask, e, self.rank), e)

    without_node = compute


def _reached(xp: Namespace, mask: Array, e: Array, rank: int) -> Array:
    """The mask, in the cells where e is not zero all over it."""
    reached = mask & (e != 0)
    for axis in range(-rank, 0):  # The vmap of torch.autograd cannot reduce two axes at once.
        reached = xp.any(reached, axis=axis, keepdims=True)
    return mask & reached


def spoiled(change: Change, mask: Array) -> Change:
    """NaN under the mask, in each cell where the change or its adjoint is not zero there."""
    if not change or not may_hold(change.xp, mask):
        return change
    return _Spoil(change.rank).of(change, mask)


def alarm(change: Change, mask: Array) -> Change:
    """Zero, but for the NaN of `spoiled`."""
    apart = change * 1.0  # The adjoints then cancel before any other is added to them.
    return spoiled(apart, mask) - apart


Hazard = Callable[..., Array]


class _FirstOrderOnly(Operator):
    """The identity, with a derivative in its context that is NaN under the hazard's mask.

    That derivative is linear in two changes of the input. It asks whether those that it can see
    are zero. An adjoint of the result tells nothing: that of a squared norm is zero at zero.
    """

    rank: int
    hazard: Hazard = field(repr=False)
    options: tuple[object, ...]
    backwards: bool = False

    @property
    def subscripts(self) -> str:
        return _Spoil(self.rank).subscripts

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        x, e = arrays
        return xp.astype(xp.broadcast_arrays(x, e)[1], xp.result_type(x, e), copy=True)

    def adjoint_at(self, xp: Namespace, /, *arrays: Array) -> Array:
        return _FirstOrderOnly(self.rank, self.hazard, self.options, not self.backwards).at(*arrays)

    def at(self, *arrays: Array) -> Array:
        x, e = arrays
        return super().at(x, e) if adapter_for(self.name, "", x).specify(x).intercepted else e

    def without_node(self, xp: Namespace, /, *arrays: Array) -> Array:
        x, e = arrays
        return e + (self.at(x, xp.ones_like(x)) - 1)

    def bend(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        (x, e), dx = inputs, changes[0]
        mask = self.hazard(xp, x, *self.options)
        if self.backwards:
            return alarm(dx, mask)
        total: Change = dx * xp.where(_reached(xp, mask, e, self.rank), math.nan, xp.zeros_like(x))
        return total


def first_order_only(change: Change, x: Array, hazard: Hazard, *options: object) -> Change:
    """The change of x, for a rule that cannot be differentiated again where the hazard holds.

    ``hazard(xp, x, *options)`` gives a mask that broadcasts against x. It runs only for that next
    order, so it costs a first derivative nothing.
    """
    return _FirstOrderOnly(change.rank, hazard, options).of(change, x) if change else change
