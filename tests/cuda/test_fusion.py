"""cw.fuse on CUDA. A test's expected values come from the plain function on NumPy arrays."""

import numpy as np
import pytest

import cellwise as cw
from benchmarks.fusion_functions import JOBS, generated
from tests.cuda.arrays import LAYOUTS, to_device, to_host
from tests.fusion import programs
from tests.support.cells import assert_same_bits, definite, gaussian


def on_device(fused, *arguments, **named):
    """The results of the kernels as NumPy arrays. Python's numbers are passed as they are."""
    placed = [to_device(x) if isinstance(x, np.ndarray) else x for x in arguments]
    with cw.backend("cuda"):
        results = fused(*placed, **named)
    return [*map(to_host, results)] if isinstance(results, tuple) else to_host(results)


def assert_all_same_bits(results, others):
    for got, wanted in zip(results, others, strict=True):
        assert_same_bits(got, wanted)


def assert_agrees(fused, *arguments, rtol=1e-12):
    for got, wanted in zip(on_device(fused, *arguments), fused.reference(*arguments), strict=True):
        np.testing.assert_allclose(got, wanted, atol=rtol * np.abs(wanted).max(), strict=True)


@pytest.mark.parametrize("name", JOBS)
def test_functions_from_applications(name):
    job = JOBS[name]
    inputs = job.inputs(23)
    job.check(job.function(*inputs), on_device(cw.fuse(job.signature)(job.function), *inputs))


@pytest.mark.parametrize("seed", range(10))
def test_random_programs(seed):
    own = programs.program(seed, [(19,), (2, 11)][seed % 2])
    programs.assert_close(own, on_device(own.fused(), *own.arguments))


@pytest.mark.parametrize("cells", [35, 1])
def test_a_function_so_long_that_it_is_compiled_in_pieces(cells):
    job = generated(1600)
    inputs, fused = job.inputs(cells), cw.fuse(job.signature)(job.function)
    assert "noinline" in fused.source(*map(to_device, inputs))
    job.check(job.function(*inputs), on_device(fused, *inputs))


@cw.fuse("a(3,3), b(3), w(2,3) -> x(3), y(2), positive(), largest()")
def weighted(a, b, w):
    x = np.linalg.solve(a, b[..., None])[..., 0]
    return x, (np.exp(w) @ x[..., None])[..., 0] + w[..., 0], x[..., 0] > 0, np.argmax(x, -1)


A, B, W = gaussian((2, 35, 3, 3)), gaussian((2, 35, 3), seed=1), gaussian((2, 3), seed=2)


@pytest.mark.parametrize("layout", ["fortran", "cell transposed", "reversed", "misaligned"])
def test_the_bits_do_not_depend_on_the_layout(layout):
    arrays = [LAYOUTS[layout](x, rank) for x, rank in [(A, 2), (B, 1), (W, 2)]]
    assert_all_same_bits(on_device(weighted, *arrays), on_device(weighted, A, B, W))


def test_the_bits_depend_on_neither_the_batch_nor_what_is_shared():
    a, b = np.broadcast_to(A[:1], A.shape), np.broadcast_to(B[:, :1], B.shape)
    whole = on_device(weighted, a.copy(), b.copy(), np.tile(W, (2, 35, 1, 1)))
    assert_all_same_bits(on_device(weighted, A[0], B[:, :1], W), whole)
    assert_all_same_bits(on_device(weighted, A[0, 4], B[1, 0], W), [x[1, 4] for x in whole])
    assert [x.shape for x in on_device(weighted, A[0, :0], B[0, 0], W)][:2] == [(0, 3), (0, 2)]


def test_a_failed_cell_fails_alone_and_is_reported_on_request():
    failed = np.arange(70).reshape(2, 35) % 33 == 1
    a = np.where(failed[..., None, None], 0, A)
    results = on_device(weighted, a, B, W, on_error="nan")
    for got, clean in zip(results, on_device(weighted, A, B, W, on_error="raise"), strict=True):
        assert_same_bits(got[~failed], clean[~failed])
        assert np.isnan(got[failed]).all() if got.dtype.kind == "f" else not got[failed].any()
    with pytest.raises(cw.LinAlgError, match="3 of 70 cells") as caught:
        on_device(weighted, a, B, W, on_error="raise")
    assert_same_bits(to_host(caught.value.failed), failed)


def test_a_failure_in_shared_work_fails_every_cell():
    fused = cw.fuse("a(3,3), b(3)")(lambda a, b: np.linalg.inv(a)[..., 0] + b)
    with pytest.raises(cw.LinAlgError, match="70 of 70 cells") as caught:
        on_device(fused, np.ones((3, 3)), B, on_error="raise")
    assert np.isnan(to_host(caught.value.result)).all()


def test_out_may_be_strided_or_an_input():
    wanted, b = on_device(weighted, A, B, W), to_device(B)
    out = b, *(to_device(LAYOUTS["every other"](np.zeros_like(x), x.ndim - 2)) for x in wanted[1:])
    results = weighted(to_device(A), b, to_device(W), out=out)
    assert all(x is y for x, y in zip(results, out, strict=True))
    assert_all_same_bits(map(to_host, out), wanted)


