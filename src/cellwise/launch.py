"""Launch geometry: how many groups of threads cover a range of work.

This is unsigned 32-bit arithmetic that needs no device. ``cellwise/launch.hpp`` holds the same
functions for C++, as ``constexpr``.
"""

import dataclasses as _dataclasses
import operator as _operator
import typing as _typing

__all__ = ["Dim3", "ceil_div", "clamp_group_count", "group_count_1d", "group_count_3d"]

_MAX = 2**32 - 1


def _unsigned(name: str, value: _typing.SupportsIndex) -> int:
    """Return `value` as an int, or raise unless it is an unsigned 32-bit integer."""
    try:
        number = _operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {type(value).__name__} {value!r}")
    if not 0 <= number <= _MAX:
        raise ValueError(f"{name} must be between 0 and 2**32 - 1, got {number}")
    return number


@_dataclasses.dataclass(frozen=True, slots=True)
class Dim3:
    """An extent along three axes. It is immutable, hashable and unpacks like a tuple.

    Parameters
    ----------
    x, y, z : int, default 1
        Each between 0 and ``2**32 - 1``.

    Examples
    --------
    >>> from cellwise.launch import Dim3
    >>> Dim3(1920, 1080)
    Dim3(x=1920, y=1080, z=1)
    >>> tuple(Dim3(4))
    (4, 1, 1)
    """

    x: int = 1
    y: int = 1
    z: int = 1

    def __post_init__(self) -> None:
        for axis in "xyz":
            object.__setattr__(self, axis, _unsigned(axis, getattr(self, axis)))

    def __iter__(self) -> _typing.Iterator[int]:
        return iter((self.x, self.y, self.z))


def _dim3(name: str, value: object) -> Dim3:
    if not isinstance(value, Dim3):
        raise TypeError(f"{name} must be a Dim3, got {type(value).__name__} {value!r}")
    return value


def ceil_div(numerator: int, denom: int) -> int:
    """Divide, rounding up.

    Parameters
    ----------
    numerator, denom : int
        Each between 0 and ``2**32 - 1``.

    Returns
    -------
    int
        The quotient, or 0 if `denom` is 0.

    Examples
    --------
    >>> from cellwise.launch import ceil_div
    >>> ceil_div(65, 64), ceil_div(10, 0)
    (2, 0)
    """
    numerator, denom = _unsigned("numerator", numerator), _unsigned("denom", denom)
    return -(-numerator // denom) if denom else 0


def group_count_1d(items: int, local_size: int) -> int:
    """Count the groups of `local_size` threads that give each item a thread.

    Parameters
    ----------
    items, local_size : int
        Each between 0 and ``2**32 - 1``.

    Returns
    -------
    int
        0 if either is 0. Launch nothing then: CuPy turns a grid of 0 into a grid of 1.

    Examples
    --------
    >>> from cellwise.launch import group_count_1d
    >>> group_count_1d(1_000_000, 256)
    3907
    """
    return ceil_div(_unsigned("items", items), _unsigned("local_size", local_size))


def group_count_3d(items: Dim3, local_size: Dim3) -> Dim3:
    """Apply `group_count_1d` along each axis.

    Parameters
    ----------
    items, local_size : Dim3
        The extent of the work, and of one group.

    Returns
    -------
    Dim3
        The number of groups along each axis.

    Examples
    --------
    >>> from cellwise.launch import Dim3, group_count_3d
    >>> group_count_3d(Dim3(1920, 1080), Dim3(16, 16))
    Dim3(x=120, y=68, z=1)
    """
    return Dim3(*map(ceil_div, _dim3("items", items), _dim3("local_size", local_size)))


@_typing.overload
def clamp_group_count(want: int, device_max: int) -> int: ...
@_typing.overload
def clamp_group_count(want: Dim3, device_max: Dim3) -> Dim3: ...
def clamp_group_count(want: int | Dim3, device_max: int | Dim3) -> int | Dim3:
    """Limit a group count to what a device allows.

    Clamping drops work unless the kernel strides over its grid.

    Parameters
    ----------
    want, device_max : int or Dim3
        Two integers, or two `Dim3`, which are clamped along each axis.

    Returns
    -------
    int or Dim3
        The smaller of the two.

    Examples
    --------
    >>> from cellwise.launch import Dim3, clamp_group_count
    >>> clamp_group_count(70_000, 65_535)
    65535
    >>> clamp_group_count(Dim3(70_000, 70_000), Dim3(2**31 - 1, 65_535, 65_535))
    Dim3(x=70000, y=65535, z=1)
    """
    if isinstance(want, Dim3) or isinstance(device_max, Dim3):
        return Dim3(*map(min, _dim3("want", want), _dim3("device_max", device_max)))
    return min(_unsigned("want", want), _unsigned("device_max", device_max))
