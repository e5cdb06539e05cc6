"""The order in which to contract several operands, two at a time.

Sets of labels are bit masks here. Up to ``_EXACT`` operands, dynamic programming over subsets
finds the cheapest order. With more, greedy choices come first, until that many are left.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

_EXACT = 8
# Writing an element of an intermediate and reading it back costs about this many multiply-adds.
_TRAFFIC = 8


class Pair(NamedTuple):
    """Contract two tensors. The operands are numbered from 0, and each result gets the next."""

    left: int
    right: int


class _Tree(NamedTuple):
    labels: int  # The labels that are left once the tree is contracted.
    cost: int
    content: "int | tuple[_Tree, _Tree]"  # An operand, or two branches.


_Size = Callable[[int], int]
# Scores a candidate from the sizes of its result and its two operands, and its multiply-adds.
_Score = Callable[[int, int, int, int], float]
_SCORES: tuple[_Score, ...] = (
    lambda result, left, right, work: result - left - right,
    lambda result, left, right, work: result / (left + right),
    lambda result, left, right, work: work + _TRAFFIC * result,
)


def find_path(
    inputs: Sequence[Iterable[str]], output: Iterable[str], extents: Mapping[str, int]
) -> tuple[Pair, ...]:
    """Return a cheap order for operands with these labels."""
    if len(inputs) <= 2:
        return (Pair(0, 1),) * (len(inputs) - 1)
    bits = {label: 1 << position for position, label in enumerate(extents)}

    @functools.cache
    def size(mask: int) -> int:
        return math.prod(max(extents[label], 1) for label, bit in bits.items() if mask & bit)

    masks = [_union(bits[label] for label in term) for term in inputs]
    kept = _union(bits[label] for label in output)
    # A label that only one operand has is summed away before that operand meets another.
    leaves = [
        _Tree(mask & (kept | _union(masks[:i] + masks[i + 1 :])), 0, i)
        for i, mask in enumerate(masks)
    ]
    scores = _SCORES if len(leaves) > _EXACT else _SCORES[:1]
    trees = [_cheapest(_greedy(leaves, kept, size, score), kept, size) for score in scores]
    pairs: list[Pair] = []
    _flatten(min(trees, key=lambda tree: tree.cost), len(inputs), pairs)
    return tuple(pairs)


def _union(masks: Iterable[int]) -> int:
    return functools.reduce(operator.or_, masks, 0)


def _join(left: _Tree, right: _Tree, needed: int, size: _Size) -> _Tree:
    both = left.labels | right.labels
    cost = left.cost + right.cost + size(both) + _TRAFFIC * size(both & needed)
    return _Tree(both & needed, cost, (left, right))


def _greedy(leaves: Sequence[_Tree], kept: int, size: _Size, score: _Score) -> list[_Tree]:
    trees = list(leaves)
    while len(trees) > _EXACT:
        once = twice = thrice = 0  # The labels that at least so many trees have.
        for tree in trees:
            thrice |= twice & tree.labels
            twice |= once & tree.labels
            once |= tree.labels
        candidates = []
        for i, j in itertools.combinations(range(len(trees)), 2):
            left, right = trees[i].labels, trees[j].labels
            needed = kept | thrice | (twice & ~(left & right))
            both = left | right
            value = score(size(both & needed), size(left), size(right), size(both))
            candidates.append((not left & right, value, i, j, needed))  # Outer products last.
        _, _, i, j, needed = min(candidates)
        trees[i] = _join(trees[i], trees.pop(j), needed, size)
    return trees


def _cheapest(trees: Sequence[_Tree], kept: int, size: _Size) -> _Tree:
    everything = (1 << len(trees)) - 1
    labels = [
        _union(tree.labels for i, tree in enumerate(trees) if subset >> i & 1)
        for subset in range(everything + 1)
    ]
    best = {1 << i: tree for i, tree in enumerate(trees)}
    for subset in range(1, everything + 1):
        needed = kept | labels[everything ^ subset]
        part = (subset - 1) & subset
        while part > subset ^ part:  # Each split into two, once.
            tree = _join(best[subset ^ part], best[part], needed, size)
            if subset not in best or tree.cost < best[subset].cost:
                best[subset] = tree
            part = (part - 1) & subset
    return best[everything]


def _flatten(tree: _Tree, operands: int, pairs: list[Pair]) -> int:
    if isinstance(tree.content, int):
        return tree.content
    left, right = (_flatten(branch, operands, pairs) for branch in tree.content)
    pairs.append(Pair(left, right))
    return operands + len(pairs) - 1