def test_every_real_function():
    names = "acos asin atan atanh cos sin tan cosh sinh tanh asinh exp expm1 log log1p log2 log10"
    names += " cbrt sqrt floor ceil trunc round sign"
    of_two = "atan2 pow hypot fmod remainder nextafter copysign logaddexp maximum minimum"

    @cw.fuse("x(), y()")
    def functions(x, y):
        xp = cw.array_namespace(x)
        results = [getattr(np, name)(x) for name in names.split()]
        results += [getattr(np, name)(y, x) for name in of_two.split()]
        results += [np.acosh(1 + y), cw.epilogues.sigmoid(x), np.where(x < 0.5, -np.inf, np.nan)]
        return xp.stack(results, axis=-1)

    for dtype in ("float32", "float64"):
        x, y = np.random.default_rng(0).uniform(0.1, 0.9, (2, 40)).astype(dtype)
        wanted, eps = functions.reference(x, y), np.finfo(dtype).eps
        np.testing.assert_allclose(on_device(functions, x, y), wanted, 8 * eps, eps, strict=True)


def test_integers_wrap_as_in_numpy():
    @cw.fuse("a(2), b(2), c(2), mask(2)")
    def integers(a, b, c, mask):
        signed = a * a + 100, a // 7, a % -7, a**3, abs(a) >> 2, np.where(mask, a, b)
        unsigned = b - 60000, c * c + 2**63, c // 3, c > 2**63, c.max(-1), c.astype(np.float64)
        return *signed, *unsigned, ~mask, mask.sum(-1), (a * 0.75).astype(np.int32)

    rng, dtypes = np.random.default_rng(0), ["int8", "uint16", "uint64"]
    arrays = [rng.integers(np.iinfo(x).min, np.iinfo(x).max, (40, 2), x) for x in dtypes]
    arrays.append(rng.random((40, 2)) < 0.5)
    for given in arrays, [arrays[0], *(x[0] for x in arrays[1:])]:
        wanted = integers.reference(*np.broadcast_arrays(*given))
        assert_all_same_bits(on_device(integers, *given), wanted)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_are_computed_in_float32(dtype):
    h = gaussian((40, 3)).astype(dtype)
    wide, fused = h.astype("float32"), cw.fuse("h(3), s(3)")(lambda h, s: h * s + h)
    assert_same_bits(on_device(fused, h, h[1]), (wide * wide[1] + wide).astype(dtype))


def test_complex_numbers_of_both_widths():
    fused = cw.fuse("z(2), w(2)")(lambda z, w: (z * w.conj() + 2j, np.exp(z + w), abs(z / w)))
    assert_agrees(fused, gaussian((40, 2), "complex64"), gaussian((2, 2), "complex128").T[0])


def test_computed_indices():
    @cw.fuse("x(n), i(), table[m]")
    def picked(x, i, table):
        order = np.argsort(x, axis=-1, kind="stable")
        return np.take_along_axis(x, order[..., :3], -1), order, np.sort(x), table[i]

    x, i, table = gaussian((35, 7)).round(1), np.arange(35) * 4 - 30, gaussian(130, seed=1)
    assert_all_same_bits(on_device(picked, x + 9, i, table), picked.reference(x + 9, i, table))
    i[20] = 130
    with pytest.raises(IndexError, match="1 of 35 cells"):
        on_device(picked, x, i, table, on_error="raise")


def test_an_index_into_a_long_axis():
    def picked(table, own, i):
        return np.exp(table)[i] + table[i, ::-1], np.take_along_axis(own * 2, i % 40, axis=-1)

    i = np.random.default_rng(0).integers(-3000, 3000, (37, 3))
    arrays = gaussian((3000, 2), "float64"), gaussian((37, 40), "float32"), i
    assert_agrees(cw.fuse("table[m,2], own(40), i(3)")(picked), *arrays)


def test_loops_read_their_arguments_in_any_order():
    order = np.random.default_rng(0).permutation(60).tolist()

    @cw.fuse("x(6,10), t()")
    def loops(x, t):
        flat = x.reshape(*x.shape[:-2], 60)
        shuffled = flat[..., order] * 2
        mixed = np.concat([shuffled[..., ::-1], t[..., None], flat], axis=-1) + 1
        square = shuffled[..., order].reshape(x.shape)
        return mixed, x.mT * x[..., :1, :].mT, square.mT @ x, np.cumsum(x, -2)

    x, t = gaussian((35, 6, 10)), gaussian(35)
    assert "table0[" in loops.source(to_device(x), to_device(t))
    assert_agrees(loops, x, t)


