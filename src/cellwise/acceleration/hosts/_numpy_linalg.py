"""The handlers for NumPy's factorisations."""

from typing import Any

import numpy as np

from ..._model._typing import Array, Arrays, Shape
from .. import _gains
from .._cells import compute, mend
from .._products import if_numpy_reports
from .._verdicts import Left, Verdict, require
from ._numpy_layouts import batch_order, copied, empty, order_of

# The fewest rows, in all the cells together, of a call that is taken. For tiny cells LAPACK's time
# grows about as their rows do.
_LEAST_ROWS = {
    **dict.fromkeys(["inv", "solve", "solve_1d", "det"], 640),
    **dict.fromkeys(["slogdet", "cholesky"], 1024),
}
_QR_RESULT = type(np.linalg.qr(np.ones((1, 1))))


def all_finite(*arrays: Array) -> bool:
    """NumPy tests real numbers several times more quickly than complex ones."""
    parts = (x.ravel("K").view(x.real.dtype) if x.dtype.kind == "c" else x for x in arrays)
    return all(np.isfinite(x).all() for x in parts)


def _check_gain(operation: str, arrays: Arrays) -> None:
    require(all(x.size for x in arrays), Verdict.INVALID)
    require(_gains.on_cells(operation, arrays[0].shape), Verdict.NO_GAIN)
    rows = max(x.size // x.shape[-1] for x in arrays)
    require(_gains.enough(rows, _LEAST_ROWS.get(operation, 200)), Verdict.FEW_CELLS)


class Routine:
    """Stands for a ufunc of LAPACK, which ``np.linalg`` calls with the dtypes to compute in."""

    def __init__(self, operation: str, upper: bool, ranks: Shape, ufunc: np.ufunc) -> None:
        if not isinstance(ufunc, np.ufunc):
            raise TypeError("a ufunc is expected")
        self._operation, self._ufunc = operation, ufunc
        self._ranks = (*ranks, 2)[: ufunc.nin]
        self._options = (upper,) if operation == "cholesky" else ()
        self._transposes = upper and not self._options

    def __call__(self, *given: Any, signature: Any = None, **options: Any) -> Any:
        if options or len(given) != len(self._ranks) or str(signature)[0] not in "dD":
            return Verdict.OPTION
        if any(
            type(x) is not np.ndarray or x.ndim < n for x, n in zip(given, self._ranks, strict=True)
        ):
            return Verdict.NOT_PLAIN
        if any(x.dtype.kind not in "biufc" for x in given):
            return Verdict.DTYPE
        # NumPy reports that a determinant underflows, if it is asked to.
        if self._operation == "det" and if_numpy_reports():
            return Verdict.FORCED
        inputs = [*zip(given, self._ranks, strict=True)]
        results = self._compute(inputs, signature[0])
        if not all_finite(*results):
            self._mend(results, inputs, signature)
        results = [x[()] if x.ndim == 0 else x for x in results]
        return results[0] if len(results) == 1 else tuple(results)

    def _compute(self, inputs: list[tuple[Array, int]], dtype: str) -> list[Array]:
        _check_gain(self._operation, [x for x, _ in inputs])
        try:
            order = batch_order(inputs)
        except (ValueError, IndexError):
            raise Left(Verdict.INVALID) from None
        arrays = [np.asarray(x, dtype) for x, _ in inputs]
        if self._transposes:  # Its lower triangle is that of the conjugate.
            arrays[0] = arrays[0].mT
        allocate = None if order is None else lambda shape, dtype, _: empty(shape, dtype, order)
        results = compute(self._operation, arrays, self._options, allocate)
        if self._transposes and dtype == "D" and len(results) == 2:
            np.conjugate(results[1], out=results[1])
        return results

    def _mend(self, results: list[Array], inputs: list[tuple[Array, int]], signature: str) -> None:
        batch = np.broadcast_shapes(*(x.shape[: x.ndim - rank] for x, rank in inputs))
        # A warning must come from NumPy's own line, so such a call is left whole.
        warned = {kind: "raise" for kind, mode in np.geterr().items() if mode == "warn"}
        try:
            with np.errstate(**warned):  # type: ignore[arg-type]
                mend(np, results, batch, inputs, lambda *x: self._ufunc(*x, signature=signature))
        except FloatingPointError:
            raise Left(Verdict.UNUSUAL) from None


def qr(*given: Any, **options: Any) -> Any:
    """NumPy's ufuncs for it pass LAPACK's reflectors between them, so the whole is replaced."""
    try:
        return _qr(*given, **options)
    except TypeError:
        return Verdict.INVALID


def _qr(a: Any, mode: Any = "reduced") -> Any:
    require(type(a) is np.ndarray, Verdict.NOT_PLAIN)
    require(type(mode) is str and mode in ("reduced", "complete", "r"), Verdict.OPTION)
    require(a.dtype.char in "fdFD" or a.dtype.kind in "biu", Verdict.DTYPE)
    operation = "qr_complete" if mode == "complete" else "qr"
    require(a.ndim >= 2, Verdict.INVALID)
    _check_gain(operation, [a])
    q, r = compute(operation, [np.asarray(a, "D" if a.dtype.kind == "c" else "d")])
    factors = [r] if mode == "r" else [q, r]
    dtype = a.dtype.char if a.dtype.kind in "fc" else "d"
    with np.errstate(all="ignore"):
        factors = [x.astype(dtype, copy=False) for x in factors]
    require(all_finite(factors[-1]), Verdict.UNUSUAL)
    if not a.flags.c_contiguous:  # NumPy shows its layouts on a corner of the batch.
        sample = np.linalg.qr(a[(*[slice(2)] * (a.ndim - 2), ...)], mode)
        orders = map(order_of, [sample] if mode == "r" else sample)
        factors = [copied(x, dtype, order or ()) for x, order in zip(factors, orders, strict=True)]
    return factors[0] if mode == "r" else _QR_RESULT(*factors)
