"""Where an array's elements are, and whether two arrays can share any."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ._dtypes import ITEM_BYTES
from ._typing import Array, Shape


def empty(shape: Shape, dtype: str) -> Array:
    """``np.empty``, with MemoryError for every size that is too large."""
    try:
        return np.empty(shape, dtype)
    except ValueError as error:  # NumPy's word for a size that does not fit 63 bits.
        raise MemoryError(f"cannot allocate a {dtype} result of shape {shape}") from error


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


def safe_to_write(out: Region, inputs: Iterable[Region], *, in_place: bool = False) -> bool:
    """Whether a kernel may write `out` while it reads `inputs`.

    `in_place` says that it reads each cell before it writes that cell, and never again.
    """
    others = (region for region in inputs if not (in_place and region == out))
    return not out.may_overlap_itself() and not any(map(out.may_overlap, others))


def repeats_elements(shape: Shape, strides: Shape) -> str | None:
    if 0 not in shape and any(n > 1 and s == 0 for n, s in zip(shape, strides, strict=True)):
        return "it is a broadcast view, whose elements share memory"
    return None
