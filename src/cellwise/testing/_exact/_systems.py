"""Elimination and substitution. mpmath's own would call a badly scaled matrix singular."""

import math
from typing import Any

from ._matrices import (
    Failed,
    Matrix,
    Vector,
    adjoint,
    extended,
    first_largest,
    hermitian,
    identity,
    inner,
    length,
    less,
    normalised,
    outside,
    transpose,
    without_noise,
)
from ._numbers import mp, noise


def lu_factor(a: Matrix) -> tuple[Matrix, list[int]]:
    """Partial pivoting. As in LAPACK, complex pivots are compared by |real| + |imag|."""
    a, pivots = [*map(list, a)], []
    for k in range(len(a)):
        pivots.append(k + first_largest([abs(row[k].real) + abs(row[k].imag) for row in a[k:]]))
        a[k], a[pivots[k]] = a[pivots[k]], a[k]
        for row in a[k + 1 :]:
            if row[k]:
                row[k] = factor = row[k] / a[k][k]
                pairs = zip(row[k + 1 :], a[k][k + 1 :], strict=True)
                row[k + 1 :] = [less(x, factor * above) for x, above in pairs]
    return a, pivots


def solve_triangular(a: Matrix, b: Matrix, upper: bool, is_unit: bool = False) -> Matrix:
    n, x = len(a), [*map(list, b)]
    for i in reversed(range(n)) if upper else range(n):
        for j in range(i + 1, n) if upper else range(i):
            x[i] = [less(own, a[i][j] * known) for own, known in zip(x[i], x[j], strict=True)]
        if not is_unit:
            if not a[i][i]:
                raise Failed
            x[i] = [own / a[i][i] for own in x[i]]
    return x


def lu_solve(lu: Matrix, b: Matrix, pivots: Vector) -> Matrix:
    b = list(b)
    for k, pivot in enumerate(map(int, pivots)):
        if not k <= pivot < len(lu):
            raise Failed
        b[k], b[pivot] = b[pivot], b[k]
    return solve_triangular(lu, solve_triangular(lu, b, False, True), True)


def solve(a: Matrix, b: Matrix) -> Matrix:
    lu, pivots = lu_factor(a)
    return lu_solve(lu, b, pivots)


def inv(a: Matrix) -> Matrix:
    return solve(a, identity(len(a)))


def det(a: Matrix) -> Any:
    lu, pivots = lu_factor(a)
    return mp.fprod(lu[k][k] if pivot == k else -lu[k][k] for k, pivot in enumerate(pivots))


def slogdet(a: Matrix) -> tuple[Any, Any]:
    if not (value := det(a)):
        return 0, -math.inf
    return value / abs(value), mp.log(abs(value)) if less(abs(value), 1) else 0


def cholesky(a: Matrix, upper: bool = False) -> Matrix:
    a = hermitian(adjoint(a) if upper else a)
    factor = [[mp.zero] * len(a) for _ in a]
    for i, row in enumerate(factor):
        for j in range(i + 1):
            rest = less(a[i][j], inner(factor[j][:j], row[:j]))
            if j == i and rest.real <= 0:
                raise Failed
            row[j] = mp.sqrt(rest.real) if j == i else rest / factor[j][j]
    return adjoint(factor) if upper else factor


def cho_solve(factor: Matrix, b: Matrix, upper: bool) -> Matrix:
    lower = adjoint(factor) if upper else factor
    return solve_triangular(adjoint(lower), solve_triangular(lower, b, False), True)


def solve_tridiagonal(diagonal: Vector, b: Vector, lower: Vector, upper: Vector) -> Vector:
    """Each row is its three entries from the diagonal on, and its right-hand side."""
    upper, rows = [*upper, mp.zero], []
    row = [diagonal[0], upper[0], mp.zero, b[0]]
    for below in map(list, zip(lower, diagonal[1:], upper[1:], b[1:], strict=True)):
        row, below = (below, row) if abs(below[0]) > abs(row[0]) else (row, below)
        if not row[0]:
            raise Failed
        rows.append(row)
        factor = below[0] / row[0]
        first, second, side = (less(below[i], factor * row[i]) for i in (1, 2, 3))
        row = [first, second, mp.zero, side]
    if not row[0]:
        raise Failed
    x = [mp.zero, mp.zero]
    for pivot, first, second, side in reversed([*rows, row]):
        x.append(less(side, first * x[-1] + second * x[-2]) / pivot)
    return x[:1:-1]


def qr(a: Matrix, is_complete: bool = False) -> tuple[Matrix, Matrix]:
    """Gram and Schmidt's method. A column that adds no direction gets any that is left."""
    m, columns, basis = len(a), transpose(a), Matrix()
    limits = [noise() * length(column) for column in columns]
    for column, limit in zip(columns[:m], limits, strict=False):
        rest = outside(column, basis)
        is_new = length(rest) > limit
        basis = [*basis, normalised(rest)] if is_new else extended(basis, m, len(basis) + 1)
    basis = extended(basis, m, m) if is_complete else basis
    r = [
        [without_noise(inner(unit, columns[j]), limits[j]) * (j >= i) for j in range(len(columns))]
        for i, unit in enumerate(basis)
    ]
    return transpose([[without_noise(x, noise()) for x in unit] for unit in basis]), r
