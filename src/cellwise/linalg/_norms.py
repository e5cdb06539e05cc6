"""Vector and matrix norms."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from .._engine._call import call
from .._engine._explain import amending
from .._engine._operation import declare, find_derivative
from .._model._dtypes import FLOATING, HALF, real_of
from .._model._kernel import Kernel
from .._model._options import flag
from .._model._settings import changed, current
from .._model._typing import Array, Shape
from ..backends.routines import _norms as routines
from ..frameworks._chunked import ChunkedAdapter
from ..frameworks._opaque import opaque
from ..reference import _matrix_norms as definitions
from ..reference import _norms as reference
from ._arguments import Given, axis_of, number
from ._one_launch import fused, is_worth_fusing
from ._rectangular import side_of_equal_area
from ._svd import svdvals

__all__ = ["matrix_norm", "vector_norm"]


def _matrix_kernel(name: str) -> Kernel:
    kernel = Kernel("norms", name, ("m", "n"), cpu_limit=32, effort=0.1, inlined="run")
    return replace(kernel, measure=side_of_equal_area)


VECTOR_NORM = declare(
    "vector_norm: x(n) -> norm():real",
    reference.vector_norm,
    "_norms:vector_norm",
    Kernel("norms", "EntrywiseNorm", (1, "n"), cpu_limit=256, effort=0.1, inlined="run"),
    routines.vector_norm,
    attempt="_norms:vector_norm",
    options=("order",),
    library_streams=True,
    in_snippets="vector_norm",
)
ENTRYWISE_NORM = declare(
    "entrywise_norm: x(m,n) -> norm():real",
    reference.entrywise_norm,
    "_norms:entrywise_norm",
    _matrix_kernel("EntrywiseNorm"),
    routines.entrywise_norm,
    attempt="_norms:entrywise_norm",
    options=("order",),
    library_streams=True,
    public_name="matrix_norm",
    in_snippets="matrix_norm",
)
SUM_NORM = declare(
    "sum_norm: x(m,n) -> norm():real",
    reference.sum_norm,
    "_norms:sum_norm",
    _matrix_kernel("SumNorm"),
    routines.sum_norm,
    attempt="_norms:sum_norm",
    options=("order",),
    public_name="matrix_norm",
    in_snippets="matrix_norm",
)

# Each function also runs the other's operation, whose messages must then have its name.
_OVER_TWO_AXES = replace(ENTRYWISE_NORM, public_name="vector_norm")
_OF_SINGULAR_VALUES = replace(VECTOR_NORM, public_name="matrix_norm")


def reduced_axes(given: Given, axis: int | tuple[int, ...] | None) -> list[int]:
    """Negative and ascending."""
    rank = len(given.specs[0].shape)
    if axis is None:
        return list(range(-rank, 0))
    if not isinstance(axis, tuple):
        return [axis_of(given.function, axis, rank)]
    axes = sorted(axis_of(given.function, one, rank) for one in axis)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{given.function}: axis {axis} names an axis twice")
    return axes


def _reshaped(given: Given, x: Array, shape: Shape) -> tuple[Array, bool]:
    """Also whether that took a copy, if `explain` is asking."""
    if not current.get().explaining or given.specs[0].traced:
        return given.xp.reshape(x, shape), False
    try:
        return given.xp.reshape(x, shape, copy=False), False
    except (ValueError, AttributeError):  # The standard's refusal, and array-api-compat's.
        return given.xp.reshape(x, shape), True
    except NotImplementedError:  # array-api-compat 1.12 has no `copy` for torch.
        y = given.xp.reshape(x, shape)
        return y, given.adapter.region(y).address != given.adapter.region(x).address


def with_axes(norm: Array, axes: Sequence[int], rank: int) -> Array:
    return norm[tuple(None if a in axes else slice(None) for a in range(-rank, 0))]


def _norm_of_chunk(order: float, backend: str | None, x: Array, axes: tuple[int, ...]) -> Array:
    """In float64, so that combining the norms of many chunks adds no error to a narrower one."""
    with changed(backend=backend):
        wide = x.astype("float32") if x.dtype.name in HALF else x
        return vector_norm(wide, axis=axes, ord=order).astype("float64", copy=False)


def _rounded(dtype: str, x: Array) -> Array:
    with np.errstate(over="ignore", under="ignore"):
        return x.astype(dtype)


def _norm_by_chunks(given: Given, x: Array, axes: list[int], order: float) -> Array:
    """A norm is the same norm of the chunks' norms, and so is as safe from overflow as they are.

    For order 0 the chunks' counts add up.
    """
    adapter, backend, explaining = given.adapter, current.get().backend, current.get().explaining
    assert isinstance(adapter, ChunkedAdapter)
    first, merge = (partial(_norm_of_chunk, p, backend) for p in (order, order or 1.0))
    if explaining:
        first(adapter.typical_chunk(x), tuple(axes))
    norm = adapter.reduce(x, axes, first, merge)
    return adapter.elementwise(partial(_rounded, real_of(given.floating_type())), norm)


@opaque
def vector_norm(
    x: Array,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
    out: Array | None = None,
) -> Array:
    """Compute ``sum(abs(x)**ord)**(1 / ord)``, which overflows only if the norm itself does.

    Parameters
    ----------
    x : array
    axis : int or tuple of int, optional
        The axes of a vector. The default is all of them.
    keepdims : bool, default False
        Whether those axes stay, with length 1.
    ord : float, default 2
        ``inf`` and ``-inf`` give the largest and smallest modulus; 0 counts the nonzero entries.
    out : array, optional
        As for `inv`.

    Returns
    -------
    real array

    Examples
    --------
    >>> cw.linalg.vector_norm([[3e200, 4e200], [3e-200, 4e-200]], axis=-1)
    array([5.e+200, 5.e-200])
    """
    given, keepdims = Given("vector_norm", ["x"], x), flag("keepdims", keepdims)
    return norm_over(given, reduced_axes(given, axis), ord, keepdims, out)


def norm_over(given: Given, axes: list[int], ord: Any, keepdims: bool, out: Array | None) -> Array:
    """`vector_norm` over some `reduced_axes`."""
    (x,), shape, options = given.arrays, given.specs[0].shape, (number(given.function, "ord", ord),)
    if isinstance(given.adapter, ChunkedAdapter):
        norm = _norm_by_chunks(given, x, axes, *options)
        return given.deliver(with_axes(norm, axes, len(shape)) if keepdims else norm, out)
    if axes in ([-1], [-2, -1]) and not keepdims:  # The rest would take as long as a small call.
        return call(VECTOR_NORM if len(axes) == 1 else _OVER_TWO_AXES, (x,), options, out=out)
    kept = [a for a in range(-len(shape), 0) if a not in axes]
    if kept + axes != sorted(kept + axes):
        x = given.xp.permute_dims(x, tuple(a + len(shape) for a in kept + axes))
    copied = False
    if len(axes) not in (1, 2):
        x = given.adapter.gathered(x, range(-len(axes), 0))
        merged = (*(shape[a] for a in kept), math.prod(shape[a] for a in axes))
        x, copied = _reshaped(given, x, merged)
    operation = _OVER_TWO_AXES if len(axes) == 2 else VECTOR_NORM
    with amending(lambda explanation: replace(explanation, copies=1) if copied else explanation):
        norm = call(operation, (x,), options, out=None if keepdims else out)
    return given.deliver(with_axes(norm, axes, len(shape)), out) if keepdims else norm


def _matrix_norm(x: Array, ord: Any, keepdims: bool) -> Array:
    return matrix_norm(x, ord=ord, keepdims=keepdims)


@opaque
def matrix_norm(
    x: Array,
    /,
    *,
    keepdims: bool = False,
    ord: float | Literal["fro", "nuc"] | None = "fro",
    out: Array | None = None,
) -> Array:
    """Compute a norm of each matrix, which overflows only if the norm itself does.

    Parameters
    ----------
    x : array, shape (..., m, n)
    keepdims : bool, default False
        Whether the last two axes stay, with length 1.
    ord : {"fro", "nuc", 1, 2, inf, -1, -2, -inf}, default "fro"
        The Frobenius norm; the sum of the singular values; the largest column sum, singular value
        or row sum; or the smallest.
    out : array, optional
        As for `inv`.

    Returns
    -------
    real array, shape (...) or (..., 1, 1)

    Examples
    --------
    >>> x = [[3.0, 0.0], [0.0, -4.0]]
    >>> [float(cw.linalg.matrix_norm(x, ord=ord)) for ord in ("fro", "nuc", 2, -1)]
    [5.0, 7.0, 4.0, 3.0]
    """
    given = Given("matrix_norm", ["x"], x)
    x, keepdims = given.matrices(), flag("keepdims", keepdims)
    if ord not in (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(f'matrix_norm: ord must be "fro", "nuc", ±1, ±2 or ±inf, not {ord!r}')
    kind = "fro" if ord is None else ord if isinstance(ord, str) else float(ord)
    if (of_values := definitions.OF_SINGULAR_VALUES.get(kind)) is not None:
        spec, asked = given.specs[0], current.get().backend or current.get().explaining
        if spec.intercepted and spec.dtype in FLOATING and not asked:
            norm = find_derivative("_norms:SingularNorm")(of_values).at(x)
            return given.deliver(norm[..., None, None] if keepdims else norm, out)
        if is_worth_fusing(given):
            return fused("matrix_norm", "x(m,n)", _matrix_norm)(x, ord, keepdims, out=out)
    operation, x, order = definitions.matrix_norm(given.xp, x, kind, *_STEPS_OF_MATRIX_NORM)
    if isinstance(given.adapter, ChunkedAdapter) and operation is not _OF_SINGULAR_VALUES:
        if operation is SUM_NORM:
            x = _norm_by_chunks(given, x, [-1 if math.isinf(order) else -2], 1.0)
            norm = _norm_by_chunks(given, x, [-1], order * math.inf)
        else:
            norm = _norm_by_chunks(given, x, [-2, -1], order)
    elif keepdims:
        norm = call(operation, (x,), (order,))
    else:
        return call(operation, (x,), (order,), out=out)
    return given.deliver(norm[..., None, None] if keepdims else norm, out)


# The definition only names its last step, which `matrix_norm` then runs with the caller's `out`.
_STEPS_OF_MATRIX_NORM: tuple[definitions.Step, ...] = (
    lambda xp, x, order: (ENTRYWISE_NORM, x, order),
    lambda xp, x, order: (SUM_NORM, x, order),
    lambda xp, x, order: (_OF_SINGULAR_VALUES, x, order),
    lambda xp, x: (svdvals(x),),
)
