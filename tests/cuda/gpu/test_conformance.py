"""Every operation on each library's own CUDA arrays, by every route."""

import os

import pytest

import cellwise as cw
from benchmarks.devices import LIBRARIES
from cellwise._engine._call import call
from cellwise.backends import _vendor
from cellwise.testing._arrays import parts
from tests.cuda.cases import NATIVE, Case


def check(case, library, backend):
    library = LIBRARIES[library]()
    inputs = case.inputs()
    arrays = [library.put(x) for x in inputs]
    with cw.backend(backend):
        results = parts(call(case.operation, arrays, case.options, "nan"))
    for result in results:
        assert (type(result), result.device) == (type(arrays[0]), arrays[0].device)
    # In single precision the reference's own error would be added to the kernel's.
    precise = [x.astype("float64") if x.dtype == "float32" else x for x in inputs]
    pairs = zip(*(case.run(x, "reference", "nan")[0] for x in (precise, inputs)), strict=True)
    case.compare([*map(library.get, results)], [x.astype(like.dtype) for x, like in pairs])


# The library varies slowest, so that workers do not compile the same kernel at the same time.
@pytest.mark.parametrize("name", [operation.name for operation in NATIVE])
@pytest.mark.parametrize(("dtype", "n"), [("float32", 3), ("float64", 9), ("float64", 32)])
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_kernels(name, dtype, n, library):
    check(Case(name, dtype, n, batch=(5,) if n == 32 else (2, 19)), library, "cuda")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", ["inv", "solve", "slogdet", "cholesky", "cho_solve"])
def test_the_librarys_routines_for_large_cells(name, library):
    check(Case(name, "float64", 40, batch=(6,)), library, "library")


@pytest.mark.parametrize("through", ["torch", "cupy", "jax"])
@pytest.mark.parametrize("name", ["eigh", "inv", "cholesky"])
def test_more_matrices_than_the_vendor_takes_at_once(name, through, monkeypatch):
    if os.environ.get("CELLWISE_TEST_REHEARSAL"):
        monkeypatch.setattr(_vendor, "MOST_MATRICES", 2)
        monkeypatch.setattr(_vendor, "MOST_HERMITIAN", 2)
    check(Case(name, "float32", 2, batch=(_vendor.MOST_MATRICES + 1,)), through, "library")


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_the_reference(library):
    check(Case("inv", "float64", 3), library, "reference")
