"""The matrix exponential."""

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import Kernel
from .._model._typing import Array
from ..frameworks._opaque import opaque
from ..reference import _expm as reference

__all__ = ["expm"]

EXPM = declare(
    "expm: x(n,n) -> exponential(n,n)",
    reference.expm,
    "_expm:expm",
    Kernel("expm", "Expm", scratch="6nn + 2n", thread_bytes=200, effort=5),
    # Only the products are the library's: the standard has no expm.
    lambda library, x: reference.expm(library.xp, x),
    attempt="_expm:expm",
    in_snippets="expm",
)


@opaque
def expm(x: Array, *, out: Array | None = None) -> Array:
    """Compute the exponential of each matrix, by scaling and squaring.

    It stays accurate on stiff and on badly scaled cells. A result that overflows holds inf or NaN.

    Parameters
    ----------
    x : array, shape (..., n, n)
    out : array, optional
        As for `inv`.

    Returns
    -------
    array, shape (..., n, n)

    Examples
    --------
    >>> cw.linalg.expm([[0.0, 5.0], [0.0, 0.0]])
    array([[1., 5.],
           [0., 1.]])
    """
    return call(EXPM, (x,), out=out)
