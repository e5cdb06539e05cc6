"""A caller's own function of the eigenvalues or of the singular values.

`cw.fuse` does their work. It is built on this package, and so is imported at their first call.
"""

from collections.abc import Callable

from .._model._typing import Array, OnError

__all__ = ["funmh", "funsv"]


def funmh(
    x: Array, f: Callable[[Array], Array], *, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Apply a function to the eigenvalues of each Hermitian matrix: ``V @ diag(f(w)) @ Vᴴ``.

    Its derivatives are right where values repeat, although those of `eigh` do not exist there.

    Parameters
    ----------
    x : array, shape (..., n, n)
        As for `eigh`.
    f : callable
        An elementwise function of one real array, which `cellwise.fuse` can trace. Its result may
        be complex.
    on_error, out
        As for `inv`. A cell fails if `f` gives NaN or inf for one of its values.

    Returns
    -------
    array, shape (..., n, n)
        Exactly Hermitian, if `f` is real.

    Examples
    --------
    >>> cw.linalg.funmh([[1.0, 3.0], [3.0, 1.0]], lambda w: np.maximum(w, 0))
    array([[2., 2.],
           [2., 2.]])
    """
    from ..fusion._spectral_functions import FUNMH

    return FUNMH(x, f, on_error, out)


def funsv(
    x: Array, f: Callable[[Array], Array], *, on_error: OnError = None, out: Array | None = None
) -> Array:
    """Apply a function to the singular values of each matrix: ``U @ diag(f(s)) @ Vh``.

    Its derivatives are right where values repeat. At a singular value of zero the result is unique
    only if ``f(0)`` is 0.

    Parameters
    ----------
    x : array, shape (..., m, n)
    f, on_error, out
        As for `funmh`.

    Returns
    -------
    array, shape (..., m, n)

    Examples
    --------
    >>> cw.linalg.funsv([[0.0, -5.0], [0.5, 0.0]], lambda s: np.clip(s, 1, 2))
    array([[ 0., -2.],
           [ 1.,  0.]])
    """
    from ..fusion._spectral_functions import FUNSV

    return FUNSV(x, f, on_error, out)
