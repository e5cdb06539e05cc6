"""Tridiagonal systems and Sylvester's equation."""

from collections.abc import Iterator

import numpy as np

from ..._model._typing import Array, Shape
from .. import _domains as on
from .._cells import gaussian
from .._measures import Errors, largest, norm, product, relative
from .._table import define


def solve_tridiagonal(diagonal: Array, lower: Array, upper: Array, b: Array, x: Array) -> Errors:
    image = diagonal * x
    image[..., 1:] += lower * x[..., :-1]
    image[..., :-1] += upper * x[..., 1:]
    size = largest(diagonal) + largest(lower) + largest(upper)
    yield "T @ x = b", relative(largest(image - b), size * largest(x))


def _diagonals(shape: Shape, dtype: str, seed: int) -> Iterator[Array]:
    """Small ones need pivots. Of an even length, even zeros leave the matrix regular."""
    yield gaussian(shape, dtype, seed) * float(np.finfo(dtype).eps)
    yield gaussian(shape, dtype, seed) * (np.arange(shape[-1]) >= shape[-1] // 2 * 2)


def solve_sylvester(a: Array, b: Array, q: Array, x: Array) -> Errors:
    error = norm(product(a, x) + product(x, b) - q)
    yield "a @ x + x @ b = q", relative(error, (norm(a) + norm(b)) * norm(x))


define(
    solve_tridiagonal,
    "diagonal(n), lower(n-1), upper(n-1), b(n) -> x(n)",
    on.Domain(gaussian, _diagonals),
    places=(1, 0, 2, 3),
    invoke=lambda function, diagonal, lower, *rest: function(lower, diagonal, *rest),
)
define(solve_sylvester, "a(m,m), b(n,n), q(m,n) -> x(m,n)", on.GENERAL)
