"""The same values at different strides. Each takes an array and the rank of its cell."""

import numpy as np


def _permuted(x, order):
    return np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


def _inside(x, shape, index):
    """The gaps hold NaN, so that reading one shows."""
    whole = np.full(shape, np.nan if x.dtype.kind in "fcV" else 1, x.dtype)
    view = whole[(*index, ...)]
    view[...] = x
    return view


def _misaligned(x, _):
    raw = np.zeros(x.nbytes + 1, np.uint8)
    view = np.ndarray(x.shape, x.dtype, raw.data, offset=1)
    view[...] = x
    return view


def _in_records(x, _):
    records = np.zeros(x.shape, [("tag", "i1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def _cell_axes_first(x, rank):
    return _permuted(x, [*range(x.ndim - rank, x.ndim), *range(x.ndim - rank)])


def _cell_transposed(x, rank):
    return _permuted(x, [*range(x.ndim - rank), *reversed(range(x.ndim - rank, x.ndim))])


def _read_only(x, _):
    x = x.copy()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "dense": lambda x, _: x.copy(),
    "fortran": lambda x, _: x.copy(order="F"),
    "cell transposed": _cell_transposed,
    "cell axes first": _cell_axes_first,
    "reversed": lambda x, _: np.flip(np.flip(x).copy()),
    "every other": lambda x, _: _inside(x, [2 * n for n in x.shape], [slice(0, None, 2)] * x.ndim),
    "corner": lambda x, _: _inside(x, [n + 1 for n in x.shape], [slice(1, None)] * x.ndim),
    "misaligned": _misaligned,
    "in records": _in_records,
    "byte-swapped": lambda x, _: x.astype(x.dtype.newbyteorder()),
    "read-only": _read_only,
}
