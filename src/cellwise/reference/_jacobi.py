"""Jacobi's iterations, with disjoint pairs of columns rotated at once.

Every step is unitary, so they are backward stable, and their vectors are orthonormal at repeated
values too.
"""

from collections.abc import Callable

from ._cells import Array, Namespace, adjoint, conj, diagonal, indices, place, real
from ._iteration import is_finished
from ._sums import pairwise_sum
from ._vectors import epsilon, eye_like, squared, working_exponent


class Round:
    """Diagonalises the Hermitian 2×2 matrix of each column j and its partner.

    `values` holds the diagonal and `coupling` the entry (partner, j), as rows (..., 1, n).
    """

    def __init__(
        self, xp: Namespace, partner: Array, values: Array, coupling: Array, negligible: Array
    ) -> None:
        self.xp, self.partner = xp, partner
        column = xp.arange(partner.shape[0], device=place(partner))
        later = column > partner
        g = xp.where(later, coupling, conj(xp, self.swap(coupling)))  # One value for the pair.
        half_gap, g_squared = (values - self.swap(values)) / 2, squared(xp, g)
        self.needed = (g_squared > negligible) & (column != partner)
        # A small angle is taken even if it is not needed, since it carries the derivative.
        small = (half_gap**2 > negligible) & (g_squared < 1e-6 * half_gap**2)
        self.active = self.needed | small

        root = xp.sqrt(xp.where(self.active, half_gap**2 + g_squared, 1.0))
        upward = (half_gap > 0) | ((half_gap == 0) & later)
        tangent = xp.where(self.active, g / (half_gap + xp.where(upward, root, -root)), 0.0)
        self.cosine = 1 / xp.sqrt(1 + squared(xp, tangent))
        self.sine = tangent * self.cosine
        self.shift = real(xp, tangent * conj(xp, g))

    def swap(self, a: Array) -> Array:
        return self.xp.take(a, self.partner, axis=-1)

    def rotate(self, a: Array) -> Array:
        return a * self.cosine + self.swap(a) * self.sine


def _sweep_until_settled(xp: Namespace, a: Array, rotate: Callable[[Array], Round]) -> Array:
    """Visit all pairs until none needs a rotation. Returns the cells for which that came true."""
    n = a.shape[-1]
    column = xp.arange(n, device=place(a))
    # Pairs with the same sum, modulo n, are disjoint.
    partners = [(total + n - column) % n for total in range(1, n + 1 if n > 2 else n)]
    sweeps = 0
    while True:
        needed = xp.zeros((*a.shape[:-2], 1, n), dtype=xp.bool, device=place(a))
        for partner in partners:
            needed = needed | rotate(partner).needed
        settled, sweeps = ~xp.any(needed, axis=(-2, -1)), sweeps + 1
        if is_finished(xp, settled, sweeps, blind=1 + 4 * (n - 1).bit_length(), most=100):
            return settled


def _noise(xp: Namespace, a: Array) -> float:
    """The square of a size that is below rounding, at the working scale."""
    return float((epsilon(xp, a) * 2.0 ** working_exponent(xp, a) / 16) ** 2)


def diagonalise(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    """The unsorted eigenvalues, as a row, the vectors, and which cells converged."""
    row, column = indices(xp, a)
    values = real(xp, diagonal(xp, a))[..., None, :]
    rest, vectors = xp.where(row == column, 0.0, a), eye_like(xp, a, *a.shape[-2:])
    tolerance = epsilon(xp, a) ** 2

    def rotate(partner: Array) -> Round:
        nonlocal values, rest, vectors
        paired = row == partner
        coupling = xp.sum(xp.where(paired, rest, 0.0), axis=-2, keepdims=True)
        # Small beside its own diagonal: that keeps the small values of a graded cell accurate.
        local = xp.abs(values * xp.take(values, partner, axis=-1))
        turn = Round(xp, partner, values, coupling, tolerance * (local + _noise(xp, a)))
        rest = turn.rotate(adjoint(xp, turn.rotate(rest)))
        rest = xp.where((paired & turn.active) | (row == column), 0.0, rest)
        values, vectors = values + turn.shift, turn.rotate(vectors)
        return turn

    converged = _sweep_until_settled(xp, a, rotate)
    return values, vectors, converged


def orthogonalise(xp: Namespace, a: Array) -> tuple[Array, Array, Array]:
    """Hestenes' method: a @ v with orthogonal columns, the unitary v, and which cells converged."""
    m, n = a.shape[-2:]
    vectors = eye_like(xp, a, n, n)
    tolerance = 4 * m * epsilon(xp, a) ** 2

    def rotate(partner: Array) -> Round:
        nonlocal a, vectors
        squares = pairwise_sum(xp, squared(xp, a), axis=-2, keepdims=True)
        coupling = pairwise_sum(
            xp, conj(xp, xp.take(a, partner, axis=-1)) * a, axis=-2, keepdims=True
        )
        floored = squares + _noise(xp, a)
        negligible = tolerance * (floored * xp.take(floored, partner, axis=-1))
        turn = Round(xp, partner, squares, coupling, negligible)
        a, vectors = turn.rotate(a), turn.rotate(vectors)
        return turn

    converged = _sweep_until_settled(xp, a, rotate)
    return a, vectors, converged
