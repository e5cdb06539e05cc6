"""Teams that work in shared memory.

They run the algorithms that the CPU has for these sizes, step for step, so they must give its bits.
That shows a lane that missed what another had found, in cells too hard for any tolerance.
"""

import numpy as np
import pytest

import cellwise as cw
from cellwise._engine._plan import forget_plans
from cellwise._model._memory import Region
from cellwise.backends.cuda import _shared, _styles
from cellwise.backends.cuda._batch import Operand
from tests.cuda.arrays import LAYOUTS, run, to_device, to_host
from tests.cuda.awkward import assert_as_on_the_cpu, awkward_inputs, fusing_cpu
from tests.cuda.cases import NATIVE, Case, sample
from tests.support.cells import assert_same_bits, definite, gaussian

# Each operation once, where possible with a kernel that test_operations.py has compiled.
SAMPLE = {
    x.name: Case(x.name, "float64", 12 if len(x.signature.inputs[0].axes) == 2 else 70)
    for x in NATIVE
}
SAMPLE |= {case.name: case for case in sample() if case.style() == "shared" and case.n > 8}


@fusing_cpu
@pytest.mark.parametrize("case", [x for x in SAMPLE.values() if x.style() == "shared"], ids=str)
def test_awkward_cells(case):
    assert_as_on_the_cpu(case, awkward_inputs(case))


@fusing_cpu
@pytest.mark.parametrize(
    "case",
    [
        Case("eigh", "complex128", 32, batch=(3,)),
        Case("svd", "float32", 32, batch=(3,), variant=1),
        Case("vector_norm", "float32", 256, batch=(5,)),
        Case("solve_tridiagonal", "float64", 300, batch=(5,)),
    ],
    ids=str,
)
def test_the_largest_cells(case):
    assert case.style() == "shared"
    assert_as_on_the_cpu(case, case.inputs())


@pytest.mark.parametrize(
    "case", [Case("eigh", "complex128", 6), Case("svd_full", "float64", 7, variant=1)], ids=str
)
def test_up_to_8_a_team_takes_the_rotations_of_a_thread(case, monkeypatch):
    """They keep the small values of a graded cell accurate. The thread's would spill registers."""
    arrays = case.on_device(awkward_inputs(case))
    assert case.style() == "shared"
    results, _ = case.run(arrays, "cuda")
    monkeypatch.setattr(_styles, "suits_a_thread", lambda *_: True)
    forget_plans()
    by_threads, _ = case.run(arrays, "cuda")
    forget_plans()
    (values,) = (x for x in by_threads if x.ndim == 3)
    distinct = (np.diff(values) != 0).all(axis=-1)  # The two sort equal values differently.
    for got, wanted in zip(results, by_threads, strict=True):
        np.testing.assert_array_equal(*((x if x.ndim == 3 else x[distinct]) for x in (got, wanted)))


def test_norms_of_every_order():
    x = awkward_inputs(Case("vector_norm", "float64", 70))[0]
    for order in 0, 1, 2, 3, np.inf:
        got = to_host(cw.linalg.vector_norm(to_device(x), axis=-1, ord=order))
        np.testing.assert_allclose(got, cw.linalg.vector_norm(x, axis=-1, ord=order), 1e-14)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_every_operation_has_a_kernel_up_to_32(dtype):
    for operation in NATIVE:
        styles = [Case(operation.name, dtype, n, batch=(3,)).style() for n in (1, 5, 9, 32)]
        assert None not in styles, operation.name
    assert Case("eigh", dtype, 33).style() is None


def on_both(function, *arrays, **named):
    """The device's results must have the bits of the CPU's."""
    with cw.backend("cuda"):
        results = function(*map(to_device, arrays), **named)
    wanted = function(*arrays, **named)
    pairs = zip(results, wanted, strict=True) if isinstance(wanted, tuple) else [(results, wanted)]
    for got, own in pairs:
        assert_same_bits(to_host(got), own)


@fusing_cpu
@pytest.mark.parametrize("shape", [(100, 3), (3, 100)])
def test_tall_and_wide_cells(shape):
    on_both(cw.linalg.svd, gaussian((3, *shape)), full_matrices=False)


