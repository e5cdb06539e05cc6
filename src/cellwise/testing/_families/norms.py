"""Norms."""

import math
from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._measures import Errors, largest, norm, relative
from .._spectra import normalised
from .._table import add, define


def vector_norm(x: Array, got: Array, axis: int = -1, ord: float = 2) -> Errors:
    top = np.where(largest(x) == 0, 1, largest(x))
    expected = top * np.linalg.vector_norm(x / top[..., None], axis=axis, ord=ord)
    yield "it is the norm", relative(np.abs(got - expected), expected)


def matrix_norm(a: Array, got: Array, ord: Any = "fro") -> Errors:
    unit, scale = normalised(a)
    expected = scale * np.linalg.matrix_norm(unit, ord=ord)
    yield "it is the norm", relative(np.abs(got - expected), expected + norm(a))


for _order in {}, *({"ord": p} for p in (1, 3, math.inf, -1)):
    define(vector_norm, "x(n) -> norm():real", factorises=False, options={"axis": -1, **_order})
_MATRIX = define(matrix_norm, "a(m,n) -> norm():real", on.GENERAL, factorises=False)
for _name in "nuc", 1, 2, math.inf, -2:
    add(_MATRIX, options={"ord": _name})


def _norm(x: Array, got: Array, axis: Any, ord: Any = None) -> Errors:
    if isinstance(axis, int):
        return vector_norm(x, got, axis, 2 if ord is None else ord)
    return matrix_norm(x.mT if axis == (-1, -2) else x, got, ord)


define(_norm, "x(n) -> norm():real", name="norm", factorises=False, options={"axis": -1})
add(_MATRIX, name="norm", identities=_norm, options={"axis": (-1, -2), "ord": 1})
