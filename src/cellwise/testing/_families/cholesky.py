"""Cholesky's factorisation, and systems with a triangular factor."""

from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._cells import adjoint
from .._measures import Errors, distance, holds, norm, product
from .._spectra import main_diagonal
from .._table import SQUARE, SYSTEM, define
from .lu import solve


def solve_triangular(a: Array, b: Array, x: Array, upper: bool = False) -> Errors:
    return solve(np.triu(a) if upper else np.tril(a), b, x)


def _from_factor(factor: Array, upper: bool) -> Array:
    lower = np.tril(adjoint(factor) if upper else factor)
    return product(lower, adjoint(lower))


def cho_solve(factor: Array, b: Array, x: Array, upper: bool = False) -> Errors:
    return solve(_from_factor(factor, upper), b, x)


def cholesky(a: Array, factor: Array, upper: bool = False) -> Errors:
    outside = np.tril(factor, -1) if upper else np.triu(factor, 1)
    yield "the factor is triangular", holds(norm(outside) == 0)
    yield "L @ Lᴴ = a", distance(_from_factor(factor, upper), a)
    yield "the diagonal is positive", holds(np.all(main_diagonal(factor).real > 0, axis=-1))


for _triangle, _domain, _options in ("lower", on.LOWER, {}), ("upper", on.UPPER, {"upper": True}):
    _side: dict[str, Any] = {"triangle": _triangle, "options": _options}
    define(cholesky, SQUARE, on.DEFINITE, spoil=on.indefinite, **_side)
    define(solve_triangular, SYSTEM, _domain, spoil=on.singular, solves=True, **_side)
    define(cho_solve, SYSTEM, _domain, spoil=on.singular, solves=True, reach=(0.5, 1), **_side)
