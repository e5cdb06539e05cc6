"""Where an array's elements are, and whether two arrays can share any."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ._dtypes import ITEM_BYTES
from ._typing import Array, Shape


def too_large(shape: Shape, dtype: str) -> MemoryError:
    return MemoryError(f"cannot allocate a {dtype} result of shape {shape}")


def empty(shape: Shape, dtype: str) -> Array:
    """``np.empty``, with MemoryError for every size that is too large."""
    try:
        return np.empty(shape, dtype)
    except ValueError as error:  # NumPy's word for a size that does not fit 63 bits.
        raise too_large(shape, dtype) from error


class Address(int):
    """Stands for a place in one of a call's arrays, before they exist. It is aligned as that is.

    Adding a number of bytes gives another. Any other arithmetic gives a plain, meaningless int.
    """

    array: int
    offset: int

    def __new__(cls, start: int, array: int, offset: int = 0) -> "Address":
        self = super().__new__(cls, start + offset)
        self.array, self.offset = array, offset
        return self

    def __add__(self, step: int) -> "Address":
        return Address(self - self.offset, self.array, self.offset + step) if step else self

    __radd__ = __add__


class Bits(Address):
    """Takes the place of an `Address` for a `Number`, whose own bits the kernel gets."""


class Region(NamedTuple):
    address: int
    shape: Shape
    strides: Shape
    """In bytes."""
    item_bytes: int

    def bounds(self) -> tuple[int, int]:
        if 0 in self.shape:
            return self.address, self.address
        reach = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        below, above = sum(r for r in reach if r < 0), sum(r for r in reach if r > 0)
        return self.address + below, self.address + above + self.item_bytes

    def may_overlap(self, other: "Region") -> bool:
        (low, high), (other_low, other_high) = self.bounds(), other.bounds()
        return max(low, other_low) < min(high, other_high)

    def may_overlap_itself(self) -> bool:
        """False if the axes nest, as they do in all that slicing and transposing can make."""
        span = self.item_bytes
        for stride, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if extent > 1 and stride < span:
                return 0 not in self.shape
            span += (extent - 1) * stride
        return False


def dense_strides(shape: Sequence[int], step: int) -> Shape:
    """The strides of a row-major array whose elements are `step` apart."""
    return tuple(step * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def dense_region(shape: Shape, dtype: str, address: int = 0) -> Region:
    size = ITEM_BYTES[dtype]
    return Region(address, shape, dense_strides(shape, size), size)


class Clash(NamedTuple):
    """Two arrays conflict if the first's address less the second's is between `low` and `high`."""

    first: int
    second: int
    low: int
    high: int
    may_coincide: bool
    """Whether a difference of 0 is no conflict."""


def clashes(regions: Mapping[int, Region], first_out: int, in_place: bool) -> list[Clash] | None:
    """When a kernel may not write the regions from `first_out` on. None if it never may.

    `in_place` says that it reads each cell before it writes that cell, and never again.
    """
    found = []
    placeless = {i: x._replace(address=0) for i, x in regions.items() if 0 not in x.shape}
    for i, out in placeless.items():
        if i < first_out:
            continue
        if out.may_overlap_itself():
            return None
        low, high = out.bounds()
        for j, other in placeless.items():
            if j < i:
                start, end = other.bounds()
                found.append(Clash(i, j, start - high, end - low, in_place and other == out))
    return found


def repeats_elements(shape: Shape, strides: Shape) -> str | None:
    if (
        0 in strides
        and 0 not in shape
        and any(n > 1 and s == 0 for n, s in zip(shape, strides, strict=True))
    ):
        return "it is a broadcast view, whose elements share memory"
    return None
