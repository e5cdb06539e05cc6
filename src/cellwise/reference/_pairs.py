"""Indexing by several pairs of columns at once, for Jacobi's methods."""

from functools import partial

from ._cells import Array, Namespace, indices, place


class Pairs:
    """Pairs (p, q) of columns of `like`, no two of which share a column.

    With these methods, code that is written for one pair acts on all of them: the last axis of
    what it reads and writes runs over the pairs.
    """

    def __init__(self, xp: Namespace, pairs: list[tuple[int, int]], like: Array) -> None:
        """Turn the pairs into arrays of indices, once for all sweeps."""
        n, on_device = like.shape[-1], partial(xp.asarray, device=place(like))
        p, q = [p for p, _ in pairs], [q for _, q in pairs]
        partner = dict(zip(p + q, q + p, strict=True))
        self._xp, self._p, self._q = xp, on_device(p), on_device(q)
        self._flat = on_device([i * n + j for i, j in pairs])  # (p, q) in a flattened cell.
        self._unpaired = [j for j in range(n) if j not in partner]
        joined = p + q + self._unpaired
        self._order = on_device([joined.index(j) for j in range(n)])  # Puts `joined` back in order.
        partners = on_device([partner.get(j, j) for j in range(n)])
        _, column = indices(xp, like)
        self._in_block = (column.mT == column) | (column.mT == partners)

    def _take(self, a: Array, columns: Array) -> Array:
        """``a[:, columns]``. Taken as rows, each is contiguous in NumPy, which is much faster."""
        return self._xp.take(a.mT, columns, axis=-2).mT

    def columns(self, a: Array) -> tuple[Array, Array]:
        """``a[:, p]`` and ``a[:, q]``."""
        return self._take(a, self._p), self._take(a, self._q)

    def with_columns(self, a: Array, at_p: Array, at_q: Array) -> Array:
        """A copy of `a` after ``a[:, p] = at_p`` and ``a[:, q] = at_q``."""
        others = [a[..., j : j + 1] for j in self._unpaired]
        return self._take(self._xp.concat([at_p, at_q, *others], axis=-1), self._order)

    def entry(self, a: Array) -> Array:
        """``a[p, q]``, of a square cell."""
        flat = self._xp.reshape(a, (*a.shape[:-2], 1, a.shape[-1] ** 2))
        return self._xp.take(flat, self._flat, axis=-1)

    def with_zero_block(self, a: Array) -> Array:
        """A copy of a square cell with zeros at (p, q), at (q, p) and on the diagonal."""
        return self._xp.where(self._in_block, 0.0, a)
