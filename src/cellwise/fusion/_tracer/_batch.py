"""What stands for the sizes of the batch, which a trace does not know."""

import functools
import math
import numbers
import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from ..._symbolic import Untraceable
from ._state import is_users, refuse


def mixes(what: str, advice: str) -> Untraceable:
    return refuse(f"{what}, which mixes the cells of the batch. {advice}")


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[..., bool]:
    def method(self: "BatchAxis", other: Any) -> bool:
        is_plain = isinstance(other, numbers.Real) and self.live is None
        if is_plain and compare(1, other) == compare(math.inf, other):
            return compare(1, other)
        return compare(0, 0) if other is self else self.refuse()

    return method


class BatchAxis:
    """Stands in a shape for the size of one axis of the batch.

    An empty batch computes nothing, so the size counts as positive. No more is known of it.
    """

    def __init__(self, name: str, distance: int = 0, parts: tuple["BatchAxis", ...] = ()) -> None:
        self.name, self.distance = name, distance
        """Its place from the end of the batch, counted from 1. It is 0 if no argument has it."""
        self.parts = parts or (self,)
        """Several, if a reshape has merged them."""
        self.width = 1
        """How many places one cell has on it."""
        self.live: Any = None
        """If a mask has selected it: along it, which places the selection really has."""

    def __repr__(self) -> str:
        return self.name

    def refuse(self, *others: Any) -> NoReturn:
        raise refuse(
            "it computes with the size of the batch, which a cell does not know. Use it only in a "
            "shape, as in xp.zeros((*x.shape[:-1], 3)) or xp.reshape(x, (*x.shape[:-2], 9)), "
            "where xp = array_namespace(x)"
        )

    __index__ = __int__ = __float__ = __neg__ = __divmod__ = refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __truediv__ = __rtruediv__ = refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = refuse
    __lt__, __le__ = _ordering(operator.lt), _ordering(operator.le)
    __gt__, __ge__ = _ordering(operator.gt), _ordering(operator.ge)
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return self > 0

    def __eq__(self, other: object) -> bool:
        return self is other or self.could_be(other, sys._getframe(1))

    def could_be(self, other: Any, asking: FrameType) -> bool:
        """Always False. If the user's code is `asking`, refuse: the truth depends on the call."""
        is_size = isinstance(other, numbers.Real) and other >= (self.live is None)  # type: ignore[operator]
        if (is_size or is_batch(other)) and is_users(asking):
            self.refuse()
        return False

    def __mul__(self, other: Any) -> "BatchAxis":
        if is_batch(other):
            return merged(self.parts + other.parts)
        return self if isinstance(other, numbers.Integral) and int(other) == 1 else self.refuse()

    __rmul__ = __mul__


@functools.cache
def batch_axis(distance: int) -> BatchAxis:
    return BatchAxis("batch" if distance == 1 else f"batch{distance}", distance)


@functools.cache
def merged(parts: tuple[BatchAxis, ...]) -> BatchAxis:
    if not all(x.distance for x in parts):
        parts[0].refuse()
    return parts[0] if len(parts) == 1 else BatchAxis("*".join(map(str, parts)), 0, parts)


def is_batch(axis: Any) -> bool:
    return type(axis) is BatchAxis


class Sizes(tuple[Any, ...]):
    """A shape as the user sees it. ``x.shape == (3,)`` must not ask whether the batch has 3."""

    __hash__ = tuple.__hash__

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Sizes(found) if type(index) is slice else found

    def _equals(self, other: object, asking: FrameType) -> bool:
        if not isinstance(other, tuple) or len(other) != len(self):
            return False
        unlike = [sorted(x, key=is_batch) for x in zip(self, other, strict=True) if x[0] != x[1]]
        if unlike and all(is_batch(axis) for _, axis in unlike):
            return any(axis.could_be(size, asking) for size, axis in unlike)
        return not unlike

    def __eq__(self, other: object) -> bool:
        return self._equals(other, sys._getframe(1))

    def __ne__(self, other: object) -> bool:
        return not self._equals(other, sys._getframe(1))

    def numel(self) -> Any:
        return math.prod(self)


class CellNumbers:
    """``arange(len(x))``. Its one use is as an index of that axis, where it means "each cell"."""

    def __init__(self, axes: tuple[Any, ...]) -> None:
        self.axes = axes
        (self.axis,) = filter(is_batch, axes)

    def refuse(self, *others: Any, **named: Any) -> NoReturn:
        advice = "Use arange(len(x)) only to index the batch, as in x[xp.arange(len(x)), k]"
        raise mixes("it numbers the cells", advice)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = refuse
    __floordiv__ = __mod__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = refuse
    __array__ = __iter__ = __bool__ = __neg__ = __pow__ = refuse

    def __getitem__(self, index: Any) -> "CellNumbers":
        items = index if type(index) is tuple else (index,)
        at = [i for i, item in enumerate(items) if item is not None] or [len(items)]
        if (
            len(self.axes) > 1
            or len(at) > 1
            or any(x not in (None, ..., slice(None)) for x in items)
        ):
            self.refuse()
        return CellNumbers((*[1] * at[0], self.axis, *[1] * (len(items) - at[0] - 1)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "unsqueeze":
            return lambda dim: self[:, None] if dim in (1, -1) else self[None]
        return self.refuse()
