"""Linear algebra in a trace: cellwise's functions, under NumPy's names and keywords too."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ... import linalg
from ...contraction import einsum
from ._axes import in_cell, places_of
from ._batch import is_batch
from ._moves import flattened, moveaxis, reshape
from ._table import FUNCTIONS, LINALG, entered, known, traced
from ._traced import Traced, holds_traced


def _array(x: Any) -> Any:
    """Lists of traced arrays are stacked. All else is cellwise's to read."""
    return traced(x) if isinstance(x, list | tuple) and holds_traced(x) else x


def _on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **named: function(*map(_array, args), **named)


LINALG.update({name: _on_arrays(getattr(linalg, name)) for name in linalg.__all__})  # type: ignore[attr-defined]
LINALG["LinAlgError"] = linalg.LinAlgError
FUNCTIONS.update({name: LINALG[name] for name in ("matmul", "matvec", "vecdot")})
matmul = LINALG["matmul"]


def swapped_matmul(b: Any, a: Any) -> Any:
    return matmul(a, b)


def _converted(x: Any, dtype: Any) -> Any:
    return FUNCTIONS["asarray"](x, dtype) if hasattr(x, "dtype") else x


@known("einsum")
def _einsum(*args: Any, optimize: Any = None, **named: Any) -> Any:
    if named.keys() == {"dtype"} and named["dtype"] is not None:  # NumPy computes in that dtype.
        args = tuple(_converted(x, named["dtype"]) for x in args)
    result = einsum(*map(_array, args) if isinstance(args[0], str) else args, **named)
    x = args[1] if isinstance(args[0], str) else args[0]
    if named or len(args) > 3 - isinstance(args[0], str) or type(x) is not Traced:
        return result

    def rearranged(places: np.ndarray) -> Any:
        return np.einsum(*(places if given is x else given for given in args))

    # With one operand and no sum, NumPy and torch give a view, which code writes diagonals with.
    is_view = x.recorder.host.has_views and np.may_share_memory(rearranged(x.places), x.places)
    return x.view_of(rearranged(x.places), result.axes) if is_view else result


@known()
@entered(LINALG)
def tensordot(a: Any, b: Any, /, axes: Any = 2) -> Any:
    return linalg.tensordot(_array(a), _array(b), axes=axes)


@known()
def dot(a: Any, b: Any, /) -> Any:
    a, b = traced(a), traced(b)
    return a * b if 0 in (a.ndim, b.ndim) else tensordot(a, b, ([-1], [-min(2, b.ndim)]))


@known()
def inner(a: Any, b: Any, /) -> Any:
    a, b = traced(a), traced(b)
    return a * b if 0 in (a.ndim, b.ndim) else tensordot(a, b, ([-1], [-1]))


@known()
def vdot(a: Any, b: Any, /) -> Any:
    return linalg.vecdot(flattened(a), flattened(b))


@known()
def vecmat(v: Any, a: Any, /) -> Any:
    return matmul(traced(v).conj()[..., None, :], a)[..., 0, :]


@known()
def outer(a: Any, b: Any, /) -> Any:
    a, b = (x if x.ndim == 1 else flattened(x) for x in map(traced, (a, b)))
    return a[:, None] * b


@known()
def kron(a: Any, b: Any, /) -> Traced:
    rank = max(traced(a).ndim, traced(b).ndim)
    a, b = (reshape(x, (1,) * (rank - x.ndim) + x.axes) for x in map(traced, (a, b)))
    product = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return reshape(product, [m * n for m, n in zip(a.axes, b.axes, strict=True)])


@known()
def cross(
    a: Any, b: Any, /, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if a.axes[-1] == b.axes[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return moveaxis(linalg.cross(a, b), -1, axisc)


@known()
def trace(x: Any, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    x = traced(x)
    in_cell("trace", x.axes, places_of((axis1, axis2), x.ndim))
    return FUNCTIONS["sum"](FUNCTIONS["diagonal"](x, offset, axis1, axis2), -1, dtype)


@entered(LINALG)
def norm(x: Any, /, ord: Any = None, axis: Any = None, keepdims: bool = False, **named: Any) -> Any:
    axis = tuple(axis) if type(axis) is list else axis
    in_cell("norm", traced(x).axes, places_of(axis, traced(x).ndim))
    return linalg.norm(traced(x), ord, axis, keepdims, **named)


@entered(LINALG)
def vector_norm(x: Any, /, *, axis: Any = None, **named: Any) -> Any:
    in_cell("vector_norm", traced(x).axes, places_of(axis, traced(x).ndim))
    return linalg.vector_norm(traced(x), axis=axis, **named)


@entered(LINALG)
def solve(a: Any, b: Any, /, **named: Any) -> Any:
    """In ``solve(a, x.T).T`` the columns are the batch, and each is solved for on its own."""
    a, b = _array(a), _array(b)
    if type(b) is Traced and b.ndim == traced(a).ndim == 2 and is_batch(b.axes[1]):
        return linalg.solve_vector(a, b.mT, **named).mT
    return linalg.solve(a, b, **named)


def _lower(x: Any, UPLO: str) -> Any:
    if UPLO not in ("L", "U", "l", "u"):
        raise ValueError(f'UPLO must be "L" or "U", not {UPLO!r}')
    return _array(x) if UPLO in "Ll" else _array(x).mT.conj()


@entered(LINALG)
def eigh(x: Any, /, UPLO: str = "L", **named: Any) -> Any:
    return linalg.eigh(_lower(x, UPLO), **named)


@entered(LINALG)
def eigvalsh(x: Any, /, UPLO: str = "L", **named: Any) -> Any:
    return linalg.eigvalsh(_lower(x, UPLO), **named)


@entered(LINALG)
def svd(x: Any, /, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    x = _array(x)
    return linalg.svd(x, full_matrices=bool(full_matrices)) if compute_uv else linalg.svdvals(x)


@entered(LINALG)
def qr(x: Any, /, mode: Any = "reduced") -> Any:
    if mode != "r":
        return linalg.qr(_array(x), mode=mode)
    factors = linalg.qr(x := traced(x))
    is_torchs = x.recorder.host.has_tensor_methods  # It gives an empty Q, where NumPy gives none.
    return factors._replace(Q=FUNCTIONS["zeros"](0, factors.R.dtype)) if is_torchs else factors.R


@entered(LINALG)
def multi_dot(arrays: Any, /) -> Any:
    """Its list is of the factors, and so is not stacked."""
    return linalg.multi_dot([*map(_array, arrays)])


@entered(LINALG)
def pinv(x: Any, /, rcond: Any = None, *, rtol: Any = None, **named: Any) -> Any:
    return linalg.pinv(_array(x), rtol=rcond if rtol is None else rtol, **named)


@entered(LINALG)
def matrix_rank(x: Any, /, tol: Any = None, **named: Any) -> Any:
    if tol is None:
        return linalg.matrix_rank(_array(x), **named)
    return _rank_above(traced(x), traced(tol), **named)


def _rank_above(x: Any, tol: Any, *, hermitian: bool = False, rtol: Any = None) -> Any:
    if rtol is not None:
        raise ValueError("matrix_rank takes tol or rtol, but was given both")
    values = abs(linalg.eigvalsh(x)) if hermitian else linalg.svdvals(x)
    return FUNCTIONS["sum"](values > tol[..., None], -1)
