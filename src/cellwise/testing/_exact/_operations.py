"""A "call" node: the function for each operation, and the contract that they all keep."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._model._dtypes import COMPLEX, FLOATING, blank, epsilon
from ..._model._shapes import Form
from ..._symbolic import Node
from . import _general, _norms, _spectra, _systems
from ._matrices import Failed
from ._nodes import filled
from ._numbers import Complex, each, exponent, from_mpmath, is_finite, mp, mpf, to_mpmath

_MOST_EXTRA_BITS = 2**14


class Entry(NamedTuple):
    function: Callable[..., Any]
    """Takes finite cells that are not empty, as lists. It may raise `Failed`."""
    triangles: int = 0
    """How many of the inputs are read in one triangle only."""
    is_hermitian: bool = False
    """Whether only the real part of their diagonals is read."""
    takes: tuple[str, ...] = ()
    """Which of "eps" and "is_real" it is told about the call's dtype."""
    has_columns: bool = False
    """Whether its second input is right-hand sides, of which each is a problem by itself."""


def _eigvalsh(*matrices: Any) -> Any:
    return _spectra.eigh(*matrices, with_vectors=False)[0]  # type: ignore[misc]


TABLE = {
    "cho_solve": Entry(_systems.cho_solve, 1, has_columns=True),
    "cholesky": Entry(_systems.cholesky, 1, True),
    "cond": Entry(_spectra.cond),
    "det": Entry(_systems.det),
    "eig": Entry(_general.eig),
    "eigh": Entry(_spectra.eigh, 1, True),
    "eigvals": Entry(_general.eigvals),
    "eigvalsh": Entry(_eigvalsh, 1, True),
    "expm": Entry(_general.expm),
    "expmh": Entry(_spectra.expmh, 1, True),
    "generalised_eigh": Entry(_spectra.eigh, 2, True),
    "generalised_eigvalsh": Entry(_eigvalsh, 2, True),
    "inv": Entry(_systems.inv),
    "logm": Entry(_general.logm, takes=("is_real",)),
    "logmh": Entry(_spectra.logmh, 1, True),
    "lstsq": Entry(_spectra.lstsq, has_columns=True),
    "lstsq_weighted": Entry(_spectra.lstsq_weighted, has_columns=True),
    "lu_factor": Entry(_systems.lu_factor),
    "lu_solve": Entry(_systems.lu_solve, has_columns=True),
    "matrix_rank": Entry(_spectra.matrix_rank),
    "nearest_rotation": Entry(_spectra.nearest_rotation),
    "pinv": Entry(_spectra.pinv),
    "polar": Entry(_spectra.polar),
    "powmh": Entry(_spectra.powmh, 1, True, ("eps",)),
    "qr": Entry(_systems.qr),
    "qr_complete": Entry(partial(_systems.qr, is_complete=True)),
    "slogdet": Entry(_systems.slogdet),
    "solve": Entry(_systems.solve, has_columns=True),
    "solve_sylvester": Entry(_general.solve_sylvester),
    "solve_triangular": Entry(_systems.solve_triangular, 1, has_columns=True),
    "solve_tridiagonal": Entry(_systems.solve_tridiagonal),
    "solve_vector": Entry(_systems.solve, has_columns=True),
    "sqrtm": Entry(_general.sqrtm, takes=("eps", "is_real")),
    "sqrtmh": Entry(_spectra.sqrtmh, 1, True, ("eps",)),
    "svd": Entry(_spectra.svd),
    "svd_full": Entry(partial(_spectra.svd, is_full=True)),
    "svdvals": Entry(lambda a: _spectra.triplets(a, False)[1]),
}
OF_ANY_VALUES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("entrywise_norm", "vector_norm"), _norms.entrywise_norm),
    "cross": _norms.cross,
    "sum_norm": _norms.sum_norm,
}