def test_large_and_repeated_kernels():
    @cw.fuse("a(12,12), b(12,3), stack(5,2,2), z(4,4)")
    def kernels(a, b, stack, z):
        return np.linalg.solve(a, b), np.linalg.eigvalsh(a), np.linalg.inv(stack), np.linalg.inv(z)

    z = definite((3, 4, 4), "complex128")
    assert_agrees(kernels, definite((3, 12, 12)), gaussian((12, 3)), definite((3, 5, 2, 2)), z)


def test_no_thread_holds_a_large_shared_operand():
    """Either would be past the limit on a thread's memory."""
    fused = cw.fuse("m(n,n), v(n)")(lambda m, v: (np.tril(m) @ v[..., None],))
    assert_agrees(fused, gaussian((48, 48), "complex128").T, gaussian((3, 48), "complex128"))
    fused = cw.fuse("m(n,n), v(n)")(lambda m, v: (m.mT @ v[..., None],))
    assert_agrees(fused, gaussian((70, 70))[::-1], gaussian((3, 70)))


def test_so_many_operands_that_their_strides_exceed_a_kernels_arguments():
    names = [f"x{i}" for i in range(80)]
    total = eval(f"lambda {', '.join(names)}: ({' + '.join(names)},)")
    arrays = [gaussian([(3, 1, 5, 1), (2, 1, 4)][i % 2], seed=i) for i in range(80)]
    assert_agrees(cw.fuse(", ".join(f"{name}()" for name in names))(total), *arrays)


def test_shared_work_is_one_launch_of_one_thread_unless_it_is_slight(machine):
    machine.real_cubins = False
    on_device(weighted, A, B, W)
    first, _ = machine.launches()
    assert (first.details["grid"], first.details["block"]) == ((1, 1, 1), (1, 1, 1))
    machine.calls.clear()
    assert_agrees(cw.fuse("b(3), t()")(lambda b, t: (b * (1 - t[..., None]),)), B, np.array(0.25))
    assert len(machine.launches()) == 1


def test_a_changed_value_is_seen_and_compiles_nothing(machine):
    settings = {"step": 0.1, "table": np.arange(3.0), "shift": to_device(B[0, 0])}
    fused = cw.fuse("b(3)")(lambda b: b * settings["step"] * settings["table"] + settings["shift"])
    machine.real_cubins = False
    for step in 0.3, 0.7, 0.9, 1.1:
        machine.calls.clear()
        settings["step"], settings["table"][1] = step, step
        settings["shift"].set(step * B[0, 0])
        assert_same_bits(on_device(fused, B), B * step * settings["table"] + step * B[0, 0])
        assert step == 0.3 or "load module" not in [call.name for call in machine.calls]


def test_source_and_explain():
    arrays = [*map(to_device, (A, B, W))]
    assert cw.explain(weighted, *arrays).backend == "cuda"
    prologue, body = weighted.source(*arrays).split("// The kernel ")[1:]
    assert ("exp(" in prologue, "exp(" in body) == (True, False)
    assert "run_kernel<cw::Solve, double>" in body


def test_past_a_limit_it_says_why():
    with pytest.raises(RuntimeError, match=r"a cell needs \d+ bytes of shared memory, and the"):
        on_device(cw.fuse("x(m,n)")(lambda x: x + x.mT), np.ones((2, 100, 100)))


def test_past_a_limit_it_runs_step_by_step_after_a_warning(machine):
    """The second device has 64 KB of shared memory, which is enough for each step."""
    x, machine.real_cubins = definite((2, 32, 32), "complex128"), False
    with pytest.warns(RuntimeWarning, match="runs unfused, step by step, because a cell needs"):
        result = cw.fuse("x(n,n)")(lambda x: np.linalg.inv(x))(to_device(x, device=1))
    np.testing.assert_allclose(to_host(result) @ x, np.tile(np.eye(32), (2, 1, 1)), atol=1e-10)


def test_functions_of_the_values_with_a_failed_cell():
    a = definite((19, 3, 3))
    a[4] *= -1
    with cw.backend("cuda"):
        logarithms = cw.linalg.funmh(to_device(a), np.log)
        clipped = cw.linalg.funsv(to_device(gaussian((7, 6, 5))), lambda s: np.minimum(s, 2))
    np.testing.assert_allclose(to_host(logarithms), cw.linalg.logmh(a, on_error="nan"), atol=1e-13)
    expected = np.minimum(np.linalg.svdvals(gaussian((7, 6, 5))), 2)
    np.testing.assert_allclose(np.linalg.svdvals(to_host(clipped)), expected)


def test_general_matrices_and_kept_factors():
    @cw.fuse("a(3,3), v(3)")
    def step(a, v):
        factors = cw.linalg.lu_factor(cw.linalg.sqrtm(a))
        x = cw.linalg.solve_tridiagonal(v[..., 1:], v * v + 9, v[..., :2], v)
        return cw.linalg.eigvals(a), factors.pivots, cw.linalg.lu_solve(*factors, x[..., None])

    a = gaussian((19, 3, 3))
    assert_agrees(step, cw.linalg.expm(a / 2), gaussian((19, 3)))
