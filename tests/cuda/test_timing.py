"""How the benchmark times a case on a device."""

from dataclasses import replace
from functools import partial

import cupy
import numpy as np
import pytest

from benchmarks import gpu, gpu_timing
from benchmarks.gpu_timing import TINY
from benchmarks.report import describe
from tests.cuda.gpu import agenda

CASES = {describe(labels): build for labels, build in gpu.cases(TINY)}


@pytest.fixture
def inverse():
    """A case with a full batch of 320 cells, and with CuPy as the only peer."""
    case = CASES["op=inv n=2 dtype=float32 group=peers"]()
    return replace(case, scale=replace(TINY, elements=320 * 4), peers=["cupy"])


def last_result(case):
    return [*case.timings({}, budget=0, rounds=1)][-1]


def test_the_floor_is_a_memcpy_that_moves_as_many_bytes_as_a_call(inverse, machine):
    machine.real_cubins = False
    result = last_result(replace(inverse, peers=()))
    last_run = [(call.name, call.details.get("size")) for call in machine.calls[-3:]]
    assert result.cells == 320
    assert last_run == [("memcpy", 320 * 16)] * 2 + [("device synchronise", None)]


def test_a_slow_peer_gets_fewer_cells_and_is_compared_per_cell(inverse, monkeypatch):
    clock = []

    def slow(xp, a):
        clock.append(len(a) / 8)
        return inverse.ours(a)

    def seconds_of(run, budget):
        clock.clear()
        run()
        return sum(clock) or 1e-6

    monkeypatch.setattr(gpu_timing, "best_time", seconds_of)
    scale = replace(inverse.scale, slow=2.0)
    result = last_result(replace(inverse, scale=scale, theirs=slow))
    assert (result.cells, result.notes["cupy cells"], result.peers) == (320, 30, {"cupy": 320 / 8})


def refuse(a):
    raise RuntimeError("too many matrices")


@pytest.mark.parametrize(
    ("give_up", "note"), [(refuse, "too many matrices"), (lambda a: a, "on 320 cells is wrong")]
)
def test_a_peer_that_fails_on_a_large_batch_keeps_its_time_on_a_small_one(inverse, give_up, note):
    def limited(xp, a):
        return give_up(a) if len(a) > 100 else inverse.ours(a)

    result = last_result(replace(inverse, theirs=limited))
    assert (result.notes["cupy cells"], [*result.peers]) == (5, ["cupy"])
    assert note in result.notes["cupy on more cells"]


@pytest.mark.parametrize(
    "name",
    [
        "op=cholesky n=2 dtype=float32 group=bandwidth",
        "op=qr n=2 dtype=float32 group=decompositions",
        "op=matvec n=3 dtype=float32 group=contractions",
        "op=elementwise dtype=float32 group=snippets",
    ],
)
@pytest.mark.parametrize("factor", [1.001, np.nan])
def test_an_error_in_the_last_cell_is_caught(name, factor):
    case = CASES[name]()
    case.verify(copies=3)

    def spoilt(*arrays):
        *others, last = gpu_timing.parts(case.ours(*arrays))
        last = last.get()
        last[-1] *= factor
        return *others, cupy.asarray(last)

    with pytest.raises(AssertionError, match="the result is wrong"):
        replace(case, ours=spoilt).verify(copies=3)


@pytest.mark.parametrize("place", [1, 2], ids=["summed", "of a cell"])
@pytest.mark.parametrize("factor", [1.01, np.nan])
def test_a_wrong_gradient_is_caught(place, factor):
    case = CASES["function=shared-matvec dtype=float32 group=snippets-backward"]()
    case.verify(copies=3)

    def spoilt(*arrays):
        results = [x.get() for x in case.ours(*arrays)]
        results[place][-1] *= factor
        return tuple(map(cupy.asarray, results))

    with pytest.raises(AssertionError, match="the result is wrong"):
        replace(case, ours=spoilt).verify(copies=3)


def test_a_graph_that_does_nothing_is_caught(machine, monkeypatch):
    machine.real_cubins = False
    case = CASES["function=inv group=graphs"]()
    case.verify()
    monkeypatch.setattr(
        machine.streams, "end_capture", partial(nothing, machine.streams.end_capture)
    )
    with pytest.raises(AssertionError, match="the result is wrong"):
        case.verify()


def nothing(end_capture, stream):
    assert end_capture(stream)
    return []


def test_a_peer_that_loops_starts_on_part_of_the_sample(inverse):
    sizes = set()
    case = replace(inverse, theirs=lambda xp, a: sizes.add(len(a)) or inverse.ours(a))
    assert last_result(replace(case, first_for_peers=4)).notes == {
        "backend": "cuda",
        "cupy cells": 320,
    }
    assert sizes == {4, 320}


def test_one_stage_times_each_group():
    assert sorted(group for groups in agenda.TIMED.values() for group in groups) == sorted(
        gpu.GROUPS
    )
    assert {*agenda.TIMED} < {*agenda.stages(agenda.ROOT)}
