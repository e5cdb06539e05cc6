"""Native functions that call each other, serve as epilogues, and travel to other processes."""

import pickle

import cloudpickle
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.snippets.functions import matvec, named, quadratic, saxpy, square, take_slot
from tests.support.cells import gaussian
from tests.support.processes import run_python

A, V = gaussian((30, 3, 3)), gaussian((30, 3), seed=1)


def test_a_function_and_its_adjoint_are_called_by_name():
    y, pullback = quadratic.vjp(A, V)
    np.testing.assert_allclose(y, np.einsum("ci,cij,cj->c", V, A, V))
    adj_a, adj_v = pullback(np.ones(30))
    np.testing.assert_allclose(adj_a, V[..., None] * V[:, None])
    np.testing.assert_allclose(adj_v, ((A + A.mT) @ V[..., None])[..., 0])


def test_nested_uses_results_as_arguments_and_an_adjoint_in_a_forward_pass():
    body = """
        y = v;
        matvec(a, y, y);
        cw::Matrix<T, n, n> unused;
        adj_quadratic(a, v, quadratic(a, v), unused, force, saxpy(T(-1), T(1)));
    """
    f = cw.native("a(n,n), v(n) -> y(n), force(n)", body, uses=[quadratic, matvec, saxpy])
    y, force = f(named("f"))(A, V)
    np.testing.assert_allclose(y, matvec(A, V))
    np.testing.assert_allclose(force, -((A + A.mT) @ V[..., None])[..., 0])


def test_whole_arrays_and_replay_pass_through():
    f = cw.native(
        "x[m], mut counter[1]:int32, mut slot[m]:int32 -> out[m], plain[m]",
        "take_slot(x, counter, slot, out); square(x, plain);",
        "adj_take_slot(x, counter, slot, out, adj_x, adj_out);"
        "adj_square(x, plain, adj_x, adj_plain);",
        "",
        uses=[take_slot, square],
    )(named("f"))
    x, counter, slot = gaussian(50), np.zeros(1, np.int32), np.zeros(50, np.int32)
    result, pullback = f.vjp(x, counter, slot, dim=50)
    np.testing.assert_array_equal(result.out[slot], result.plain)
    np.testing.assert_allclose(pullback(result)[0], 4 * x**3)
    assert counter[0] == 50


def test_a_function_may_have_the_name_of_what_it_calls():
    tanh = cw.native("x() -> ()", "return 2 * tanh(x);")(named("tanh"))
    outer = cw.native("x() -> ()", "return tanh(x) + 1;", uses=[tanh])(named("tanh"))
    np.testing.assert_allclose(outer(V), 2 * np.tanh(V) + 1)


def test_calling_an_adjoint_that_is_missing_is_an_error():
    g = cw.native("x() -> ()", "return x;")(named("g"))
    f = cw.native("x() -> ()", "return g(x);", "adj_g(x, adj_x, adj_ret);", uses=[g])(named("f"))
    with pytest.raises(RuntimeError, match="g has no adj_snippet"):
        f.vjp(V)


@pytest.mark.parametrize("convert", [np.asarray, torch.asarray])
def test_a_scalar_function_is_an_epilogue(convert):
    a, b, bias = gaussian((4, 20, 7)), gaussian((4, 7, 33), seed=1), gaussian(33, seed=2)
    arrays = [*map(convert, (a, b, bias))]
    got = cw.einsum("gmk,gkn->gmn", *arrays[:2], epilogue=saxpy, aux=arrays[2:])
    np.testing.assert_allclose(got, 2 * (a @ b) + bias, atol=1e-13)
    told = cw.explain(cw.einsum, "gmk,gkn->gmn", *arrays[:2], epilogue=saxpy, aux=arrays[2:])
    assert "it calls the native function saxpy" in str(told)
    got = cw.einsum("gmk,gkn->gmn", *arrays[:2], epilogue=lambda c: saxpy(c, 1) * 3)
    np.testing.assert_allclose(got, 6 * (a @ b) + 3, atol=1e-13)


def test_an_importable_function_pickles_by_name():
    assert pickle.loads(pickle.dumps(matvec)) is matvec


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_a_local_function_pickles_by_value(pickler):
    inner = cw.native("x() -> ()", "return x + 1;")(named("inner"))
    f = cw.native("x() -> ()", "return inner(x);", uses=[inner])(lambda x: x + 2)
    printed = run_python(f"""
        import pickle, cellwise as cw
        f = pickle.loads({pickler.dumps(f)!r})
        with cw.backend("reference"):
            reference = f(1.0)
        print(f(1.0), reference)
    """)
    assert printed == "2.0 3.0"


def scalar(name, snippet, header="", uses=()):
    return cw.native("x() -> ()", snippet, header=header, uses=uses)(named(name))


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        (("return K * x;", "#define K 2"), ("return K * x;", "#define K 3"), "macro K"),
        (("return K * x;", "#define K 2"), ("#ifndef K\n#define K 3\n#endif\nreturn K;",), "K"),
        (("#define K \\\n 2\nreturn K;",), ("#define K \\\n 3\nreturn K;",), "macro K"),
        (("return x;", "#define exp exp2"), ("return exp(x);",), "macro exp"),
        (
            ({"cpu": "return x;", "cuda": "#define exp exp2\nreturn x;"},),
            ("return exp(x);",),
            "exp",
        ),
        (("return K;\n#undef K", "#define K 2"), ("return K;\n#undef K", "#define K 2"), "K"),
        (
            ("return g(x);", "double g(double x) { return 2; }"),
            ("return g(x);", "float g(float x) { return 3; }"),
            "function g",
        ),
    ],
)
def test_one_functions_names_may_not_change_another(first, second, name):
    p, q = scalar("p", *first), scalar("q", *second)
    with pytest.raises(ValueError, match=f"{name} of p would reach q"):
        scalar("f", "return p(x) + q(x);", uses=[p, q])
    with pytest.raises(ValueError, match=f"{name} of p would reach q"):
        scalar("q", *second, uses=[scalar("between", "return p(x);", uses=[p])])


def test_a_caller_may_not_change_its_callee():
    p = scalar("p", "return exp(x);")
    for header in ("#define exp exp2", "double exp(double x) { return 1; }"):
        with pytest.raises(ValueError, match="exp of f would reach p"):
            scalar("f", "return p(x);", header, [p])


def test_names_that_are_alike_private_or_borrowed_do_not_clash():
    shared = "#define K 2\nT twice(T x) { return K * x; }"
    p = scalar("p", "#define L 3\nreturn twice(x) + L;\n#undef L", shared)
    q = scalar("q", "#define L 5\nreturn twice(x) * L;\n#undef L", shared)
    f = scalar("f", "return 100 * p(x) + q(x) + twice(K);", "#define  K  2 // Alike.", [p, q])
    assert f(1.0) == 514


def test_an_included_file_may_not_redefine_another_functions_macro(tmp_path):
    (tmp_path / "k.h").write_text("#define K 3\n")
    p = scalar("p", "return K * x;", "#define K 2")
    with pytest.raises(RuntimeError, match=r"K.* redefined"):
        scalar("f", "return p(x);", f'#include "{tmp_path / "k.h"}"', [p])(1.0)
