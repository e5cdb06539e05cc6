"""What needs no arithmetic of its own."""

from collections.abc import Callable

from ._cells import Array, Namespace, indices


def diagonal(xp: Namespace, a: Array, offset: int) -> Array:
    m, n = a.shape[-2:]
    row, column = min(max(-offset, 0), m), min(max(offset, 0), n)
    k = min(m - row, n - column)
    if k == 0:
        return xp.reshape(a[..., :0, :0], (*a.shape[:-2], 0))
    square = a[..., row : row + k, column : column + k]
    return xp.reshape(square, (*a.shape[:-2], k * k))[..., :: k + 1]


def identities(xp: Namespace, a: Array) -> Array:
    """a to the power 0. Selected against `a`, it has its chunks or shards, and a gradient of 0."""
    row, column = indices(xp, a)
    return xp.where(row < 0, a, xp.astype(row == column, a.dtype))


def power(multiply: Callable[[Array, Array], Array], a: Array, n: int) -> Array:
    """a to the power n ≥ 1, by squaring along the binary digits of n."""
    result = a
    for digit in f"{n:b}"[1:]:
        result = multiply(result, result)
        if digit == "1":
            result = multiply(result, a)
    return result
