"""Linear expressions in the changes of some inputs, which can be run forwards or transposed.

Every step is a real-linear map, given with its adjoint under ``Re Σ conj(x)·y``. A change has
only the batch axes of what it is made from. That of a shared operand thus stays small until it
meets a batch of constants, and the adjoint of that step sums over the batch as it goes.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .._signature import broadcast_batches
from .._typing import Array, Namespace, Shape, Term
from ..contraction._primitive import product as contract
from ..reference._cells import adjoint, conj, identity, is_complex, real

Map = Callable[[Array], Array]
Step = tuple["Change", Map, Map]

_numbers = itertools.count()


class Change:
    """The sum of some earlier changes, each taken through a map. It is false if it is zero."""

    def __init__(self, xp: Namespace, batch: Shape, rank: int, steps: Sequence[Step] = ()) -> None:
        """Its values have the axes of `batch`, and then `rank` axes of a cell."""
        self.xp, self.batch, self.rank, self.steps = xp, batch, rank, steps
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
        step: Step = (
            self,
            lambda x: xp.broadcast_to(x, (*whole, *x.shape[len(own) :])),
            lambda x: sum_to(xp, x, (*own, *x.shape[len(whole) :])),
        )
        return Change(xp, whole, self.rank, [step])

    def beside(self, *arrays: Array) -> "Change":
        """Broadcast its batch against those of arrays whose cells have its rank."""
        return self.spread(*(batch_of(x, self.rank) for x in arrays)) if self else ZERO

    def __add__(self, other: "Change") -> "Change":
        if not self or not other:
            return self or other
        first, second = self.spread(other.batch), other.spread(self.batch)
        steps = [(first, _same, _same), (second, _same, _same)]
        return Change(self.xp, first.batch, self.rank, steps)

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
        return self.beside(mask)._self_adjoint(lambda x: self.xp.where(mask, x, 0.0))

    @property
    def H(self) -> "Change":
        return self._self_adjoint(lambda x: adjoint(self.xp, x))

    @property
    def real(self) -> "Change":
        return self._self_adjoint(lambda x: real(self.xp, x))

    @property
    def imaginary(self) -> "Change":
        """What is left without the real part: i times the imaginary part."""
        return self._self_adjoint(lambda x: x - real(self.xp, x))

    @property
    def hermitian(self) -> "Change":
        return self._self_adjoint(lambda x: _mean_with_adjoint(self.xp, x, 1))

    @property
    def skew(self) -> "Change":
        return self._self_adjoint(lambda x: _mean_with_adjoint(self.xp, x, -1))

    def _self_adjoint(self, function: Map) -> "Change":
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


ZERO = Change(None, (), 0)


def batch_of(x: Array, rank: int) -> Shape:
    """The axes before a cell of that rank."""
    return tuple(x.shape[: max(x.ndim - rank, 0)])


def joint_batch(first: Shape, *others: Shape) -> Shape:
    if all(not batch or batch == first for batch in others):
        return first
    return broadcast_batches({f"operand {i}": batch for i, batch in enumerate((first, *others))})


def sum_to(xp: Namespace, x: Array, shape: Shape) -> Array:
    """The adjoint of broadcasting."""
    extra = x.ndim - len(shape)
    stretched = [extra + i for i, n in enumerate(shape) if n == 1 and x.shape[extra + i] != 1]
    axes = (*range(extra), *stretched)
    return xp.reshape(xp.sum(x, axis=axes), shape) if axes else x


def _same(x: Array) -> Array:
    return x


def _mean_with_adjoint(xp: Namespace, x: Array, sign: int) -> Array:
    """(x ± xᴴ) / 2. On tiny cells one product is several times faster than adding a transpose."""
    if x.shape[-1] > 4 or is_complex(xp, x):
        return (x + adjoint(xp, x) if sign > 0 else x - adjoint(xp, x)) * 0.5
    eye = identity(xp, x)
    same = eye[:, None, :, None] * eye[None, :, None, :]
    return contract(
        [("i", "j"), ("i", "j", "k", "l")], ("k", "l"), [x, (same + sign * same.mT) / 2]
    )


def _pad(xp: Namespace, x: Array, before: int, after: int) -> Array:
    zero = xp.zeros_like(x[..., 0])[..., None]
    left, right = (xp.broadcast_to(zero, (*x.shape[:-1], count)) for count in (before, after))
    return xp.concat([left, x, right], axis=-1)


def product(subscripts: str, *factors: Any) -> Change:
    """An einsum over cell axes, of which exactly one factor is a change."""
    inputs, output = subscripts.split("->")
    return labelled_product([tuple(term) for term in inputs.split(",")], tuple(output), factors)


def labelled_product(terms: Sequence[Term], output: Term, factors: Sequence[Any]) -> Change:
    at = next(i for i, factor in enumerate(factors) if isinstance(factor, Change))
    change: Change = factors[at]
    if not change:
        return ZERO
    constants = (batch_of(x, len(terms[i])) for i, x in enumerate(factors) if i != at)
    xp, own, whole = change.xp, change.batch, joint_batch(change.batch, *constants)

    def forward(x: Array) -> Array:
        return contract(terms, output, [*factors[:at], x, *factors[at + 1 :]])

    def backward(x: Array) -> Array:
        arrays = [x if i == at else conj(xp, factor) for i, factor in enumerate(factors)]
        given = [*terms[:at], output, *terms[at + 1 :]]
        if own == whole:
            return contract(given, terms[at], arrays)
        return _contract_to(xp, own, given, terms[at], arrays)

    return Change(xp, whole, len(output), [(change, forward, backward)])


def _contract_to(
    xp: Namespace, batch: Shape, terms: Sequence[Term], output: Term, arrays: Sequence[Array]
) -> Array:
    """Also sum the batch axes that `batch` lacks, so that no result is made for each cell."""

    def labels(shape: Shape) -> Term:
        return tuple(f"batch{len(shape) - axis}" for axis, n in enumerate(shape) if n != 1)

    batches = [batch_of(x, len(term)) for x, term in zip(arrays, terms, strict=True)]
    squeezed = [
        xp.reshape(x, (*(n for n in own if n != 1), *x.shape[len(own) :])) if 1 in own else x
        for x, own in zip(arrays, batches, strict=True)
    ]
    whole_terms = [(*labels(own), *term) for own, term in zip(batches, terms, strict=True)]
    total = contract(whole_terms, (*labels(batch), *output), squeezed)
    return xp.reshape(total, (*batch, *total.shape[total.ndim - len(output) :]))


def _in_order(outputs: Sequence[Change]) -> list[Change]:
    found: dict[int, Change] = {}
    pending = [change for change in outputs if change]
    while pending:
        change = pending.pop()
        if found.setdefault(change.number, change) is change:
            pending += [source for source, _, _ in change.steps if source.number not in found]
    return [found[number] for number in sorted(found)]


def _accumulate(values: dict[Change, Array], change: Change, value: Array) -> None:
    values[change] = values[change] + value if change in values else value


def push(outputs: Sequence[Change], given: dict[Change, Array]) -> list[Array | None]:
    """The outputs' values, from those of the inputs. None stands for zero."""
    values = dict(given)
    for change in _in_order(outputs):
        for source, forward, _ in change.steps:
            _accumulate(values, change, forward(values[source]))
    return [values.get(change) for change in outputs]


def pull(
    outputs: Sequence[Change], adjoints: Sequence[Array | None], inputs: Sequence[Change]
) -> list[Array | None]:
    """The inputs' adjoints, from those of the outputs. No step runs for a zero adjoint."""
    values: dict[Change, Array] = {}
    for change, value in zip(outputs, adjoints, strict=True):
        if change and value is not None:
            _accumulate(values, change, value)
    for change in reversed(_in_order(list(values))):
        value = values.pop(change) if change.steps else None
        for source, _, backward in change.steps:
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
