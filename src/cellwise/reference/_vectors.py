"""Tools of the orthogonal decompositions."""

from typing import NamedTuple

from ._cells import (
    CELL,
    Array,
    Namespace,
    conj,
    finite_cells,
    is_complex,
    magnitude,
    nan_where,
    place,
)
from ._iteration import read_all
from ._scaling import exponent, ldexp, max_exponent, or_zero
from ._sums import pairwise_matmul, pairwise_sum


def working_exponent(xp: Namespace, x: Array) -> int:
    """As high as sums of fourth powers allow, which leaves the most room for small entries."""
    return 20 if max_exponent(xp, x) < 200 else 240


def epsilon(xp: Namespace, x: Array) -> float:
    return float(xp.finfo(x.dtype).eps)


def squared(xp: Namespace, x: Array) -> Array:
    return xp.real(x) ** 2 + xp.imag(x) ** 2 if is_complex(xp, x) else x * x


def eye_like(xp: Namespace, a: Array, rows: int, columns: int) -> Array:
    """An identity for every cell of `a`."""
    ones = xp.eye(rows, columns, dtype=a.dtype, device=place(a))
    return xp.broadcast_to(ones, (*a.shape[:-2], rows, columns))


def top_exponent(xp: Namespace, x: Array, axis: int | tuple[int, int]) -> Array:
    """The exponent of the largest entry along `axis`, which is kept; 0 if there is none."""
    size = magnitude(xp, x)
    reduce = xp.sum if 0 in x.shape else xp.max
    return or_zero(xp, exponent(xp, reduce(size, axis=axis, keepdims=True)))


def length(xp: Namespace, x: Array, axis: int) -> Array:
    """The 2-norm along `axis`, which is kept. It does not underflow, and its slope at 0 is 0."""
    shift = top_exponent(xp, x, axis)
    squares = pairwise_sum(xp, squared(xp, ldexp(xp, x, -shift)), axis=axis, keepdims=True)
    root = xp.sqrt(xp.where(squares == 0, 1.0, squares))
    return ldexp(xp, xp.where(squares == 0, 0.0, root), shift)


class Scaling(NamedTuple):
    """The original is 2**exponent times the scaled cell. Both have the shape (..., 1, 1)."""

    exponent: Array
    valid: Array

    def restore(self, xp: Namespace, x: Array) -> Array:
        return self.mark(xp, ldexp(xp, x, self.exponent))

    def mark(self, xp: Namespace, x: Array) -> Array:
        return nan_where(xp, ~self.valid, x + 0.0)  # Adding 0 makes -0 plain.

    def provided(self, converged: Array) -> "Scaling":
        return Scaling(self.exponent, self.valid & converged[..., None, None])


def to_working_scale(xp: Namespace, a: Array) -> tuple[Array, Scaling]:
    """Cells that hold NaN or inf become zero."""
    finite = finite_cells(xp, a)[..., None, None]
    a = xp.where(finite, a, 0.0)
    shift = top_exponent(xp, a, CELL) - working_exponent(xp, a)
    return ldexp(xp, a, -shift), Scaling(shift, finite)


def product(xp: Namespace, a: Array, b: Array) -> Array:
    """a @ b. On an accelerator matmul may round to TF32, so single precision is summed there."""
    inner, chunk = a.shape[-1], 8
    exact = max_exponent(xp, a) > 200 or read_all(xp, a[..., :0] == 0) is not None
    if exact or inner == 0:
        return pairwise_matmul(xp, a, b)
    if 0 < chunk * a.shape[-2] < inner:  # A long sum has fewer rows than chunks.
        rows = (pairwise_sum(xp, a[..., i, :, None] * b, -2) for i in range(a.shape[-2]))
        return xp.stack(list(rows), axis=-2)
    pieces = (slice(k, min(k + chunk, inner)) for k in range(0, inner, chunk))
    first, *rest = (xp.sum(a[..., :, k, None] * b[..., None, k, :], axis=-2) for k in pieces)
    return sum(rest, first)


def take_columns(xp: Namespace, a: Array, order: Array) -> Array:
    return xp.take_along_axis(a, xp.broadcast_to(order, a.shape), axis=-1)


def fix_phases(xp: Namespace, vectors: Array) -> tuple[Array, Array]:
    """Make the largest entry of each unit column real and positive. Also returns the factors."""
    if 0 in vectors.shape:
        return vectors, xp.sum(vectors, axis=-2, keepdims=True)
    row = xp.arange(vectors.shape[-2], device=place(vectors))[:, None]
    largest = row == xp.argmax(squared(xp, vectors), axis=-2, keepdims=True)
    top = xp.sum(xp.where(largest, vectors, 0.0), axis=-2, keepdims=True)
    size = xp.astype(xp.abs(top), vectors.dtype)
    phases = conj(xp, top) / size
    return xp.where(largest, size, vectors * phases), phases
