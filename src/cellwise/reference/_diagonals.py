"""Recurrences that fill in a matrix one diagonal at a time."""

from ._cells import Array, Namespace, indices, place


def lines(shape: tuple[int, ...], offset: int) -> tuple[slice, slice]:
    """The rows and the columns of the entries (i, i + offset)."""
    first, end = max(-offset, 0), min(shape[-2], shape[-1] - offset)
    return slice(first, end), slice(first + offset, end + offset)


def diagonal_of_product(xp: Namespace, a: Array, b: Array, rows: slice, columns: slice) -> Array:
    """The diagonal of a @ b whose `lines` are given, without computing the rest of the product."""
    return xp.sum(a[..., rows, :] * b[..., :, columns].mT, axis=-1)


def with_diagonal(xp: Namespace, a: Array, offset: int, entries: Array) -> Array:
    """A copy of `a` with these entries at the places (i, i + offset)."""
    (row, column), (rows, _) = indices(xp, a), lines(a.shape, offset)
    nearest = xp.clip(
        xp.arange(a.shape[-2], device=place(a)) - rows.start, 0, entries.shape[-1] - 1
    )
    return xp.where(column - row == offset, xp.take(entries, nearest, axis=-1)[..., None], a)
