"""The handlers for ``@`` and NumPy's other ufuncs that multiply."""

import math
from typing import Any

import numpy as np

from ..._model._typing import Array, Arrays, Shape
from ...contraction._problem import Function
from ...frameworks import numpy_key
from ...linalg._products import MATMUL, MATVEC, VECDOT
from .. import _gains
from .._cells import REFUSALS
from .._products import contract, if_numpy_reports, refuse_inf
from .._verdicts import Left, Verdict, require
from ._numpy_layouts import batch_order, empty
from ._numpy_linalg import all_finite


def result_dtype(arrays: Arrays, out: Any) -> np.dtype[Any]:
    """The result's dtype. The call is left unless kernels can read the arrays and write `out`."""
    require(numpy_key(arrays), Verdict.NOT_PLAIN)
    for x in arrays:
        require(x.dtype.kind in "biufc", Verdict.DTYPE)
    dtype = np.result_type(*arrays)
    require(dtype.char in "fdFD" and dtype.metadata is None, Verdict.DTYPE)
    if out is not None:  # If the call is left after all, the host must find its inputs unwritten.
        require(type(out) is np.ndarray, Verdict.NOT_PLAIN)
        require(not any(np.may_share_memory(out, x) for x in arrays), Verdict.OVERLAP)
    return dtype


def _as_ufunc(function: Function, options: Any, given: Any, named: Any, ranks: Shape) -> Array:
    """`ranks` are those of the operands' cells."""
    arrays, out = given[:2], given[2] if len(given) == 3 else named.pop("out", None)
    require(not named and len(given) in (2, 3), Verdict.OPTION)
    out = out[0] if type(out) is tuple and len(out) == 1 else out
    dtype = result_dtype(arrays, out)
    a, b = arrays
    require(a.ndim and b.ndim and a.size and b.size, Verdict.INVALID)
    left, right = min(ranks[0], a.ndim), min(ranks[1], b.ndim)
    rows, columns = a.shape[-2:-1] * (left == 2), b.shape[-1:] * (right == 2)
    sizes = math.prod(rows), a.shape[-1], math.prod(columns)
    shared = a.size == sizes[0] * sizes[1], b.size == sizes[1] * sizes[2]
    require(_gains.on_product(*sizes, shared, dtype.kind == "c"), Verdict.NO_GAIN)
    batches = a.shape[: a.ndim - left], b.shape[: b.ndim - right]
    target = out
    try:
        is_simple = batches[0] == batches[1] or () in batches
        batch = max(batches) if is_simple else np.broadcast_shapes(*batches)
        # What BLAS takes beyond the kernels, in tens of nanoseconds for a cell.
        saved = (0.7, 2, 3)[(sizes[0] > 1) + (sizes[2] > 1)] + math.prod(sizes) / 400
        require(_gains.enough(math.prod(batch) * saved, 2048), Verdict.FEW_CELLS)
        if out is None and (order := batch_order([(a, left), (b, right)])) is not None:
            target = empty((*batch, *rows, *columns), dtype, order)
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    result = contract(function, options, arrays, target, if_numpy_reports)
    if dtype.kind == "c":
        refuse_inf(np, result, all_finite)
    return result[()] if result.ndim == 0 and out is None else result


def matmul(*given: Any, **named: Any) -> Any:
    return _as_ufunc(MATMUL, None, given, named, (2, 2))


def matvec(*given: Any, **named: Any) -> Any:
    return _as_ufunc(MATVEC, None, given, named, (2, 1))


def vecmat(*given: Any, **named: Any) -> Any:
    require(len(given) >= 2 and numpy_key(given[:2]) and given[1].ndim >= 2, Verdict.NOT_PLAIN)
    require(given[0].dtype.kind != "c", Verdict.DTYPE)  # The vector would be conjugated.
    return _as_ufunc(MATVEC, None, (given[1].mT, given[0], *given[2:]), named, (2, 1))


def vecdot(*given: Any, **named: Any) -> Any:
    if type(named.get("axis")) is int and named["axis"] == -1:
        del named["axis"]
    return _as_ufunc(VECDOT, -1, given, named, (1, 1))
