"""The namespace loses nothing: what cellwise refuses is the host's."""

import pickle
import threading

import array_api_compat.torch
import cloudpickle
import dask.array
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.acceleration.comparing import assert_same_values, form, normal, outcome, positive
from tests.support.libraries import LIBRARIES, to_library

A = positive(6, 3, 3)
T, J = torch.tensor(A), jnp.asarray(A)


@pytest.mark.parametrize("library", LIBRARIES)
def test_it_equals_and_hashes_as_the_namespace_that_it_wraps(library):
    x = to_library(library, A)
    xp, base = cw.array_namespace(x), array_api_compat.array_namespace(x)
    assert (xp == base, base == xp, xp != base, base != xp) == (True, True, False, False)
    assert {base: 1}[xp] == {xp: 1}[base]
    assert xp not in (None, xp.linalg, cw.array_namespace(dask.array.ones(1)))


NUMPY_CALLS = {
    "svd's values": lambda xp: xp.linalg.svd(A, compute_uv=False),
    "svd of NaN": lambda xp: xp.linalg.svd(A * np.nan, compute_uv=False),
    "a positional option": lambda xp: xp.linalg.eigvalsh(np.triu(A), "U"),
    "named arrays": lambda xp: xp.linalg.solve(a=A, b=A[0]),
    "rcond": lambda xp: xp.linalg.pinv(A, rcond=0.3, hermitian=True),
    "lstsq": lambda xp: xp.linalg.lstsq(A[0, :, :2], A[1], rcond=None),
    "qr's r": lambda xp: abs(xp.linalg.qr(A, mode="r")),
    "tol": lambda xp: xp.linalg.matrix_rank(A, tol=5),
    "norm": lambda xp: (xp.linalg.norm(A), xp.linalg.norm(A, axis=-1), xp.linalg.norm(A[0, 0], 1)),
    "another name": lambda xp: xp.linalg.tensorinv(A[0], 1),
    "no such name": lambda xp: hasattr(xp.linalg, "no_such_function"),
    "masked": lambda xp: xp.linalg.inv(np.ma.array(A)),
    "long double": lambda xp: xp.matmul(A.astype(np.longdouble), A),
    "objects": lambda xp: xp.einsum("ij,jk", *np.ones((2, 2, 2), object)).tolist(),
    "casting": lambda xp: xp.einsum("nij,njk->nik", A, A, order="F", casting="no"),
    "out of another dtype": lambda xp: xp.matmul(A, A, out=np.empty_like(A, "float32")),
    "axes": lambda xp: (xp.tensordot(A, A[0], 1), xp.matmul(A, A, axes=[(2, 1), (1, 2), (1, 2)])),
    "wrong shapes": lambda xp: xp.matmul(A, A[:, :2]),
    "not square": lambda xp: xp.linalg.inv(A[:, :2]),
    "wrong keyword": lambda xp: xp.linalg.inv(A, colour=1),
    "other labels": lambda xp: xp.einsum("αβ,βγ", A[0], A[0]),
}
TORCH_CALLS = {
    "dim": lambda xp: xp.linalg.vector_norm(T, dim=(1, 2), keepdim=True),
    "dim of others": lambda xp: (
        xp.linalg.cross(T, T.mT + 1, dim=1),
        xp.linalg.vecdot(T, T, dim=0),
    ),
    "norm": lambda xp: xp.linalg.norm(T, 1, -1),
    "_ex": lambda xp: (xp.linalg.inv_ex(0 * T).info, xp.linalg.cholesky_ex(T)),
    "pivots from 1": lambda xp: xp.linalg.lu_factor(T.flip(1)),
    "lu_solve": lambda xp: xp.linalg.lu_solve(*torch.linalg.lu_factor(T.flip(1)), T),
    "left": lambda xp: xp.linalg.solve(T, T + 1, left=False),
    "lstsq": lambda xp: xp.linalg.lstsq(T, T + 1, driver="gelsd"),
    "another name": lambda xp: xp.linalg.vander(T[0, 0]),
    "omitted ellipsis": lambda xp: xp.einsum("...ij->ij", T),
    "list of operands": lambda xp: xp.einsum("nij,njk->nik", [T.clone().requires_grad_(), T]),
    "sparse": lambda xp: xp.matmul(T[0].to_sparse(), T[1]),
    "wrong shapes": lambda xp: xp.matmul(T, T[:, :2]),
}
JAX_CALLS = {
    "svd's values": lambda xp: xp.linalg.svd(J, compute_uv=False),
    "precision": lambda xp: xp.matmul(J, J, precision="highest"),
    "other labels": lambda xp: (
        xp.einsum("γβ,βa", J[0], J[1]),
        xp.einsum("αβ->α", J[0].astype("int8")),
    ),
    "omitted ellipsis": lambda xp: xp.einsum("...ij->ij", J),
    "lstsq": lambda xp: xp.linalg.lstsq(J[0], J[1], rcond=None),
}
CASES = [
    pytest.param(host, x, call, id=f"{host.__name__}: {name}")
    for host, x, calls in [(np, A, NUMPY_CALLS), (torch, T, TORCH_CALLS), (jnp, J, JAX_CALLS)]
    for name, call in calls.items()
]


