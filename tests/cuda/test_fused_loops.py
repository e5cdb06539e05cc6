"""Loops, gathers and derivatives of fused functions on CUDA, held to the CPU's results."""

import numpy as np
import pytest

import cellwise as cw
from cellwise.fusion._cuda import _workspace
from tests.cuda.arrays import LAYOUTS, to_device, to_host
from tests.cuda.fused_loops import area, newton, recurrence, sequences, triangles
from tests.cuda.test_fusion import assert_all_same_bits, on_device
from tests.support.cells import assert_same_bits, gaussian


def assert_as_on_the_cpu(function, *arrays, rtol=1e-12, **named):
    """Returns the device's results, as a list."""
    results, wanted = on_device(function, *arrays, **named), function(*arrays, **named)
    if not isinstance(wanted, tuple):
        results, wanted = [results], [wanted]
    for got, own in zip(results, wanted, strict=True):
        scale = np.nanmax(np.abs(own), initial=0)
        np.testing.assert_allclose(got, own, 0, rtol * scale, strict=True)
    return results


def gradients(fused, count):
    """A function of the `count` inputs and then the cotangents."""

    def function(*arrays, **named):
        cotangents = arrays[count:]
        _, pullback = fused.vjp(*arrays[:count], **named)
        return tuple(pullback(cotangents if len(cotangents) > 1 else cotangents[0]))

    return function


@pytest.mark.parametrize("steps", [0, 1, 9])
def test_a_scan(steps):
    assert_as_on_the_cpu(recurrence, *sequences((2, 19), steps))


@pytest.mark.parametrize("layout", ["fortran", "reversed", "misaligned"])
def test_a_scan_reads_and_writes_at_any_strides(layout):
    start, xs, a = sequences((2, 19), 9)
    wanted = on_device(recurrence, start, xs, a)
    out = tuple(to_device(LAYOUTS[layout](np.zeros_like(x), x.ndim - 2)) for x in wanted)
    recurrence(*map(to_device, (start, LAYOUTS[layout](xs, 2), a)), out=out)
    assert_all_same_bits(map(to_host, out), wanted)


def test_a_long_scan_has_the_kernel_of_a_short_one():
    short, long = (sequences((2,), steps) for steps in (500, 50_000))
    texts = [
        recurrence.source(*map(to_device, x)).split("// The kernel")[1:] for x in (short, long)
    ]
    assert texts[0] == texts[1] != []
    assert_as_on_the_cpu(recurrence, *long)


def test_a_scan_of_other_dtypes_and_of_a_shared_sequence():
    @cw.fuse("z(n), counts(n), mask(n), h(n)")
    def mixed(z, counts, mask, h):
        def step(total, x):
            total = total * x[3] + np.where(x[2], x[0], 1j)
            return total, (total, x[1] * x[1], ~x[2], x[3] * 2)

        total, ys = cw.scan(step, z[..., 0], (z, counts, mask, h), axis=-1, out_axis=-1)
        return total, *ys

    z, counts = gaussian((35, 300), "complex64"), np.arange(300).astype("int8")
    h = np.linspace(-0.9, 0.9, 300, dtype="float16")
    assert_as_on_the_cpu(mixed, z, counts, z.real > 0, h, rtol=1e-6)


def test_nested_scans_with_a_step_that_is_compiled_in_pieces():
    @cw.fuse("xs(n,m,3), wide(n,70)")
    def nested(xs, wide):
        def inner(state, x):
            for _ in range(180):
                state = (state[..., ::-1] + x) * 0.5 - 0.25
            return state, None

        def outer(state, x):
            state, _ = cw.scan(inner, state, x[0], axis=-2)
            return state, x[1] * state[..., :1]

        return cw.scan(outer, xs[..., 0, 0, :], (xs, wide), axis=(-3, -2), out_axis=-2)

    arrays = gaussian((5, 7, 6, 3)), gaussian((5, 7, 70))
    assert "noinline" in nested.source(*map(to_device, arrays))
    assert_as_on_the_cpu(nested, *arrays)


def test_newtons_method_is_one_launch(machine):
    machine.real_cubins = False
    _, steps = assert_as_on_the_cpu(newton, 9 * gaussian((40, 2)), np.zeros((40, 2)))
    assert steps.min() < steps.max() < 50
    assert len(machine.launches()) == 1


def test_a_cell_that_fails_in_a_loop_fails_alone():
    @cw.fuse("a(2,2)")
    def shrunk(a):
        def body(x):
            return x - np.eye(2) + 0 * np.linalg.inv(x)

        return cw.while_loop(lambda x: x[..., 0, 0] > 0, body, a, max_steps=20)

    # The first cell would be singular only after it has stopped.
    a = np.array([np.diag(x) for x in [(2.0, 2.0), (5.5, 3.0), (4.5, 9.0)]])
    (result,) = assert_as_on_the_cpu(shrunk, a, on_error="nan")
    assert np.isnan(result).all((1, 2)).tolist() == [False, True, False]
    with pytest.raises(cw.LinAlgError, match="1 of 3 cells"):
        on_device(shrunk, a, on_error="raise")


