"""`check_function` passes correct kernels, and catches planted faults."""

import functools
import textwrap

import array_api_strict
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import strategies as st

import cellwise as cw
from cellwise.testing import check_function, strategies
from tests.support.cells import definite, gaussian
from tests.support.libraries import STRICT_DEVICE
from tests.testing import faults, pairs
from tests.testing.pairs import PAIRS

linalg = cw.linalg
quick = functools.partial(check_function, xp=np, sizes=[3], dtypes=["float64"])
SQUARE, SYSTEM = "a(n,n) -> x(n,n)", "a(n,n), b(n,k) -> x(n,k)"


def failure(*arguments, **options):
    with pytest.raises(AssertionError) as caught:
        quick(*arguments, **options)
    return str(caught.value)


def pasted(message, **names):
    """The names that the message's code defines."""
    exec(textwrap.dedent(message.partition("\n\n")[2]), names)
    return names


def twice(x):
    return 2 * x


def norm(x):
    return np.linalg.vector_norm(x, axis=-1)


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


def in_whole_blocks(x):
    y = np.zeros_like(x)
    end = len(x) if len(x) < 256 else len(x) // 256 * 256
    y[:end] = 2 * x[:end]
    return y


def with_a_short_index(x):
    return 2 * x[np.arange(len(x)) % 1024]


def with_a_shared_first(a, b):
    """It takes the batch from its first input."""
    return (a * b)[..., :1, :] if a.ndim < b.ndim else a * b


def unshifted_softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def one_pass_variance(x):
    return (x * x).mean(-1) - x.mean(-1) ** 2


def direction(x):
    return x / np.maximum(norm(x), 1e-20)[..., None]


def causal(a, fill):
    return np.where(np.tri(3, dtype=bool), a, fill)


PLANTED = {
    "1e-9": (lambda a: linalg.inv(a) * (1 + 1e-9), np.linalg.inv, SQUARE, "accuracy"),
    "transposed": (lambda a: linalg.inv(a).mT, np.linalg.inv, SQUARE, "accuracy"),
    "float32 inside": (faults.in_single_precision(np.exp), np.exp, "x()", "accuracy"),
    "no pivoting": (faults.solve_without_pivoting, np.linalg.solve, SYSTEM, "accuracy"),
    "Cramer's rule": (faults.cramer, np.linalg.solve, SYSTEM, "accuracy"),
    "cofactors": (faults.cofactor_det, np.linalg.det, "a(n,n)", "accuracy"),
    "Gram matrix": (faults.svdvals_from_gram, np.linalg.svdvals, "a(n,n)", "accuracy"),
    "trigonometric": (
        pairs.symmetric(faults.trigonometric_eigvalsh),
        pairs.symmetric(np.linalg.eigvalsh),
        "a(n,n)",
        "accuracy",
    ),
    "overflow": (unshifted_softmax, pairs.softmax, "x(n)", "accuracy"),
    "one pass": (one_pass_variance, lambda x: x.var(-1), "x(n)", "accuracy"),
    "NaN at zero": (lambda x: x / norm(x)[..., None], direction, "x(n)", "accuracy"),
    "absolute epsilon": (lambda x: np.sqrt((x * x).sum(-1) + 1e-16), norm, "x(n)", "accuracy"),
    "no mask": (lambda x: x * 1, lambda x: np.where(x > 0, x, -np.inf), "x(n)", "accuracy"),
    "behind a fill": (
        lambda a: causal(0 * a, -1e30),
        lambda a: causal(a, -1e30),
        "a(n,n)",
        "accuracy",
    ),
    "at zero": (lambda x: x >= 0, lambda x: x > 0, "x(n)", "accuracy"),
    "sum of tied places": (
        lambda x: ((x == x.max(-1, keepdims=True)) * np.arange(1, 4) ** 2).sum(-1),
        lambda x: (x.argmax(-1) + 1) ** 2,
        "x(n)",
        "accuracy",
    ),
    "a branch": (lambda x: x * ((x < 5) | (x > 16)), lambda x: x * 1, "x(n)", "accuracy"),
    "late rows": (lambda t, i: t[i % 3], lambda t, i: t[i], "t[100,n], i():int64", "accuracy"),
    "off by one": (lambda x: x.argmax(-1) + 1, lambda x: x.argmax(-1), "x(n)", "accuracy"),
    "writes": (lambda x: np.multiply(x, 2, out=x), twice, "x(n)", "accuracy: it wrote"),
    "last block": (in_whole_blocks, twice, "x(n)", "batches"),
    "short index": (with_a_short_index, twice, "x(n)", "batches"),
    "squeezed": (lambda x: np.squeeze(2 * x), twice, "x(n)", "batches"),
    "ignored strides": (faults.ignoring_strides(twice), twice, "x(n)", "layouts"),
    "byte order": (lambda x: 2 * x.view(x.dtype.name), twice, "x(n)", "layouts"),
    "one batch axis": (lambda x: 2 * x.reshape(-1, 3), twice, "x(n)", "layouts"),
    "no broadcasting": (with_a_shared_first, np.multiply, "a(n), b(n)", "layouts"),
}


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


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x: (2 * x).astype("float32"), "y has dtype float32, not float64"),
        (lambda x: 2 * x[..., :2], r"y has shape (1, 2), not (1, 3)"),
        (lambda x: torch.from_numpy(2 * x), "its namespace is torch, not numpy"),
        (lambda x: (x, x), "it returned 2 results, not 1"),
        (lambda x: None, "it returned 0 results, not 1"),
        (lambda x: 1 / 0, "it raised ZeroDivisionError"),
    ],
)
def test_more_than_values_is_checked(kernel, message):
    assert message in failure(kernel, twice, "x(n) -> y(n)")


