import array_api_compat
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.libraries import LIBRARIES, to_library


@pytest.mark.parametrize("library", LIBRARIES)
def test_it_differs_from_the_library_in_linalg_and_products_only(library):
    x = to_library(library, np.eye(2))
    xp, base = cw.array_namespace(x, 1.0, None, x), array_api_compat.array_namespace(x)
    assert xp is cw.array_namespace(x)
    assert {*cw.linalg.__all__} <= {*dir(xp.linalg)}
    assert cw.explain(xp.linalg.inv, x) == cw.explain(cw.linalg.inv, x)
    assert cw.explain(xp.einsum, "ij,jk", x, x) == cw.explain(cw.einsum, "ij,jk", x, x)
    for name in "matmul", "matvec", "tensordot", "vecdot":
        assert cw.explain(getattr(xp, name), x, x) == cw.explain(getattr(cw.linalg, name), x, x)
    for name in "sum", "float32", "fft", "__array_api_version__", "__array_namespace_info__":
        assert getattr(xp, name) is getattr(base, name)
    assert {"sum", "matvec"} <= set(dir(xp))
    assert not hasattr(xp, "no_such_function")
    assert base.linalg is not cw.linalg
    cw.testing.assert_close(xp.linalg.inv(xp.matmul(x, 2 * x)), x / 2)


def test_array_api_compat_still_knows_the_library():
    assert array_api_compat.is_numpy_namespace(cw.array_namespace([1.0]))
    assert array_api_compat.is_torch_namespace(cw.array_namespace(torch.ones(1)))


@pytest.mark.parametrize("arrays", [(), (1.0,), ("text",), (np.ones(1), torch.ones(1))])
def test_there_must_be_exactly_one_library(arrays):
    with pytest.raises(TypeError):
        cw.array_namespace(*arrays)


def test_it_takes_the_keywords_of_array_api_compat():
    x = np.eye(2)
    assert cw.array_namespace(x, api_version="2025.12") is cw.array_namespace(x)
    assert cw.array_namespace(x, use_compat=False).asarray is np.asarray
    with pytest.raises(ValueError, match="array-api-compat wrapper"):
        cw.array_namespace(to_library("strict", x), use_compat=True)


@pytest.mark.parametrize("optimize", [True, False, "greedy"])
def test_einsum_takes_optimize(optimize):
    x = np.arange(4.0).reshape(2, 2)
    got = cw.array_namespace(x).einsum("ij,jk,kl", x, x, x, optimize=optimize)
    np.testing.assert_array_equal(got, x @ x @ x)


def test_it_compiles_to_one_graph():
    def step(x):
        xp = cw.array_namespace(x, 1.0)
        return xp.sum(xp.einsum("ij,jk", xp.linalg.inv(x), xp.matmul(x, x), optimize=True), axis=0)

    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    assert compiled(2 * torch.eye(2)).tolist() == [2, 2]
