"""Under cw.accelerate, torch behaves as it did."""

import contextlib

import pytest
import scipy.linalg
import torch
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import cellwise as cw
from cellwise.acceleration.hosts import _torch_products
from tests.acceleration.comparing import (
    assert_left,
    assert_taken,
    compare,
    normal,
    positive,
    singular,
    spectral,
    triangular,
    unordered,
)

la = torch.linalg


def same(x):
    return x


def legacy_svd(a):
    u, s, v = a.svd()
    return u, s, v.mH


CALLS = {
    "inv": (lambda a: (la.inv(a), a.inverse(), la.inv_ex(A=a)), same),
    "solve": (lambda a: (la.solve(a, a[..., :2] + 1), la.solve_ex(a, a[:1, :, :1])), same),
    "solve for vectors": (lambda a: (la.solve(a, a[..., 0] + 1), la.solve(a, a[0, 0])), same),
    "solve_triangular": (lambda a: la.solve_triangular(a, a[..., :2] + 1, upper=True), same),
    "det": (lambda a: (la.det(a), a.det(), la.det(a.mT)), same),
    "slogdet": (lambda a: (la.slogdet(a), torch.logdet(a)), same),
    "cholesky": (lambda a: (la.cholesky(a), la.cholesky_ex(a, upper=True)), same),
    "cholesky_solve": (lambda a: torch.cholesky_solve(a[..., :2] + 1, a), same),
    "lu_factor": (lambda a: la.lu_factor_ex(a.flip(-2)), same),
    "lu_solve": (lambda a: la.lu_solve(*la.lu_factor(a.flip(-2)), a[..., :2] + 1), same),
    "eigh": (la.eigh, spectral),
    "upper eigh": (lambda a: la.eigh(a, "U"), spectral),
    "eigvalsh": (lambda a: la.eigvalsh(a, UPLO="U"), same),
    "svd": (lambda a: la.svd(a[..., :2]), singular),
    "legacy svd": (lambda a: legacy_svd(a[..., :2, :]), singular),
    "svdvals": (lambda a: (la.svdvals(a), la.cond(a), la.matrix_norm(a, "nuc")), same),
    "matrix_rank": (lambda a: la.matrix_rank(a, atol=5.0), same),
    "pinv": (lambda a: (la.pinv(a[..., :2]), la.pinv(a, rtol=0.3, hermitian=True)), same),
    "qr": (lambda a: la.qr(a[..., :2]), triangular),
    "complete qr": (lambda a: la.qr(a[..., :2], "complete"), triangular),
    "r of qr": (lambda a: la.qr(a, mode="r"), triangular),
    "eig": (la.eig, unordered),
    "eigvals": (la.eigvals, unordered),
    "lstsq": (lambda a: (la.lstsq(a[..., :2], a + 1), la.lstsq(a[:, :2], a[:, :2, 0])), same),
    "matrix_exp": (lambda a: la.matrix_exp((a / 8).to(a.dtype)), same),
    "matrix_power": (lambda a: la.matrix_power(a, -2), same),
    "matmul": (lambda a: (a @ a.mH, a[:, None].matmul(a[:2]), a.bmm(a[..., :1])), same),
    "cross": (lambda a: (la.cross(a, a[:1].mT + 1), a.cross(a.mT, 2)), same),
    "baddbmm": (lambda a: torch.baddbmm(a[0], a, a, beta=2, alpha=-1), same),
    "baddbmm with a bool": (lambda a: torch.baddbmm(a, a, a, beta=True), same),
    "einsum": (lambda a: torch.einsum("nij,nkj,nk->in", a, a, a[:, 0]), same),
}
NORMS = {
    "norm": (lambda a: (la.norm(a, dim=1), a.norm(dim=-1, keepdim=True), la.matrix_norm(a)), same)
}


