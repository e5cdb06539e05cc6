"""Views, and functions that are composed of others."""

from collections.abc import Callable
from typing import Any

from .._engine._report import failure, must_raise
from .._model._dtypes import FLOATING, HALF
from .._model._errors import LinAlgError
from .._model._options import integer
from .._model._settings import current
from .._model._shapes import hint
from .._model._typing import Array, Namespace, OnError
from ..frameworks._chunked import ChunkedAdapter
from ..frameworks._opaque import opaque
from ..reference import _compositions as reference
from ..reference import _products
from ..reference._sums import pairwise_sum
from ._arguments import Given
from ._lu import inv
from ._one_launch import fused, is_worth_fusing
from ._products import multiply

__all__ = ["diagonal", "matrix_power", "matrix_transpose", "outer", "trace"]

_SHORT = 256  # No order of adding up so many entries loses much.
_HIGHEST_FUSED_POWER = 16  # Each exponent has a kernel of its own, which must be compiled.
_LONGEST_FUSED_SIDE = 8  # On larger cells the tiled products are worth their launches.


@opaque
def matrix_transpose(x: Array, /) -> Array:
    """Swap the last two axes, as a view where the library has views.

    Parameters
    ----------
    x : array, shape (..., m, n)

    Returns
    -------
    array, shape (..., n, m)

    Examples
    --------
    >>> cw.linalg.matrix_transpose([[1, 2]])
    array([[1],
           [2]])
    """
    given = Given("matrix_transpose", ["x"], x)
    x, view = given.matrices(), _routine(given, "matrix_transpose")
    return view(x) if view else reference.matrix_transpose(given.xp, x)


def _routine(given: Given, name: str) -> Callable[..., Array] | None:
    """The library's own function, if it has one and the reference has not been asked for."""
    return None if current.get().backend == "reference" else given.adapter.routine(name)


def _cells(given: Given, square: bool = False) -> Array:
    spec = given.specs[0]
    if (spec.traced or None in spec.shape) and (remedy := hint(spec.shape[-2:])):
        raise ValueError(
            f"{given.function}: the cells of x must be of known size, not {spec.shape}{remedy}"
        )
    return given.matrices(square)


def _diagonal(given: Given, offset: int) -> Array:
    adapter, x, offset = given.adapter, _cells(given), integer(given.function, "offset", offset)
    x, shape, view = adapter.gathered(x, (-2, -1)), x.shape, _routine(given, "diagonal")
    if view and -shape[-2] < offset < shape[-1]:
        return view(x, offset=offset)
    if isinstance(adapter, ChunkedAdapter):
        rest = x[..., max(-offset, 0) :, max(offset, 0) :]
        side = min(rest.shape[-2:])
        return adapter.diagonal(rest[..., :side, :side])
    return reference.diagonal(given.xp, x, offset)


@opaque
def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """Return a diagonal of each matrix, as a view where the library has views.

    Parameters
    ----------
    x : array, shape (..., m, n)
    offset : int, default 0
        How far above the main diagonal it lies.

    Returns
    -------
    array, shape (..., k)

    Examples
    --------
    >>> cw.linalg.diagonal([[1, 2, 3], [4, 5, 6]], offset=1)
    array([2, 6])
    """
    return _diagonal(Given("diagonal", ["x"], x), offset)


def _sum(given: Given, entries: Array, dtype: Any) -> Array:
    """NumPy adds up strided diagonals one entry after another, and loses digits on long ones."""
    xp, spec = given.xp, given.specs[0]
    if dtype is None and spec.dtype in HALF:
        return xp.astype(_sum(given, entries, xp.float32)[...], entries.dtype)
    if spec.obstacle is not None or spec.dtype not in FLOATING or entries.shape[-1] <= _SHORT:
        return (_routine(given, "sum") or xp.sum)(entries, axis=-1, dtype=dtype)
    return pairwise_sum(xp, entries if dtype is None else xp.astype(entries, dtype), -1)