def test_a_gather_from_a_long_array_and_an_index_out_of_range():
    points, corners = gaussian((3, 100_000)).T, triangles(40, 100_000)
    corners[7, 1], corners[33, 0] = 100_000, -100_001
    (result,) = assert_as_on_the_cpu(area, points, corners, gaussian(40), on_error="nan")
    assert np.flatnonzero(np.isnan(result)).tolist() == [7, 33]
    with pytest.raises(IndexError, match="2 of 40 cells"):
        on_device(area, points, corners, gaussian(40), on_error="raise")


@pytest.mark.parametrize(
    ("points", "dtype", "rtol"),
    [(20, "float64", 1e-12), (900, "float64", 1e-12), (900, "float32", 1e-6)],
)
def test_the_gradient_of_a_gather_is_a_scatter_add(points, dtype, rtol):
    weight, cotangent = gaussian((2, 300), dtype)
    arrays = gaussian((points, 3), dtype), triangles(300, points), weight, cotangent
    assert_as_on_the_cpu(gradients(area, 3), *arrays, rtol=rtol)


def test_a_failed_cell_adds_nothing_to_a_shared_gradient():
    corners, weight = triangles(40, 900), gaussian(40)
    corners[3, 0] = 900
    arrays = gaussian((900, 3)), corners, weight, weight
    of_points, _ = assert_as_on_the_cpu(gradients(area, 3), *arrays, on_error="nan")
    assert np.isfinite(of_points).all()


def test_the_gradient_of_a_while_loop():
    @cw.fuse("x(), factor()")
    def grown(x, factor):
        return cw.while_loop(lambda y: y < 5, lambda y: y * factor + 0.5, x, max_steps=30)

    x = np.linspace(0, 6, 40)
    assert_as_on_the_cpu(gradients(grown, 2), x, np.array(1.1), x + 1)


@pytest.mark.parametrize("batch", [(0,), ()])
def test_the_gradient_of_a_scan_of_no_cell_or_one(batch):
    start, xs, a = sequences(batch, 9)
    assert_as_on_the_cpu(gradients(recurrence, 3), start, xs, a, start + 1, xs + 1)


def test_the_gradient_of_a_scan():
    start, xs, a = sequences((2, 19), 9)
    assert_as_on_the_cpu(gradients(recurrence, 3), start, xs, a, start + 1, xs + 1)
    assert_as_on_the_cpu(gradients(recurrence, 3), start[:, :1], xs[0], a, start + 1, xs + 1)


def test_threads_take_cells_in_turn_and_their_memory_does_not_grow(machine, monkeypatch):
    machine.real_cubins = False
    monkeypatch.setattr(_workspace, "MOST_THREADS", _workspace.FEWEST_THREADS)
    start, xs, a = sequences((1000,), 9)
    assert_as_on_the_cpu(gradients(recurrence, 3), start, xs, a, start + 1, xs + 1)
    cleared = [call.details["size"] for call in machine.calls if call.name == "memset"]
    assert max(cleared) == _workspace.FEWEST_THREADS * a.nbytes


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-6), ("complex128", 1e-12)])
def test_the_gradient_of_a_shared_operand_has_a_fixed_order(machine, dtype, rtol):
    machine.real_cubins = False
    fused = cw.fuse("w(2,3), x(3)")(lambda w, x: (w @ x[..., None])[..., 0] ** 2)
    arrays = [gaussian(shape, dtype, seed=1) for shape in [(2, 3), (300, 3), (300, 2)]]
    forwards = assert_as_on_the_cpu(gradients(fused, 2), *arrays, rtol=rtol)
    machine.backwards = True
    assert_all_same_bits(on_device(gradients(fused, 2), *arrays), forwards)


def test_a_backward_pass_neither_waits_nor_copies(machine):
    machine.real_cubins = False
    start, xs, a = map(to_device, sequences((2, 19), 9))
    gradients(recurrence, 3)(start, xs, a, start, xs)
    machine.calls.clear()
    gradients(recurrence, 3)(start, xs, a, start, xs)
    assert {call.name for call in machine.calls} == {"malloc", "memset", "launch"}


def test_a_shared_gradient_is_added_in_float64():
    fused = cw.fuse("w(), x()")(lambda w, x: w * x)
    x = np.array([2.0**30, *[1] * 98, -(2.0**30)], "float32")
    w, ones = np.array(1, "float32"), np.ones(100, "float32")
    assert_same_bits(on_device(gradients(fused, 2), w, x, ones)[0], np.array(98, "float32"))


def test_a_tangent_through_a_scan():
    arrays = sequences((35,), 9)
    assert_as_on_the_cpu(lambda *x: tuple(recurrence.jvp(x, x)[1]), *arrays)


@pytest.mark.parametrize("decomposition", ["eigh", "svd"])
@pytest.mark.parametrize("derivative", [cw.grad, cw.hessian])
def test_derivatives_at_repeated_values(derivative, decomposition):
    @cw.fuse("f(3,3) -> energy()")
    def energy(f):
        values = np.linalg.eigh(f.mT @ f)[0] if decomposition == "eigh" else np.linalg.svd(f)[1]
        return np.sum(np.log(values) ** 2 + values, axis=-1)

    repeated = [np.diag(x) for x in [(1, 1, 1), (2, 2, 1), (3, 0.5, 0.5)]]
    f = np.concat([repeated, 2 * np.eye(3) + gaussian((4, 3, 3)) / 4]).astype("float32")
    (result,) = assert_as_on_the_cpu(derivative(energy, "f"), f, rtol=1e-5)
    assert np.isfinite(result).all()
