"""Functions of a Hermitian matrix A = V·diag(λ)·Vᴴ, as f(A) = V·diag(f(λ))·Vᴴ."""

from ._cells import Array, Namespace, adjoint, any_in_cell
from ._cholesky import hermitian_from
from ._eigh import EighSolver, by_jacobi, scaled_eigh
from ._scaled_values import half_power_of_scaled, log_of_scaled, sqrt_of_scaled
from ._scaling import ldexp
from ._vectors import epsilon, product
from ._working_scale import Scaling


def _compose(xp: Namespace, vectors: Array, first: Array, second: Array | None = None) -> Array:
    """V·diag(f(λ))·Vᴴ, exactly Hermitian, where f(λ) is the row `first`, or first · second.

    In two factors, one for each V, an entry can be in range although the largest f(λ) is not. A
    factor of inf is lowered to the largest number, lest its product with a zero of V be NaN.
    """
    largest = float(xp.finfo(first.dtype).max)
    left = vectors * xp.clip(first, -largest, largest)
    right = vectors if second is None else vectors * xp.clip(second, -largest, largest)
    return hermitian_from(xp, product(xp, left, adjoint(xp, right)))


def _unless(xp: Namespace, outside: Array, result: Array, scaling: Scaling) -> tuple[Array, Array]:
    """Fail the cells with a value `outside` f's domain. Returns the result, and those cells."""
    failed = any_in_cell(xp, outside & scaling.valid)
    return scaling.provided(~failed).mark(xp, result), failed


def is_negative(xp: Namespace, values: Array) -> Array:
    """Which eigenvalues are further below 0 than rounding explains: 8·n·eps times the largest."""
    n = values.shape[-1]
    largest = xp.max(xp.abs(values), axis=-1, keepdims=True) if n else values
    return values < -8 * n * epsilon(xp, values) * largest


def sqrtmh(xp: Namespace, a: Array, solver: EighSolver = by_jacobi) -> tuple[Array, Array]:
    """Compute the positive semidefinite square root of each Hermitian matrix, V·diag(√λ)·Vᴴ.

    λ and V come from Jacobi's method, with the scaling and the guards of `eigh`. V is unitary, so
    the products magnify no error, and the square of the result is within a small multiple of
    eps·‖A‖ of A. Near a singular matrix the root itself is sensitive: √eps is far more than eps.

    Rounding may leave an eigenvalue of zero slightly negative. So one down to -8·n·eps times the
    largest counts as zero, and only a lower one fails its cell.

    Examples
    --------
    >>> cw.reference.sqrtmh([[5.0, 4.0], [4.0, 5.0]])
    array([[2., 1.],
           [1., 2.]])
    """
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    roots = sqrt_of_scaled(xp, xp.where(values > 0, values, 0.0), scaling.exponent)
    return _unless(xp, is_negative(xp, values), _compose(xp, vectors, roots), scaling)


def logmh(xp: Namespace, a: Array, solver: EighSolver = by_jacobi) -> tuple[Array, Array]:
    """Compute the logarithm of each positive definite Hermitian matrix, V·diag(log λ)·Vᴴ.

    λ and V come from Jacobi's method, with the scaling and the guards of `eigh`. V is unitary, so
    the products magnify no error. But a relative error in λ is an absolute one in log λ, so the
    error may reach eps times the condition number. If that is large only because the matrix is
    graded, Jacobi's method keeps the small values accurate, and so their logarithms. `eigh` says
    how far that holds.

    A cell fails if an eigenvalue, as computed, is not positive.

    Examples
    --------
    >>> cw.reference.logmh([[2.5, 1.5], [1.5, 2.5]]) / np.log(2)  # Its eigenvalues are 1 and 4.
    array([[1., 1.],
           [1., 1.]])
    """
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    logs = log_of_scaled(xp, xp.where(values > 0, values, 1.0), scaling.exponent)
    return _unless(xp, values <= 0, _compose(xp, vectors, logs), scaling)


def expmh(xp: Namespace, a: Array, solver: EighSolver = by_jacobi) -> tuple[Array]:
    """Compute the exponential of each Hermitian matrix, V·diag(exp λ)·Vᴴ.

    λ and V come from Jacobi's method, with the scaling and the guards of `eigh`. V is unitary, so
    the products magnify no error. An absolute error in λ is a relative one in exp λ, so the
    relative error in norm is about eps·(1 + ‖A‖), as it would be from rounding A alone.

    It is formed as W·Wᴴ with W = V·diag(exp(λ / 2)), so that an entry can be in range although the
    largest exp λ is not.

    Examples
    --------
    >>> cw.reference.expmh(np.log(2) * np.ones((2, 2)))
    array([[2.5, 1.5],
           [1.5, 2.5]])
    """
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    roots = xp.exp(ldexp(xp, values, scaling.exponent - 1))
    return (scaling.mark(xp, _compose(xp, vectors, roots, roots)),)


def powmh(xp: Namespace, a: Array, p: Array, solver: EighSolver = by_jacobi) -> tuple[Array, Array]:
    """Raise each Hermitian matrix to a real power, V·diag(λᵖ)·Vᴴ.

    λ and V come from Jacobi's method, with the scaling and the guards of `eigh`. V is unitary, so
    the products magnify no error. The power multiplies the relative error of each λ by |p|, and for
    p < 0 the smallest λ, which is the least accurate, counts the most.

    Unless p is whole, a negative eigenvalue is treated as by `sqrtmh`. If p < 0, one of zero fails
    its cell. A p of NaN or inf gives NaN. As in `expmh`, each V takes half of the power.

    Examples
    --------
    >>> cw.reference.powmh([[5.0, 4.0], [4.0, 5.0]], 1.5)
    array([[14., 13.],
           [13., 14.]])
    """
    values, vectors, scaling = scaled_eigh(xp, a, solver)
    scaling, p = scaling.provided(xp.isfinite(p)), p[..., None, None]
    whole, odd = p == xp.floor(p), p % 2 == 1
    sizes = xp.where(whole | (values > 0), xp.abs(values), 0.0)
    outside = (~whole & is_negative(xp, values)) | ((sizes == 0) & (p < 0))
    roots = half_power_of_scaled(xp, sizes, scaling.exponent, p)
    signed = xp.where(odd & (values < 0), -roots, roots)
    return _unless(xp, outside, _compose(xp, vectors, signed, roots), scaling)
