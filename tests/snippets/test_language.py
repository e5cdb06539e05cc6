"""The C++ that snippets see, and that it means the same for a wide T as for a scalar one."""

import numpy as np
import pytest
import scipy.special

import cellwise as cw
from cellwise._model._shapes import Form
from cellwise.snippets._binding import bind_call
from cellwise.snippets._cpu_source import why_not_wide
from cellwise.snippets._passes import forward_program
from tests.snippets.functions import named, splat
from tests.support.cells import assert_same_bits, definite, gaussian

# A scalar T has no member `part`, so this compiles only if the snippet runs on SIMD lanes.
MUST_BE_WIDE = "; T probe = 0; probe.part[0] = probe.part[0];"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_branches_and_promotions_on_lanes_are_those_of_scalar_code(dtype, isa):
    # Checked mode is always scalar. `cos` asks for lanes, and here is exactly 1.
    body = """
        T n = x * cos(T(0));
        int steps = 0;
        while (n > 1 && steps < 50) { n = floor(n / 2) * 2 == n ? n / 2 : 3 * n + 1; ++steps; }
        y(0) = steps;
        y(1) = x * 1e-50 * 1e50 + 0.1 * x;
        y(2) = (x > 9) * x + min(x, 20) - max(3.5f, -x) + fma(x, x, 1) + abs(-x);
        y(3) = w[steps % 2];
        if (x == 7 || isnan(x)) return;
        y(4) = -x / 3;
    """
    signature, x = "x(), w[2] -> y(5)", np.append(np.arange(77), np.nan).astype(dtype)
    w = np.array([2, 3], dtype)
    wide = cw.native(signature, body + MUST_BE_WIDE)(named("wide"))(x, w)
    assert_same_bits(wide, cw.native(signature, body)(named("plain"))(x, w, checked=True))
    assert wide[[6, 7, 27], 0].tolist() == [8, 16, 50]


def test_code_that_needs_scalars_gets_them():
    f = cw.native("v(4), x() -> ()", "return exp(v(int(x)));")(named("f"))
    v = gaussian((4,))
    np.testing.assert_allclose(f(v, np.arange(40) % 4), np.exp(np.tile(v, 10)))


def test_a_side_effect_happens_once_for_each_cell():
    counting = "calls += 1; y = exp(x) * calls;"
    f = cw.native("x() -> y()", counting, header="int calls = 0;")(named("f"))
    assert f(np.zeros(10)).tolist() == list(range(1, 11))


@pytest.mark.parametrize(
    ("header", "snippet", "wide"),
    [
        ("constexpr double k = 2; const int t[] = {1, 2};", "y = exp(x);", True),
        ("struct P { T a; }; T f(T x) { return {x}; }\n#define K 2", "y = exp(x);", True),
        ("T f(T x) { return x; } int calls{0};", "y = exp(x);", False),
        ("namespace own { int calls; }", "y = exp(x);", False),
        ("#include <cstdlib>", "y = exp(x) + rand();", False),
        ("", "y = exp(x) + *(int*)&x;", False),
        ("", "y = exp(x) * sizeof(T);", False),
    ],
)
def test_only_code_that_cannot_tell_gets_a_wide_t(header, snippet, wide):
    definition = cw.native("x() -> y()", snippet, header=header)(named("f"))._definition
    binding = bind_call(definition, [Form((), "float32")], None, "float64")
    assert (why_not_wide(forward_program(definition, binding, "cpu", False)) is None) == wide


UNARY = {
    **{
        name: getattr(np, name)
        for name in ["sqrt", "cbrt", "fabs", "exp", "exp2", "expm1", "log", "log2", "log10"]
    },
    **{
        name: getattr(np, name)
        for name in ["log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos"]
    },
    **{
        name: getattr(np, name)
        for name in ["atan", "asinh", "acosh", "atanh", "floor", "ceil", "trunc", "rint"]
    },
    **{name: getattr(np, name) for name in ["abs", "isnan", "isinf", "isfinite"]},
    "round": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": scipy.special.erf,
    "erfc": scipy.special.erfc,
}
BINARY = {
    name: getattr(np, name)
    for name in ["pow", "atan2", "hypot", "fmod", "copysign", "fmin", "fmax"]
}
BINARY |= {"min": np.fmin, "max": np.fmax}


