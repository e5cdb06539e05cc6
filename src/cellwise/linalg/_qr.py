"""The QR factorisation."""

from typing import Literal, NamedTuple

from .._engine._call import call
from .._engine._operation import declare
from .._model._kernel import Kernel
from .._model._typing import Array
from ..backends.routines import _decompositions as routines
from ..frameworks._opaque import opaque
from ..reference import _qr as reference
from ._rectangular import shorter_side, side_of_equal_area, side_with_full_factors

__all__ = ["qr"]


class QRResult(NamedTuple):
    Q: Array
    R: Array


QR = declare(
    "qr: x(m,n) -> Q(m,k), R(k,n)",
    reference.qr,
    "_qr:qr",
    Kernel("qr", "Qr", ("m", "n", "k"), scratch="mn + mk + s + n", measure=side_of_equal_area),
    routines.through(reference.qr, routines.qr),
    attempt="_orthogonal:qr",
    result=QRResult,
    derive=shorter_side,
    in_snippets="qr",
)
QR_COMPLETE = declare(
    "qr_complete: x(m,n) -> Q(m,m), R(m,n)",
    reference.qr_complete,
    "_qr:qr",
    Kernel("qr", "Qr", ("m", "n", "m"), scratch="mn + mm + s + n", measure=side_with_full_factors),
    routines.through(reference.qr_complete, routines.qr),
    attempt="_orthogonal:qr_complete",
    result=QRResult,
    public_name="qr",
)


@opaque
def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Factor each matrix as ``Q @ R``, by Householder reflectors.

    Parameters
    ----------
    x : array, shape (..., m, n)
    mode : {"reduced", "complete"}, default "reduced"
        Whether `Q` has k = min(m, n) columns or k = m.

    Returns
    -------
    Q : array, shape (..., m, k)
        Orthonormal columns, also if `x` is rank-deficient.
    R : array, shape (..., k, n)
        Upper triangular, with a diagonal that is real and not negative.

    Examples
    --------
    >>> Q, R = cw.linalg.qr([[3.0, 1.0], [4.0, 3.0]])
    >>> R
    array([[5., 3.],
           [0., 1.]])
    """
    if mode not in ("reduced", "complete"):
        raise ValueError(f'qr: mode must be "reduced" or "complete", not {mode!r}')
    result: QRResult = call(QR if mode == "reduced" else QR_COMPLETE, (x,))
    return result
