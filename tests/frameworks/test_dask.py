"""Dask and xarray."""

import pickle
from functools import partial

import dask.array as da
import distributed
import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal

import cellwise as cw
from tests.frameworks.dask_calls import CALLS, check_split_cells, check_unknown_batch
from tests.snippets.functions import matvec
from tests.support.cells import definite, gaussian
from tests.support.processes import run_python

la = cw.linalg


@pytest.mark.parametrize("name", CALLS)
def test_every_function_is_lazy_and_joins_split_cells(name):
    check_split_cells(name)


@pytest.mark.parametrize("name", CALLS)
def test_every_function_takes_a_batch_of_unknown_size(name):
    check_unknown_batch(name)


def test_query_planning():
    code = """
        import dask.array as da
        from tests.frameworks.dask_calls import CALLS, check_split_cells

        assert da.array_expr_enabled()
        for name in CALLS:
            check_split_cells(name)
    """
    if not hasattr(da, "array_expr_enabled"):
        pytest.skip("this Dask has no query planning")
    run_python(code, DASK_ARRAY__QUERY_PLANNING="True")


@pytest.mark.parametrize("shape", [(4, 3, 3), (0, 3, 3), (4, 0, 0)])
@pytest.mark.parametrize(
    "function",
    [
        la.diagonal,
        la.trace,
        la.vector_norm,
        lambda x: la.diagonal(x, offset=3),
        lambda x: la.trace(x, offset=-5),
        lambda x: cw.einsum("nii->ni", x),
    ],
)
def test_empty_results_and_inputs(function, shape):
    x = gaussian(shape)
    lazy, expected = function(da.from_array(x, chunks=2)), function(x)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_allclose(np.asarray(lazy.compute()), expected, rtol=1e-14, strict=True)


def test_chunks_get_the_kernel_and_keep_their_bounds():
    a, b = definite((10, 1, 3, 3)), gaussian((6, 3, 2))
    x, y = da.from_array(a, chunks=(4, 1, 3, 3)), da.from_array(b, chunks=(5, 3, 2))
    assert cw.explain(la.solve, x, y).backend == "cpu"
    assert la.solve(x, y).chunks == ((4, 4, 2), (5, 1), (3,), (2,))
    assert_array_equal(la.solve(x, y).compute(), la.solve(a, b))


def test_a_long_sum_is_never_joined():
    a = gaussian((1000, 3))
    x = da.from_array(a, chunks=(100, 3))
    gram = cw.einsum("ki,kj->ij", x, x, epilogue=cw.epilogues.relu)
    assert not any("rechunk" in layer for layer in gram.dask.layers)
    assert_allclose(gram.compute(), np.maximum(a.T @ a, 0))


def largest_chunk(lazy):
    """Compute an array, and return it with the most elements that any task's result had."""
    sizes = []
    with Callback(posttask=lambda key, result, *_: sizes.append(getattr(result, "size", 0))):
        return lazy.compute(scheduler="sync", optimize_graph=False), max(sizes)


@pytest.mark.parametrize(
    "function",
    [
        *(partial(la.vector_norm, ord=p) for p in (2, 1, 0, -1, 3.5, np.inf, -np.inf)),
        partial(la.vector_norm, axis=0, keepdims=True),
        *(partial(la.matrix_norm, ord=p) for p in ("fro", 1, -1, np.inf, -np.inf)),
        la.trace,
        partial(la.diagonal, offset=-7),
        lambda x: cw.einsum("ii,j->", x, x[0]),
        lambda x: cw.einsum("ij,ij->", x > 0, x > 1),
    ],
)
def test_a_reduction_never_joins_chunks(function):
    a = gaussian((100, 100))
    got, size = largest_chunk(function(da.from_array(a, chunks=(20, 25)).map_blocks(np.copy)))
    assert size == 20 * 25
    assert_allclose(np.asarray(got), function(a), rtol=1e-13, strict=True)


@pytest.mark.parametrize("order", [2, 1, 0, 0.5, -2, 7, np.inf, -np.inf])
@pytest.mark.parametrize(
    "values",
    [
        np.full(40, 3e300),
        np.full(40, 3e-300j),
        np.full(40, 1e33, "float32"),
        np.full(40, 0.3, "float16"),
        np.arange(40, dtype="int8"),
        np.r_[np.ones(39), np.inf],
        np.r_[np.inf, 0, np.ones(37), np.nan],
    ],
)
def test_a_norm_of_many_chunks_keeps_its_range(values, order):
    x = da.from_array(values, chunks=((0, *[2] * 20, 0),))
    lazy, expected = la.vector_norm(x, ord=order), la.vector_norm(values, ord=order)
    assert lazy.dtype == expected.dtype
    got = np.asarray(lazy.compute(scheduler="sync"))
    assert_allclose(got, expected, rtol=4 * np.finfo(expected.dtype).eps, strict=True)


def test_a_norm_by_chunks_follows_the_settings():
    x = da.ones((8, 3), chunks=2)
    assert cw.explain(la.vector_norm, x, axis=0).backend == "cpu"
    with cw.backend("reference"):
        assert cw.explain(la.matrix_norm, x).backend == "reference"


