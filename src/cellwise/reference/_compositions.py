"""Views of a matrix, and functions that are composed of others.

A composition takes those others as arguments, whose defaults are their definitions.
`cellwise.linalg` passes its own, so that every step runs on the backend that was chosen.
"""

from collections.abc import Callable, Sequence
from functools import partial

from ._cells import Array, Namespace, indices
from ._lu import inv
from ._products import matmul
from ._sums import pairwise_sum
from ._textbook._chains import cheapest_splits, multiply_chain, square_and_multiply

# For a size that is not known yet: a batch that is being traced is best multiplied last.
_UNKNOWN_SIDE = 2**20


def matrix_transpose(xp: Namespace, a: Array) -> Array:
    """Swap the rows and the columns of each matrix.

        (Aᵀ)ᵢⱼ = aⱼᵢ

    It does no arithmetic, so it is exact. Complex entries are not conjugated.

    Examples
    --------
    >>> cw.reference.matrix_transpose([[1, 2]])
    array([[1],
           [2]])
    """
    return xp.matrix_transpose(a)


def diagonal(xp: Namespace, a: Array, offset: int = 0) -> Array:
    """Return a diagonal of each matrix.

        the entries aᵢⱼ with j - i = offset

    They are the main diagonal of a k×k block. When its rows are laid end to end, they are k + 1
    places apart, so a slice finds them. That does no arithmetic, and so is exact.

    Examples
    --------
    >>> cw.reference.diagonal([[1, 2, 3], [4, 5, 6]], offset=1)
    array([2, 6])
    """
    m, n = a.shape[-2:]
    row, column = min(max(-offset, 0), m), min(max(offset, 0), n)
    k = min(m - row, n - column)
    if k == 0:
        return xp.reshape(a[..., :0, :0], (*a.shape[:-2], 0))
    block = a[..., row : row + k, column : column + k]
    return xp.reshape(block, (*a.shape[:-2], k * k))[..., :: k + 1]


def trace(
    xp: Namespace,
    a: Array,
    offset: int = 0,
    diagonal: Callable[..., Array] = diagonal,
    add_up: Callable[..., Array] = pairwise_sum,
) -> Array:
    """Sum a diagonal of each matrix.

        tr A = Σᵢ aᵢᵢ

    A sum of n terms errs by about n · eps · Σᵢ |aᵢᵢ| at most, which is large beside the trace only
    if the terms cancel. A long diagonal is added in blocks, and then the sums of the blocks, so
    that the error grows only with the logarithm of its length.

    Examples
    --------
    >>> cw.reference.trace([[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
    array([ 5, 13])
    """
    return add_up(xp, diagonal(xp, a, offset), axis=-1)


def matrix_power(
    xp: Namespace,
    a: Array,
    n: int,
    matmul: Callable[..., Array] = matmul,
    inv: Callable[..., tuple[Array, ...]] = inv,
) -> Array:
    """Raise each matrix to a whole power, by repeated squaring.

        A⁰ = I,   A²ᵏ = (Aᵏ)²,   A²ᵏ⁺¹ = (Aᵏ)²·A,   A⁻ᵏ = (A⁻¹)ᵏ

    That takes at most 2·log₂ |n| products, not |n| - 1.

    It saves time but not accuracy, since each squaring doubles the error so far. The error is
    bounded by a multiple of n · eps · ‖A‖ⁿ. That is small beside Aⁿ if A is Hermitian or unitary,
    but not if Aⁿ is far smaller than ‖A‖ⁿ. A negative power also has the error of `inv`, and fails
    for a singular cell.

    Examples
    --------
    >>> cw.reference.matrix_power([[1, 1], [1, 0]], 10)
    array([[89, 55],
           [55, 34]])
    """
    if n == 0:
        return identities(xp, a)
    base = a if n > 0 else inv(xp, a)[0]
    return square_and_multiply(partial(matmul, xp), base, abs(n))


def multi_dot(
    xp: Namespace, matrices: Sequence[Array], matmul: Callable[..., Array] = matmul
) -> Array:
    """Multiply a chain of matrices, in the order that takes the fewest operations.

        A₁·A₂·…·Aₖ

    The brackets do not change the product, but they do change its cost. For two n×n matrices and a
    vector, (A·B)·v takes n³ + n² multiplications, and A·(B·v) only 2·n². Dynamic programming finds
    the cheapest order from the shapes alone.

    In any order, the error of an entry is a modest multiple of eps times that entry of
    |A₁|·|A₂|·…·|Aₖ|, as for `matmul`.

    Examples
    --------
    >>> cw.reference.multi_dot([[1.0, 2.0], [[0.0, 1.0], [1.0, 0.0]], [[1.0, 0.0], [0.0, 10.0]]])
    array([ 2., 10.])
    """
    return multiply_chain(partial(matmul, xp), matrices, cheapest_splits(sides_of(matrices)))


def identities(xp: Namespace, a: Array) -> Array:
    """An identity for each cell.

    No row number is negative, so nothing of `a` is selected. But in this way the result has its
    batch, its chunks or shards, and a gradient of 0.
    """
    row, column = indices(xp, a)
    return xp.where(row < 0, a, xp.astype(row == column, a.dtype))


def sides_of(matrices: Sequence[Array]) -> list[int]:
    """The rows of each matrix, and the columns of the last. A vector is a row only at the start."""
    first, *others = (x.shape for x in matrices)
    rows = [first[0] if len(first) == 2 else 1, *(shape[0] for shape in others)]
    columns = others[-1][1] if len(others[-1]) == 2 else 1
    return [side if isinstance(side, int) else _UNKNOWN_SIDE for side in (*rows, columns)]
