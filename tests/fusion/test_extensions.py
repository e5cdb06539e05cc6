"""Functions beyond the standard, and lookups in long tables."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.fusion import tables
from tests.fusion.agreement import agree, assert_same, interpreted, refusal  # noqa: F401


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


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7, 8, 37])
def test_bisection_finds_every_edge_and_every_interval(size):
    rng = np.random.default_rng(size)
    knots, values = np.sort(rng.integers(0, size, size)).astype(float), rng.normal(size=size)
    x = np.array([*np.arange(-1, size + 1, 0.5), np.inf, -np.inf, *[np.nan] * (size > 1)])
    edges = np.append(knots, [np.nan, np.nan])

    def search(x):
        places = [np.searchsorted(e, x, side) for e in (knots, edges) for side in ("left", "right")]
        return *places, np.digitize(x, knots[::-1]), np.interp(x, knots, values)

    assert_same(cw.fuse("x()")(search)(x), search(x))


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
