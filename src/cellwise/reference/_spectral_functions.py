"""A caller's own function of the eigenvalues, or of the singular values.

These are compositions. `cellwise.linalg` passes in the operations that they are made of, and wraps
the caller's f in the guard that fails a cell for which it gives NaN or inf.
"""

from collections.abc import Callable

from ._cells import Array, Namespace, adjoint, conj, is_complex

Function = Callable[[Array], Array]
Decompose = Callable[[Array], tuple[Array, ...]]
# Takes left, images and right, and gives `recomposed` of them. The caller may add a derivative.
Recompose = Callable[[Array, Array, Array], Array]


def recomposed(
    xp: Namespace,
    left: Array,
    images: Array,
    right: Array,
    einsum: Callable[..., Array],
    same_vectors: bool,
) -> Array:
    """left·diag(images)·rightᴴ. With the same vectors and real images it is exactly Hermitian."""
    is_hermitian = same_vectors and not is_complex(xp, images)
    weights = (images / 2 if is_hermitian else images)[..., None, :]
    result = einsum("...ik,...jk->...ij", left * weights, conj(xp, right))
    return result + adjoint(xp, result) if is_hermitian else result


def funmh(xp: Namespace, a: Array, f: Function, eigh: Decompose, recompose: Recompose) -> Array:
    """Apply a function to the eigenvalues of each Hermitian matrix: f(A) = V·diag(f(λ))·Vᴴ.

    λ and V come from `eigh`, by Jacobi's method, with its scaling and its guards. For a polynomial
    f this is the same polynomial of the matrix A.

    V is unitary, so the products magnify no error. Where values are close, their vectors are ill
    determined, but f takes nearly the same value on all of them, and the doubt cancels. So the
    error is about eps·(max |f| + ‖A‖·max |f′|), with both taken over the range of the eigenvalues.

    A cell fails if f gives NaN or inf for one of its values. For a real f the result is made
    exactly Hermitian.

    Examples
    --------
    >>> cw.reference.funmh([[1.0, 3.0], [3.0, 1.0]], lambda w: np.maximum(w, 0))
    array([[2., 2.],
           [2., 2.]])
    """
    values, vectors = eigh(a)
    return recompose(vectors, f(values), vectors)


def funsv(xp: Namespace, a: Array, f: Function, svd: Decompose, recompose: Recompose) -> Array:
    """Apply a function to the singular values of each matrix: U·diag(f(S))·Vᴴ.

    U, S and V are the reduced factors from `svd`, by one-sided Jacobi, with its scaling and its
    guards. f(s) = 1 gives the polar factor, and f(s) = max(s - t, 0) shrinks the values by t.

    U and V are orthonormal, so the products magnify no error, and as in `funmh` close values do no
    harm. Small ones may, unless f(0) = 0: at s = 0 nothing ties a column of U to its column of V,
    so the result is not unique there, and is sensitive nearby.

    A cell fails if f gives NaN or inf for one of its values.

    Examples
    --------
    >>> cw.reference.funsv([[0.0, -5.0], [0.5, 0.0]], lambda s: np.clip(s, 1, 2))
    array([[ 0., -2.],
           [ 1.,  0.]])
    """
    u, values, vh = svd(a)
    return recompose(u, f(values), adjoint(xp, vh))
