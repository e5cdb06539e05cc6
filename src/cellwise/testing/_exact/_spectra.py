"""All that follows from the Hermitian eigenproblem, which is mpmath's to solve."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from ._matrices import (
    Failed,
    Matrix,
    Vector,
    adjoint,
    extended,
    hermitian,
    identity,
    largest,
    normalised,
    phase_of,
    product,
    transpose,
    turned,
    weighted_sum,
)
from ._numbers import mp, mpc, noise
from ._real import exp, power
from ._systems import cholesky, det, solve_triangular


def _diagonalised(a: Matrix, with_vectors: bool) -> tuple[Vector, Matrix]:
    """The ascending values of a Hermitian matrix, and a list of their vectors."""
    n = len(a)
    if not any(a[i][j] for i in range(n) for j in range(i)):
        order = sorted(range(n), key=lambda i: a[i][i].real)
        vectors = [identity(n)[i] for i in order] if with_vectors else []
        return [a[i][i].real for i in order], vectors
    solver = mp.eighe if any(type(x) is mpc for row in a for x in row) else mp.eigsy
    if not with_vectors:
        return [*solver(mp.matrix(a), eigvals_only=True)], []
    values, columns = solver(mp.matrix(a))
    return [*values], transpose(columns.tolist())


def _settled(values: Vector, vectors: Matrix) -> tuple[Vector, Matrix]:
    """Sorted values that only noise parts from zero or each other become equal.

    Their vectors become a basis that depends on the matrix alone.
    """
    limit = noise() * largest([values])
    values = [x if abs(x) > limit else mp.zero for x in values]
    cuts = [i for i in range(1, len(values)) if abs(values[i] - values[i - 1]) > limit]
    for start, end in itertools.pairwise([0, *cuts, len(values)]):
        values[start:end] = [values[start]] * (end - start)
        if vectors and end - start > 1:
            vectors[start:end] = extended([], len(vectors[0]), end - start, vectors[start:end])
    return values, vectors


def spectrum(a: Matrix, with_vectors: bool = True) -> tuple[Vector, Matrix]:
    return _settled(*_diagonalised(hermitian(a), with_vectors))


def eigh(a: Matrix, b: Matrix | None = None, with_vectors: bool = True) -> tuple[Vector, Matrix]:
    """With b = L·Lᴴ the values are those of L⁻¹·a·L⁻ᴴ, whose vectors L⁻ᴴ takes back."""
    if b is not None:
        factor = cholesky(b)
        a = solve_triangular(factor, adjoint(solve_triangular(factor, hermitian(a), False)), False)
    values, vectors = spectrum(a, with_vectors)
    if b is not None and vectors:
        vectors = transpose(solve_triangular(adjoint(factor), transpose(vectors), True))
    return values, transpose([*map(turned, vectors)])


def triplets(a: Matrix, with_vectors: bool = True) -> tuple[Matrix, Vector, Matrix]:
    """The left vectors, the descending singular values and the right vectors.

    They come from aᴴ·a. That squares the condition number, so it takes twice the precision.
    """
    if len(a) < len(a[0]):
        return triplets(adjoint(a), with_vectors)[::-1]
    with mp.extraprec(mp.prec):
        squares, right = _diagonalised(hermitian(product(adjoint(a), a)), with_vectors)
        values = [mp.sqrt(abs(x)) for x in reversed(squares)]
        images = transpose(product(a, transpose(right))) if with_vectors else []
    values, settled = _settled(values, right[::-1])
    if not with_vectors:
        return [], values, []
    # A settled vector is a mixture of the first ones, and its image the same mixture of theirs.
    left = []
    for value, vector in zip(values, settled, strict=True):
        tied = [i for i, x in enumerate(reversed(values)) if x == value]
        shares = [mp.fdot(vector, right[i], conjugate=True) for i in tied]
        left += [normalised(product([shares], [images[i] for i in tied])[0])] if value else []
    return extended(left, len(a), len(values)), values, settled


def svd(a: Matrix, is_full: bool = False) -> tuple[Matrix, Vector, Matrix]:
    (m, n), (left, values, right) = (len(a), len(a[0])), triplets(a)
    left = [turned(u, phase_of(v)) for u, v in zip(left, right, strict=True)]
    if is_full:
        left, right = extended(left, m, m), extended(right, n, n)
    return transpose(left), values, [[x.conjugate() for x in turned(v)] for v in right]


def _is_kept(values: Vector, rtol: Any) -> list[bool]:
    return [x > 0 and x * (1 - noise()) > rtol * values[0] for x in values]


def pinv(a: Matrix, rtol: Any) -> Matrix:
    left, values, right = triplets(a)
    pairs = zip(values, _is_kept(values, rtol), strict=True)
    return weighted_sum(right, [1 / x if is_kept else 0 for x, is_kept in pairs], left)


def matrix_rank(a: Matrix, rtol: Any) -> int:
    return sum(_is_kept(triplets(a, False)[1], rtol))


def cond(a: Matrix) -> Any:
    values = triplets(a, False)[1]
    return values[0] / values[-1] if values[-1] else math.inf


def lstsq(a: Matrix, b: Matrix, rtol: Any) -> Matrix:
    return product(pinv(a, rtol), b)


def lstsq_weighted(a: Matrix, b: Matrix, weights: Vector, rtol: Any) -> Matrix:
    if min(weights) < 0:
        raise Failed
    roots = [*map(mp.sqrt, weights)]
    a, b = ([[r * x for x in row] for r, row in zip(roots, y, strict=True)] for y in (a, b))
    return lstsq(a, b, rtol)


def polar(a: Matrix) -> tuple[Matrix, Matrix]:
    left, values, right = triplets(a)
    return weighted_sum(left, [1] * len(left), right), hermitian(weighted_sum(right, values, right))


def nearest_rotation(a: Matrix) -> Matrix:
    left, values, right = triplets(a)
    signs = [*[1] * (len(values) - 1), mp.sign(det(left) * det(right))]
    return weighted_sum(left, signs, right)


def _of_values(a: Matrix, function: Callable[[Any], Any], eps: float | None = None) -> Matrix:
    """With `eps`, the values must not be negative by more than that rounding explains."""
    values, vectors = spectrum(a)
    if eps is not None:
        if values[0] < -8 * len(a) * eps * largest([values]):
            raise Failed
        values = [max(x, mp.zero) for x in values]
    return hermitian(weighted_sum(vectors, [*map(function, values)], vectors))


def sqrtmh(a: Matrix, eps: float) -> Matrix:
    return _of_values(a, mp.sqrt, eps)


def expmh(a: Matrix) -> Matrix:
    return _of_values(a, lambda x: exp(x or 0.0))


def logmh(a: Matrix) -> Matrix:
    def log(x: Any) -> Any:
        if x <= 0:
            raise Failed
        return mp.log(x)

    return _of_values(a, log)


def powmh(a: Matrix, p: Any, eps: float) -> Matrix:
    def raised(x: Any) -> Any:
        if not x and p < 0:
            raise Failed
        return power(x or 0.0, p or 0.0)

    return _of_values(a, raised, None if mp.isint(p) else eps)
