"""Results whose vectors may have either sign, or for complex numbers any phase."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import array_api_compat
import numpy as np

from .._model._typing import Array, Arrays


class FreeSigns(NamedTuple):
    """The columns of one result and the rows of another, which change together as in U @ Vh."""

    columns: int | None
    rows: int | None = None


def _as_matrices(free: FreeSigns, results: Arrays, ranks: Sequence[int]) -> tuple[Array, Array]:
    """The two results that `free` names, in which a vector has become one column or one row."""

    def matrix(place: int | None, of_vector: Any) -> Array:
        if place is None:
            return None
        by_rank = {0: (..., None, None), 1: of_vector}
        return results[place][by_rank.get(ranks[place], ...)]

    return matrix(free.columns, (..., None)), matrix(free.rows, (..., None, slice(None)))


def _phases(x: Array, target: Array, axis: int) -> Array:
    """The factors of modulus 1 that bring each vector of `x` nearest to that of `target`."""
    overlap = np.nan_to_num(np.sum(target * np.conj(x), axis=axis, keepdims=True))
    size = np.abs(overlap)
    return np.where(size > 0, overlap / np.where(size > 0, size, 1), 1)


def aligned(
    results: Arrays, targets: Arrays, ranks: Sequence[int], signs: Sequence[FreeSigns]
) -> list[Array]:
    """NumPy results, with the free signs chosen to match those of the `targets`."""
    turned = list(results)
    for free in signs:
        (u, vh), (own_u, own_vh) = (_as_matrices(free, x, ranks) for x in (results, targets))
        if free.columns is not None:
            left = _phases(u, own_u, -2)
            turned[free.columns] = (u * left).reshape(results[free.columns].shape)
        if free.rows is not None:
            right = _phases(vh, own_vh, -1)
            if free.columns is not None:
                k = min(u.shape[-1], vh.shape[-2])
                right[..., :k, 0] = np.conj(left[..., 0, :k])
            turned[free.rows] = (vh * right).reshape(results[free.rows].shape)
    return turned


def conj(x: Array) -> Array:
    xp = array_api_compat.array_namespace(x)
    return xp.conj(x) if xp.isdtype(x.dtype, "complex floating") else x


def _component(u: Array) -> Array:
    """The component of each column along a fixed vector. It changes sign with the column."""
    return sum((1 + 1 / (k + 2)) * u[..., k : k + 1, :] for k in range(u.shape[-2]))


def without_signs(results: Arrays, ranks: Sequence[int], signs: Sequence[FreeSigns]) -> list[Array]:
    """A smooth function of the results that no free sign changes, for any library's arrays.

    Each vector v becomes v · conj(c·v) for a fixed c. Only such a function has a derivative that
    two correct kernels agree on. Of a pair, the vectors without a partner are left out.
    """
    fixed = list(results)
    for free in signs:
        u, vh = _as_matrices(free, results, ranks)
        if u is not None and vh is not None:
            k = min(u.shape[-1], vh.shape[-2])
            u, vh = u[..., :k], vh[..., :k, :]
        if free.columns is not None:
            fixed[free.columns] = u * conj(_component(u))
        if free.rows is not None:
            fixed[free.rows] = vh * (conj(_component(vh.mT)) if u is None else _component(u)).mT
    return fixed