def test_rows_of_unknown_number_may_be_summed():
    a = gaussian((9, 3))
    x = da.from_array(a, chunks=2)
    for function in (
        lambda x: la.matmul(x.T, x),
        lambda x: la.outer(x[:, 0], x[:, 1]),
        lambda x: la.matrix_norm(x, ord=1),
        lambda x: la.vector_norm(x, axis=0, ord=-1),
    ):
        for bound in (0, 9):
            got = function(x[x[:, 0] > bound]).compute()
            assert_allclose(got, function(a[a[:, 0] > bound]), rtol=1e-13)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, some: la.inv(some.T),
        lambda x, some: la.trace(some.T),
        lambda x, some: la.matrix_power(some.T, 2),
        lambda x, some: la.lstsq(some[..., 0], some[..., 1]),
        lambda x, some: la.cross(some, some, axis=0),
        lambda x, some: la.solve(some, x),
        lambda x, some: la.matmul(some, x),
        lambda x, some: matvec(some, x[:, 0]),
        lambda x, some: cw.einsum("nii->n", x, epilogue=np.add, aux=[some[:, 0, 0]]),
        lambda x, some: la.matmul(some, (whole := x.rechunk(-1))[whole[:, 0, 0] > 0]),
    ],
)
def test_sizes_that_must_be_known_are_asked_for(function):
    x = da.from_array(definite((8, 3, 3)), chunks=3)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        function(x, x[x[:, 0, 0] > 0.4])


def test_chunks_of_different_masks_do_not_broadcast():
    x = da.from_array(definite((4, 3, 3)), chunks=(2, 3, 3))
    a, b = (x[da.from_array(np.arange(4) != i, chunks=2)] for i in (0, 3))
    with pytest.raises(ValueError, match=r"sizes \[1, 2\] meet; call compute_chunk_sizes"):
        la.solve(a, b).compute()
    expected = la.solve(a.compute(), b.compute())
    assert_array_equal(la.solve(a.compute_chunk_sizes(), b.compute_chunk_sizes()), expected)


def test_one_cell_among_empty_chunks_broadcasts():
    a, b = definite((1, 3, 3)), gaussian((5, 3, 2))
    x, y = da.from_array(a, chunks=((0, 1, 0), 2, 3)), da.from_array(b, chunks=((2, 0, 3), 3, 1))
    for function in (la.solve, la.matmul):
        assert_allclose(function(x, y).compute(), function(a, b), rtol=1e-13)


def test_a_pullback_over_a_batch_of_unknown_size():
    a, v = gaussian((3, 3)), gaussian((8, 3))
    rows = da.from_array(v, chunks=3)
    y, pullback = matvec.vjp(da.from_array(a), rows[rows[:, 0] > 0])
    expected, own_pullback = matvec.vjp(a, v[v[:, 0] > 0])
    for got, right in zip(pullback(y), own_pullback(expected), strict=True):
        assert_allclose(got.compute(), right, rtol=1e-13)


def test_failure_and_bad_input():
    x = da.zeros((4, 2, 2))
    assert np.isnan(la.inv(x).compute()).all()
    with pytest.raises(ValueError, match="needs values"):
        la.inv(x, on_error="raise")
    with pytest.raises(ValueError, match="out is read-only"):
        la.inv(x, out=x)
    with pytest.raises(TypeError, match="masked array"):
        la.inv(da.ma.masked_less(x, 1))


@pytest.mark.parametrize("p", [1, -2])
def test_cond_takes_empty_chunks(p):
    a = definite((1, 3, 3, 3))
    x = da.from_array(a, chunks=((0, 1, 0), (2, 1), (1, 0, 2), (3, 0)))
    assert_allclose(la.cond(x, p).compute(), la.cond(a, p))


def test_functions_pickle():
    for function in (
        cw.einsum,
        cw.contract,
        cw.epilogues.gelu,
        *(getattr(la, name) for name in la.__all__),
    ):
        assert pickle.loads(pickle.dumps(function)) is function


def test_on_a_cluster_without_oversubscribing():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "threads_per_worker": 1,
        "env": {"CELLWISE_NUM_THREADS": "4"},
    }
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        x = da.from_array(definite((100, 3, 3)), chunks=(25, 3, 3))
        x = x.map_blocks(np.tile, (2000, 1, 1), chunks=(50_000, 3, 3), dtype=x.dtype)
        got = la.eigvalsh(la.matmul(la.inv(x), x)).mean(axis=0).compute()
        started = client.run(lambda: (cw.get_num_threads(), cw._core.worker_count()))
    assert_allclose(got, 1)
    assert list(started.values()) == [(4, 0), (4, 0)]


def test_the_xarray_recipe():
    a = definite((6, 3, 3))
    field = xr.DataArray(a, dims=("voxel", "i", "j")).transpose("i", "voxel", "j")
    for given in (field, field.chunk(voxel=2, i=1)):
        values = xr.apply_ufunc(
            la.eigvalsh,
            given,
            input_core_dims=[["i", "j"]],
            output_core_dims=[["mode"]],
            dask="allowed",
        )
        assert (values.dims, values.chunks is None) == (("voxel", "mode"), given.chunks is None)
        assert_array_equal(values, la.eigvalsh(a))


def test_the_calls_cover_every_function():
    assert set(la.__all__) - {name.split()[0] for name in CALLS} == {"LinAlgError"}
