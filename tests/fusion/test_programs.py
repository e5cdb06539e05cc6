"""Random programs: every back end against the plain function, and against each other."""

import functools

import numpy as np
import pytest

import cellwise as cw
from tests.fusion import programs
from tests.fusion.programs import assert_close, assert_same_bits

pytestmark = pytest.mark.usefixtures("interpreted")

BATCHES = [(19,), (19,), (), (2, 11)]


@functools.cache
def program(seed):
    return programs.program(seed, BATCHES[seed % 4])


@pytest.mark.parametrize("seed", range(60))
def test_every_back_end_gives_what_the_plain_function_gives(seed):
    own = program(seed)
    fused = own.fused()
    for backend in ("cpu", "library", "reference"):
        with cw.backend(backend):
            assert_close(own, fused(*own.arguments))


@pytest.mark.parametrize("seed", range(4))
def test_compiled_code_gives_the_bits_of_the_interpreter(seed, isa, monkeypatch):
    own = program(seed + 4 * len(isa))
    results = own.fused()(*own.arguments)
    assert_close(own, results)
    monkeypatch.delenv("CELLWISE_COMPILE")
    assert_same_bits(own, own.fused()(*own.arguments), results)


def repeated(own):
    """The arguments, each with the whole batch."""
    pairs = zip(own.arguments, own.ranks, strict=True)
    return [np.broadcast_to(x, own.batch + x.shape[x.ndim - rank :]).copy() for x, rank in pairs]


@pytest.mark.parametrize("seed", range(0, 60, 4))
def test_the_bits_depend_on_neither_batch_nor_layout_nor_sharing(seed, isa):
    own = program(seed)
    fused, whole = own.fused(), repeated(own)
    results = fused(*own.arguments)
    assert_same_bits(own, fused(*whole), results)
    assert_same_bits(own, fused(*map(np.asfortranarray, whole)), results)
    for cells in (3, slice(1), slice(None, None, -2), np.arange(700) % 19):
        assert_same_bits(own, fused(*(x[cells] for x in whole)), [x[cells] for x in results])