def cells(dtype="float64"):
    a = torch.from_numpy(positive(9, 3, 3, dtype=dtype))
    return a + torch.ones_like(a).triu(1) / 4


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128"])
@pytest.mark.parametrize("name", CALLS)
def test_a_batch_is_taken(name, dtype):
    (function, invariant), a = CALLS[name], cells(dtype)
    assert_taken(lambda: function(a), invariant)


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, lambda: torch.device("meta")]
)
def test_modes(mode):
    a = cells().requires_grad_()
    for function, invariant in (CALLS | NORMS).values():

        def call(function=function):
            with mode():
                return function(a)

        assert any(row.taken for row in compare(call, invariant).values())


def loss_of(name, result):
    """A number that depends on no sign and no order."""
    if "eigh" in name or name == "eig":
        result = result[0] ** 2, result[1].abs() ** 3 * result[0].abs()[..., None, :]
    elif "svd" in name and name != "svdvals":
        result = result[1], result[2].abs() ** 3
    elif "qr" in name:
        result = [x.abs() ** 3 for x in result]
    flat = torch.utils._pytree.tree_leaves(result)
    return sum((x * x.conj()).real.sum() + x.real.sum() for x in flat if x.requires_grad)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", sorted((CALLS | NORMS).keys() - {"matrix_rank"}))
def test_gradients_are_torchs(name, dtype):
    function, a = (CALLS | NORMS)[name][0], cells(dtype).requires_grad_()

    def derivatives():
        (first,) = torch.autograd.grad(loss_of(name, function(a)), a)
        (again,) = torch.autograd.grad(loss_of(name, function(a)), a, create_graph=True)
        return first, *torch.autograd.grad(again.abs().square().sum(), a)

    rows = compare(derivatives, eps=1e-13)
    assert any(row.taken for row in rows.values()) or (name, dtype) == ("norm", "complex128")
    assert torch._C._len_torch_dispatch_stack() == 0


def test_the_backward_pass_is_taken_within_the_block_only(monkeypatch):
    products, contract = [], _torch_products.contract
    monkeypatch.setattr(_torch_products, "contract", lambda *x: products.append(1) or contract(*x))
    a = cells().requires_grad_()
    with cw.accelerate(1):
        loss = (a @ a).sum()
        loss.backward(retain_graph=True)
    assert len(products) == 3
    loss.backward()
    assert len(products) == 3


def test_an_error_in_the_backward_pass_leaves_no_mode():
    a = cells().requires_grad_()
    with cw.accelerate(1):
        inverse = la.inv(a)
        loss = inverse.sum()
        inverse += 1
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
        assert torch._C._len_torch_dispatch_stack() == 0


ODD = {
    "NaN": lambda a: a.index_fill(0, torch.tensor(4), torch.nan),
    "a zero cell": lambda a: a.index_fill(0, torch.tensor(4), 0),
    "indefinite": lambda a: a - 5 * torch.eye(3),
    "one cell": lambda a: a[0],
    "by columns": lambda a: a.mT.contiguous().mT,
    "batch last": lambda a: a.permute(1, 2, 0).contiguous().permute(2, 0, 1),
    "expanded": lambda a: a[:1].expand(9, 3, 3),
    "conjugated": lambda a: (a + 0.1j * a.tril(-1)).conj(),
    "parameter": torch.nn.Parameter,
    "subclass": lambda a: a.as_subclass(type("Tagged", (torch.Tensor,), {})),
    "integers": lambda a: a.long(),
    "bfloat16": lambda a: a.bfloat16(),
    "not square": lambda a: torch.cat([a, a[:, :1]], 1),
    "no cells": lambda a: a[:0],
}


@pytest.mark.parametrize("kind", ODD)
def test_any_form_of_input(kind):
    a = ODD[kind](cells())
    for name, (function, invariant) in (CALLS | NORMS).items():
        # MKL ends the process on NaN in these.
        if kind != "NaN" or name not in ("eig", "eigvals", "lstsq"):
            compare(lambda function=function: function(a), invariant, eps=1e-14)


