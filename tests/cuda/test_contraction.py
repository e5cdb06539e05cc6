"""Contractions, against NumPy on whole numbers, where every result is exact."""

import cupy
import numpy as np
import pytest
from array_api_compat import array_namespace

import cellwise as cw
from cellwise._engine._plan import forget_plans
from cellwise.backends.cuda import _launcher
from cellwise.contraction import _portable
from tests.cuda.arrays import to_device, to_host
from tests.cuda.contractions import KERNELS, layer
from tests.support.einsums import Einsum, assert_equal, random_einsum, scramble, whole_numbers
from tests.support.elementwise import arguments, assert_agrees, takes


@pytest.mark.parametrize("case", KERNELS, ids=str)
def test_each_kernel_with_an_epilogue(case):
    rng = np.random.default_rng(0)
    operands, aux = case.arrays(rng)
    c = Einsum(case.subscripts, [x.astype(case.wide) for x in operands]).expected()
    expected = [np.asarray(x).astype(case.dtype) for x in layer(c, *aux)]
    outs = tuple(to_device(scramble(rng, np.zeros_like(x), broadcast=False)) for x in expected)
    call = (cw.einsum, case.subscripts, *map(to_device, operands))
    keywords = {"epilogue": layer, "aux": [*map(to_device, aux)], "out": outs}
    plan = cw.explain(*call, **keywords)
    assert (plan.backend, plan.copies) == ("cuda", 0)
    assert case.kernel in str(plan)
    cw.einsum(*call[1:], **keywords)
    for out, x in zip(outs, expected, strict=True):
        assert_equal(to_host(out), x)


@pytest.mark.parametrize("dtype", ["float32", "complex128", "uint8", "bool"])
def test_generated(dtype):
    rng = np.random.default_rng([*dtype.encode()])
    for _ in range(2):
        case = random_einsum(rng, dtype, sizes=(1, 2, 3, 9), most=1500)
        got = cw.einsum(case.subscripts, *map(to_device, case.operands))
        assert_equal(to_host(got), case.expected(), repr(case))


def test_diagonal_half_sum_and_conjugate():
    got = cw.einsum("iij->ij", to_device(np.arange(16.0).reshape(2, 2, 4)))
    assert to_host(got).tolist() == [[0, 1, 2, 3], [12, 13, 14, 15]]
    assert (
        to_host(cw.einsum("ij->j", to_device(np.ones((3000, 2), "float16")))).tolist() == [3000] * 2
    )
    x, y = (
        whole_numbers(np.random.default_rng(0), shape, "complex64") for shape in [(9, 5), (8, 1, 5)]
    )
    assert_equal(to_host(cw.linalg.vecdot(to_device(x), to_device(y))), np.vecdot(x, y))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_every_elementwise_function(dtype):
    names, args = takes(dtype), arguments("add", dtype)
    arity = {name: len(arguments(name, dtype)) for name in names}

    def epilogue(*x):
        return tuple(getattr(array_namespace(*x), name)(*x[: arity[name]]) for name in names)

    got = cw.einsum("i->i", to_device(args[0]), epilogue=epilogue, aux=[to_device(args[1])])
    for name, x in zip(names, got, strict=True):
        assert_agrees(name, to_host(x), args[: arity[name]])


def test_an_empty_sum_gets_the_epilogue_and_a_new_constant_needs_no_new_kernel():
    empty, bias = to_device(np.ones((3, 0))), np.linspace(-3, 3, 3)
    for alpha in (2.0, -0.5):
        kernels = len(_launcher._modules)

        def epilogue(c, bias, alpha=alpha):
            return cw.epilogues.gelu(c + alpha * bias) * cw.epilogues.silu(bias)

        got = cw.contract(empty, empty, to_device(bias), epilogue=epilogue)
        np.testing.assert_allclose(to_host(got), epilogue(np.zeros((3, 3)), bias), rtol=1e-14)
    assert len(_launcher._modules) == kernels


def test_a_small_grid_in_either_order_on_the_arrays_stream(machine, monkeypatch, request):
    limits = _launcher.limits(0)._replace(max_groups=2)
    monkeypatch.setattr(_launcher, "limits", lambda device: limits)
    machine.backwards = True
    forget_plans()
    request.addfinalizer(forget_plans)
    with cupy.cuda.Stream() as stream:
        for case in KERNELS[:3]:
            test_each_kernel_with_an_epilogue(case)
    assert {(call.stream, call.details["grid"]) for call in machine.launches()} == {
        (stream.ptr, (2, 1, 1))
    }


def test_an_empty_result_launches_nothing(machine):
    assert cw.linalg.matmul(to_device(np.ones((0, 2, 2))), to_device(np.ones((2, 2)))).shape == (
        0,
        2,
        2,
    )
    assert not machine.launches()


def test_a_large_product_is_the_librarys_and_then_one_kernel(machine, monkeypatch):
    def on_the_host(order, adapter, operands):  # The emulator has no cuBLAS.
        return to_device(np.matmul(*map(to_host, operands)))

    monkeypatch.setattr(_portable.ByMatmul, "total", on_the_host)
    rng = np.random.default_rng(0)
    a, b, bias = (whole_numbers(rng, shape, "float32") for shape in [(32, 2**14), (2**14, 32), 32])
    call = ("ik,kj->ij", to_device(a), to_device(b))
    keywords = {"epilogue": lambda c, bias: cw.epilogues.relu(c + bias), "aux": [to_device(bias)]}
    assert cw.explain(cw.einsum, *call, **keywords).backend == "library"
    assert_equal(to_host(cw.einsum(*call, **keywords)), np.maximum(a @ b + bias, 0))
    assert len(machine.launches()) == 1
    assert (
        cw.explain(cw.linalg.matmul, *(to_device(x.astype(int)) for x in (a, b))).backend == "cuda"
    )


def test_too_many_arguments_leave_the_epilogue_unfused():
    x = to_device(np.ones((2, 2)))
    plan = cw.explain(cw.contract, x, x, *[x] * 200, epilogue=lambda c, *aux: sum(aux, c))
    assert "too many for a CUDA kernel" in plan.reason


@pytest.mark.parametrize("subscripts", ["nij,njk,nlk->nil", "ikn,kjn->ijn", "ni,nj->ij"])
def test_one_schedule_serves_other_batch_sizes(subscripts):
    terms, rng = subscripts.partition("->")[0].split(","), np.random.default_rng(0)
    for size in 300, 33, 512:
        shapes = ([size if label == "n" else 3 for label in term] for term in terms)
        arrays = [whole_numbers(rng, shape, "float32") for shape in shapes]
        got = cw.einsum(subscripts, *map(to_device, arrays))
        np.testing.assert_array_equal(to_host(got), np.einsum(subscripts, *arrays), strict=True)
