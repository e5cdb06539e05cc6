"""Linear expressions in the changes of some inputs, which can be run forwards or transposed.

Every map is real-linear, and is given with its adjoint under ``Re Σ conj(x)·y``. A change has
only the batch axes of what it is made from. That of a shared operand thus stays small until it
meets a batch of constants, and the adjoint of that map sums over the batch as it goes.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..reference._cells import adjoint, conj, is_complex, real
from ._shapes import joint_batch
from ._typing import Array, Arrays, Namespace, Shape

Map = Callable[[Array], Array]
Part = tuple["Change", Map, Map]  # An earlier change, a linear map of it, and that map's adjoint.

_numbers = itertools.count()


class Change:
    """The sum of some earlier changes, each taken through a map. It is false if it is zero."""

    def __init__(self, xp: Namespace, batch: Shape, rank: int, parts: Sequence[Part] = ()) -> None:
        """Its values have the axes of `batch`, and then `rank` axes of a cell."""
        self.xp, self.batch, self.rank, self.parts = xp, batch, rank, parts
        self.number = next(_numbers)  # Greater than that of any change it is made from.

    def __bool__(self) -> bool:
        return self is not ZERO

    def through(self, forward: Map, backward: Map, rank: int | None = None) -> "Change":
        """The maps must keep the batch. `rank` is that of the new cell, if it differs."""
        if not self:
            return ZERO
        rank = self.rank if rank is None else rank
        return Change(self.xp, self.batch, rank, [(self, forward, backward)])

    def spread(self, *batches: Shape) -> "Change":
        """Broadcast its batch against these."""
        if not self:
            return ZERO
        xp, own, whole = self.xp, self.batch, joint_batch(self.batch, *batches)
        if whole == own:
            return self
        part: Part = (
            self,
            lambda x: xp.broadcast_to(x, (*whole, *x.shape[len(own) :])),
            lambda x: sum_to(xp, x, (*own, *x.shape[len(whole) :])),
        )
        return Change(xp, whole, self.rank, [part])

    def beside(self, *arrays: Array) -> "Change":
        """Broadcast its batch against those of arrays whose cells have its rank."""
        return self.spread(*(batch_of(x, self.rank) for x in arrays)) if self else ZERO

    def __add__(self, other: "Change") -> "Change":
        if not self or not other:
            return self or other
        first, second = self.spread(other.batch), other.spread(self.batch)
        parts = [(first, _same, _same), (second, _same, _same)]
        return Change(self.xp, first.batch, self.rank, parts)

    def __neg__(self) -> "Change":
        return self.through(lambda x: -x, lambda x: -x)

    def __sub__(self, other: "Change") -> "Change":
        return self + -other

    def __mul__(self, factor: Array) -> "Change":
        """By a number, an array, or a function that makes the array if it is ever needed.

        An array that is made later must add no batch axes.
        """
        if isinstance(factor, int | float | complex):
            return self.through(lambda x: x * factor, lambda x: x * factor.conjugate())
        value: Callable[[], Array] = functools.cache(factor) if callable(factor) else lambda: factor
        whole = self if callable(factor) else self.beside(factor)
        return whole.through(lambda x: x * value(), lambda x: x * conj(self.xp, value()))

    def where(self, mask: Array) -> "Change":
        """Zero elsewhere, even in place of NaN."""
        return self.beside(mask).self_adjoint(lambda x: self.xp.where(mask, x, 0.0))

    @property
    def H(self) -> "Change":
        return self.self_adjoint(lambda x: adjoint(self.xp, x))

    @property
    def real(self) -> "Change":
        return self.self_adjoint(lambda x: real(self.xp, x))

    @property
    def imaginary(self) -> "Change":
        """What is left without the real part: i times the imaginary part."""
        return self.self_adjoint(lambda x: x - real(self.xp, x))

    def self_adjoint(self, function: Map) -> "Change":
        """Go through a map that is its own adjoint."""
        return self.through(function, function)

    def as_column(self) -> "Change":
        return self.through(lambda x: x[..., None], lambda x: x[..., 0], self.rank + 1)

    def as_vector(self) -> "Change":
        return self.through(lambda x: x[..., 0], lambda x: x[..., None], self.rank - 1)

    def columns(self, start: int, stop: int, width: int) -> "Change":
        """Take some of its `width` columns."""
        if stop - start == width:
            return self
        return self.through(
            lambda x: x[..., start:stop], lambda x: _pad(self.xp, x, start, width - stop)
        )

    def padded(self, start: int, stop: int, width: int) -> "Change":
        """Become those columns, of `width` in all."""
        if stop - start == width:
            return self
        return self.through(
            lambda x: _pad(self.xp, x, start, width - stop), lambda x: x[..., start:stop]
        )


Changes = Sequence[Change]
ZERO = Change(None, (), 0)


def batch_of(x: Array, rank: int) -> Shape:
    """The axes before a cell of that rank."""
    return tuple(x.shape[: max(x.ndim - rank, 0)])


def sum_to(xp: Namespace, x: Array, shape: Shape) -> Array:
    """The adjoint of broadcasting."""
    extra = x.ndim - len(shape)
    stretched = [extra + i for i, n in enumerate(shape) if n == 1 and x.shape[extra + i] != 1]
    axes = (*range(extra), *stretched)
    return xp.reshape(xp.sum(x, axis=axes), shape) if axes else x


def _same(x: Array) -> Array:
    return x


def _pad(xp: Namespace, x: Array, before: int, after: int) -> Array:
    zero = xp.zeros_like(x[..., 0])[..., None]
    left, right = (xp.broadcast_to(zero, (*x.shape[:-1], count)) for count in (before, after))
    return xp.concat([left, x, right], axis=-1)


def _in_order(outputs: Changes) -> list[Change]:
    found: dict[int, Change] = {}
    pending = [change for change in outputs if change]
    while pending:
        change = pending.pop()
        if found.setdefault(change.number, change) is change:
            pending += [source for source, _, _ in change.parts if source.number not in found]
    return [found[number] for number in sorted(found)]


def _accumulate(values: dict[Change, Array], change: Change, value: Array) -> None:
    values[change] = values[change] + value if change in values else value


def push(outputs: Changes, given: dict[Change, Array]) -> list[Array]:
    """The outputs' values, from those of the inputs. None stands for zero."""
    values = dict(given)
    for change in _in_order(outputs):
        for source, forward, _ in change.parts:
            _accumulate(values, change, forward(values[source]))
    return [values.get(change) for change in outputs]


def pull(outputs: Changes, adjoints: Arrays, inputs: Changes) -> list[Array]:
    """The inputs' adjoints, from those of the outputs. No map runs for a zero adjoint."""
    values: dict[Change, Array] = {}
    for change, value in zip(outputs, adjoints, strict=True):
        if change and value is not None:
            _accumulate(values, change, value)
    for change in reversed(_in_order(list(values))):
        value = values.pop(change) if change.parts else None
        for source, _, backward in change.parts:
            _accumulate(values, source, backward(value))
    return [values.get(change) for change in inputs]


def as_dtype(xp: Namespace, x: Array, dtype: Any) -> Array:
    """Convert, taking the real part if `dtype` is real."""
    if is_complex(xp, x) and not xp.isdtype(dtype, "complex floating"):
        x = xp.real(x)
    return xp.astype(x, dtype, copy=False)


def widened(xp: Namespace, x: Array) -> Array:
    """Half precision is differentiated in float32."""
    narrow = x is not None and xp.isdtype(x.dtype, "real floating") and xp.finfo(x.dtype).bits < 32
    return xp.astype(x, xp.float32) if narrow else x
