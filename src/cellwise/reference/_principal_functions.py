"""The principal square root and logarithm of a general cell, from its Schur form.

They divide by sums of the values' roots and never by differences of the values, so a defective cell
is no harder than any other.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ._balance import balance, entry_range
from ._cells import (
    CELL,
    Array,
    Namespace,
    adjoint,
    diagonal,
    finite_cells,
    identity,
    is_complex,
    nan_where,
    real,
    set_aside_nonfinite,
)
from ._diagonals import diagonal_of_product, lines, with_diagonal
from ._iteration import is_finished
from ._lu import factor
from ._scaling import exponent, ldexp, max_exponent
from ._schur import SchurSolver, leave_bases, schur
from ._triangular import substitute
from ._vectors import Scaling, epsilon, length, product, squared, to_working_scale

_SERIES_RADIUS = 0.2  # `_log1p` is accurate to rounding up to this 1-norm.


def triangle_root(xp: Namespace, t: Array, roots: Array, noise: Array | float = -1.0) -> Array:
    """The triangle u with u @ u = t and this diagonal (Björck and Hammarling 1983).

    Where there is none it holds NaN or inf. Between two roots that are only rounding, an entry of
    at most `noise` would give a large quotient, and counts as zero.
    """
    u = with_diagonal(xp, xp.zeros_like(t), 0, roots)
    for offset in range(1, t.shape[-1]):
        rows, columns = lines(t.shape, offset)
        rest = diagonal(xp, t[..., rows, columns]) - diagonal_of_product(xp, u, u, rows, columns)
        divisor = roots[..., rows] + roots[..., columns]
        vanishes = (xp.abs(rest) <= noise) & (squared(xp, divisor) <= xp.abs(rest))
        u = with_diagonal(xp, u, offset, xp.where(vanishes, 0.0, rest / divisor))
    return u


def _log1p(xp: Namespace, y: Array) -> Array:
    """log(I + y) = 2·atanh(s) for a small triangle, where s = (2 + y)⁻¹·y."""
    eye = identity(xp, y)
    s = substitute(xp, 2 * eye + y, y, upper=True)
    square, series = product(xp, s, s), xp.zeros_like(y)
    for k in reversed(range(4 if max_exponent(xp, y) < 200 else 9)):
        series = product(xp, square, series) + eye * (2 / (2 * k + 1))
    return product(xp, s, series)


def triangle_logarithm(xp: Namespace, t: Array, roots: Array) -> Array:
    """By inverse scaling and squaring: log t = 2ᵏ·log(t^(1/2ᵏ)). `roots` are the diagonal's first.

    Subtracting 1 from a root would lose a bit for each, so the diagonal of t - I is kept apart, as
    √λ - 1 = (λ - 1) / (√λ + 1) (Al-Mohy 2012).
    """
    excess, count, rounds = diagonal(xp, t) - 1, xp.zeros_like(real(xp, t[..., :1, :1])), 0
    while True:
        y = with_diagonal(xp, t, 0, excess)
        far = xp.any(xp.sum(xp.abs(y), axis=-2) > _SERIES_RADIUS, axis=-1)[..., None, None]
        if is_finished(xp, ~far, rounds, blind=12, most=2 * max_exponent(xp, t)):
            return nan_where(xp, far, ldexp(xp, _log1p(xp, y), count))
        t = xp.where(far, triangle_root(xp, t, roots), t)
        excess = xp.where(far[..., 0], excess / (roots + 1), excess)
        roots, count, rounds = xp.sqrt(diagonal(xp, t)), xp.where(far, count + 1, count), rounds + 1


def _rounding(xp: Namespace, values: Array) -> Array:
    """What rounding may have made of an eigenvalue of zero, as for sqrtmh."""
    return 8 * values.shape[-1] * epsilon(xp, values) * xp.max(xp.abs(values), axis=-1)[..., None]


def _roots(xp: Namespace, a: Array, values: Array) -> tuple[Array, Array]:
    """The root of each value, and whether the value is negative as far as rounding can tell.

    Such a root is positive imaginary, on whichever side of the axis rounding has left the value.
    """
    height, along = xp.abs(xp.imag(values)), xp.real(values)
    is_real = height <= xp.minimum(_rounding(xp, values), xp.abs(along) / 1024)
    # In a cell without imaginary parts, a value that is not real has a conjugate.
    distances = xp.abs(values[..., None, :] - xp.conj(values)[..., None])
    alone = ~xp.any(distances < height[..., None], axis=-1)
    is_real = is_real | (alone & xp.all(a == real(xp, a), axis=CELL)[..., None])
    negative, roots = is_real & (along < 0), xp.sqrt(values)
    return xp.where(negative & (xp.imag(roots) < 0), -roots, roots), negative


def _with_zeros_last(xp: Namespace, t: Array, z: Array, noise: Array) -> tuple[Array, Array]:
    """Swap neighbours until the values of at most `noise` come last. With another value between
    two of them, the recurrence would give a square root that is no function of the cell."""
    n, rounds = t.shape[-1], 0
    while n > 2:
        values = diagonal(xp, t)
        zero = xp.abs(values) <= noise
        several = xp.sum(xp.astype(zero, noise.dtype), axis=-1, keepdims=True) > 1
        misplaced = zero[..., :-1] & ~zero[..., 1:] & several
        if is_finished(xp, ~misplaced, rounds, blind=n, most=n):
            break
        # No two of these pairs overlap. The later value of each has the eigenvector (x, y).
        x = xp.where(misplaced, diagonal(xp, t[..., :-1, 1:]), 1.0)
        y = xp.where(misplaced, values[..., 1:] - values[..., :-1], 0.0)
        size = length(xp, xp.stack([x, y], axis=-1), -1)[..., 0]
        x, y, one = x / size, y / size, xp.ones_like(values[..., :1])
        along = xp.concat([x, one], axis=-1) * xp.concat([one, xp.conj(x)], axis=-1)
        turn = with_diagonal(xp, with_diagonal(xp, xp.zeros_like(t), -1, y), 1, -xp.conj(y))
        turn = with_diagonal(xp, turn, 0, along)
        t, z = xp.triu(product(xp, product(xp, adjoint(xp, turn), t), turn)), product(xp, z, turn)
        rounds += 1
    return t, z


class _Decomposed(NamedTuple):
    """a = 2**exponent · D·z·t·zᴴ·D⁻¹, where D = 2**shifts."""

    t: Array
    z: Array
    shifts: Array | None
    scaling: Scaling
    finite: Array


def _decompose(xp: Namespace, a: Array, solver: SchurSolver) -> _Decomposed:
    a, finite = set_aside_nonfinite(xp, a)
    a, shifts = balance(xp, a, finite[..., None, None], exponent(xp, entry_range(xp, a)[0]))
    a, scaling = to_working_scale(xp, a)
    t, z, converged = solver(xp, a)
    return _Decomposed(t, z, shifts, scaling.provided(converged), finite)


def _finish(
    xp: Namespace, a: Array, of: _Decomposed, image: Array, e: Array, failed: Array
) -> tuple[Array, Array]:
    """Take 2**e · image back to the basis and the dtype of a."""
    x = leave_bases(xp, of.z, image, of.z)
    if not is_complex(xp, a):
        # Values that rounding has taken for a pair may both be negative.
        limit = 16 * math.sqrt(a.shape[-1] * epsilon(xp, a)) * xp.max(xp.abs(x), axis=CELL)
        x, failed = xp.real(x), failed | (xp.max(xp.abs(xp.imag(x)), axis=CELL) > limit)
    x = ldexp(xp, x, e if of.shifts is None else e + of.shifts - of.shifts.mT)
    failed = (failed | ~finite_cells(xp, x) | ~of.scaling.valid[..., 0, 0]) & of.finite
    return nan_where(xp, (failed | ~of.finite)[..., None, None], x + 0.0), failed


def sqrtm(xp: Namespace, a: Array, solver: SchurSolver = schur) -> tuple[Array, Array]:
    if a.shape[-1] == 0:
        return a, ~finite_cells(xp, a)
    of = _decompose(xp, a, solver)
    half = xp.floor(of.scaling.exponent / 2)
    t = ldexp(xp, of.t, of.scaling.exponent - 2 * half)
    noise = _rounding(xp, diagonal(xp, t))
    t, z = _with_zeros_last(xp, t, of.z, noise)
    values = diagonal(xp, t)
    roots, negative = _roots(xp, a, values)
    negative = xp.zeros_like(negative) if is_complex(xp, a) else negative
    only_complex = xp.any(negative & (xp.real(values) < -noise), axis=-1)
    u = triangle_root(xp, t, xp.where(negative, 0.0, roots), noise)
    return _finish(xp, a, of._replace(z=z), u, half, only_complex)


def _is_singular(xp: Namespace, a: Array) -> Array:
    return factor(xp, a).singular


def logm(
    xp: Namespace,
    a: Array,
    solver: SchurSolver = schur,
    is_singular: Callable[[Namespace, Array], Array] = _is_singular,
) -> tuple[Array, Array]:
    if a.shape[-1] == 0:
        return a, ~finite_cells(xp, a)
    of = _decompose(xp, a, solver)
    # Rounding leaves a singular cell a small eigenvalue, whose logarithm would mean nothing.
    failed = is_singular(xp, a) | xp.any(diagonal(xp, of.t) == 0, axis=-1)
    t = xp.where(failed[..., None, None], identity(xp, of.t), of.t)

    # A power of two centres the values on 1, and stays 1 for those that are near it already.
    exponents = exponent(xp, xp.abs(diagonal(xp, t)) * math.sqrt(2))
    ends = xp.min(exponents, axis=-1) + xp.max(exponents, axis=-1)
    middle = xp.round(ends[..., None, None] / 2 + of.scaling.exponent)
    t = ldexp(xp, t, of.scaling.exponent - middle)

    roots, negative = _roots(xp, a, diagonal(xp, t))
    failed = failed if is_complex(xp, a) else failed | xp.any(negative, axis=-1)
    logarithm = triangle_logarithm(xp, t, roots) + identity(xp, t) * (middle * math.log(2))
    return _finish(xp, a, of, logarithm, xp.zeros_like(middle), failed)
