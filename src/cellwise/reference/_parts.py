"""Reading and assigning parts of a cell, where a textbook writes ``A[k+1:, k] = ...``.

The standard does not promise that an array can be written to, so an assignment returns a new array.
And JAX compiles each new shape, so no part shrinks as an algorithm goes on: the new values are
computed for the whole cell, and a mask selects those that are wanted.

A row, a column and an entry all keep two axes. So they broadcast against the cell, and
``column(a, k) * row(a, k)`` is an outer product.
"""

from ._cells import CELL, Array, Namespace, place

Part = tuple[int | slice, int | slice]


def row(a: Array, i: int) -> Array:
    """Row i of each cell, with the shape (..., 1, n)."""
    return a[..., i : i + 1, :]


def column(a: Array, j: int) -> Array:
    """Column j of each cell, with the shape (..., m, 1)."""
    return a[..., :, j : j + 1]


def entry(a: Array, i: int, j: int) -> Array:
    """The entry aᵢⱼ of each cell, with the shape (..., 1, 1)."""
    return a[..., i : i + 1, j : j + 1]


class _At:
    """Gives back its subscript, so that a part can be written as ``at[k + 1 :, k]``."""

    def __getitem__(self, part: Part) -> Part:
        """The rows and the columns. Each is ``k``, ``k:``, ``:k`` or ``:``, where k ≥ 0."""
        return part


at = _At()


def assign(xp: Namespace, a: Array, part: Part, new: Array | float) -> Array:
    """A copy of `a` after ``a[part] = new[part]``, where `new` broadcasts to the whole cell.

    >>> assign(np, np.zeros((3, 3)), at[1:, 0], np.array([[7.0], [8.0], [9.0]]))
    array([[0., 0., 0.],
           [8., 0., 0.],
           [9., 0., 0.]])
    """
    mask = None
    for axis, index in zip(CELL, part, strict=True):
        if isinstance(index, int):
            inside = _numbers(xp, a, axis) == index
        elif index.start is not None:
            inside = _numbers(xp, a, axis) >= index.start
        elif index.stop is not None:
            inside = _numbers(xp, a, axis) < index.stop
        else:
            continue
        mask = inside if mask is None else mask & inside
    return xp.where(mask, new, a)


def _numbers(xp: Namespace, a: Array, axis: int) -> Array:
    """The row numbers (axis -2) or the column numbers (axis -1), to broadcast against a cell."""
    numbers = xp.arange(a.shape[axis], device=place(a))
    return numbers[:, None] if axis == -2 else numbers


def swap_rows(xp: Namespace, a: Array, k: int, p: Array) -> Array:
    """Swap row k with row p. Each cell has its own p, so `p` has the shape (..., 1, 1)."""
    i = _numbers(xp, a, -2)
    is_p = i == p
    row_p = xp.sum(xp.where(is_p, a, 0), axis=-2, keepdims=True, dtype=a.dtype)
    return xp.where(i == k, row_p, xp.where(is_p, row(a, k), a))
