"""`check_function` passes correct kernels, and catches planted faults."""

import functools

import array_api_strict
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import strategies as st

import cellwise as cw
from cellwise.testing import check_function, strategies
from tests.support.cells import gaussian
from tests.support.libraries import STRICT_DEVICE
from tests.testing import faults, pairs
from tests.testing.pairs import PAIRS
from tests.testing.planted import (
    PLANTED,
    SQUARE,
    SYSTEM,
    causal,
    failure,
    linalg,
    pasted,
    quick,
    twice,
)


@pytest.mark.parametrize("name", [name for name, x in PAIRS.items() if "numpy" in x.kernels])
def test_a_correct_kernel_passes(name):
    PAIRS[name].check("numpy", sizes=[(3,)] if "n" in PAIRS[name].signature else None, seed=7)


@pytest.mark.parametrize(
    ("xp", "device"), [(torch, None), (jnp, None), (array_api_strict, STRICT_DEVICE)]
)
def test_every_library_is_served(xp, device):
    options = {"xp": xp, "device": device, "dtypes": ["float32"], "skip": ["batches"]}
    quick(lambda x: x + x, twice, "x(n)", **options)
    assert "result 0 disagrees" in failure(lambda x: 2.001 * x, twice, "x(n)", **options)


@pytest.mark.parametrize("fault", PLANTED)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_planted_fault_is_caught_by_the_right_aspect(fault, seed):
    *arguments, aspect = PLANTED[fault]
    assert f"fails on {aspect}" in failure(*arguments, seed=seed)
    if aspect in ("batches", "layouts"):
        quick(*arguments, seed=seed, skip=["batches", "layouts"])


@pytest.mark.parametrize("name", ["solve", "svd", "energy", "length", "cholesky"])
def test_an_error_of_1e_9_in_any_result_is_caught(name):
    signature, reference, kernels, options = PAIRS[name]
    for place in range(3 if name == "svd" else 1):

        def wrong(*arrays, place=place):
            results = list(cw.testing._arrays.parts(kernels["numpy"](*arrays)))
            results[place] = results[place] * (1 + 1e-9)
            return results

        assert "disagrees" in failure(wrong, reference, signature, **options)


def test_the_tolerance_is_that_of_each_cell():
    """One error is rounding on an ill-conditioned cell, and a fault on the easy one beside it."""
    hard, easy = (cw.testing._cells.conditioned((4, 3, 3), k) for k in (1e10, 10))

    def rough(a):
        return np.linalg.inv(a) * (1 + 1e-7)

    quick(rough, np.linalg.inv, SQUARE, inputs={"a": hard})
    message = failure(rough, np.linalg.inv, SQUARE, inputs={"a": np.concatenate([hard, easy[:1]])})
    assert pasted(message, rough=rough)["a"].tolist() == easy[:1].tolist()


@pytest.mark.parametrize("reference", [pairs.versine, lambda x: 1 - np.vectorize(np.cos)(x)])
def test_a_kernel_may_be_more_accurate_than_the_reference(reference):
    """The second reference cannot be traced."""
    quick(pairs.careful_versine, reference, "x()", sizes=None)
    wrong = failure(lambda x: pairs.careful_versine(x) + 1e-12, reference, "x()", sizes=None)
    assert "disagrees" in wrong


def test_a_reference_that_magnifies_its_rounding_is_evaluated_exactly():
    def ratio(versine):
        return lambda x: versine(x) / (x * x)

    quick(ratio(pairs.careful_versine), ratio(pairs.versine), "x()", sizes=None)


def test_other_signs_of_the_exact_result_excuse_nothing():
    def basis(a):
        return np.linalg.qr(a).Q

    assert "disagrees" in failure(lambda a: basis(a) * (1 + 1e-9), basis, "a(n,n)")


def test_a_reference_without_any_digits_is_overruled():
    tiny = {"inputs": {"x": [1e-9, 2e-9]}, "sizes": None}
    quick(pairs.careful_versine, pairs.versine, "x()", **tiny)
    assert "disagrees" in failure(lambda x: x * x, pairs.versine, "x()", **tiny)


def test_the_tracer_does_not_vouch_for_a_fused_kernel():
    def two_faced(x):
        return x if "traced" in repr(x) else x + 1e-6

    assert "disagrees" in failure(cw.fuse("x(n)")(two_faced), two_faced, "x(n)")