@pytest.mark.parametrize(("dtype", "checked"), [("float32", False), ("float64", True)])
def test_math_functions(dtype, checked):
    calls = [f"{name}(x)" for name in UNARY] + [f"{name}(x, 1.5f)" for name in BINARY]
    body = f"y = {{{', '.join(calls)}}}" + (";" if checked else MUST_BE_WIDE)
    f = cw.native(f"x() -> y({len(calls)})", body)(named("f"))
    x = np.array([0, 0.3, -0.7, 1.5, 2.5, -2.5, 7, 1e-20, np.inf, -np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        exact = x.astype(float)
        wanted = [g(exact) for g in UNARY.values()] + [g(exact, 1.5) for g in BINARY.values()]
    for call, got, values in zip(calls, f(x, checked=checked).T, wanted, strict=True):
        np.testing.assert_allclose(got, values, rtol=8 * np.finfo(dtype).eps, err_msg=call)


def test_standard_headers_and_helpers_in_the_header():
    header = """
        #include <algorithm>
        #include <cstdint>
        #include <math.h>
        T twice(T x) { return 2 * sqrt(x * x); }
    """
    body = (
        "int32_t k = abs(-2); y = std::clamp<T>(twice(x), 0, sqrtf(25)) + k * cos(M_PI) + sqrt(4);"
    )
    f = cw.native("x() -> y()", body, header=header)(named("f"))
    assert f(np.array([-1, 9], np.float32)).tolist() == [2, 5]


def test_complex_arithmetic():
    body = "y = {z / w, 2 * z - w * 0.5 + 1, sqrt(z), exp(z), log(z), conj(z) * T(0, 1)};"
    body += "size = abs(z) + arg(z) + real(w) - imag(w);"
    f = cw.native("z(), w() -> y(6), size():real", body)(named("f"))
    z, w = gaussian(60, "complex128"), gaussian(60, "complex128", 1) * np.logspace(-200, 200, 60)
    y, size = f(z, w)
    wanted = [z / w, 2 * z - w / 2 + 1, np.sqrt(z), np.exp(z), np.log(z), z.conj() * 1j]
    np.testing.assert_allclose(y.T, wanted, rtol=1e-14)
    np.testing.assert_allclose(size, abs(z) + np.angle(z) + w.real - w.imag, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_small_products(dtype):
    body = """
        cw::Matrix<T, 3, 3> m = cw::outer(u, v) - cw::matmul(cw::transpose(a), a) / 2;
        m += -cw::eye<T, 3>();
        y = cw::matmul(m, cw::cross(u, v)) * cw::trace(m) + cw::vecdot(u, v) * u;
    """
    f = cw.native("a(2,3), u(3), v(3) -> y(3)", body)(named("f"))
    a, u, v = (gaussian(shape, dtype, i) for i, shape in enumerate([(9, 2, 3), (9, 3), (9, 3)]))
    m = u[..., None] * v[:, None] - a.mT @ a / 2 - np.eye(3)
    wanted = (m @ np.cross(u, v)[..., None])[..., 0] * np.linalg.trace(m)[:, None]
    wanted += np.vecdot(u, v)[:, None] * u
    np.testing.assert_allclose(f(a, u, v), wanted, atol=1000 * np.finfo(dtype).eps)


@cw.native(
    "a(n,n), b(n) -> inverse(n,n), x(n), determinant(), factor(n,n)",
    "inverse = cw::inv(a); x = cw::solve(a, b);determinant = cw::det(a); factor = cw::cholesky(a);",
)
def factorise(a, b): ...


@pytest.mark.parametrize(("n", "dtype"), [(3, "float32"), (6, "float64"), (2, "complex128")])
def test_factorisations_are_the_librarys_own(n, dtype):
    a, b = definite((37, n, n), dtype), gaussian((37, n), dtype)
    a[3], a[4], a[5] = 1, np.nan, a[5] * np.finfo(dtype).tiny * 2**10
    got, la = factorise(a, b), cw.linalg
    assert_same_bits(got.inverse, la.inv(a, on_error="nan"))
    assert_same_bits(got.x, la.solve_vector(a, b, on_error="nan"))
    assert_same_bits(got.determinant, la.det(a))
    assert_same_bits(got.factor, la.cholesky(a, on_error="nan"))
    assert np.isnan(got.inverse[3]).all()


@cw.native(
    "a(m,n) -> w(n):real, v(n,n), u(m,n), s(n):real, vh(n,n), same(n):real, q(m,n), p(n,n)",
    """
    const auto [U, S, Vh] = cw::svd(a);
    u = U, s = S, vh = Vh;
    same = cw::svdvals(a);
    const auto polar = cw::polar(a);
    q = polar.U, p = polar.P;
    const auto eigen = cw::eigh(p);
    w = eigen.eigenvalues, v = eigen.eigenvectors;
    """,
)
def decompose(a): ...


@pytest.mark.parametrize(("shape", "dtype"), [((3, 2), "float64"), ((2, 2), "complex64")])
def test_decompositions(shape, dtype):
    a = gaussian((21, *shape), dtype)
    r, atol = decompose(a), 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(r.u * r.s[:, None] @ r.vh, a, atol=atol)
    np.testing.assert_allclose(r.q @ r.p, a, atol=atol)
    np.testing.assert_allclose(r.p @ r.v, r.v * r.w[:, None], atol=atol)
    for values in (r.s, r.same, r.w[:, ::-1]):
        np.testing.assert_allclose(values, np.linalg.svdvals(a), atol=atol, strict=True)


def test_a_pipeline_in_one_pass():
    j, sigma = gaussian((1000, 2, 3), "float32"), definite((1000, 3, 3), "float32")
    got = splat(j, sigma)
    with cw.backend("reference"):
        wanted = splat(j, sigma)
    for ours, theirs in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5, strict=True)
