"""The QR factorisation."""

from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._measures import Errors, distance, from_orthonormal, holds, norm, product
from .._spectra import main_diagonal
from .._table import define


def qr(a: Array, q: Array, r: Array, **_: Any) -> Errors:
    yield "R is upper triangular", holds(norm(np.tril(r, -1)) == 0)
    yield "Q is orthonormal", from_orthonormal(q)
    yield "Q @ R = a", distance(product(q, r), a)


def _signs(_: Array, q: Array, r: Array, **options: Any) -> Errors:
    diagonal = main_diagonal(r)
    fixed = (diagonal.imag == 0) & (diagonal.real >= 0)
    yield "R's diagonal is real and not negative", holds(fixed.all(axis=-1))


define(qr, "a(m,n) -> Q(m,r), R(r,n)", on.GENERAL, _signs)
define(qr, "a(m,n) -> Q(m,m), R(m,n)", on.GENERAL, _signs, options={"mode": "complete"})
