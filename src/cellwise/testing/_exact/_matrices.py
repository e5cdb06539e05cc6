"""Finite matrices as lists of rows of mpmath's numbers, which are quicker than its own matrices."""

from collections.abc import Sequence
from typing import Any

from ._numbers import mp, mpc, noise, trusted_bits

Vector = list[Any]
Matrix = list[Vector]


class Failed(Exception):
    """The cell has no answer."""


def less(a: Any, b: Any) -> Any:
    """a - b, which is zero if it is only noise."""
    rest = a - b
    return rest if mp.mag(rest) > mp.mag(a) - trusted_bits() else mp.zero


def identity(n: int) -> Matrix:
    return [[mp.one if i == j else mp.zero for j in range(n)] for i in range(n)]


def transpose(a: Matrix) -> Matrix:
    return [*map(list, zip(*a, strict=True))]


def adjoint(a: Matrix) -> Matrix:
    return [[x.conjugate() for x in column] for column in zip(*a, strict=True)]


def product(a: Matrix, b: Matrix) -> Matrix:
    columns = transpose(b)
    return [[mp.fdot(row, column) for column in columns] for row in a]


def inner(a: Vector, b: Vector) -> Any:
    """aᴴ·b."""
    return mp.fdot(b, a, conjugate=True)


def length(a: Vector) -> Any:
    return mp.sqrt(mp.fsum(a, absolute=True, squared=True))


def largest(a: Matrix) -> Any:
    return max(abs(x) for row in a for x in row)


def hermitian(a: Matrix) -> Matrix:
    """The matrix that its lower triangle stands for."""
    return [
        [row[j] if j < i else row[i].real if j == i else a[j][i].conjugate() for j in range(len(a))]
        for i, row in enumerate(a)
    ]


def weighted_sum(left: Matrix, weights: Sequence[Any], right: Matrix) -> Matrix:
    """Σ weights[k] · left[k] · right[k]ᴴ, for lists of vectors."""
    scaled = [[weight * x for x in u] for u, weight in zip(left, weights, strict=True)]
    return product(transpose(scaled), [[x.conjugate() for x in v] for v in right])


def first_largest(sizes: Sequence[Any]) -> int:
    """Noise must not decide a tie, or two precisions would disagree."""
    least = max(sizes) * (1 - noise())
    return next(i for i, size in enumerate(sizes) if size >= least)


def without_noise(x: Any, limit: Any) -> Any:
    if type(x) is mpc:
        return mpc(without_noise(x.real, limit), without_noise(x.imag, limit))
    return x if abs(x) > limit else mp.zero


def phase_of(vector: Vector) -> Any:
    """The factor that makes its largest component real and positive."""
    sizes = [*map(abs, vector)]
    at = first_largest(sizes)
    return vector[at].conjugate() / sizes[at]


def turned(vector: Vector, phase: Any = None) -> Vector:
    """Times a phase, by default its own."""
    phase, limit = phase_of(vector) if phase is None else phase, noise() * largest([vector])
    return [without_noise(x * phase, limit) for x in vector]


def outside(vector: Vector, basis: Matrix) -> Vector:
    """Its part that is orthogonal to an orthonormal basis. A second pass restores lost digits."""
    for _ in range(2):
        for unit in basis:
            share = inner(unit, vector)
            vector = [x - share * u for x, u in zip(vector, unit, strict=True)]
    return vector


def normalised(vector: Vector) -> Vector:
    size = length(vector)
    return [x / size for x in vector]


def extended(basis: Matrix, size: int, count: int, within: Matrix | None = None) -> Matrix:
    """An orthonormal basis, grown to `count` vectors of the space that `within` spans.

    Each new vector is the projection of the axis that has the longest one. So it depends on the
    spaces alone, and not on the rounding that chose their bases.
    """

    def shares(vectors: Matrix) -> Vector:
        return [mp.fsum((v[i] for v in vectors), absolute=True, squared=True) for i in range(size)]

    basis = list(basis)
    while len(basis) < count:
        room = [mp.one] * size if within is None else shares(within)
        at = first_largest([a - b for a, b in zip(room, shares(basis), strict=True)])
        if within is None:
            axis = [mp.one if i == at else mp.zero for i in range(size)]
        else:
            axis = [inner([v[at] for v in within], own) for own in transpose(within)]
        basis.append(normalised(outside(axis, basis)))
    return basis
