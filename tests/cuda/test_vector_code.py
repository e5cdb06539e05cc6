"""What NVRTC makes of dense cells, and the emulator of a vector at a wrong address."""

import collections
import re
import subprocess
import sys

import cupy
import pytest

from cellwise.backends.cuda import _compiler
from cellwise.contraction._call import Unfinished
from cellwise.contraction._contraction import LaidOut, Strided
from cellwise.contraction._cuda._schedule import Schedule
from cellwise.contraction._functions import FUNCTIONS
from tests.cuda.cases import Case
from tests.cuda.emulator.host import sanitizer_environment


def global_accesses(source):
    """For loads and for stores, how many instructions the PTX has of each width in bits."""
    ptx = _compiler.compile_source(source, "compute_90")[0].decode()
    assert not re.search(r"\b(ld|st)\.(?!global|shared|param)", ptx)
    found = {"ld": collections.Counter(), "st": collections.Counter()}
    for kind, count, bits in re.findall(r"\b(ld|st)\.global(?:\.v(\d))?\.[a-z](\d+)", ptx):
        found[kind][int(count or 1) * int(bits)] += 1
    return found["ld"], found["st"]


@pytest.mark.parametrize(
    ("case", "loads", "stores"),
    [
        (Case("inv", "float32", 2), {128: 1}, {128: 1}),
        (Case("cholesky", "float32", 4), {128: 4}, {128: 4}),
        (Case("solve", "float64", 4, columns=1), {128: 10}, {128: 2}),
        (Case("inv", "float16", 4, layout="cell transposed"), {128: 2}, {128: 2}),
        # One narrow access for each operand is the loop over the last run.
        (Case("inv", "float32", 3, layout="cell transposed"), {128: 3, 32: 1}, {128: 3, 32: 1}),
        (Case("solve", "float64", 3, columns=1), {128: 7, 64: 2}, {128: 2, 64: 1}),
        (Case("cholesky", "float32", 12), {128: 3}, {128: 3}),
        (Case("inv", "float32", 2, layout="every other"), {32: 4}, {128: 1}),
    ],
    ids=lambda x: str(x) if isinstance(x, Case) else "",
)
def test_dense_cells_move_128_bits_at_a_time(case, loads, stores):
    assert global_accesses(case.kernel().source) == (loads, stores)


def test_so_do_those_of_a_contraction():
    x = cupy.empty((100, 4, 4), "float32")
    unfinished = Unfinished(FUNCTIONS["einsum"], "nij,njk->nik", [x, x], [], None)
    strided = [Strided(x.shape, x.strides, "float32")] * 3
    (module,) = Schedule(LaidOut(unfinished.traced(lambda c: -c), strided, (), 0)).modules
    assert global_accesses(module(*[(True,) * 3] * 2).source) == ({128: 8}, {128: 4})


MISALIGNED = """
import tests.cuda.conftest, cupy
from cellwise.backends.cuda import _threads
from cellwise.backends.cuda._batch import Operand
from tests.cuda.arrays import launch_on, region_of

x, y = cupy.empty(40 * 9 + 1, "float32")[1:].reshape(40, 9), cupy.empty(40, "float32")
given = Operand.of(region_of(x), 1, "float32", "float32", False)
result = Operand.of(region_of(y), 0, "float32", "float32", True)
for operand in given, given._replace(starts_at_vector=True):
    launch_on(_threads.launch_for("", "*x1 = *x0;", (operand, result)), [x, y])
    print("ran", flush=True)
"""


def test_a_vector_at_a_wrong_address_is_caught():
    command, environment = [sys.executable, "-c", MISALIGNED], sanitizer_environment("address")
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout == "ran\n"
    assert re.search("misaligned address .* requires 16 byte alignment", result.stderr)
