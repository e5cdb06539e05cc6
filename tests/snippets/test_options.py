"""What a native function shares with every other call: on_error, out and explain. And wrt."""

import re

import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise._model._shapes import Form
from cellwise._runtime._extension import core
from cellwise._runtime._headers import read
from cellwise.snippets._cpu_source import _COSTLY
from tests.snippets import functions as f
from tests.support.cells import assert_same_bits, gaussian


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("shape", [(70,), (5, 9), (5000,)], ids=str)
def test_failed_cells_are_reported_only_on_request(shape, backend):
    a, b, failed = f.with_singular_cells(shape)
    with cw.backend(backend):
        quiet = f.solve_symmetric(a, b, on_error="nan")
        with pytest.raises(cw.LinAlgError, match=f"{failed.sum()} of .* are singular") as caught:
            f.solve_symmetric(a, b, on_error="raise")
        assert_same_bits(
            f.solve_symmetric(a[~failed], b[~failed], on_error="raise"), quiet[~failed]
        )
    assert_same_bits(caught.value.failed, failed)
    assert_same_bits(caught.value.result, quiet)
    assert_same_bits(np.isnan(quiet).all(-1), failed)
    assert np.isnan(f.solve_symmetric(a, b)[failed]).all()


def test_a_cell_that_only_holds_nan_has_not_failed():
    a = np.stack([np.eye(3), np.full((3, 3), np.nan)])
    assert np.isnan(f.solve_symmetric(a, np.ones(3), on_error="raise")[1]).all()


@pytest.mark.parametrize("checked", [False, True])
def test_a_factorisation_in_a_branch_fails_only_where_it_runs(checked):
    @cw.native("a(2,2), x() -> y()", "if (x > 0) y = cw::cholesky(a)(1, 1); else y = -1;")
    def guarded(a, x): ...

    x = gaussian(50)
    with pytest.raises(cw.LinAlgError, match="not positive definite") as caught:
        guarded(-np.eye(2), x, on_error="raise", checked=checked)
    assert_same_bits(caught.value.failed, x > 0)


def test_failures_are_reported_beside_a_gradient_and_refused_in_a_trace():
    a, b, failed = f.with_singular_cells((70,))
    with pytest.raises(torch.linalg.LinAlgError) as caught:
        f.solve_symmetric(torch.tensor(a), torch.tensor(b, requires_grad=True), on_error="raise")
    assert caught.value.failed.tolist() == failed.tolist()
    assert caught.value.result.grad_fn is not None
    with pytest.raises(cw.LinAlgError):
        f.solve_symmetric.vjp(a, b, on_error="raise")
    with pytest.raises(ValueError, match='on_error="raise" needs values'):
        jax.jit(lambda a, b: f.solve_symmetric(a, b, on_error="raise"))(a, b)
    with pytest.raises(ValueError, match="on_error must be"):
        f.saxpy(b, b, on_error="warn")


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_out_may_be_strided_or_overlap_an_input(backend):
    a, v = gaussian((90, 3, 3)), gaussian((90, 3), seed=1)
    with cw.backend(backend):
        expected, strided, shifted = f.matvec(a, v), np.zeros((3, 180)).T[::2], np.zeros((91, 3))
        shifted[:-1] = v
        for given, out in (v, strided), (shifted[:-1], shifted[1:]), (v, v):
            assert f.matvec(a, given, out=out) is out
            assert_same_bits(out, expected)
        with pytest.raises(ValueError, match=r"out must have shape \(90, 3\)"):
            f.matvec(a, v, out=v[1:])


def test_a_whole_result_starts_at_zero_in_out_too():
    out = np.full(8, 7.0)[::2]
    assert f.square(np.arange(4.0), dim=3, out=out).tolist() == [0, 1, 4, 0]