@pytest.mark.parametrize(
    ("fault", "shape"),
    [
        ("transposed", (1, 3, 3)),
        ("last block", (257, 3)),
        ("short index", (1025, 3)),
        ("ignored strides", (2, 3)),
        ("byte order", (1, 3)),
    ],
)
def test_the_message_is_code_that_fails_again_on_a_smallest_batch(fault, shape):
    function, reference, signature, _ = PLANTED[fault]
    calls = []

    def kernel(x):
        calls.append(x)
        return function(x)

    message = failure(kernel, reference, signature)
    assert message == failure(kernel, reference, signature)
    assert len(message.splitlines()) < 25
    calls.clear()
    pasted(message, kernel=kernel)
    assert [x.shape for x in calls] == [shape]
    with np.errstate(all="ignore"):
        assert not np.allclose(function(calls[0]), reference(calls[0]))


@pytest.mark.parametrize("xp", [np, torch, jnp])
def test_the_code_has_the_very_bits(xp):
    cell = np.array([[complex(-0.0, 1 / 3), complex(1e-30, -0.0)]], "complex64")
    options = {"xp": xp, "inputs": {"np": cell}, "dtypes": None, "sizes": None}
    x = pasted(failure(lambda x: 3 * x, twice, "np(2)", **options))["np_"]
    assert type(x) is type(xp.ones(1))
    assert np.asarray(x).tobytes() == cell.tobytes()


def test_stride_0_is_in_the_code():
    def kernel(x):
        return 2 * x + (x.ndim > 1 and x.shape[0] > 1 and x.stride(0) == 0)

    assert pasted(failure(kernel, twice, "x(n)", xp=torch), kernel=kernel)["x"].stride() == (0, 1)