@fusing_cpu
def test_a_dense_matrix_is_used_where_it_lies_and_any_other_is_copied():
    x = gaussian((2, 3, 12, 11))
    for layout in "dense", "cell transposed", "misaligned":
        on_both(cw.linalg.qr, LAYOUTS[layout](x, 2))
        text = Case("qr", "float64", 12, layout=layout).kernel().text
        assert ("Lent<0," in text) == (layout == "dense")


@fusing_cpu
def test_a_result_may_replace_its_input():
    x = definite((3, 12, 12))
    own = to_device(x)
    assert cw.linalg.expm(own, out=own) is own
    assert_same_bits(to_host(own), cw.linalg.expm(x))


@fusing_cpu
@pytest.mark.parametrize("columns", [16, 37, 83])
def test_any_number_of_right_hand_sides(columns):
    factors = cw.linalg.lu_factor(gaussian((2, 17, 17)))
    on_both(cw.linalg.lu_solve, *factors, gaussian((2, 17, columns), seed=1))


@fusing_cpu
def test_cells_that_share_a_matrix_in_a_grid_with_few_teams(monkeypatch):
    """A team goes from one matrix to the next. Only its later cells need the second's SVD."""
    monkeypatch.setattr(_shared, "_PROCESSORS", 1)
    monkeypatch.setattr(_shared, "_MOST_RESIDENT", 1)
    a, b = gaussian((3, 12, 9)), gaussian((7, 3, 12, 2), seed=1)
    a[2, 5, 5] = np.nan
    on_both(
        lambda a, b, rtol: cw.linalg.lstsq(a, b, rtol=rtol), a, b, np.logspace(-9, 0, 7)[:, None]
    )


def test_a_prime_number_of_them_takes_one_launch(machine):
    machine.real_cubins = False
    arrays = *cw.linalg.lu_factor(gaussian((2, 17, 17))), gaussian((2, 17, 331))
    cw.linalg.lu_solve(*map(to_device, arrays))
    assert len(machine.launches()) == 1


COUNTING = """
__device__ int preparations;
struct Counting {
  static constexpr int kWidth = 1;
  static CW_FN int prepare(cw::Cell&) {
    return cw::team_lane() == 0 ? atomicAdd(&preparations, 1) : 0;
  }
  static CW_FN bool apply(cw::Cell cell, int& number) {
    CW_ONCE *static_cast<float*>(cell.data[1]) = number;
    return false;
  }
};"""


def test_a_block_prepares_each_of_its_matrices_once(monkeypatch):
    """Each cell gets the number of the preparation that served it."""
    monkeypatch.setattr(_shared, "_PROCESSORS", 1)
    monkeypatch.setattr(_shared, "_MOST_RESIDENT", 2)
    arrays = [to_device(np.zeros(shape, "float32")) for shape in [(3, 17, 17), (100, 3)]]
    regions = [Region(x.data.ptr, x.shape, x.strides, x.itemsize) for x in arrays]
    operands = (
        Operand.of(regions[0], 2, "float32", "float32", False),
        Operand.of(regions[1], 0, "float32", "float32", True),
    )
    stages = _shared.Stages("Counting", 1, (False, False), 32, 0)
    body = "problems.run(batch, nullptr, [](auto) { return 1; }, [](auto, bool) {});"
    launch = _shared.staged_launch_for(stages, COUNTING, body, operands, 0)
    run(launch.enqueue, [x.address for x in regions])
    assert launch.groups == 4
    assert len(np.unique(to_host(arrays[1]))) == 4 + 2  # Two blocks meet a second matrix.


def test_a_device_with_too_little_shared_memory_leaves_the_call_to_the_library(machine):
    x = gaussian((2, 32, 32), "complex128")
    assert cw.explain(cw.linalg.expm, to_device(x, device=0)).backend == "cuda"
    explanation = cw.explain(cw.linalg.polar, to_device(x, device=1))
    assert explanation.backend == "library"
    assert "bytes of shared memory, and the device has 65536" in explanation.reason
