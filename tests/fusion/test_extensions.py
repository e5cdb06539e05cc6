"""Functions beyond the standard, and lookups in long tables."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.fusion import tables
from tests.fusion.agreement import agree, assert_same, function_of, fused, refusal, sample

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.mark.parametrize(
    ("host", "case"),
    [
        *(("numpy", x) for x in tables.FURTHER_NUMPY),
        *(("torch", x) for x in tables.FURTHER_TORCH),
    ],
)
def test_a_case_agrees_in_both_precisions(host, case):
    assert agree(case, host)
    assert agree(case, host, dtype="float32")


@pytest.mark.parametrize("case", tables.FURTHER_JAX)
def test_a_case_agrees_with_jax(case):
    assert agree(case, "jax32")
    assert agree(case, "jax", dtype="float32")


@pytest.mark.parametrize(
    "case",
    [
        "np.quantile(w, 0.3, 1), np.percentile(w, 50, 1), np.percentile(w, 100, 1)",
        "np.nanvar(w, 1), np.nanstd(w, 1, ddof=1), np.maximum.accumulate(w, 1)",
    ],
)
def test_statistics_treat_nan_and_infinity_as_numpy_does(case):
    assert agree(case, batch=(300,), special=True)


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7, 8, 37, 1000, 1024])
def test_bisection_finds_every_edge_and_every_interval(size):
    rng = np.random.default_rng(size)
    knots, values = np.sort(rng.integers(0, size, size)).astype(float), rng.normal(size=size)
    x = np.array([*np.arange(-1, size + 1, 0.5), np.inf, -np.inf, *[np.nan] * (size > 1)])
    edges = np.append(knots, [np.nan, np.nan])

    def search(x):
        places = [np.searchsorted(e, x, side) for e in (knots, edges) for side in ("left", "right")]
        return *places, np.digitize(x, knots[::-1]), np.interp(x, knots, values)

    fused = cw.fuse("x()")(search)
    assert_same(fused(x), search(x))
    assert_same(cw.fuse("x()")(lambda x: fused(x))(x), search(x))
    with cw.backend("reference"):
        assert_same(fused(x), search(x))


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "uint64"])
def test_bisection_counts_further_than_the_dtype_of_the_edges(dtype):
    edges, x = np.repeat(np.arange(101), 31).astype(dtype), np.arange(102).astype(dtype)
    found = cw.fuse("e[n], x()")(lambda e, x: np.searchsorted(e, x))(edges, x)
    assert np.array_equal(found, 31 * np.minimum(np.arange(102), 101))


def test_a_cell_looks_up_many_places_in_a_large_table():
    rng = np.random.default_rng(0)
    grid, corners = rng.normal(size=(32, 32, 32)), np.indices((2, 2, 2))

    def mean_of_corners(i):
        x, y, z = (i[..., axis, None, None, None] + corners[axis] for axis in range(3))
        return np.take(grid, (x * 32 + y) * 32 + z).mean(axis=(-3, -2, -1))

    i = rng.integers(0, 31, (4, 50, 3))
    assert_same(cw.fuse("i(3)")(mean_of_corners)(i), mean_of_corners(i))


def test_the_gradient_of_a_shared_table_needs_no_copy_for_each_cell():
    rng = np.random.default_rng(0)
    table = torch.ones((30_000, 2), dtype=torch.float64, requires_grad=True)
    i = rng.integers(0, len(table), 1_000_000)  # Copies would take 480 GB.
    cw.fuse("table[m,2], i()")(lambda t, i: t[i])(table, torch.asarray(i)).sum().backward()
    assert np.array_equal(table.grad[:, 1], np.bincount(i, minlength=len(table)))


def test_a_network_runs_in_evaluation_mode_and_is_refused_in_training():
    nn, x = torch.nn, torch.linspace(-2, 2, 15).reshape(5, 3)
    layers = [nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Dropout(0.1)]
    network = nn.Sequential(*layers, nn.LayerNorm(8), nn.PReLU(), nn.Linear(8, 2), nn.ReLU6())
    network(x)  # It moves the running statistics.
    run = cw.fuse("x(3)")(lambda x: network(x))
    network.eval().requires_grad_(False)
    assert_same(run(x), network(x))
    network[3].train()
    with pytest.raises(TypeError, match=r"eval\(\)"):
        run(x)


@pytest.mark.parametrize("index", [-1, 3])
def test_scatter_and_choose_fail_the_cell_whose_index_is_out_of_range(index):
    scatter = cw.fuse("v(3), i(1)")(lambda v, i: v.scatter(1, i, 2.0))
    choose = cw.fuse("v(3), i(1)")(lambda v, i: np.choose(i, [v, v, v]))
    v, i = np.ones((2, 3)), np.array([[0], [index]])
    for found in (
        scatter(torch.tensor(v), torch.tensor(i), on_error="nan"),
        choose(v, i, on_error="nan"),
    ):
        assert np.isnan(np.asarray(found)).tolist() == [[False] * 3, [True] * 3]


@pytest.mark.parametrize(
    "case", ["w.gather(0, j - 3)", "F.one_hot(j - 3, 3)", "w.index_select(0, torch.tensor([-1]))"]
)
def test_torchs_functions_do_not_count_an_index_from_the_end(case):
    function, names = function_of(case)
    with pytest.raises(IndexError, match="index"):
        fused(function, names)(*(torch.asarray(sample(x, ())) for x in names))


@pytest.mark.parametrize(
    ("host", "case"),
    [
        ("jax", "jax.lax.top_k(v, 2)"),
        ("jax", "jax.vmap(jnp.trace)(a)"),
        ("jax", "jax.scipy.linalg.expm(a)"),
        ("torch", "torch.func.vmap(torch.trace)(a)"),
    ],
)
def test_a_librarys_complaint_about_a_traced_array_becomes_a_refusal(host, case):
    assert "a function that cellwise does not know" in refusal(case, host)


def test_indexing_a_closed_over_jax_array_is_refused_with_advice_that_works():
    table, i = jnp.arange(4.0), jnp.array([3, 1])
    with pytest.raises(TypeError, match=r"xp\.take\(table, i, axis=0\)"):
        cw.fuse("i()")(lambda i: table[i])(i)
    assert cw.fuse("i()")(lambda i: jnp.take(table, i, axis=0))(i).tolist() == [3, 1]


def test_an_axis_out_of_range_points_at_the_line():
    assert "axis 5" in refusal("v.sum(5)")
