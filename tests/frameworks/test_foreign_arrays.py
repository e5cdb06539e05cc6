"""Arrays that only offer ``__dlpack__`` or ``__array__``."""

import sys

import array_api_compat
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import cellwise as cw
from tests.support.libraries import parts
from tests.support.odd_arrays import (
    CALLS,
    A,
    B,
    LegacyDLPack,
    OnlyArray,
    OnlyDLPack,
    V,
    product,
    variants,
)

la = cw.linalg
# An older NumPy neither exports a read-only array, nor imports a writeable one.
versioned_capsules = pytest.mark.skipif(
    not np.from_dlpack(np.zeros(1)).flags.writeable, reason="NumPy's DLPack has no read-only flag"
)


def from_pandas(x):
    return [np.asarray, pd.Series, pd.DataFrame][x.ndim](x)


def from_xarray(x):
    return xr.DataArray(x, attrs={"units": "a label"})


@pytest.mark.parametrize("name", CALLS)
def test_they_count_as_numpy_arrays(name):
    function, arrays = CALLS[name]
    expected = parts(function(*arrays))
    for odd in OnlyArray, OnlyDLPack, LegacyDLPack, from_pandas, from_xarray:
        for arguments in variants(name, odd):
            for x, wanted in zip(parts(function(*arguments)), expected, strict=True):
                assert type(x) is type(wanted)
                np.testing.assert_allclose(x, wanted, rtol=1e-13, strict=True)


@pytest.mark.parametrize("odd", [OnlyArray, OnlyDLPack, from_pandas, lambda x: x.view(np.matrix)])
def test_they_mix_with_lists_and_may_be_in_one(odd):
    np.testing.assert_array_equal(la.solve(odd(A), V.tolist()), la.solve(A, V))
    np.testing.assert_array_equal(la.inv([odd(A), B.tolist()]), la.inv([A, B]))
    assert cw.array_namespace(odd(A), A, 1.0) is cw.array_namespace(A)


def test_they_do_not_mix_with_another_library():
    with pytest.raises(TypeError, match="x1 is from torch and x2 from NumPy"):
        la.solve(torch.tensor(A), OnlyDLPack(B))


def test_a_native_function_checks_itself_on_them():
    @cw.native("x() -> y()", "y = x * x;")
    def wrong(x):
        return x

    with pytest.raises(AssertionError, match="reference"):
        wrong.check(OnlyDLPack(V))
    assert product.source(OnlyArray(A), LegacyDLPack(B)) == product.source(A, B)


@pytest.mark.parametrize("odd", [OnlyDLPack, LegacyDLPack])
def test_dlpack_is_read_in_place(odd):
    for x in np.stack([A, B, A])[::-2].mT, torch.tensor(A).mT:
        assert np.shares_memory(la.matrix_transpose(odd(x)), np.asarray(x))
        plan = cw.explain(la.inv, odd(x))
        assert (plan.backend, plan.copies) == ("cpu", 0)
        np.testing.assert_array_equal(la.inv(odd(x)), la.inv(x))


class Both(OnlyDLPack, OnlyArray):
    pass


def test_of_both_protocols_the_one_that_works_is_used():
    assert np.shares_memory(la.matrix_transpose(Both(A)), A)
    swapped = A.astype(A.dtype.newbyteorder())
    np.testing.assert_array_equal(la.inv(Both(swapped)), la.inv(A))
    with pytest.raises(
        TypeError, match=r"inv: x is a OnlyDLPack, which cannot be read.*byte order"
    ):
        la.inv(OnlyDLPack(swapped))
    with pytest.raises(TypeError, match="inv: x is a Both, which NumPy cannot read: closed"):
        la.inv(Both(Closed()))


class Closed:
    def copy(self):
        raise RuntimeError("closed")


def test_a_wrapper_is_not_read_through_the_array_that_it_forwards_to():
    class Scaled:
        def __getattr__(self, name):
            if name.startswith("__array_"):
                raise AttributeError(name)
            return getattr(A, name)

        def __array__(self, dtype=None, copy=None):
            return 2 * A

    np.testing.assert_array_equal(la.inv(Scaled()), la.inv(2 * A))


def test_on_a_gpu_it_takes_cupy(monkeypatch):
    class OnGpu(OnlyDLPack):
        def __dlpack_device__(self):
            return 2, 0

    class NoCuPy:
        def find_spec(self, name, *rest):
            if name == "cupy":
                raise ModuleNotFoundError(name)

    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    monkeypatch.setattr(sys, "meta_path", [NoCuPy(), *sys.meta_path])
    with pytest.raises(TypeError, match=r"x is a OnGpu.*needs CuPy"):
        la.inv(OnGpu(A))


def test_asking_for_the_namespace_reads_nothing():
    assert array_api_compat.is_numpy_namespace(cw.array_namespace(OnlyArray(Closed())))


def test_a_column_named_units_is_only_a_column():
    assert la.det(pd.DataFrame({"units": [2.0, 0], "data": [0, 3.0]})) == 6


@cw.native("mut x() ->", "x += 1;")
def count(x): ...


@versioned_capsules
def test_dlpack_is_written_in_place_unless_it_is_read_only():
    out = OnlyDLPack(np.zeros((3, 3)))
    assert la.inv(A, out=out) is out
    count(out)
    np.testing.assert_array_equal(out.values, la.inv(A) + 1)
    out.values.flags.writeable = False
    np.testing.assert_array_equal(la.inv(out), la.inv(out.values))
    with pytest.raises(ValueError, match="out is read-only"):
        la.inv(A, out=out)


def test_a_write_that_could_be_lost_is_refused():
    with pytest.raises(TypeError, match="out is a OnlyArray, whose __array__ may give a copy"):
        la.inv(A, out=OnlyArray(B))
    with pytest.raises(ValueError, match="out is read-only"):
        cw.einsum("ij->ji", A, out=LegacyDLPack(B))
    with pytest.raises(ValueError, match="x is mut, but"):
        count(OnlyArray(V))


def test_a_list_that_holds_itself_is_refused():
    items = []
    items.append(items)
    with pytest.raises(ValueError, match="not a regular array"):
        la.inv(items)
