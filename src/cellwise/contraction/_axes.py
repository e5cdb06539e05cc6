"""The loops of a contraction, with the stride of each array in each."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Axis(NamedTuple):
    """One loop. A stride is in bytes, and is 0 for an array that lacks the axis."""

    labels: tuple[str, ...]
    extent: int
    strides: tuple[int, ...]

    def __str__(self) -> str:
        return f"{' '.join(self.labels)}={self.extent}"


class Groups(NamedTuple):
    """The axes of ``C[G, M, N] = Σ_K A[G, M, K] · B[G, K, N]``, each group outermost first.

    Array 0 is A and array 1 is B. The epilogue's inputs follow, and the results come last.
    """

    batch: tuple[Axis, ...]
    rows: tuple[Axis, ...]
    columns: tuple[Axis, ...]
    summed: tuple[Axis, ...]

    def transposed(self) -> "Groups":
        """Exchange A and B."""

        def swap(axes: Sequence[Axis]) -> tuple[Axis, ...]:
            return tuple(
                Axis(labels, extent, (b, a, *rest)) for labels, extent, (a, b, *rest) in axes
            )

        return Groups(swap(self.batch), swap(self.columns), swap(self.rows), swap(self.summed))

    def __str__(self) -> str:
        shown = (", ".join(map(str, axes)) for axes in self)
        return " ".join(f"{name}({axes})" for name, axes in zip("GMNK", shown, strict=True))


def count(axes: Iterable[Axis]) -> int:
    """Return the number of iterations of these loops together."""
    return math.prod(axis.extent for axis in axes)


def by_stride(axes: Iterable[Axis], array: int) -> tuple[Axis, ...]:
    """Order axes as one array has them in memory, outermost first."""
    return tuple(sorted(axes, key=lambda axis: -abs(axis.strides[array]) or -math.inf))


def merge(axes: Iterable[Axis], array: int = -1) -> tuple[Axis, ...]:
    """Order axes by one array, and join those that every array walks as one."""
    merged: list[Axis] = []
    for axis in by_stride(axes, array):
        outer = merged[-1] if merged else None
        if outer and outer.strides == tuple(axis.extent * stride for stride in axis.strides):
            merged[-1] = Axis(outer.labels + axis.labels, outer.extent * axis.extent, axis.strides)
        else:
            merged.append(axis)
    return tuple(merged)


def classify(kept: Sequence[Axis], summed: Sequence[Axis]) -> Groups:
    """Group axes by their strides, so that a broadcast operand counts as a shared one."""
    rows = [axis for axis in kept if axis.strides[0] and not axis.strides[1]]
    columns = [axis for axis in kept if axis.strides[1] and not axis.strides[0]]
    batch = [axis for axis in kept if bool(axis.strides[0]) == bool(axis.strides[1])]
    return Groups(merge(batch), merge(rows), merge(columns), merge(summed, 0))
