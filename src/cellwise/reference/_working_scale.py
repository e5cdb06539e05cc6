"""The guard and the scaling that the decompositions share.

A cell with NaN or inf is replaced by zeros, so that no iteration waits for it, and its results
become NaN at the end. Every other cell is multiplied by the power of two that brings its largest
entry to one fixed size, the *working scale*. That changes no digit, unless an entry is so far below
the largest that it underflows. The textbook algorithms can then square entries freely.
"""

from typing import NamedTuple

from ._cells import CELL, Array, Namespace, finite_cells, nan_where
from ._scaling import ldexp
from ._vectors import epsilon, is_single, top_exponent


def working_exponent(xp: Namespace, x: Array) -> int:
    """The exponent of a cell's largest entry at the working scale.

    It is as high as sums of fourth powers allow, which leaves the most room for small entries.
    """
    return 20 if is_single(xp, x) else 240


def roundoff(xp: Namespace, a: Array) -> float:
    """The rounding error of the largest entry, at the working scale."""
    return float(epsilon(xp, a) * 2.0 ** working_exponent(xp, a))


class Scaling(NamedTuple):
    """What was done to each cell, so that it can be undone. The fields broadcast against it."""

    exponent: Array
    """The original is 2**exponent times the scaled cell."""
    valid: Array
    """False for the cells whose results are to be NaN."""

    def restore(self, xp: Namespace, x: Array) -> Array:
        """Finish a result that grows with the cell, such as its eigenvalues."""
        return self.mark(xp, ldexp(xp, x, self.exponent))

    def mark(self, xp: Namespace, x: Array) -> Array:
        """Finish a result that has no scale, such as unit vectors: NaN where it is not valid."""
        return nan_where(xp, ~self.valid, x + 0.0)  # Adding 0 turns -0 into 0.

    def provided(self, condition: Array) -> "Scaling":
        """The same, but valid only for the cells that also meet a `condition` of shape (...)."""
        return Scaling(self.exponent, self.valid & condition[..., None, None])


def zero_nonfinite(xp: Namespace, a: Array) -> tuple[Array, Array]:
    """Replace cells that hold NaN or inf by zeros. Also returns the finite ones, as (..., 1, 1)."""
    finite = finite_cells(xp, a)[..., None, None]
    return xp.where(finite, a, 0.0), finite


def to_working_scale(xp: Namespace, a: Array) -> tuple[Array, Scaling]:
    """The guarded and scaled cells, and how to undo that."""
    a, finite = zero_nonfinite(xp, a)
    shift = top_exponent(xp, a, CELL) - working_exponent(xp, a)
    return ldexp(xp, a, -shift), Scaling(shift, finite)


def columns_to_working_scale(xp: Namespace, b: Array) -> tuple[Array, Scaling]:
    """The same for each column on its own, as suits the right-hand sides of a problem."""
    finite = xp.all(xp.isfinite(b), axis=-2, keepdims=True)
    b = xp.where(finite, b, 0.0)
    shift = top_exponent(xp, b, -2) - working_exponent(xp, b)
    return ldexp(xp, b, -shift), Scaling(shift, finite)
