"""Dask and xarray."""

import pickle

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import cellwise as cw
from tests.derivatives.functions import FUNCTIONS
from tests.support.cells import definite, gaussian
from tests.support.libraries import parts

la = cw.linalg


def never_compute(*_, **__):
    raise AssertionError("the call computed its input")


OTHERS = {
    "matrix_rank": la.matrix_rank,
    "trace": la.trace,
    "diagonal": lambda x: la.diagonal(x, offset=1),
    "matrix_transpose": la.matrix_transpose,
    "outer": lambda x: la.outer(x[0, 0], x[1, 0]),
    "tensordot": lambda x: la.tensordot(x, x, axes=([0], [0])),
    "matrix_power 0": lambda x: la.matrix_power(x, 0),
    "full svd": la.svd,
    "powmh by a number": lambda x: la.powmh(x, 0.3),
    "integers": lambda x: la.det((x * 100).astype("int32")),
    "integer product": lambda x: la.matmul(*[(x * 100).astype("int8")] * 2),
}


@pytest.mark.parametrize("name", [*FUNCTIONS, *OTHERS])
def test_every_function_is_lazy_and_joins_split_cells(name):
    function = OTHERS.get(name) or FUNCTIONS[name].call
    inputs = [definite((3, 3, 3))] if name in OTHERS else FUNCTIONS[name].inputs("float64")
    with dask.config.set(scheduler=never_compute):
        lazy = parts(function(*(da.from_array(x, chunks=(1, *[2] * (x.ndim - 1))) for x in inputs)))
    computed = dask.compute(*lazy, scheduler="sync")
    for promised, got, expected in zip(lazy, computed, parts(function(*inputs)), strict=True):
        assert (promised.shape, promised.dtype) == (expected.shape, expected.dtype)
        assert_allclose(np.asarray(got), expected, rtol=1e-10, atol=1e-12, strict=True)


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


def test_a_batch_of_unknown_size():
    a = definite((8, 3, 3))
    x = da.from_array(a, chunks=(3, 3, 2))
    assert_array_equal(la.inv(x[x[:, 0, 0] > 0.4]).compute(), la.inv(a[a[:, 0, 0] > 0.4]))
    with pytest.raises(ValueError, match="cells of x must be of known size"):
        la.inv(x[:, x[0, 0] > 0])


def test_failure_and_bad_input():
    x = da.zeros((4, 2, 2))
    assert np.isnan(la.inv(x).compute()).all()
    with pytest.raises(ValueError, match="needs values"):
        la.inv(x, on_error="raise")
    with pytest.raises(ValueError, match="out is read-only"):
        la.inv(x, out=x)
    with pytest.raises(TypeError, match="masked array"):
        la.inv(da.ma.masked_less(x, 1))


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
        started = client.run(lambda: (cw.get_num_threads(), cw._extension.core.worker_count()))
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
