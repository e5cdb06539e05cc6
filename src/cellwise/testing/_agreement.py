"""Whether a kernel's results are those of a plain function, as far as rounding lets anyone tell.

A stable kernel gives the exact results of inputs that are off by a few roundings. So the plain
function is run again on inputs that are *nudged* by that much, and how far its results *drift* in a
cell is the tolerance of that cell: the condition number times eps, as measured.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._model._dtypes import epsilon
from .._model._typing import Array, Arrays, Shape
from ._measures import THRESHOLD
from ._trial import Violation

_SMALLEST_NORMAL = {2.0**-52: 2.0**-1022, 2.0**-23: 2.0**-126, 2.0**-10: 2.0**-14, 1: 2.0**-126}
PROBES = 16  # One random nudge may miss the worst direction by far. The largest of these does not.


class Operand(NamedTuple):
    """An input or a result."""

    name: str
    dtype: str
    rank: int
    """That of its cell. Each element of a whole array counts as a cell, so there it is 0."""


class Tolerance(NamedTuple):
    eps: float
    """That of the least precise input or result."""
    rtol: float | None = None
    atol: float = 0
    factor: float = THRESHOLD
    """By which a kernel's error may exceed the drift."""

    @property
    def relative(self) -> float:
        """By default two thirds of the digits: 4e-11 in double precision, and 2e-5 in single."""
        return float(self.eps ** (2 / 3)) if self.rtol is None else self.rtol

    @property
    def step(self) -> float:
        """The size of a nudge. A kernel that may err by `rtol` may do so in its first step."""
        return (self.rtol or 0) / THRESHOLD


def finite_size(x: Array) -> Array:
    return np.where(np.isfinite(x), np.abs(x), 0)


def sizes(x: Array, rank: int) -> Array:
    """The largest finite magnitude in each cell, shaped to broadcast against `x`."""
    return np.max(finite_size(x), axis=tuple(range(-rank, 0)), keepdims=True, initial=0)


def random(rng: np.random.Generator, shape: Shape, is_complex: bool = False) -> Array:
    """Far from zero, so that no element goes untested."""
    values = rng.uniform(0.5, 1.5, shape) * rng.choice([-1.0, 1.0], shape)
    return values + 1j * random(rng, shape) if is_complex else values


def nudged(
    inputs: Arrays, operands: Sequence[Operand], least: float = 0, seed: int = 0
) -> Iterator[list[Array]]:
    """The inputs, `PROBES` times, each changed by about two roundings, or by `least` if it is more.

    In turn an entry changes in proportion to itself, which keeps its sign and any zeros, and to the
    largest of its cell, which is all that a factorisation promises.
    """
    rng = np.random.default_rng(seed)

    def nudge(x: Array, operand: Operand, by_cell: bool) -> Array:
        if not (eps := epsilon(operand.dtype)):
            return x
        size = sizes(x, operand.rank) if by_cell else finite_size(x)
        if by_cell and operand.rank:  # A cell of zeros has no basis or direction to get right.
            size = np.where(size, size, eps)
        change = max(2 * eps, least) * size * random(rng, x.shape, x.dtype.kind == "c")
        return np.asarray(x + change, x.dtype)

    for probe in range(PROBES):
        yield [nudge(x, each, probe % 2 == 1) for x, each in zip(inputs, operands, strict=True)]


def distance(x: Array, y: Array) -> Array:
    """It is 0 between equal infinities and between NaNs, and inf from them to anything else."""
    if x.dtype.kind in "biu" and y.dtype.kind in "biu":
        return np.where(x == y, 0.0, np.maximum(np.abs(x.astype(float) - y), 1))
    with np.errstate(all="ignore"):
        gap = np.abs(x - y)
    return np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.where(np.isnan(gap), np.inf, gap))


def floors_of(wanted: Arrays, results: Sequence[Operand], tolerance: Tolerance) -> list[Array]:
    """What each cell may err by, however easy it is. Whole numbers may not err at all."""
    floors = []
    for y, x in zip(wanted, results, strict=True):
        floor = tolerance.atol + tolerance.relative * sizes(y, x.rank).astype(float)
        # A kernel may flush what is subnormal.
        least = next(tiny for eps, tiny in _SMALLEST_NORMAL.items() if tolerance.eps <= eps)
        floors.append((floor + least) * bool(epsilon(x.dtype)))
    return floors


def allowances(
    errors: Arrays,
    wanted: Arrays,
    ranks: Sequence[int],
    floors: Arrays,
    nearby: Iterable[Arrays],
    factor: float = THRESHOLD,
) -> list[Array]:
    """What each cell may err by: its floor, and `factor` times its drift.

    `nearby` gives the results for nudged inputs. It is read only until the `errors` are explained,
    so a kernel that is right on easy cells costs no probe.
    """
    allowed, probes = list(floors), iter(nearby)
    while any(np.any(error > most) for error, most in zip(errors, allowed, strict=True)):
        if (others := next(probes, None)) is None:
            break
        for i, (other, y, rank) in enumerate(zip(others, wanted, ranks, strict=True)):
            drift = sizes(distance(other, y), rank)
            allowed[i] = np.maximum(allowed[i], floors[i] + factor * drift)
    return allowed


def first_place(wrong: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(wrong), np.shape(wrong))))


class Disagreement(NamedTuple):
    """A result that is further from the plain function's than it may be."""

    result: Operand
    got: Array
    wanted: Array
    allowed: Array
    wrong: Array

    @property
    def batch_place(self) -> tuple[int, ...]:
        return first_place(self.wrong)[: self.got.ndim - self.result.rank]

    def violation(self, kernel: str = "the kernel", plain: str = "the reference") -> Violation:
        at, allowed = first_place(self.wrong), np.broadcast_to(self.allowed, self.wrong.shape)
        return Violation(
            f"{self.result.name} disagrees with {plain} in {np.sum(self.wrong)} of "
            f"{self.wrong.size} elements; at {at} {kernel} gives {self.got[at]} and {plain} "
            f"{self.wanted[at]}, which may differ by {allowed[at]:.2g}",
            *self.batch_place[:1],
        )


def disagreements(
    results: Sequence[Operand],
    got: Arrays,
    wanted: Arrays,
    floors: Arrays,
    nearby: Iterable[Arrays],
    factor: float = THRESHOLD,
) -> list[Disagreement]:
    """Compare NumPy arrays of equal shapes. `floors` and `nearby` are as for `allowances`."""
    errors = [*map(distance, got, wanted)]
    with np.errstate(all="ignore"):
        allowed = allowances(errors, wanted, [x.rank for x in results], floors, nearby, factor)
    found = zip(results, got, wanted, allowed, errors, strict=True)
    return [Disagreement(x, a, b, most, e > most) for x, a, b, most, e in found if np.any(e > most)]