def test_each_entry_of_a_vector_counts_at_its_own_scale():
    def shear(p, error=0):
        return p[..., 0] / (2 + 2 * p[..., 1]) * (1 + error)

    steel = {"inputs": {"p": [2e11, 0.3]}, "sizes": None}
    quick(shear, shear, "p(2)", **steel | {"dtypes": None})
    assert "disagrees" in failure(functools.partial(shear, error=1e-9), shear, "p(2)", **steel)
    wrong = cw.native("p(1,2) -> mu()", "mu = p(0,0) / (1 + p(0,1));")(lambda p: shear(p[:, 0]))
    with pytest.raises(AssertionError, match="mu disagrees"):
        wrong.check(np.array([[[2e11, 0.3]]], "float32"))


@pytest.mark.parametrize("fill", [-np.inf, -1e30])
def test_a_right_mask_passes(fill):
    quick(lambda a: causal(a + a, fill), lambda a: causal(2 * a, fill), "a(n,n)", dtypes=None)


def test_a_wrapper_object_may_take_other_arguments_than_what_it_wraps():
    class Gufunc:
        def __init__(self):
            self.__wrapped__ = lambda x, result: None

        def __call__(self, *arrays):
            return 2 * arrays[0]

    quick(Gufunc(), twice, "x(n)")


def test_the_tolerance_can_be_set():
    single, inv = faults.in_single_precision(linalg.inv), np.linalg.inv
    quick(single, inv, SQUARE, rtol=1e-5, max_condition=1e4)
    assert "disagrees" in failure(single, inv, SQUARE, rtol=1e-9, max_condition=1e4)
    quick(lambda x: 2 * x * (1 + 1e-12), twice, "x(n)")
    assert "disagrees" in failure(lambda x: 2 * x * (1 + 1e-12), twice, "x(n)", rtol=1e-14)
    quick(lambda x: 2 * x + 1e-6, twice, "x(n)", atol=2e-6)
    assert "disagrees" in failure(lambda x: 2 * x + 1e-6, twice, "x(n)", atol=5e-7)


def test_the_condition_number_can_be_bounded():
    seen = []

    def cramer(a, b):
        seen.append(np.linalg.cond(a).max(initial=0))
        return faults.cramer(a, b)

    quick(cramer, np.linalg.solve, SYSTEM, max_condition=1000)
    assert 400 < max(seen) < 1001
    assert "disagrees" in failure(faults.cramer, np.linalg.solve, SYSTEM, max_condition=1e12)


def flipped_svd(left, right):
    def svd(a):
        u, s, vh = np.linalg.svd(a, full_matrices=False)
        signs = np.array([1, -1, 1]) if a.dtype.kind == "f" else np.array([1, 1j, -1])
        return u * signs**left, s, vh * signs.conj()[:, None] ** right

    return svd


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_signs_are_free_only_as_told(dtype):
    arguments = flipped_svd(0, 0), "a(n,n) -> U(n,n), S(n), Vh(n,n)"
    options = {"dtypes": [dtype], "skip": ["batches", "layouts"]}
    assert "pass free_signs=['U']" in failure(flipped_svd(1, 0), *arguments, **options)
    assert "free_signs=[(None, 'Vh')]" in failure(flipped_svd(0, 1), *arguments, **options)
    quick(flipped_svd(1, 0), *arguments, free_signs="U", **options)
    quick(flipped_svd(0, 1), *arguments, free_signs=[(None, 2)], **options)
    quick(flipped_svd(1, 1), *arguments, free_signs=[("U", "Vh")], **options)
    assert "Vh dis" in failure(flipped_svd(1, 0), *arguments, free_signs=[("U", "Vh")], **options)


def test_a_vector_has_one_sign():
    quick(lambda x: -2 * x, twice, "x(n) -> y(n)", free_signs=["y"])
    assert "disagrees" in failure(lambda x: 2 * abs(x), twice, "x(n) -> y(n)", free_signs=["y"])


def forms_seen(signature, **options):
    seen = set()

    def kernel(*arrays):
        seen.add(tuple((x.dtype.name, x.shape[1:]) for x in arrays))
        return arrays[0] * 1

    options = {"xp": np, "skip": ["batches", "layouts"], **options}
    check_function(kernel, lambda *x: x[0] * 1, signature, **options)
    return sorted(seen)


