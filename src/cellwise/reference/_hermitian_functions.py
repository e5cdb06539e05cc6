"""Functions of a Hermitian matrix, as V·f(Λ)·Vᴴ."""

import math

from ._cells import Array, Namespace, adjoint
from ._cholesky import hermitian_from
from ._eigh import EighSolver, jacobi, scaled_eigh
from ._scaling import exponent, ldexp, max_exponent
from ._vectors import Scaling, epsilon, product


def _compose(
    xp: Namespace, vectors: Array, first: Array, second: Array, scaling: Scaling, outside: Array
) -> tuple[Array, Array]:
    """f(Λ) is first · second: an entry may be in range although the largest f(λ) is not."""
    largest = float(xp.finfo(first.dtype).max)
    first, second = (xp.clip(x, -largest, largest) for x in (first, second))
    result = hermitian_from(xp, product(xp, vectors * first, adjoint(xp, vectors * second)))
    failed = xp.any(outside & scaling.valid, axis=(-2, -1))
    return scaling.provided(~failed).mark(xp, result), failed


def is_negative(xp: Namespace, values: Array) -> Array:
    """By more than rounding explains."""
    n = values.shape[-1]
    largest = xp.max(xp.abs(values), axis=-1, keepdims=True) if n else values
    return values < -8 * n * epsilon(xp, values) * largest


def sqrtmh(xp: Namespace, a: Array, solver: EighSolver = jacobi) -> tuple[Array, Array]:
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    half = xp.floor(scaling.exponent / 2)
    roots = xp.sqrt(ldexp(xp, xp.where(values > 0, values, 0.0), scaling.exponent - 2 * half))
    roots = ldexp(xp, roots, half)
    return _compose(xp, vectors, roots, xp.ones_like(roots), scaling, is_negative(xp, values))


def logmh(xp: Namespace, a: Array, solver: EighSolver = jacobi) -> tuple[Array, Array]:
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    positive = xp.where(values > 0, values, 1.0)
    # The mantissa is centred on 1, so that the two terms do not cancel near λ = 1.
    shift = exponent(xp, positive * math.sqrt(2))
    logs = xp.log(ldexp(xp, positive, -shift)) + (shift + scaling.exponent) * math.log(2)
    return _compose(xp, vectors, logs, xp.ones_like(logs), scaling, values <= 0)


def expmh(xp: Namespace, a: Array, solver: EighSolver = jacobi) -> tuple[Array]:
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    roots = xp.exp(ldexp(xp, values, scaling.exponent - 1))
    return _compose(xp, vectors, roots, roots, scaling, xp.zeros_like(scaling.valid))[:1]


def powmh(xp: Namespace, a: Array, p: Array, solver: EighSolver = jacobi) -> tuple[Array, Array]:
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    scaling, p = scaling.provided(xp.isfinite(p)), p[..., None, None]
    whole = p == xp.floor(p)
    sizes = xp.where(whole | (values > 0), xp.abs(values), 0.0)
    outside = (~whole & is_negative(xp, values)) | ((sizes == 0) & (p < 0))
    # An eigenvalue can overflow where no entry does, so such a cell keeps some bits apart.
    huge = exponent(xp, sizes) + scaling.exponent >= max_exponent(xp, a)
    apart = xp.where(huge, 16.0, xp.zeros_like(sizes))
    roots = ldexp(xp, sizes, scaling.exponent - apart) ** (p / 2) * 2.0 ** (apart * p / 2)
    signed = xp.where((values < 0) & (p % 2 == 1), -roots, roots)
    return _compose(xp, vectors, signed, roots, scaling, outside)
