"""Tools of the orthogonal decompositions: lengths, phases and products, for whole batches."""

from ._cells import CELL, Array, Namespace, adjoint, is_complex, magnitude, place
from ._iteration import read_all
from ._scaling import exponent, ldexp, max_exponent, or_zero
from ._sums import pairwise_matmul, pairwise_sum


def epsilon(xp: Namespace, x: Array) -> float:
    """eps, the gap between 1 and the next number in the dtype of x."""
    return float(xp.finfo(x.dtype).eps)


def smallest_normal(xp: Namespace, x: Array) -> float:
    """The least positive number that has all its digits, in the dtype of x."""
    return float(xp.finfo(x.dtype).smallest_normal)


def is_single(xp: Namespace, x: Array) -> bool:
    """Whether x is float32 or complex64."""
    return max_exponent(xp, x) < 200


def as_complex(xp: Namespace, x: Array) -> Array:
    """x in the complex dtype of its own precision."""
    if is_complex(xp, x):
        return x
    return xp.astype(x, xp.complex64 if x.dtype == xp.float32 else xp.complex128)


def squared(xp: Namespace, x: Array) -> Array:
    """|x|² for each entry, in a real dtype."""
    return xp.real(x) ** 2 + xp.imag(x) ** 2 if is_complex(xp, x) else x * x


def eye_like(xp: Namespace, a: Array, rows: int, columns: int) -> Array:
    """An identity of this shape for every cell of `a`."""
    ones = xp.eye(rows, columns, dtype=a.dtype, device=place(a))
    return xp.broadcast_to(ones, (*a.shape[:-2], rows, columns))


def take_columns(xp: Namespace, a: Array, order: Array) -> Array:
    """The columns of each cell in that cell's own `order`, which is a row (..., 1, n)."""
    return xp.take_along_axis(a, xp.broadcast_to(order, a.shape), axis=-1)


def column_sums(xp: Namespace, a: Array) -> Array:
    """The sum down each column, as a row (..., 1, n). It is accurate for long columns too."""
    return pairwise_sum(xp, a, axis=-2, keepdims=True)


def top_exponent(xp: Namespace, x: Array, axis: int | tuple[int, int]) -> Array:
    """The exponent of the largest entry along `axis`, which is kept; 0 if there is none."""
    size = magnitude(xp, x)
    reduce = xp.sum if 0 in x.shape else xp.max
    return or_zero(xp, exponent(xp, reduce(size, axis=axis, keepdims=True)))


def last_place(xp: Namespace, a: Array) -> Array:
    """The unit in the last place of each cell's largest entry, as (..., 1, 1); eps for zeros.

    A change of that size to any entry is no more than rounding, beside the norm of the cell.
    """
    return epsilon(xp, a) * 2.0 ** top_exponent(xp, a, CELL)


def to_unit_scale(xp: Namespace, x: Array, axis: int) -> Array:
    """x times the power of two that brings its largest entry along `axis` near 1.

    The direction of x is the same, and the sum of its squares neither overflows nor underflows.
    """
    return ldexp(xp, x, -top_exponent(xp, x, axis))


def length(xp: Namespace, x: Array, axis: int) -> Array:
    """The 2-norm √Σ|x|² along `axis`, which is kept. x is scaled so that no square is lost."""
    shift = top_exponent(xp, x, axis)
    squares = pairwise_sum(xp, squared(xp, ldexp(xp, x, -shift)), axis=axis, keepdims=True)
    return ldexp(xp, xp.sqrt(squares), shift)


def phase(xp: Namespace, x: Array) -> Array:
    """x / |x| for each entry, and 1 for zero. For a real x that is its sign."""
    x = to_unit_scale(xp, xp.where(x == 0, 1.0, x)[..., None], -1)[..., 0]
    return x / xp.abs(x)


def product(xp: Namespace, a: Array, b: Array) -> Array:
    """a @ b, in the full precision of the dtype.

    An accelerator's matmul may round single precision to TF32, which has 10 bits of fraction. So
    unless the arrays are plainly on the CPU, such a product is written out as sums.
    """
    inner, chunk = a.shape[-1], 8
    exact = not is_single(xp, a) or read_all(xp, a[..., :0] == 0) is not None
    if exact or inner == 0:
        return pairwise_matmul(xp, a, b)
    if 0 < chunk * a.shape[-2] < inner:  # A long sum has fewer rows than chunks.
        rows = (pairwise_sum(xp, a[..., i, :, None] * b, -2) for i in range(a.shape[-2]))
        return xp.stack(list(rows), axis=-2)
    pieces = (slice(k, min(k + chunk, inner)) for k in range(0, inner, chunk))
    first, *rest = (xp.sum(a[..., :, k, None] * b[..., None, k, :], axis=-2) for k in pieces)
    return sum(rest, first)


def into_bases(xp: Namespace, left: Array, middle: Array, right: Array) -> Array:
    """leftᴴ·middle·right: the matrix `middle`, written in the bases of two unitary matrices."""
    return product(xp, product(xp, adjoint(xp, left), middle), right)


def out_of_bases(xp: Namespace, left: Array, middle: Array, right: Array) -> Array:
    """left·middle·rightᴴ, which undoes `into_bases`."""
    return product(xp, product(xp, left, middle), adjoint(xp, right))
