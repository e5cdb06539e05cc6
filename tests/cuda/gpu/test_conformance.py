"""Every operation on each library's own CUDA arrays, by every route."""

import cupy
import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise._call import call
from tests.cuda.cases import NATIVE, Case
from tests.support.libraries import parts, to_library

# How to put a NumPy array on the device, and how to get it back.
LIBRARIES = {
    "cupy": (cupy.asarray, cupy.asnumpy),
    "torch": (lambda x: torch.from_numpy(x).cuda(), lambda x: x.cpu().numpy()),
    "jax": (lambda x: jax.device_put(to_library("jax", x), jax.devices()[0]), np.asarray),
}


def check(case, library, backend):
    put, get = LIBRARIES[library]
    inputs = case.inputs()
    arrays = [put(x) for x in inputs]
    with cw.backend(backend):
        results = parts(call(case.operation, arrays, case.options, "nan"))
    for result in results:
        assert (type(result), result.device) == (type(arrays[0]), arrays[0].device)
    case.compare([get(result) for result in results], case.run(inputs, "reference", "nan")[0])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", [operation.name for operation in NATIVE])
@pytest.mark.parametrize(("dtype", "n"), [("float32", 3), ("float64", 9)])
def test_the_kernels(name, dtype, n, library):
    check(Case(name, dtype, n).fitted(), library, "cuda")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", ["inv", "solve", "slogdet", "cholesky", "cho_solve"])
def test_the_librarys_routines_for_large_cells(name, library):
    check(Case(name, "float64", 40, batch=(6,)), library, "library")


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_the_reference(library):
    check(Case("inv", "float64", 3), library, "reference")