def test_wrt_chooses_and_orders_the_adjoints():
    x = np.ones(2)
    for wrt, expected in ("y", [1]), (["y", "x"], [1, 2]), (None, [2, 1]):
        assert [adjoint[0] for adjoint in f.saxpy.vjp(x, x, wrt=wrt)[1](x)] == expected
    with pytest.raises(ValueError, match=r"wrt must name some of \['x', 'y'\]"):
        f.saxpy.vjp(x, x, wrt="z")


def test_an_input_with_the_name_of_an_option_keeps_it():
    @cw.native(
        "out(), on_error(), wrt() -> ()",
        "return out + 10 * on_error + 100 * wrt;",
        "adj_out += adj_ret; adj_on_error += 10 * adj_ret; adj_wrt += 100 * adj_ret;",
    )
    def digits(out, on_error, wrt): ...

    named = {"wrt": np.array([3.0]), "on_error": np.array([2.0]), "out": np.array([1.0])}
    result, pullback = digits.vjp(**named)
    assert digits(**named) == result == 321
    assert pullback(np.ones(1)) == (1, 10, 100)
    assert named["out"] == 1


def test_xla_runs_both_passes_without_python():
    primitive = f.matvec._primitive(None, False, None, "float32")
    forms = [Form((40, 3, 3), "float32"), Form((40, 3), "float32")]
    assert isinstance(primitive.host_kernel(forms), core.Launch)
    a, v = gaussian((40, 3, 3), "float32"), gaussian((40, 3), "float32", 1)
    gradient = jax.value_and_grad(lambda a, v: f.matvec(a, v).sum(), 1)
    gradient = jax.jit(gradient).lower(a, v).compile()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cellwise.snippets._native.call", None)
        total, adjoint = map(np.asarray, gradient(a, v))
    np.testing.assert_allclose(total, f.matvec(a, v).sum(), rtol=1e-5)
    assert_same_bits(adjoint, f.matvec.vjp(a, v)[1](np.ones_like(v))[1])


@pytest.mark.parametrize(
    ("signature", "snippet", "reason"),
    [
        ("v(3) -> y()", "if (v[0] > 0) y = v[1];", "it branches with if"),
        ("v(3), flag():bool -> y()", "y = exp(v[0]);", "the cell flag is pinned to bool"),
        ("v(3) -> y()", "y = exp(v[0]) + tid;", "it has the word tid"),
        (
            "v(3) -> y()",
            "double t = exp(v[0]); y = t;",
            "T that stands for several cells.*double t",
        ),
    ],
)
def test_explain_says_why_a_snippet_has_no_lanes(signature, snippet, reason):
    function = cw.native(signature, snippet)(f.named("laneless"))
    arguments = [np.ones((9, 3)), np.ones(9, bool)][: signature.count(",") + 1]
    details = cw.explain(function, *arguments).details
    assert re.search(f"lanes: only if .*{reason}", details)


def test_a_function_that_is_vector_code_earns_a_snippet_its_lanes():
    listed = re.findall(r"CW_ON_PACKS\((?!name)(\w+)\)", read("cellwise/snippet/wide_math.hpp"))
    assert {x for name in listed for x in (name, f"{name}f")} == _COSTLY
    function = cw.native("x() -> y()", "y = x > 0 ? pow(x, 3) : atan2(x, 2);")(f.named("costly"))
    x = np.linspace(-1, 1, 9)
    assert "lanes: one cell in each" in cw.explain(function, x).details
    np.testing.assert_allclose(function(x), np.where(x > 0, x**3, np.arctan2(x, 2)), rtol=1e-15)


def test_explain_tells_of_lanes_threads_and_chunks():
    a, v = gaussian((9, 3, 3)), gaussian((9, 3))
    details = cw.explain(f.matvec, a, v).details
    assert "lanes: one cell in each\nthreads: as many as" in details
    assert "joined" not in details
    checked = cw.explain(f.matvec, a, v, checked=True).details
    assert "threads: one, because the call is checked" in checked
    assert "joined into one batch, because" in cw.explain(f.square, v[0], dim=3).details
