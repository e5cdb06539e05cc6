"""The principal square root and logarithm of a general cell, from its Schur form."""

import math
from collections.abc import Callable

from ._branches import noise_of, principal_roots, with_zeros_last
from ._cells import Array, Namespace, diagonal, finite_cells, identity, is_complex
from ._lu import factor
from ._scaling import exponent, ldexp
from ._schur import ScaledSchur, SchurSolver, from_triangle, scaled_schur
from ._textbook._inverse_scaling import triangle_logarithm
from ._textbook._shifted_qr import schur
from ._textbook._triangular_recurrences import triangle_root


def _ready_for_root(xp: Namespace, form: ScaledSchur) -> tuple[ScaledSchur, Array, Array]:
    """The form with its zeros last and a scale of 4**half; `half`; and the noise of its values."""
    half = xp.floor(form.scaling.exponent / 2)
    t = ldexp(xp, form.t, form.scaling.exponent - 2 * half)
    noise = noise_of(xp, diagonal(xp, t))
    t, z = with_zeros_last(xp, t, form.z, noise)
    scaling = form.scaling._replace(exponent=2 * half)
    return form._replace(t=t, z=z, scaling=scaling), half, noise


def _roots_in_dtype(xp: Namespace, a: Array, values: Array, noise: Array) -> tuple[Array, Array]:
    """The roots of A's eigenvalues, and the real cells that have no real principal root.

    In a real cell, a value that is negative by no more than `noise` counts as zero.
    """
    roots, negative = principal_roots(xp, a, values)
    negative = xp.zeros_like(negative) if is_complex(xp, a) else negative
    return xp.where(negative, 0.0, roots), xp.any(negative & (xp.real(values) < -noise), axis=-1)


def sqrtm(xp: Namespace, a: Array, solver: SchurSolver = schur) -> tuple[Array, Array]:
    """Find the principal square root X of each matrix, X·X = A, by Björck and Hammarling's method.

    The eigenvalues of X are in the right half-plane, or are zero or positive imaginary. With the
    Schur form A = Z·T·Zᴴ, from the QR algorithm, X = Z·U·Zᴴ. The triangle U has the roots of T's
    diagonal on its own, and U·U = T gives the rest, one superdiagonal at a time.

    Z is unitary, and the recurrence divides by sums of two roots, never by a difference of values.
    So a defective cell is no harder than another. The residual X·X - A is a small multiple of
    eps·‖X‖², as it would be from rounding the exact root. For a cell that is far from normal, ‖X‖²
    can be much more than ‖A‖.

    A badly scaled cell is first balanced, and the bound then holds for the balanced cell. A real
    cell fails if it has an eigenvalue below -8·n·eps times the largest, and any cell if its root is
    not finite, as for [[0, 1], [0, 0]], which has none. A cell with NaN or inf gives NaN.

    Examples
    --------
    >>> cw.reference.sqrtm([[4.0, 4.0], [0.0, 4.0]])  # It has only one eigenvector.
    array([[2., 1.],
           [0., 2.]])
    """
    if a.shape[-1] == 0:
        return a, ~finite_cells(xp, a)
    form, half, noise = _ready_for_root(xp, scaled_schur(xp, a, solver))
    roots, failed = _roots_in_dtype(xp, a, diagonal(xp, form.t), noise)
    return from_triangle(xp, a, form, triangle_root(xp, form.t, roots, noise), half, failed)


def _has_zero_pivot(xp: Namespace, a: Array) -> Array:
    """The cells that `inv` finds singular. The library route has its own test."""
    return factor(xp, a).singular


def _ready_for_logarithm(xp: Namespace, form: ScaledSchur, singular: Array) -> tuple[Array, Array]:
    """The triangle over 2**middle, which centres its values on 1 and so saves roots; and `middle`.

    If the values are near 1 already, `middle` is 0. The identity stands in for a `singular` cell.
    """
    t = xp.where(singular[..., None, None], identity(xp, form.t), form.t)
    exponents = exponent(xp, xp.abs(diagonal(xp, t)) * math.sqrt(2))
    ends = xp.min(exponents, axis=-1) + xp.max(exponents, axis=-1)
    middle = xp.round(ends[..., None, None] / 2 + form.scaling.exponent)
    return ldexp(xp, t, form.scaling.exponent - middle), middle


def logm(
    xp: Namespace,
    a: Array,
    solver: SchurSolver = schur,
    is_singular: Callable[[Namespace, Array], Array] = _has_zero_pivot,
) -> tuple[Array, Array]:
    """Find the principal logarithm X of each matrix, exp(X) = A, by inverse scaling and squaring.

    The eigenvalues of X have imaginary parts in (-π, π]. With the Schur form A = Z·T·Zᴴ, from the
    QR algorithm, X = Z·log(T)·Zᴴ. Square roots of T are taken as in `sqrtm`, k times, until it is
    within 0.2 of the identity. A series gives the logarithm there, and log T is 2ᵏ times that.

    Z is unitary, and nothing is divided by a difference of eigenvalues, so a defective cell is no
    harder than another. The diagonal of T - I is found without subtracting 1 from a root, so 2ᵏ
    magnifies no cancellation. The logarithm itself is sensitive near a singular cell, and where two
    values face each other across the negative axis.

    A badly scaled cell is first balanced. A cell fails if `inv` would, since rounding leaves it a
    tiny eigenvalue whose logarithm means nothing. A real cell also fails if it has a negative
    eigenvalue. A cell with NaN or inf gives NaN.

    Examples
    --------
    >>> cw.reference.logm([[0.0, -1.0], [1.0, 0.0]]).round(4) + 0.0  # A quarter turn.
    array([[ 0.    , -1.5708],
           [ 1.5708,  0.    ]])
    """
    if a.shape[-1] == 0:
        return a, ~finite_cells(xp, a)
    form = scaled_schur(xp, a, solver)
    singular = is_singular(xp, a) | xp.any(diagonal(xp, form.t) == 0, axis=-1)
    t, middle = _ready_for_logarithm(xp, form, singular)
    roots, negative = principal_roots(xp, a, diagonal(xp, t))
    failed = singular if is_complex(xp, a) else singular | xp.any(negative, axis=-1)
    logarithm = triangle_logarithm(xp, t, roots) + identity(xp, t) * (middle * math.log(2))
    return from_triangle(xp, a, form, logarithm, xp.zeros_like(middle), failed)
