"""Scans, loops, gathers and sums over the batch on the CPU: any layout, lanes and threads."""

import numpy as np
import pytest

import cellwise as cw
from benchmarks.inputs import gaussian
from cellwise._runtime._extension import core
from tests.support.cells import assert_same_bits
from tests.support.processes import run_python
from tests.support.routes import taking

LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "backwards": lambda x: np.flip(np.flip(x).copy()),
    "gaps": lambda x: np.repeat(np.repeat(x, 2, axis=0), 2, axis=-1)[::2, ..., ::2],
}


@pytest.fixture(params=["1", "0"], ids=["compiled", "interpreted"])
def _both_ways(request, monkeypatch):
    monkeypatch.setenv("CELLWISE_COMPILE", request.param)


def smoothed(x):
    def step(mean, value):
        mean = 0.5 * mean + value
        return mean, mean

    return cw.scan(step, np.zeros_like(x[..., 0, :]), x)


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("width", [1, 3, 20])
def test_a_scan_reads_any_layout(isa, dtype, width):
    fused = cw.fuse("x(t,k)")(smoothed)
    for batch in [(), (3,), (67, 5), (2, 301)]:
        x = gaussian((*batch, 9, width), dtype, 0)
        for layout in LAYOUTS.values():
            np.testing.assert_equal(fused(layout(x)), smoothed(x))


def test_the_length_of_a_scan_is_not_compiled():
    def last(x):
        return cw.scan(lambda mean, value: (0.5 * mean + value,) * 2, 0.0, x, axis=-1, out_axis=-1)

    fused = cw.fuse("x(t)")(last)
    assert fused.source(np.ones((9, 777))).partition("#define")[2]
    sources = {fused.source(np.ones((9, t))).partition("#define")[2] for t in (300, 777, 10**5)}
    assert len(sources) == 1
    assert "1 loop, 1 load, 1 store" in cw.explain(fused, np.ones((9, 777))).details


@pytest.mark.usefixtures("_both_ways")
def test_a_step_that_is_done_again_finds_its_carry(isa):
    """The inlined inverse gives up on the huge matrices."""

    def products(a):
        def step(total, matrix):
            return total + cw.linalg.inv(matrix), None

        return cw.scan(step, np.zeros_like(a[..., 0, :, :]), a, axis=-3)[0]

    a = gaussian((300, 5, 2, 2), "float64", 0)
    a[::70, 2] *= 1e200
    assert_same_bits(cw.fuse("a(t,2,2)")(products)(a), products(a))


@pytest.mark.usefixtures("_both_ways")
def test_loops_nest(isa):
    def halvings(x):
        def step(total, value):
            start = value, np.zeros_like(value)
            halve = lambda s: (s[0] / 2, s[1] + 1)  # noqa: E731
            rest, count = cw.while_loop(lambda s: s[0] > 1, halve, start, max_steps=99)
            return total + count, rest

        return cw.scan(step, np.zeros_like(x[..., 0]), x, axis=-1, out_axis=-1)

    x = np.exp(4 * gaussian((333, 7), "float32", 0))
    np.testing.assert_equal(cw.fuse("x(t)")(halvings)(x), halvings(x))


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "complex128"])
def test_a_gather_of_any_dtype(isa, dtype):
    fused = cw.fuse("at(4), table[m,3]")(lambda at, table: table[at])
    rng = np.random.default_rng(0)
    table = rng.integers(0, 4, (1000, 3)).astype(dtype)
    for cells in (1, 5, 301):
        at = rng.integers(-1000, 1000, (cells, 4), "int32")
        for layout in LAYOUTS.values():
            np.testing.assert_array_equal(fused(at, layout(table)), table[at], strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_failed_cells_are_found_in_any_layout(layout):
    fused = cw.fuse("at(2), table[m]")(lambda at, table: table[at])
    at, table = np.ones((70, 9, 2), int), np.arange(500.0)
    at[41, 7, 1] = 500
    expected = np.ones(at.shape)
    expected[41, 7] = np.nan
    np.testing.assert_equal(fused(LAYOUTS[layout](at), table, on_error="nan"), expected)
    with pytest.raises(IndexError, match=r"41, 7"):
        fused(LAYOUTS[layout](at), table)


def gradient(signature, function, inputs, seed):
    return cw.fuse(signature)(function).vjp(*inputs, wrt=("w",))[1](seed)[0]


def weighted(x, w):
    return x * w


@pytest.mark.usefixtures("_both_ways")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("batch", "own"),
    [
        ((1,), ()),
        ((0,), ()),
        ((5,), ()),
        ((70_001,), ()),
        ((700, 101), (700, 1)),
        ((700, 101), (101,)),
        ((30_000, 3), (30_000, 1)),
        ((5, 70, 203), (5, 1, 203)),
    ],
)
def test_sums_along_any_axes(dtype, batch, own):
    x, w = gaussian((*batch, 3), dtype, 0), np.ones((*own, 3), dtype)
    got = gradient("x(3), w(3)", weighted, (x, w), np.ones_like(x))
    padded = (1,) * (len(batch) - len(own)) + own
    axes = tuple(i for i, n in enumerate(padded) if n == 1)
    expected = x.sum(axes, "float64").reshape(w.shape)
    # In float32 only the last rounding counts.
    np.testing.assert_allclose(got, expected, rtol=np.finfo(dtype).eps, atol=1e-10)
    assert got.dtype == dtype


