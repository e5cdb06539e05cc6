"""Every kernel keeps to a budget on sm_90, at the largest size that it takes in each style.

The dtypes and shapes rotate, since each costs a compilation. CELLWISE_CONFORMANCE=full tries all.
"""

import itertools
import os

import numpy as np
import pytest

import cellwise as cw
from benchmarks.fusion_functions import JOBS
from cellwise.backends.cuda import _launcher
from tests.cuda import contractions
from tests.cuda.arrays import to_device
from tests.cuda.cases import NATIVE, Case
from tests.cuda.resources import Resources, resources
from tests.support.cells import definite

FULL = os.environ.get("CELLWISE_CONFORMANCE") == "full"
DTYPES = ["float64", "complex64", "float32", "complex128"]

KB = 1024
BUDGETS = {
    # The driver reserves a kilobyte of local memory for each thread in any case.
    "registers": Resources(registers=255, local=512, spilled=512, shared=48 * KB),
    "team": Resources(registers=232, local=0, spilled=0, shared=48 * KB),
    # With 168 registers a processor holds 12 warps.
    "shared": Resources(registers=168, local=0, spilled=0, shared=227 * KB),
    "contraction": Resources(registers=168, local=0, spilled=0, shared=48 * KB),
    "fused": Resources(registers=255, local=1024, spilled=2048, shared=48 * KB),
    # Under a gigabyte for the 270,336 threads of an H100.
    "largest fused": Resources(registers=255, local=3600, spilled=4096, shared=227 * KB),
}


def assert_within(used, budget):
    assert all(x <= most for x, most in zip(used, budget, strict=True)), f"{used} > {budget}"


def used_by(module):
    return resources(module.source, module.shared_bytes)


def largest_cases():
    """Unless it is to try all, one operation stands for those that share its kernel."""
    operations = NATIVE if FULL else {x.kernel.name: x for x in NATIVE}.values()
    for turn, operation in enumerate(operations):
        for dtype in DTYPES if FULL else [DTYPES[turn % 4]]:
            sizes = range(1, 33)
            cases = (Case(operation.name, dtype, n, columns=n, batch=(3,)) for n in sizes)
            yield from {case.style(): case for case in cases}.values()
            if FULL and "m" in operation.kernel.sizes:
                shapes = itertools.product([(30, 3), (17, 1)], [0, 1])
                yield from (
                    Case(operation.name, dtype, m, variant=v, other=n) for (m, n), v in shapes
                )


@pytest.mark.parametrize("case", list(largest_cases()), ids=str)
def test_operations(case):
    assert_within(used_by(case.kernel(report=True)), BUDGETS[case.style()])


@pytest.mark.parametrize(("name", "warps"), [("eigh", 11), ("svd", 8), ("qr", 12), ("expm", 4)])
def test_a_processor_holds_several_of_the_largest_cells(name, warps):
    """It has 228 KB, and keeps one for itself for each block."""
    assert 228 * KB // (Case(name, "float64", 32).kernel().shared_bytes + KB) >= warps


@pytest.mark.parametrize("name", ["inv", "solve", "cholesky"])
@pytest.mark.parametrize(("dtype", "registers"), [("float32", 80), ("float64", 136)])
def test_the_kernels_that_memory_bounds_leave_room_for_many_warps(name, dtype, registers):
    used = used_by(Case(name, dtype, 4, columns=1).kernel())
    assert_within(used, Resources(registers, local=0, spilled=0, shared=48 * KB))


def test_expm_has_no_local_memory_at_the_size_where_a_thread_would_need_11_kilobytes():
    assert used_by(Case("expm", "float64", 12).kernel()).local == 0


@pytest.mark.parametrize("case", contractions.KERNELS[:-1], ids=str)
def test_contractions(case):
    assert_within(resources(case.source()), BUDGETS["contraction"])


@pytest.fixture
def launched(machine, monkeypatch):
    """The modules that have been launched."""
    machine.real_cubins, modules, launch = False, {}, _launcher.Module.launch
    monkeypatch.setattr(
        _launcher.Module, "launch", lambda self, *x: launch(modules.setdefault(self, self), *x)
    )
    return modules


@pytest.mark.parametrize("name", JOBS)
def test_fused_functions(launched, name):
    job = JOBS[name]
    cw.fuse(job.signature)(job.function)(*map(to_device, job.inputs(29)))
    assert launched
    for module in launched:
        assert_within(used_by(module), BUDGETS["fused"])


@pytest.mark.parametrize(
    ("function", "n"),
    [
        (lambda a: cw.linalg.expm(a) @ a, 22),
        (lambda a: np.tanh(a @ a) @ a.mT, 8),
        (lambda a: np.tanh(a @ a) @ a.mT, 9),
        (lambda a: np.tanh(a @ a) @ a.mT, 30),
    ],
)
def test_fused_functions_on_either_side_of_what_a_thread_takes(launched, function, n):
    cw.fuse("a(n,n)")(function)(to_device(definite((2, n, n))))
    (module,) = launched
    assert_within(used_by(module), BUDGETS["largest fused"])


def test_a_kernel_over_its_budget_is_noticed():
    source = """extern "C" __global__ void kernel(float* x, int i) {
        __shared__ float s[300];
        float a[400];
        for (int k = 0; k < i; ++k) a[k * i % 400] += s[k] = x[k];
        x[0] = a[i] + s[i];
    }"""
    used = resources(source, 100)
    assert (used.local, used.shared) == (1600, 1300)
    with pytest.raises(AssertionError, match="local=1600"):
        assert_within(used, BUDGETS["fused"])


def test_too_little_scratch_is_noticed_even_on_a_rare_path():
    module = Case("lu_factor", "float32", 20).kernel()
    wasteful = module.source.replace(
        "auto lu = allocate<T>(work, a.rows,", "auto lu = allocate<T>(work, 40,"
    )
    with pytest.raises(RuntimeError, match="out_of_scratch"):
        resources(wasteful)
