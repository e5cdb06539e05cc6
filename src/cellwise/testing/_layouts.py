"""The same values at different strides.

Each layout takes a NumPy array, the rank of its cell and the `Home` of the result. The views are
made by the library itself, so one that has none gets a dense array.
"""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._model._typing import Array, Namespace
from ._arrays import Home, dtype_of, on_host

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


PORTABLE: dict[str, Callable[..., Array]] = {
    "dense": _dense,
    "fortran": _fortran,
    "cell transposed": _cell_transposed,
    "cell axes first": _cell_axes_first,
    "reversed": _reversed,
    "every other": _every_other,
    "corner": _corner,
}
LAYOUTS: dict[str, Callable[..., Array]] = {
    **PORTABLE,
    "misaligned": _misaligned,
    "in records": _in_records,
    "byte-swapped": lambda x, *_: x.astype(x.dtype.newbyteorder()),
    "read-only": _read_only,
}


def layouts_of(home: Home) -> list[str]:
    if not home.adapter.has_views:
        return ["dense"]  # It would compile a copy for each.
    return list(LAYOUTS if home.adapter.has_byte_strides else PORTABLE)


def repeats_one_cell(x: Array, rank: int) -> bool:
    return bool(x.ndim > rank and len(x) > 1 and x.size and x.strides[0] == 0)


def laid_out(x: Array, rank: int, layout: str, home: Home) -> Array:
    """The library's array in this layout, or at stride 0 along the batch if `x` is."""
    if repeats_one_cell(x, rank):
        return home.xp.broadcast_to(home.put(x[:1]), x.shape)
    return LAYOUTS[layout](x if layout in PORTABLE else home.put(x), rank, home)


def in_layout(
    x: Any,
    layout: str,
    *,
    cell_rank: int = 2,
    xp: Namespace = np,
    device: Any = None,
    dtype: str | None = None,
) -> Array:
    """Copy values into one of the layouts that the checks try, to repeat a failure.

    Parameters
    ----------
    x : array or list
    layout : str
        As the failure names it: "dense", "fortran", "cell transposed", "cell axes first",
        "reversed", "every other" or "corner"; for NumPy also "misaligned", "in records",
        "byte-swapped" and "read-only". JAX has only "dense".
    cell_rank : int
        The number of axes of a cell.
    xp : namespace
        The library of the result.
    device : device, optional
    dtype : str, optional
        The default is that of `x`.

    Examples
    --------
    >>> cw.testing.in_layout(np.ones((5, 2, 2)), "cell axes first").strides
    (8, 80, 40)
    """
    home, dtype, x = Home(xp, device), dtype or dtype_of(x), on_host(x)
    if layout not in (known := layouts_of(home)):
        raise ValueError(f"layout must be one of {', '.join(map(repr, known))}, not {layout!r}")
    if not isinstance(cell_rank, Integral) or not 0 <= cell_rank <= x.ndim:
        raise ValueError(f"cell_rank must be from 0 to {x.ndim} for this x, not {cell_rank!r}")
    return laid_out(home.rounded(x, dtype), cell_rank, layout, home.holding(dtype))
