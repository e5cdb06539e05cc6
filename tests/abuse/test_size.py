"""Huge arrays, mapped files and long lives."""

import json
import sys

import numpy as np
import pytest

import cellwise as cw
from tests.abuse.jobs import JOBS, cells
from tests.support.cells import assert_same_bits
from tests.support.processes import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_an_array_of_more_than_two_to_the_31_elements():
    # Pages that are never written take no memory.
    count = 2**31 // 16 + 1001
    x = np.zeros((count, 4, 4), "int8")
    marked = [0, count // 2, 2**27 - 1, 2**27, count - 1]
    x[marked] = np.arange(1, 6)[:, None, None] * np.eye(4)
    norms = cw.linalg.matrix_norm(x[:-1].reshape(-1, 8, 4, 4).reshape(-1, 32, 4), ord=np.inf)
    assert np.flatnonzero(norms).tolist() == [i // 8 for i in marked[:-1]]
    assert norms[norms != 0].tolist() == [1, 2, 3, 4]
    assert cw.einsum("k->", x.reshape(-1), dtype=np.int64) == 4 * 15


@pytest.mark.parametrize("name", JOBS)
def test_offsets_beyond_32_bits_in_a_read_only_memmap(name, tmp_path):
    """The file is sparse, and its last cell starts after element 2³²."""
    step, x = 2**24 + 1, cells(40, dtype="float32")
    path, shape = tmp_path / "cells", (40 * step, 3, 3)
    writable = np.memmap(path, "float32", "w+", shape=shape)
    writable[::step] = x
    del writable
    mapped = np.memmap(path, "float32", "r", shape=shape)[::step]
    assert cw.explain(JOBS[name], mapped).copies == 0
    for order in slice(None), slice(None, None, -1):
        assert_same_bits(JOBS[name](mapped[order]), JOBS[name](x[order]))
    with pytest.raises(ValueError, match="out"):
        cw.linalg.inv(x, out=mapped)
    path.unlink()


@linux_only
def test_a_hundred_thousand_calls_leave_nothing_behind():
    growth = json.loads(run_python("from tests.abuse import measures; measures.leaks()"))
    assert growth["references"] == 0
    assert growth["objects"] < 1000  # Caches settle slowly. A leak would add 10,000 or more.
    assert growth["resident bytes"] < 1e6  # Ten bytes a call.


@linux_only
@pytest.mark.parametrize("name", JOBS)
def test_time_and_memory_are_linear(name):
    code = f"from tests.abuse import measures; measures.scaling({name!r})"
    small, large = map(json.loads, run_python(code).splitlines())
    assert large["seconds"] < 40 * small["seconds"]  # For ten times the cells.
    assert large["extra bytes"] < 16e6  # The input has 360 MB.