@opaque
def trace(x: Array, /, *, offset: int = 0, dtype: Any = None, out: Array | None = None) -> Array:
    """Sum a diagonal of each matrix.

    Parameters
    ----------
    x : array, shape (..., m, n)
    offset : int, default 0
        As for `diagonal`.
    dtype : dtype, optional
        As for the library's ``sum``, which by default widens narrow integers.
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (...)

    Examples
    --------
    >>> cw.linalg.trace([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
    array([ 5, 13])
    """
    given = Given("trace", ["x"], x)
    with given.adapter.placed(given.arrays[0]):
        total = reference.trace(
            given.xp,
            given.arrays[0],
            offset,
            lambda xp, x, offset: _diagonal(given, offset),
            lambda xp, entries, axis: _sum(given, entries, dtype),
        )
    return given.deliver(total, out)


@opaque
def outer(x1: Array, x2: Array, /, *, out: Array | None = None) -> Array:
    """Compute the outer product of two vectors.

    Parameters
    ----------
    x1 : array, shape (m,)
    x2 : array, shape (n,)
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (m, n)

    Examples
    --------
    >>> cw.linalg.outer([1, 2], [3, 4])
    array([[3, 4],
           [6, 8]])
    """
    given = Given("outer", ["x1", "x2"], x1, x2)
    for name, spec in zip(("x1", "x2"), given.specs, strict=True):
        if len(spec.shape) != 1:
            raise ValueError(
                f"outer: {name} must be 1-D, not of shape {spec.shape}; for a batch, use "
                'cw.einsum("...i,...j->...ij", x1, x2)'
            )
    x1, x2 = given.arrays
    with given.adapter.placed(x1):
        return given.deliver(_products.outer(given.xp, x1, x2), out)


@opaque
def matrix_power(
    x: Array, n: int, /, *, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Raise each matrix to a whole power, by repeated squaring.

    Parameters
    ----------
    x : array, shape (..., m, m)
        Unless `n` is negative, integers keep their dtype, and wrap on overflow as in NumPy.
    n : int
        If it is negative, `x` is inverted first.
    on_error, out
        As for `inv`. A cell fails only if it is singular and `n` is negative.

    Returns
    -------
    array, shape (..., m, m)

    Examples
    --------
    >>> cw.linalg.matrix_power([[1, 1], [1, 0]], 10)
    array([[89, 55],
           [55, 34]])
    """
    given = Given("matrix_power", ["x"], x)
    x, n = _cells(given, square=True), integer("matrix_power", "n", n)
    if on_error is not None:
        must_raise("matrix_power", on_error, given.specs[0].traced)  # Checks it for every n.
    # The exponents that are left out take one launch as it is.
    fuses = n not in (-1, 1, 2) and abs(n) <= _HIGHEST_FUSED_POWER
    if fuses and is_worth_fusing(given, longest_side=_LONGEST_FUSED_SIDE):
        return fused("matrix_power", "x(m,m)", _matrix_power)(x, n, on_error=on_error, out=out)
    with given.adapter.placed(x):
        return _power_in_steps(given, n, on_error, out)


def _matrix_power(x: Array, n: int) -> Array:
    return matrix_power(x, n)


def _power_in_steps(given: Given, n: int, on_error: OnError, out: Array | None) -> Array:
    xp, x = given.xp, given.arrays[0]
    if n == 1 or (n >= 0 and 0 in given.specs[0].shape):
        return given.deliver(xp.astype(x, x.dtype, copy=True), out)
    widens, failed = n != 0 and given.specs[0].dtype in HALF, []

    def invert(xp: Namespace, a: Array) -> tuple[Array]:
        """The error must wait, since it holds the powers of the cells that have not failed."""
        try:
            return (inv(a, on_error=on_error),)
        except LinAlgError as error:
            failed.append(error.failed)
            return (error.result,)

    base = xp.astype(x, xp.float32) if widens else x
    result = reference.matrix_power(xp, base, n, lambda xp, a, b: multiply(a, b), invert)
    result = xp.astype(result, x.dtype) if widens else result
    result = result if out is None else given.deliver(result, out)
    if failed:
        raise failure("matrix_power", "singular", given.adapter, failed[0], result)
    return result
