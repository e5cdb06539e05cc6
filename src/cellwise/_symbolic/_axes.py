"""Operations along the last axis of lowered arrays, as a few steps on whole arrays.

No lane can branch by itself, so sorting is a network, and indexing a short axis a tree of selects.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ._builder import Number
from ._lowering import Parts
from ._machine import Instruction

_Combine = Callable[[Parts, Parts], Parts]
MOST_SELECTED = 16  # From a longer axis, each lane fetches its own element.


def _part(x: Parts, index: slice | int) -> Parts:
    return tuple(number[..., index] for number in x)


def _joined(*pieces: Parts) -> Parts:
    return tuple(Number.joined(*part) for part in zip(*pieces, strict=True))


def reduced(combine: _Combine, x: Parts) -> Parts:
    """Combine neighbours until one is left. The error of such a sum grows only with log n."""
    while (n := x[0].shape[-1]) > 1:
        pairs = combine(_part(x, slice(0, n - 1, 2)), _part(x, slice(1, n, 2)))
        x = _joined(pairs, _part(x, slice(n - n % 2, n)))
    return _part(x, 0)


def accumulated(combine: _Combine, x: Parts) -> Parts:
    totals = [_part(x, slice(1))]
    for i in range(1, x[0].shape[-1]):
        totals.append(combine(totals[-1], _part(x, slice(i, i + 1))))
    return _joined(*totals)


def taken(x: Parts, index: Number) -> Parts:
    """``take_along_axis``, for indices within range. Each step keeps the half that holds it."""
    if x[0].shape[-1] > MOST_SELECTED:
        return tuple(_looked_up(number, index.cast(number.type)) for number in x)
    x, index = tuple(number[..., None, :] for number in x), index[..., None].cast(x[0].type)
    while (n := x[0].shape[-1]) > 1:
        half = (n + 1) // 2
        low, high = _part(x, slice(n - half)), _part(x, slice(half, n))
        chosen = tuple(index.if_less(half, a, b) for a, b in zip(low, high, strict=True))
        spread = functools.partial(np.broadcast_to, shape=(*chosen[0].shape[:-1], n % 2))
        x = _joined(chosen, tuple(a.moved(spread) for a in _part(x, slice(n - half, half))))
        index = index.if_less(half, index, index - half) if half > 1 else index
    shape = np.broadcast_shapes(x[0].shape, index.shape)
    return tuple(number.moved(lambda p: np.broadcast_to(p, shape)[..., 0]) for number in x)


def _looked_up(x: Number, index: Number) -> Number:
    """One block for each distinct row of x. Both have the same leading axes."""
    tables: dict[bytes, list[int]] = defaultdict(list)
    rows = x.positions.reshape(-1, x.shape[-1])
    wanted = index.positions.reshape(len(rows), index.shape[-1])
    for i, row in enumerate(rows if wanted.size else ()):
        tables[row.tobytes()].append(i)
    found = np.empty_like(wanted)
    for own in tables.values():
        args = (*rows[own[0]].tolist(), *wanted[own].ravel().tolist())
        block = Instruction("lookup", x.type, args, results=wanted[own].size)
        found[own] = x.builder.emit(block).positions.reshape(len(own), -1)
    return Number(x.builder, found.reshape(index.shape), x.type)


def _indices(x: Number) -> Number:
    """In the type of x, so that they are selected in the same lanes."""
    row = np.array([x.like(i).positions for i in range(x.shape[-1])], int)
    return x.moved(lambda positions: np.broadcast_to(row, positions.shape))


def _extreme(largest: bool, x: Number) -> Number:
    """The index of the first NaN, or else of the first extreme value."""

    def combine(left: Parts, right: Parts) -> Parts:
        a, b = left[0], right[0]
        stays = b.if_less_equal(a) if largest else a.if_less_equal(b)
        stays = stays if x.type == "int64" else a.if_equal(a, stays, 1)
        return tuple(map(stays.choose, left, right))

    return reduced(combine, (x, _indices(x)))[1]


def _layers(n: int) -> Iterator[tuple[list[int], list[int]]]:
    """Batcher's merge exchange: the pairs of places to put in order, a disjoint set at a time."""
    top = 1 << max((n - 1).bit_length() - 1, 0)
    for p in (top >> i for i in range(top.bit_length())):
        q, r, d = top, 0, p
        while d:
            if low := [i for i in range(n - d) if i & p == r]:
                yield low, [i + d for i in low]
            q, r, d = q // 2, p, q - p


def _sorted(with_indices: bool, x: Number) -> Number:
    """Ascending, with NaN last. Equal values are told apart by their indices, so it is stable."""
    rows: Parts = (x, _indices(x)) if with_indices else (x,)
    for low, high in _layers(x.shape[-1]):
        first, second = (tuple(row[..., places] for row in rows) for places in (low, high))
        a, b = first[0], second[0]
        tie = second[1].if_less(first[1]) if with_indices else 0
        swap = b.if_less(a, 1, a.if_equal(b, tie, 0)) if with_indices else b.if_less(a)
        swap = swap if x.type == "int64" else a.if_equal(a, swap, b.if_equal(b, 1, tie))
        rows = tuple(row.moved(np.array) for row in rows)
        for row, before, after in zip(rows, first, second, strict=True):
            row.positions[..., low] = swap.choose(after, before).positions
            row.positions[..., high] = swap.choose(before, after).positions
    return rows[-1]


BY_ORDER: dict[str, Callable[[Number], Number]] = {
    "argmax": functools.partial(_extreme, True),
    "argmin": functools.partial(_extreme, False),
    "argsort": functools.partial(_sorted, True),
    "sort": functools.partial(_sorted, False),
}
