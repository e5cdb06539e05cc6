"""The true derivative along a direction, as one-sided difference quotients."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..._model._typing import Array, Arrays, Shape
from .._arrays import Home
from .._cells import double
from .._exact import slopes

# For each direction, the quotients of each result ahead and behind. They differ at a kink.
Quotients = Sequence[tuple[Arrays, Arrays]]

_STEP = 2.0**-14
_THIRD_ORDER = (-11 / 6, 3, -3 / 2, 1 / 3)


class Differences(NamedTuple):
    along: Callable[[Arrays, Sequence[Arrays]], Quotients]
    """Takes the inputs, and directions with None for an input that is fixed."""
    reach: float
    """A kink that is further than this from a cell does not show in the cell's quotients."""


def widened(x: Array) -> Array:
    return x.astype(double(x.dtype)) if x.dtype.kind in "fc" else x


def in_mpmath(
    function: Callable[..., Arrays],
    home: Home,
    shapes: Sequence[Shape] | None,
    whole: Sequence[int] = (),
) -> Differences:
    """`shapes` are those of inputs with one batch axis. With None the function sees that axis."""
    arguments = (
        f"x{i}{list(shape)}" if i in whole else f"x{i}({', '.join(map(str, shape[1:]))})"
        for i, shape in enumerate(shapes or ())
    )
    signature = ", ".join(arguments) or None

    known: dict[bytes, Quotients] = {}  # Another layout of the same cells asks again.

    def along(inputs: Arrays, directions: Sequence[Arrays]) -> Quotients:
        key = b"".join(x.tobytes() for x in itertools.chain(inputs, *directions) if x is not None)
        if key not in known:
            known[key] = slopes(function, [*map(home.put, inputs)], directions, signature)
        return known[key]

    return Differences(along, 0)


def in_doubles(function: Callable[[Arrays], Arrays]) -> Differences:
    """For a function that cannot be traced. About ten digits are right, and since the errors ahead
    and behind have opposite signs, the gap between the two tells if fewer are."""

    def side(inputs: Arrays, centre: Arrays, direction: Arrays, step: float) -> list[Array]:
        def at(k: int) -> Arrays:
            pairs = zip(inputs, direction, strict=True)
            return function([x if d is None else x + k * step * d for x, d in pairs])

        values = zip(centre, *map(at, range(1, len(_THIRD_ORDER))), strict=True)
        with np.errstate(all="ignore"):
            return [
                sum(c * y for c, y in zip(_THIRD_ORDER, own, strict=True)) / step for own in values
            ]

    def along(inputs: Arrays, directions: Sequence[Arrays]) -> Quotients:
        centre = function(inputs := [*map(widened, inputs)])
        return [
            (side(inputs, centre, d, _STEP), side(inputs, centre, d, -_STEP)) for d in directions
        ]

    return Differences(along, 64 * _STEP)