@pytest.mark.parametrize(("host", "x", "call"), CASES)
def test_what_cellwise_refuses_gets_the_hosts_behaviour(host, x, call):
    got, wanted = outcome(lambda: call(cw.array_namespace(x))), outcome(lambda: call(host))
    assert (got.error, got.warnings) == (wanted.error, wanted.warnings)
    assert form(got.result) == form(wanted.result)
    if wanted.error is None:
        assert_same_values(got.result, wanted.result)


def test_what_only_array_api_compat_accepts_is_not_lost():
    """torch's own ``tensordot`` has no ``axes``, and cellwise's resizes no ``out``."""
    options = {"axes": 1, "out": torch.empty(0, dtype=T.dtype)}
    assert torch.allclose(cw.array_namespace(T).tensordot(T[0], T[1], **options), T[0] @ T[1])


def test_torchs_pivots_never_reach_our_lu_solve():
    xp = cw.array_namespace(T)
    with pytest.raises(TypeError, match="on_error"):
        xp.linalg.lu_solve(*xp.linalg.lu_factor(T), T, on_error="nan")


def test_kernels_serve_such_calls_where_they_can():
    a = normal(30_000, 3, 3)
    t = torch.tensor(a)
    for x, name, options in [
        (a, "svd", {"compute_uv": False}),
        (a, "eigh", {"UPLO": "U"}),
        (a, "pinv", {"rcond": 0.1}),
        (a, "norm", {"axis": -1}),
        (t, "vector_norm", {"dim": -1}),
        (t, "inv_ex", {}),
    ]:
        function = getattr(cw.array_namespace(x).linalg, name)
        assert cw.explain(function, x, **options).backend == "cpu"
    for name in "cross", "vecdot":
        function = getattr(cw.array_namespace(t).linalg, name)
        assert cw.explain(function, t, t, dim=-1).backend == "cpu"
    assert cw.explain(cw.array_namespace(J).einsum, "nαβ,nβγ->nαγ", J, J).backend == "cpu"
    with pytest.raises(TypeError, match="must be one of cellwise's"):
        cw.explain(np.linalg.svd, a, compute_uv=False)


def test_no_other_thread_is_accelerated_meanwhile():
    a, seen = normal(400, 3, 3), []

    class Waiting:
        def __array__(self, dtype=None, copy=None):
            thread = threading.Thread(target=lambda: seen.append(np.linalg.inv(a)))
            thread.start(), thread.join()
            return a

    inverse = cw.array_namespace(a).linalg.inv(a=Waiting())
    assert np.array_equal(inverse, cw.linalg.inv(a))
    assert np.array_equal(seen[-1], np.linalg.inv(a))
    assert not np.array_equal(seen[-1], inverse)


