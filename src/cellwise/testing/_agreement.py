"""Whether a kernel's results are those of a plain function, as far as rounding lets anyone tell.

A stable kernel gives the exact results of inputs that are off by a few roundings. So the plain
function is run again on inputs that are *nudged* by that much, and how far its results *drift* in a
cell is the tolerance of that cell: the condition number times eps, as measured.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._model._dtypes import epsilon
from .._model._typing import Array, Arrays, Shape
from ._measures import THRESHOLD
from ._trial import Violation

# A sign that is a coin's toss must show as such, so a verdict of "wrong" rests on many nudges.
FEW_PROBES, MANY_PROBES = 16, 64
HUGE = 1e4  # A constant this large, such as the fill of a mask, tells nothing of a result's scale.


class Operand(NamedTuple):
    """An input or a result."""

    name: str
    dtype: str
    rank: int
    """The rank of its cell. Each element of a whole array counts as a cell, so there it is 0."""


class Tolerance(NamedTuple):
    eps: float
    """The epsilon of the least precise input or result."""
    rtol: float | None = None
    atol: float = 0

    @property
    def factor(self) -> float:
        """How many times the drift an error may be. Thirty roundings would be most of 16 bits."""
        return 2 if self.eps >= epsilon("float16") else THRESHOLD

    @property
    def smallest(self) -> float:
        """A kernel may flush what is subnormal. bfloat16 has the range of float32."""
        dtypes = (x for x in ("float64", "float16") if epsilon(x) == self.eps)
        return float(np.finfo(next(dtypes, "float32")).smallest_normal)

    @property
    def relative(self) -> float:
        """By default two thirds of the digits: 4e-11 in double precision, and 2e-5 in single."""
        return float(self.eps ** (2 / 3)) if self.rtol is None else self.rtol

    @property
    def step(self) -> float:
        """The size of a nudge. A kernel that may err by `rtol` may do so in its first step."""
        return (self.rtol or 0) / THRESHOLD


def by_cell(x: Array) -> Array:
    """One row for each cell of a batch that has one axis."""
    return x.reshape(len(x), -1)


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
    inputs: Arrays, operands: Sequence[Operand], least: float = 0, *, in_norm: bool = True
) -> Iterator[list[Array]]:
    """The inputs again and again, changed by about two roundings, or by `least` if that is more.

    An entry changes in proportion to itself, which keeps its sign and any zeros. With `in_norm`,
    every other time the entries of a matrix change in proportion to its largest, since that is all
    that a factorisation promises. A zero matrix then changes too, as it has no basis to get right.
    """
    rng = np.random.default_rng(0)

    def nudge(x: Array, operand: Operand, by_largest: bool) -> Array:
        if not (eps := epsilon(operand.dtype)):
            return x
        size = finite_size(x)
        if by_largest and operand.rank >= 2:
            size = np.where(largest := sizes(x, operand.rank), largest, eps)
        change = max(2 * eps, least) * size * random(rng, x.shape, x.dtype.kind == "c")
        return np.asarray(x + change, x.dtype)

    for by_largest in itertools.cycle([in_norm, False]):
        yield [nudge(x, each, by_largest) for x, each in zip(inputs, operands, strict=True)]


def distance(x: Array, y: Array) -> Array:
    """It is 0 between equal infinities and between NaNs, and inf from them to anything else."""
    if x.dtype.kind in "biu" and y.dtype.kind in "biu":
        return np.where(x == y, 0.0, np.maximum(np.abs(x.astype(float) - y), 1))
    with np.errstate(all="ignore"):
        gap = np.abs(x - y)
    return np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, np.where(np.isnan(gap), np.inf, gap))


def floor_of(y: Array, result: Operand, tolerance: Tolerance, is_fill: Array = False) -> Array:
    """What each entry may err by, however easy its cell is. Whole numbers may not err at all."""
    scale: Array = np.where(is_fill, finite_size(y), sizes(np.where(is_fill, 0, y), result.rank))
    floor = tolerance.atol + tolerance.relative * scale.astype(float) + tolerance.smallest
    return floor * bool(epsilon(result.dtype))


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
        at = first_place(self.wrong)
        return Violation(
            f"{self.result.name} disagrees with {plain} in {np.sum(self.wrong)} of "
            f"{self.wrong.size} elements; at {at} {kernel} gives {self.got[at]} and {plain} "
            f"{self.wanted[at]}, which may differ by {self.allowed[at]:.2g}",
            *self.batch_place[:1],
        )


@np.errstate(all="ignore")
def disagreements(
    results: Sequence[Operand],
    got: Arrays,
    wanted: Arrays,
    floors: Arrays,
    nearby: Iterable[Arrays],
    factor: float,
) -> list[Disagreement]:
    """Compare NumPy arrays. An entry may err by its floor, and `factor` times its cell's drift.

    `nearby` gives the results for nudged inputs. It is read only until all errors are explained,
    so a kernel that is right on easy cells costs no probe.
    """
    errors, allowed, probes = [*map(distance, got, wanted)], list(floors), iter(nearby)
    while any(np.any(error > most) for error, most in zip(errors, allowed, strict=True)):
        if (others := next(probes, None)) is None:
            break
        for i, (other, y, result) in enumerate(zip(others, wanted, results, strict=True)):
            # At a tie an index may be any of those that the probes show, but not one far beyond.
            own = factor if epsilon(result.dtype) else 1.5
            drift = sizes(distance(other, y), result.rank)
            allowed[i] = np.maximum(allowed[i], floors[i] + own * drift)
    found = zip(results, got, wanted, allowed, errors, strict=True)
    return [Disagreement(x, a, b, most, e > most) for x, a, b, most, e in found if np.any(e > most)]