def scanned(x, w):
    return cw.scan(lambda s, value: (s * w + value, None), 0.0, x, axis=-1)[0]


def sums():
    x, rng = gaussian((40_001, 6), "float64", 0), np.random.default_rng(0)
    at = rng.integers(0, 300, x.shape)
    return {
        "shared": ("x(n), w(n)", weighted, (x, x[0]), x),
        "scatter": ("at(n), w[m]", lambda at, w: w[at], (at, np.ones(300)), x),
        "scan": ("x(t), w()", scanned, (x, np.array(0.9)), x[:, 0]),
    }


@pytest.mark.parametrize("name", ["shared", "scatter", "scan"])
def test_a_sum_always_has_the_same_bits(monkeypatch, threads, name):
    signature, function, (x, w), seed = sums()[name]
    threads(1)
    expected = gradient(signature, function, (x, w), seed)
    for count in (2, 3, 7):
        threads(count)
        assert_same_bits(gradient(signature, function, (x, w), seed), expected)
    for layout in LAYOUTS.values():
        assert_same_bits(gradient(signature, function, (layout(x), w), seed), expected)
    monkeypatch.setenv("CELLWISE_COMPILE", "0")
    assert_same_bits(gradient(signature, function, (x, w), seed), expected)


@pytest.mark.parametrize("isa", core.isas)
def test_a_scatter_adds_alike_on_each_instruction_set(isa):
    signature, function, (at, w), seed = sums()["scatter"]
    expected = gradient(signature, function, (at, w), seed)
    np.testing.assert_allclose(expected, np.bincount(at.ravel(), seed.ravel()), atol=1e-11)
    with taking(isa):
        assert_same_bits(gradient(signature, function, (at, w), seed), expected)
        shared = gradient(*sums()["shared"])
    assert_same_bits(shared, gradient(*sums()["shared"]))


@pytest.mark.parametrize("cells", [1, 3, 40])
def test_a_long_scan_goes_backwards(cells):
    x = np.ones((cells, 50_000))
    got = gradient("x(t), w()", scanned, (x, np.array(0.5)), np.ones(cells))
    np.testing.assert_allclose(got, cells / (1 - 0.5) ** 2)


def test_an_endless_loop_can_be_interrupted():
    printed = run_python("""
        import signal
        import numpy as np
        import cellwise as cw

        def repeated(body, x):
            return cw.while_loop(lambda x: x > 0, body, x, max_steps=2**31 - 1, on_error="nan")

        @cw.fuse("x()")
        def rising(x):
            return repeated(lambda x: x + np.isnan(repeated(lambda y: y + 1, x)), x)

        rising(np.zeros(5))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        cw.set_num_threads(2)
        for x in (np.ones(5), np.eye(1, 10**6, 510_000)[0]):  # That cell is the other thread's.
            signal.setitimer(signal.ITIMER_REAL, 0.5)
            try:
                rising(x)
            except KeyboardInterrupt:
                print(rising(-np.ones(1)))
    """)
    assert printed.split() == ["[-1.]"] * 2