def test_what_cellwise_accepts_keeps_its_result():
    xp, small = cw.array_namespace(T), torch.full((2, 2), 100, dtype=torch.int8)
    assert xp.einsum("ij->i", small).dtype == torch.int8
    assert torch.equal(xp.linalg.lstsq(T, T + 1), cw.linalg.lstsq(T, T + 1))
    assert torch.equal(xp.linalg.solve_triangular(T, T), cw.linalg.solve_triangular(T, T))
    assert np.isnan(cw.array_namespace(A).linalg.svd(A * np.nan).S).all()
    assert cw.array_namespace(A).linalg.lu_factor(A)[1].min() == 0


@pytest.mark.parametrize("x", [A, T], ids=["numpy", "torch"])
def test_a_refusal_stays_ours_if_the_call_uses_our_options(x):
    xp = cw.array_namespace(x)
    with pytest.raises(ValueError, match='on_error must be "raise"'):
        xp.linalg.inv(x, on_error="skip")
    with pytest.raises(TypeError, match="epilogue must be a function"):
        xp.einsum("nij->n", x, epilogue=3)
    with pytest.raises(ValueError, match=r"^sqrtmh"):
        xp.linalg.sqrtmh(x[:, :2])


@pytest.mark.parametrize(("host", "x"), [(np, A), (torch, T)], ids=["numpy", "torch"])
def test_its_error_is_the_hosts_class_and_catches_ours(host, x):
    xp = cw.array_namespace(x)
    assert xp.linalg.LinAlgError is host.linalg.LinAlgError
    with pytest.raises(xp.linalg.LinAlgError) as caught:
        xp.linalg.inv(0 * x)
    assert caught.value.failed.all()


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(
    "arguments",
    [("nii->ni",), ("...ij -> ...ji",), ("njk",), ("...ii->i...",), ([0, 1, 1], [1, 0])],
    ids=str,
)
def test_einsum_gives_a_view_where_the_host_does(arguments, library):
    x = to_library(library, A.copy())
    given = (*arguments, x) if len(arguments) == 1 else (x, *arguments)
    cw.einsum(*given)[...] = -1
    assert (x[:, 0, 0] > 0).all()
    cw.array_namespace(x).einsum(*given, optimize=True)[...] = -1
    assert (x[:, 0, 0] == -1).all()


def test_einsum_gives_no_view_of_a_sum_or_a_conversion():
    xp = cw.array_namespace(A)
    assert xp.einsum("nij->nji", A, dtype="float32").dtype == "float32"
    assert isinstance(xp.einsum("nij->nji", T), torch.Tensor)
    assert cw.explain(xp.einsum, "nii", A).backend == "cpu"
    assert cw.explain(xp.einsum, "nij->ni", A).backend == "cpu"


@pytest.mark.parametrize("x", [A, T], ids=["numpy", "torch"])
def test_pickles(x):
    xp = cw.array_namespace(x)
    for item in xp, xp.linalg, xp.linalg.inv, xp.linalg.norm, xp.einsum, xp.matmul:
        assert pickle.loads(pickle.dumps(item)) is item
        assert pickle.loads(cloudpickle.dumps(lambda item=item: item))() is item


def test_torchs_keywords_compile_to_one_graph():
    def step(x):
        xp = cw.array_namespace(x)
        lengths = xp.linalg.vector_norm(xp.einsum("nij->nji", xp.linalg.inv(x)), dim=-1)
        assert xp == array_api_compat.torch
        return lengths + xp.linalg.norm(xp.linalg.inv_ex(x).inverse, dim=-2)

    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(T), 2 * torch.linalg.inv(T).norm(dim=-2))


@pytest.mark.parametrize("x", [A, T], ids=["numpy", "torch"])
def test_the_hosts_keywords_in_a_fused_function(x):
    def lengths(a):
        xp = cw.array_namespace(a)
        options = {"dim": -1} if x is T else {"axis": -1}
        return xp.linalg.norm(xp.einsum("...ij->...ji", a), **options) + xp.linalg.eigvalsh(a, "U")

    assert_same_values(cw.fuse("a(3,3)")(lengths)(x), lengths(x))
