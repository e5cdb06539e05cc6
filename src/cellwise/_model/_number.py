"""A Python number among the arrays of a call on a CUDA device.

Making an array of it would take a launch of its own. The engine makes one only for code that cannot
take the number among a kernel's arguments.
"""

import ctypes
import struct

from ._typing import Array

_FLOATING = ("float32", "float64")
_INTEGER_ENDS = {"int32": 2**31, "int64": 2**63}
DTYPES = frozenset([*_FLOATING, *_INTEGER_ENDS])
"""The dtypes that a `Number` can have."""
_pack_double, _unpack_word = struct.Struct("d").pack, struct.Struct("q").unpack


def bits_of(value: float) -> int:
    """The bits of a float64, as the int64 that a kernel's arguments hold."""
    word: int = _unpack_word(_pack_double(value))[0]
    return word


class Number:
    """Stands for a 0-d array of this dtype beside `like`, which is one of the call's arrays."""

    __slots__ = ("dtype", "like", "value")

    def __init__(self, value: float, dtype: str, like: Array) -> None:
        if dtype in _FLOATING:
            value = float(value)
        elif not -_INTEGER_ENDS[dtype] <= value < _INTEGER_ENDS[dtype]:
            raise OverflowError(f"{value} is too large for {dtype}")
        self.value, self.dtype, self.like = value, dtype, like

    def word(self) -> int:
        """An int64, or the bits of a float64. ``Immediate`` in cuda/batch.hpp reads it."""
        return bits_of(self.value) if self.dtype in _FLOATING else int(self.value)

    def rounded(self) -> float:
        """The value in its dtype, which may be inf. torch itself refuses to round to inf."""
        return ctypes.c_float(self.value).value if self.dtype == "float32" else self.value
