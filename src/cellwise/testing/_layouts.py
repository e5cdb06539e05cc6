"""The same values at different strides.

Each layout takes a NumPy array, the rank of its cell and the `Home` of the result. The views are
made by the library itself, so one that has none gets a dense array.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._model._typing import Array
from ..frameworks import adapter_for
from ._arrays import Home

NUMPY = Home(np)


def _permuted(x: Array, order: Sequence[int], home: Home) -> Array:
    back = tuple(int(axis) for axis in np.argsort(order))
    return home.xp.permute_dims(home.put(x.transpose(order)), back)


def _inside(x: Array, shape: Sequence[int], index: slice, home: Home) -> Array:
    """The gaps hold NaN, so that reading one shows."""
    whole = np.full(shape, np.nan if x.dtype.kind in "fcV" else 1, x.dtype)
    where: Any = (*[index] * x.ndim, ...)
    whole[where] = x
    return home.put(whole)[where]


def _dense(x: Array, rank: int, home: Home = NUMPY) -> Array:
    return home.put(x)


def _fortran(x: Array, rank: int, home: Home = NUMPY) -> Array:
    return _permuted(x, range(x.ndim)[::-1], home)


def _cell_transposed(x: Array, rank: int, home: Home = NUMPY) -> Array:
    return _permuted(x, [*range(x.ndim - rank), *reversed(range(x.ndim - rank, x.ndim))], home)


def _cell_axes_first(x: Array, rank: int, home: Home = NUMPY) -> Array:
    return _permuted(x, [*range(x.ndim - rank, x.ndim), *range(x.ndim - rank)], home)


def _reversed(x: Array, rank: int, home: Home = NUMPY) -> Array:
    return home.xp.flip(home.put(np.flip(x)), axis=tuple(range(x.ndim)))


def _every_other(x: Array, rank: int, home: Home = NUMPY) -> Array:
    return _inside(x, [2 * n for n in x.shape], slice(0, None, 2), home)


def _corner(x: Array, rank: int, home: Home = NUMPY) -> Array:
    return _inside(x, [n + 1 for n in x.shape], slice(1, None), home)


def _misaligned(x: Array, *_: object) -> Array:
    raw = np.zeros(x.nbytes + 1, np.uint8)
    view = np.ndarray(x.shape, x.dtype, raw.data, offset=1)
    view[...] = x
    return view


def _in_records(x: Array, *_: object) -> Array:
    records = np.zeros(x.shape, [("tag", "i1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def _read_only(x: Array, *_: object) -> Array:
    x = x.copy()
    x.flags.writeable = False
    return x


_PORTABLE: dict[str, Callable[..., Array]] = {
    "dense": _dense,
    "fortran": _fortran,
    "cell transposed": _cell_transposed,
    "cell axes first": _cell_axes_first,
    "reversed": _reversed,
    "every other": _every_other,
    "corner": _corner,
}
LAYOUTS: dict[str, Callable[..., Array]] = {
    **_PORTABLE,
    "misaligned": _misaligned,
    "in records": _in_records,
    "byte-swapped": lambda x, *_: x.astype(x.dtype.newbyteorder()),
    "read-only": _read_only,
}


def layouts_of(home: Home) -> list[str]:
    adapter = adapter_for("check", "an array of xp", home.put(np.ones(1, np.float32)))
    if not adapter.has_views:
        return ["dense"]  # It would compile a copy for each.
    return list(LAYOUTS if adapter.has_byte_strides else _PORTABLE)
