import math
import string

import numpy as np
import opt_einsum
import pytest

from cellwise.contraction._paths import _TRAFFIC, find_path


def network(rng, count):
    """Each label joins two operands, or one and the result."""
    terms, output = [[] for _ in range(count)], []
    labels = string.ascii_letters[: min(52, count * 3 // 2 + 2)]
    for i, label in enumerate(labels):
        first = i % count
        terms[first].append(label)
        (
            output if i >= len(labels) - 2 else terms[(first + rng.integers(1, count)) % count]
        ).append(label)
    return terms, output, {label: int(rng.integers(2, 10)) for label in labels}


def cost(terms, output, extents, pairs):
    live, total = dict(enumerate(map(set, terms))), 0
    for number, (left, right) in enumerate(pairs, len(terms)):
        both = live.pop(left) | live.pop(right)
        live[number] = both & set(output).union(*live.values())
        total += math.prod(map(extents.get, both)) + _TRAFFIC * math.prod(
            map(extents.get, live[number])
        )
    assert len(live) == 1
    return total


@pytest.mark.parametrize("count", [3, 4, 6, 8, 10, 14, 30])
def test_as_cheap_as_opt_einsum(count):
    rng, ratios = np.random.default_rng(count), []
    for _ in range(8):
        terms, output, extents = problem = network(rng, count)
        theirs = opt_einsum.paths.auto([set(term) for term in terms], set(output), extents)
        pairs = opt_einsum.paths.linear_to_ssa(theirs)
        ratios.append(cost(*problem, find_path(*problem)) / cost(*problem, pairs))
    assert np.exp(np.mean(np.log(ratios))) <= 1
    assert max(ratios) <= (1 if count <= 8 else 2)


def test_shared_operands_meet_first():
    path = find_path(["ng", "gi", "gj"], "nij", {"n": 10**5, "g": 65, "i": 7, "j": 7})
    assert sorted(path[0]) == [1, 2]