def call(node: Node, args: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results, and then the mask of failed cells."""
    operation, options, _, forms = node.params
    name = operation.name.removesuffix("_1d")
    named = dict(zip(operation.options, options, strict=True))
    results = [filled(node.shape + shape, 0, dtype).copy() for shape, dtype in forms]
    failed = np.zeros(node.shape, bool)
    for at in np.ndindex(node.shape):
        cells = [x[*at, ...] for x in args]
        if name in OF_ANY_VALUES:
            results[0][at] = OF_ANY_VALUES[name](node.dtype, *cells, **named)
            continue
        try:
            found = _on_cell(name, cells, named, node.dtype, forms)
        except Failed:
            found, failed[at] = [filled(shape, blank(t), t) for shape, t in forms], True
        if node.slot:
            place, are_singular, _ = operation.rule.spectrum
            found[place] = _moved_apart(found[place], node.slot, are_singular)
        for result, own in zip(results, found, strict=True):
            result[*at, ...] = own
    return [*results, failed]


def _on_cell(
    name: str, cells: list[np.ndarray], named: dict[str, Any], dtype: str, forms: Sequence[Form]
) -> list[np.ndarray]:
    entry, zero = TABLE[name], filled((), 0, dtype)
    for i in range(entry.triangles):
        cells[i] = _as_read(cells[i], named.get("upper", False), entry.is_hermitian, dtype)
    shapes = [form.shape for form in forms]
    if entry.has_columns:  # A vector is one column.
        cells[1] = cells[1].reshape(len(cells[1]), math.prod(forms[0].shape[1:]))
        shapes = [(forms[0].shape[0], cells[1].shape[1])]
    if name == "lstsq_weighted":  # A row of weight 0 is left out, whatever it holds.
        is_used = each(bool, cells[2]).astype(bool)[:, None]
        cells[:2] = (np.where(is_used, x, zero) for x in cells[:2])
    finite = [each(is_finite, x).astype(bool) for x in cells]
    if name in ("pinv", "matrix_rank", "lstsq", "lstsq_weighted"):
        finite[-1] |= cells[-1] == math.inf  # A valid `rtol`.
    sides = finite.pop(1).all(axis=0) if entry.has_columns else np.array(True)
    if not all(x.all() for x in finite):
        return [_of_nan(name, form) for form in forms]
    if 0 in cells[0].shape or (name == "solve_sylvester" and 0 in shapes[0]):
        return [_of_nothing(name, i, form) for i, form in enumerate(forms)]
    if entry.has_columns:
        cells[1] = np.where(sides, cells[1], zero)
    told = {"eps": epsilon(dtype), "is_real": dtype not in COMPLEX}
    with mp.extraprec(_extra_bits(cells[0])):
        given = [each(to_mpmath, x).tolist() for x in cells]
        found = entry.function(*given, **named, **{key: told[key] for key in entry.takes})
    parts = zip(found if len(forms) > 1 else [found], shapes, forms, strict=True)
    results = [_lifted(x, shape, form.dtype) for x, shape, form in parts]
    if entry.has_columns:
        solutions = np.where(sides, results[0], filled((), blank(dtype), dtype))
        return [solutions.reshape(forms[0].shape)]
    return results


def _as_read(a: np.ndarray, upper: bool, is_hermitian: bool, dtype: str) -> np.ndarray:
    lower = np.tri(len(a), dtype=bool)
    a = np.where(lower.T if upper else lower, a, filled((), 0, dtype))
    for i in range(len(a) if is_hermitian and dtype in COMPLEX else 0):
        a[i, i] = Complex(a[i, i].real, 0.0)
    return a


def _extra_bits(a: np.ndarray) -> int:
    """The least singular value of a graded matrix may be a product of n ratios of its entries."""
    parts = (x for z in a.flat for x in ((z.real, z.imag) if type(z) is Complex else (z,)))
    sizes = [exponent(x) for x in parts if type(x) is mpf] or [0]
    span = max(sizes) - min(sizes)
    return min(span * (min(a.shape) - 1), _MOST_EXTRA_BITS) if span > 64 and a.ndim == 2 else 0


def _lifted(x: Any, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    held = np.array(x, object if dtype in FLOATING else dtype).reshape(shape)
    if dtype in COMPLEX:
        return each(lambda z: Complex(from_mpmath(z.real), from_mpmath(z.imag)), held)
    return each(lambda z: from_mpmath(z.real), held) if dtype in FLOATING else held


def _of_nan(name: str, form: Form) -> np.ndarray:
    """A result for a cell that holds NaN or inf."""
    if form.dtype in FLOATING:
        return filled(form.shape, blank(form.dtype), form.dtype)
    return np.array(-1) if name == "matrix_rank" else np.arange(form.shape[0])


def _of_nothing(name: str, place: int, form: Form) -> np.ndarray:
    """A result for an empty cell."""
    if name in ("qr_complete", "svd_full") and len(set(form.shape)) == 1 < len(form.shape):
        is_one = np.eye(form.shape[0], dtype=bool)
    else:
        is_one = np.full(form.shape, name in ("cond", "det", "slogdet") and place == 0)
    return np.where(is_one, filled((), 1, form.dtype), filled((), 0, form.dtype))


def _moved_apart(values: np.ndarray, order: int, are_singular: bool) -> np.ndarray:
    """A derivative divides `order` times by the gaps, and so is a limit where values are equal.

    They are parted by a gap that shrinks as the precision grows, which approaches that limit.
    """
    rising = [*values[:: -1 if are_singular else 1]]
    if not all(map(is_finite, rising)):
        return values
    gap = mp.ldexp(max(map(abs, rising), default=0) or 1, -(mp.prec // (order + 2)))
    previous = 0.0 if are_singular else -math.inf
    for i, x in enumerate(rising):
        rising[i] = previous = from_mpmath(previous + gap) if x <= previous else x
    return np.array(rising[:: -1 if are_singular else 1], object)