NOISE = np.random.default_rng(0)
MISTAKES = [
    ({"reference": lambda a: 1 / 0}, ValueError, "the reference raised ZeroDivisionError"),
    ({"reference": np.linalg.cholesky}, ValueError, "raised LinAlgError(.|\n)*inputs={'a': cells}"),
    ({"reference": lambda a: a * np.nan}, ValueError, "no result to compare with"),
    ({"reference": lambda a: NOISE.random(a.shape)}, ValueError, "no result to compare with"),
    ({"reference": lambda a: a - a.mean()}, ValueError, "depends on the other cells"),
    ({"reference": lambda a: (a, a)}, ValueError, "returns 2 arrays, but the signature has 1"),
    ({"reference": lambda a: "a"}, TypeError, "the reference gives 'a' for x, not an array"),
    ({"reference": lambda a, b: a}, TypeError, r"the reference cannot take .* \(a\)"),
    ({"function": lambda: 1}, TypeError, r"the function cannot take .* \(a\)"),
    ({"function": 3}, TypeError, "function must be callable, not int"),
    ({"signature": "a(n,n) -> x(n)"}, ValueError, "the signature does not fit the reference"),
    ({"signature": "a(n) -> x(n)"}, ValueError, "the reference raised LinAlgError"),
    ({"signature": "a(n,n), b(n)"}, TypeError, r"cannot take the signature's inputs \(a, b\)"),
    ({"signature": "(n,n)->(n,n)"}, ValueError, "the signature .* is wrong"),
    ({"signature": None}, TypeError, "signature must be a string"),
    ({"signature": "a[n,n]"}, ValueError, "needs an input that is a cell"),
    ({"signature": "mut a(n,n)"}, ValueError, "a is mut, but a kernel under test"),
    ({"signature": "a(n,n,n,n)", "sizes": 200}, ValueError, "beyond 65536 elements"),
    ({"sizes": [0]}, ValueError, "from 1 to 256, not 0"),
    ({"sizes": []}, ValueError, "at least one size"),
    ({"sizes": {"m": 2}}, ValueError, "sizes names 'm'"),
    ({"sizes": [(2, 3)]}, ValueError, r"the signature has the sizes \['n'\]"),
    ({"inputs": definite((2, 3, 3))}, TypeError, "inputs must map names"),
    ({"inputs": {"b": 1}}, ValueError, "inputs names 'b', but the signature has a"),
    ({"inputs": {"a": np.ones((2, 3))}}, ValueError, r"inputs gives a the shape \(2, 3\)"),
    ({"inputs": {"a": np.ones((0, 3, 3))}}, ValueError, "at least one cell"),
    ({"inputs": {"a": np.eye(2)}}, ValueError, "sizes asks for {'n': 3}"),
    ({"inputs": {"a": print}}, TypeError, "an array, a list of cells or a Hypothesis strategy"),
    ({"inputs": {"a": st.just(np.ones(3))}}, ValueError, "the strategy for a gave no array"),
    ({"dtypes": ["int8"]}, ValueError, "dtypes may hold float16, .* not 'int8'"),
    ({"dtypes": []}, ValueError, "at least one dtype"),
    ({"rtol": -1}, ValueError, "rtol must be at least 0"),
    ({"atol": np.nan}, ValueError, "atol must be at least 0"),
    ({"max_condition": 0}, ValueError, "max_condition must be at least 1"),
    ({"free_signs": ["V"]}, ValueError, "free_signs names 'V', but the results are x"),
    ({"skip": ["accuracy"]}, ValueError, "skip may hold batches, layouts"),
    ({"gradients": True}, ValueError, "gradients needs torch or jax.numpy"),
    ({"gradients": "all"}, ValueError, "gradients must be True"),
    ({"seed": -1}, ValueError, "seed must be a whole number"),
    ({"xp": "numpy"}, TypeError, "xp must be an array namespace"),
]


@pytest.mark.parametrize(("arguments", "error", "message"), MISTAKES)
def test_a_mistake_of_the_user_is_no_failure_of_the_kernel(arguments, error, message):
    usual = {"function": linalg.inv, "reference": np.linalg.inv, "signature": SQUARE}
    with pytest.raises(error, match=message):
        quick(**usual | arguments)


def test_a_fused_check_needs_a_cell_that_does_not_fail():
    with pytest.raises(ValueError, match="every cell fails"):
        cw.fuse("a(2,2)")(lambda a: linalg.cholesky(a)).check(-np.eye(2))


def test_in_layout_refuses_what_it_lacks():
    with pytest.raises(ValueError, match=r"layout must be one of 'dense', .* not 'misaligned'"):
        cw.testing.in_layout(np.eye(2), "misaligned", xp=torch)
    with pytest.raises(ValueError, match="cell_rank must be from 0 to 1"):
        cw.testing.in_layout([1.0], "dense")


def test_the_checks_of_fused_and_native_functions_give_the_cell_as_code():
    x = gaussian((4, 5, 3))
    x[2, 1, 0] = 7

    def plain(x, k):
        return x * k if "traced" in repr(x) else x * k * (1 + 1e-9 * (x > 6))

    for made in cw.fuse("x(3), k()")(plain), cw.native("x(3), k() -> y(3)", "y = x * k;")(plain):
        with pytest.raises(AssertionError, match=r"at \(2, 1, 0\)") as caught:
            made.check(x, 2.0)
        names = pasted(str(caught.value))
        assert (names["x"].tolist(), names["k"].tolist()) == ([x[2, 1].tolist()], [2])