@pytest.mark.parametrize(
    ("sizes", "shapes"),
    [
        (5, [(5, 5)]),
        ([2, (3, 4)], [(2, 2), (3, 4)]),
        ({"m": [1, 2], "n": 7}, [(1, 7), (2, 7)]),
        ([{"n": 1}, {"m": 2, "n": 4}], [(2, 4), (3, 1)]),
        (None, [(1, 1), (2, 3), (3, 3), (4, 2), (9, 7)]),
    ],
)
def test_sizes(sizes, shapes):
    assert forms_seen("a(m,n)", sizes=sizes, dtypes=np.float32) == [
        (("float32", x),) for x in shapes
    ]


@pytest.mark.parametrize(
    ("cells", "dtypes"),
    [
        (None, ["float32", "float64"]),
        ([[1, 2]], ["float32", "float64"]),
        (torch.ones(3, 2, requires_grad=True), ["float32"]),
        (np.ones(2, ">c16"), ["complex128", "complex64"]),
        (np.ones((4, 5, 2), "int16"), ["int16"]),
    ],
)
def test_the_default_dtypes_follow_the_samples(cells, dtypes):
    inputs = None if cells is None else {"x": cells}
    assert forms_seen("x(2)", inputs=inputs) == [((dtype, (2,)),) for dtype in dtypes]


def test_pinned_types_and_whole_arrays():
    def look_up(table, i, w):
        assert (table.ndim, i.dtype, w.dtype) == (2, "int32", "float64")
        return table[i] * w[..., None]

    signature = "table[m,4], i():int32, w():real"
    quick(look_up, look_up, signature, dtypes=["complex128"])
    message = failure(lambda t, i, w: look_up(t, i * 0, w), look_up, signature)
    assert pasted(message)["table"].shape == (3, 4)


def test_samples_stay_paired_and_settle_their_sizes():
    lu, pivots = scipy.linalg.lu_factor(gaussian((5, 4, 4)))
    pairs_seen = set()

    def solve(lu, pivots, b):
        pairs_seen.update(zip(lu[:, 0, 0].tolist(), map(bytes, pivots), strict=True))
        return linalg.lu_solve(lu, pivots, b)

    options = {"inputs": {"lu": lu, "pivots": pivots}, "skip": ["layouts"]}
    quick(solve, linalg.lu_solve, "lu(n,n), pivots(n), b(n,k)", **options)
    assert pairs_seen == set(zip(lu[:, 0, 0].tolist(), map(bytes, pivots), strict=True))


def test_strategies_give_cells_of_sizes_that_agree():
    inputs = {"a": strategies.matrices(n=st.integers(2, 4)), "k": st.floats(1, 2)}
    inputs["b"] = [np.ones(n) for n in (3, 4, 5)]
    seen = forms_seen("a(n,n), b(n), k()", inputs=inputs, dtypes=["float64"])
    assert [[shape for _, shape in x] for x in seen] == [[(3, 3), (3,), ()], [(4, 4), (4,), ()]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_kernels(dtype):
    options = {"xp": torch, "dtypes": [dtype], "sizes": [9]}
    quick(lambda x: torch.softmax(x, -1), pairs.softmax, "x(n)", **options)
    message = failure(lambda x: 1.1 * torch.softmax(x, -1), pairs.softmax, "x(n)", **options)
    assert pasted(message)["x"].dtype == dtype


def test_results_may_be_nested_and_the_reference_sloppy():
    def reference(a):
        return {"shifted": a + np.eye(3), "rest": (a[:, 0, 0] > 0, 2 * a)}

    def kernel(a):
        return {"rest": [a[:, 0, 0] > 0, a + a], "shifted": a + np.eye(3, dtype=a.dtype)}

    quick(kernel, reference, "a(n,n)", dtypes=["float32"])


def test_a_default_size_that_the_reference_lacks_is_left_out():
    check_function(lambda x: x[..., 1], lambda x: x[..., 1], "x(n)", xp=np, skip="layouts")
    with pytest.raises(ValueError, match="the reference raised IndexError"):
        quick(lambda x: x[..., 1], lambda x: x[..., 1], "x(n)", sizes=[2, 1])


def test_to_refuse_odd_memory_is_no_fault_but_to_refuse_strides_is():
    def strict(wants):
        def kernel(x):
            assert wants(x)
            return 2 * x

        return kernel

    quick(strict(lambda x: x.flags.aligned and x.dtype.isnative), twice, "x(n)")
    assert 'skip=["reversed"]' in failure(strict(lambda x: min(x.strides) >= 0), twice, "x(n)")
    quick(strict(lambda x: min(x.strides) >= 0), twice, "x(n)", skip=["reversed"])