@pytest.mark.parametrize("scale", [1, 1e200, 1e-200, torch.inf, torch.nan])
def test_vectors_at_any_scale(scale):
    a = cells()
    a[4] *= scale
    a[5] = 0

    def call():
        results = la.vector_norm(a, dim=-1), la.vecdot(a, a.mT, dim=1), la.cross(a, a.mT), a @ a
        return [*results, *(x[4] for x in results)]

    assert_taken(call) if scale == 1 else compare(call)


def test_a_few_failed_cells_do_not_cost_the_batch():
    a = ODD["a zero cell"](cells())
    assert_taken(lambda: (la.inv_ex(a), la.cholesky_ex(a), la.solve_ex(a, a), la.slogdet(a)))
    assert_taken(lambda: la.inv(a))  # It raises, and names the cell.


def test_the_gradient_of_a_singular_determinant():
    a = cells()
    a[4, 2] = 0
    a.requires_grad_()
    assert compare(lambda: torch.autograd.grad(la.det(a).sum(), a))


@pytest.mark.parametrize("transposed", [False, True])
def test_the_gradient_of_a_nearly_singular_determinant(transposed):
    a = torch.from_numpy(normal(200, 3, 2) @ normal(200, 2, 3) + 1e-13 * normal(200, 3, 3))
    a = (a.mT if transposed else a).requires_grad_()
    with cw.accelerate(1) as report:
        (gradient,) = torch.autograd.grad(la.det(a).sum(), a)
    assert report.rows["torch.linalg.det"].taken == 1
    cofactors = la.cross(a.roll(-1, 1), a.roll(-2, 1))
    torch.testing.assert_close(gradient, cofactors, rtol=0, atol=1e-12)


def test_autocast():
    a = cells("float32")

    def call():
        with torch.autocast("cpu"):
            return (a @ a).float(), (a @ a).dtype == torch.bfloat16, la.inv(a)

    assert compare(call)["torch.matmul"].left == {"cw.backend, np.errstate or autocast is set": 2}


def test_what_watches_the_operators_still_sees_them():
    a = cells()
    assert_left(lambda: torch.func.vmap(la.inv)(a[None]), "traced")
    torch.func.jvp(la.inv, (a,), (a,))  # Its first call warns.
    assert_left(lambda: torch.func.jvp(la.inv, (a,), (a,)), "traced")
    assert_left(lambda: checkpoint(la.eigh, a, use_reentrant=False), "checkpointed")
    assert_left(lambda: la.inv(a, out=torch.empty_like(a)), "option")
    assert_left(lambda: la.inv(a.to("meta")).shape[0], "CPU")
    counts = []
    for context in contextlib.nullcontext(), cw.accelerate(1):
        with context, FlopCounterMode(display=False) as counter:
            a @ a
        counts.append(counter.get_total_flops())
    assert counts == [9 * 54] * 2


def test_compiled_code():
    def step(x):
        y = la.inv(x) @ x.mT
        torch._dynamo.graph_break()
        return la.det(y)

    a = torch.from_numpy(normal(9, 3, 3))
    with cw.accelerate(1):
        result = torch.compile(step, backend="aot_eager")(a)
        whole = torch.compile(lambda x: la.inv(x) @ x, backend="eager", fullgraph=True)(a)
    torch.testing.assert_close(result, torch.ones(9, dtype=a.dtype))
    torch.testing.assert_close(whole, torch.eye(3, dtype=a.dtype).expand(9, 3, 3))


@pytest.mark.filterwarnings("ignore:Dynamo")
def test_compiled_code_that_calls_scipy():
    def step(x):
        return 2 * torch.as_tensor(scipy.linalg.det((x + 1).numpy()))

    with cw.accelerate(1):
        assert torch.compile(step, backend="eager")(torch.eye(2).double()) == 6


def test_results_can_be_resized_and_written():
    with cw.accelerate(1):
        inverse = la.inv(cells())
    assert inverse._base is None
    assert inverse.resize_(100, 3, 3).zero_().sum() == 0
