"""The fuzzer's targets, on seeded bytes. Each makes its own assertions."""

import numpy as np
import pytest

from tests.abuse.parsers import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_random_words_of_the_grammar(name):
    rng = np.random.default_rng(0)
    for _ in range(1500):
        head = rng.integers(256, size=8 if name == "einsum" else 0)
        TARGETS[name](bytes([*head, *rng.integers(128, 256, rng.integers(9))]))
