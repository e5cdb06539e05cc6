"""`exact` of each function of `cw.linalg`, against the kernels and against exact arithmetic."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cellwise as cw
from cellwise._engine._operation import operations
from cellwise.frameworks._numpy import ADAPTER as NUMPY
from cellwise.testing import exact
from cellwise.testing._exact import _operations


def calls(dtype, n=3, batch=(2,), seed=0):
    """For each name, some arguments and options. The cells are well conditioned."""
    rng = np.random.default_rng(seed)

    def cells(*shape):
        x = rng.normal(size=(2, *shape))
        return np.asarray(x[0] + 1j * x[1] if np.dtype(dtype).kind == "c" else x[0], dtype)

    x, tall, wide = cells(*batch, n, n), cells(*batch, n + 1, n), cells(*batch, n, n + 1)
    eye, b, v = np.eye(n, dtype=dtype), cells(n, 2), cells(*batch, n)
    a, p = x + 2 * n * eye, x @ x.conj().mT + eye
    weights, shorter = abs(cells(*batch, n + 1)), v[..., 1:]
    sides = [(a, b), (a, b[:, 0])]
    listed = {
        **{name: [(x,)] for name in ("det", "slogdet", "eig", "eigvals", "expm", "expmh")},
        **{name: [(a,)] for name in ("inv", "sqrtm", "logm")},
        **{name: [(p,)] for name in ("sqrtmh", "logmh")},
        **{name: [(tall,), (wide,)] for name in ("svdvals", "polar", "matrix_transpose")},
        **{name: [(tall,), (wide, {"rtol": 0.5})] for name in ("pinv", "matrix_rank")},
        **{name: [(x,), (x, {"b": p})] for name in ("eigh", "eigvalsh")},
        **{name: [*sides, (a, b, {"upper": True})] for name in ("cho_solve", "solve_triangular")},
        **{name: [(wide, {"offset": 1})] for name in ("diagonal", "trace")},
        "cholesky": [(p,), (p, {"upper": True})],
        "cond": [(tall,), (x, "fro"), (x, -2), (x, np.inf)],
        "contract": [(tall, x, {"batch": len(batch), "epilogue": np.tanh})],
        "cross": [(cells(*batch, 3), cells(3)), (cells(3, 2), cells(3, 2), {"axis": 0})],
        "einsum": [("...ij,...jk,k->...i", x, a, b[:, 0]), (b, [0, 1], b, [0, 2], [2, 1])],
        "funmh": [(x, np.sin)],
        "funsv": [(tall, np.tanh)],
        "lstsq": [
            (tall, tall[..., :2] + 1),
            (wide, b[:, 0]),
            (tall, cells(n + 1), {"weights": weights}),
        ],
        "lu_factor": [(x,)],
        "lu_solve": [(*cw.linalg.lu_factor(x), side) for _, side in sides],
        "matmul": [(tall, b), (v, b)],
        "matrix_norm": [(tall, {"ord": k}) for k in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)],
        "matrix_power": [(a, k) for k in (-2, 0, 1, 5)],
        "matvec": [(tall, v)],
        "multi_dot": [([b.T, eye + 1, b[:, 0]],)],
        "nearest_rotation": [(x.real,)],
        "norm": [(tall,), (tall, 1, (-1, -2)), (v, 3, -1, True)],
        "outer": [(b[:, 0], b[:, 1])],
        "powmh": [(p, -0.3), (x, 3), (p, abs(cells(*batch)))],
        "qr": [(tall,), (wide,), (wide, {"mode": "complete"})],
        "solve": sides,
        "solve_sylvester": [(a, cells(2, 2), b)],
        "solve_tridiagonal": [(shorter, v + 4, 2 * shorter, cells(n))],
        "solve_vector": [(a, v)],
        "svd": [(x,), (tall, {"full_matrices": False}), (wide,)],
        "tensordot": [(tall, b, {"axes": 1})],
        "vecdot": [(v, b[:, 0])],
        "vector_norm": [(v, {"axis": -1, "ord": k}) for k in (2, 0, 1, -1.5, np.inf, -np.inf)],
    }
    return {
        name: [(own[:-1], own[-1]) if type(own[-1]) is dict else (own, {}) for own in forms]
        for name, forms in listed.items()
    }


NAMES = sorted({*cw.linalg.__all__, "contract", "einsum"} - {"LinAlgError"})


def by_name(name):
    return getattr(cw.linalg, name, None) or getattr(cw, name)


def assert_like_the_kernel(name, args, options, dtype, roundings=100):
    got, wanted = exact(name, *args, **options), by_name(name)(*args, **options)
    assert type(got) is type(wanted)
    for x, y in zip(got, wanted, strict=True) if isinstance(got, tuple) else [(got, wanted)]:
        assert x.shape == y.shape
        assert x.dtype == (y.dtype if y.dtype.kind == "i" else np.promote_types(y.dtype, float))
        scale = np.max(abs(x), initial=1, where=np.isfinite(x))
        np.testing.assert_allclose(y, x, rtol=0, atol=roundings * np.finfo(dtype).eps * scale)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("name", NAMES)
def test_every_function_agrees_with_its_kernel(name, dtype):
    for args, options in calls(dtype, batch=(2,) if dtype == "float64" else ())[name]:
        assert_like_the_kernel(name, args, options, dtype)


@pytest.mark.parametrize(("n", "batch"), [(0, (2,)), (1, ()), (2, (0,))])
def test_empty_and_lone_cells(n, batch):
    for name, forms in calls("float32", n, batch).items():
        for args, options in forms:
            assert_like_the_kernel(name, args, options, "float32")


def test_the_table_has_every_operation():
    names = {name.removesuffix("_1d") for name in operations()}
    assert names == {*_operations.TABLE, *_operations.OF_ANY_VALUES}


def numerics_in(function, *args, **options):
    """The modules of others' numerics that a call runs.

    Compositions such as `cond` are traced, so code of the reference may run on stand-ins.
    """
    seen = set()

    def watch(frame, event, _):
        module = frame.f_globals["__name__"]
        if event != "call" or frame.f_code.co_name == "<module>":
            return
        if module.startswith("cellwise.reference"):
            seen.update([module] * any(type(x) is np.ndarray for x in frame.f_locals.values()))
        elif module.startswith(("cellwise.backends._cpu", "cellwise.fusion._cpu", "numpy.linalg")):
            seen.add(module)

    sys.setprofile(watch)
    try:
        function(*args, **options)
    finally:
        sys.setprofile(None)
    return seen


def test_no_numerics_of_the_core_the_reference_or_lapack_run(monkeypatch, new_plans):
    monkeypatch.setattr(type(NUMPY), "with_enough_stack", lambda _, run: run())  # On this thread.
    listed = calls("float64", 2, ())
    exact("funmh", [[1.0]], abs)  # Its imports would be seen.
    new_plans()
    for name in NAMES:
        args, options = listed[name][0]
        assert not numerics_in(exact, name, *args, digits=17, **options), name
    assert numerics_in(np.linalg.inv, np.eye(2))
    for backend in "cpu", "reference":
        with cw.backend(backend):
            assert numerics_in(cw.linalg.inv, np.eye(2))


def fractions(x):
    return np.vectorize(Fraction, [object])(x)


def rational_inverse(a):
    """Gauss and Jordan's elimination. Also returns the determinant."""
    n, det = len(a), 1
    rows = fractions(np.hstack([a, np.eye(n)]))
    for k in range(n):
        det, rows[k] = det * rows[k, k], rows[k] / rows[k, k]
        for i in {*range(n)} - {k}:
            rows[i] -= rows[i, k] * rows[k]
    return rows[:, n:], det


HILBERT = 1 / (1 + np.add.outer(np.arange(12), np.arange(12)))
GAUSSIAN = np.random.default_rng(1).normal(size=(3, 3))
GRADES = np.array([1e140, 1, 1e-140])


@pytest.mark.parametrize(
    "a",
    [HILBERT, 1e300 * GAUSSIAN, 1e-300 * GAUSSIAN, GAUSSIAN * np.outer(GRADES, GRADES[::-1])],
    ids=["hilbert", "huge", "tiny", "graded"],
)
def test_inverses_are_the_rounded_rational_ones(a):
    inverse, det = rational_inverse(a)
    assert_array_equal(exact("inv", a), inverse.astype(float))
    sign, size = exact("slogdet", a)
    assert sign == (1 if det > 0 else -1)
    assert size == pytest.approx(math.log(abs(det.numerator)) - math.log(det.denominator), 1e-12)
    if len(a) == 3:
        assert_array_equal(exact("pinv", a, rtol=0), inverse.astype(float))


def test_the_traced_compositions_agree_with_rational_arithmetic():
    a, (inverse, _) = fractions(GAUSSIAN), rational_inverse(GAUSSIAN)
    assert_array_equal(exact("matrix_power", GAUSSIAN, 5), (a @ a @ a @ a @ a).astype(float))
    assert_array_equal(exact("matrix_power", GAUSSIAN, -2), (inverse @ inverse).astype(float))
    assert exact("cond", GAUSSIAN, 1) == float(abs(a).sum(0).max() * abs(inverse).sum(0).max())
    assert exact("matrix_norm", GAUSSIAN, ord=-np.inf) == float(abs(a).sum(1).min())


def test_float64_is_visibly_wrong_on_the_hilbert_matrix():
    assert abs(cw.linalg.inv(HILBERT) / exact("inv", HILBERT) - 1).max() > 1e-4


def test_graded_eigenvalues_multiply_to_the_determinant():
    a = (GAUSSIAN @ GAUSSIAN.T) * np.outer(GRADES, GRADES)
    a = np.tril(a) + np.tril(a, -1).T
    values = exact("eigvalsh", a)
    assert float(np.prod(fractions(values)) / rational_inverse(a)[1]) == pytest.approx(1, 1e-15)
    assert_array_equal(exact("svdvals", a), values[::-1])
    assert_array_equal(exact("eigvals", a), values[::-1])


def test_an_exactly_singular_cell_fails_alone():
    a = np.array([2 * np.eye(3), [[3, 1, 7], [1, 5, 2], [4, 6, 9]]])  # Its multipliers are thirds.
    with pytest.raises(cw.LinAlgError, match=r"inv: 1 of 2 cells is singular") as caught:
        exact("inv", a)
    assert caught.value.failed.tolist() == [False, True]
    assert_array_equal(caught.value.result, [np.eye(3) / 2, np.full((3, 3), np.nan)])
    assert_array_equal(exact("inv", a, on_error="nan"), caught.value.result)
    assert_array_equal(exact("det", a), [8, 0])
    assert_array_equal(exact("cond", a), [1, np.inf])
    assert_array_equal(exact("matrix_rank", a, rtol=0), [3, 2])
    q, r = exact("qr", a[1])
    assert r[2, 2] == 0
    np.testing.assert_allclose(q.T @ q, np.eye(3), atol=1e-15)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("cholesky", [[[1, 0], [3, 9]]], {}),
        ("eigh", [np.eye(2)], {"b": -np.eye(2)}),
        ("logm", [[[1, 2], [2, 4]]], {}),
        ("logm", [np.diag([1, -1])], {}),
        ("logmh", [[[1, 0], [3, 9]]], {}),
        ("lstsq", [np.eye(2), [1, 1]], {"weights": [1, -1]}),
        ("lu_solve", [np.eye(2), [0, 0], [1, 1]], {}),
        ("powmh", [np.diag([1, 0]), -1], {}),
        ("solve_sylvester", [[[1, 2], [2, 1]], [[-3]], [[1], [1]]], {}),
        ("solve_tridiagonal", [[3], [1, 9], [3], [1, 1]], {}),
        ("sqrtm", [[[2, -1], [4, -2]]], {}),
        ("sqrtmh", [np.diag([1, -1e-10])], {}),
    ],
)
def test_cells_without_an_answer_fail(name, args, options):
    with pytest.raises(cw.LinAlgError, match=f"{name}: the matrix is"):
        exact(name, *args, **options)


@pytest.mark.parametrize("name", NAMES)
def test_nan_goes_where_the_kernels_put_it(name):
    args, options = calls("float64", 2, ())[name][0]
    for i, x in enumerate(args):
        if isinstance(x, np.ndarray) and x.dtype == float and x.size > 1:
            (spoilt := x.copy()).flat[1] = np.nan  # Some functions never read this one.
            assert_like_the_kernel(name, (*args[:i], spoilt, *args[i + 1 :]), options, "float64")


BASIS = np.array([[1, 2, 0, 1], [0, 1, 3, 0], [1, 2, 1, 1], [0, 0, 2, 1.0]])


def similar(triangle):
    return BASIS @ triangle @ np.linalg.inv(BASIS).round()


def test_defective_cells():
    step = np.eye(4, k=1)
    a, powers = similar(4 * np.eye(4) + step), [similar(np.eye(4, k=k)) for k in range(4)]
    values, vectors = exact("eig", a)
    assert abs(cw.linalg.eigvals(a) - 4).max() > 1e-6
    assert_array_equal(values, [4] * 4)
    assert_array_equal(vectors, np.tile(BASIS[:, :1] * math.sqrt(0.5), 4))
    assert_array_equal(exact("sqrtm", a), np.tensordot([2, 1 / 4, -1 / 64, 1 / 512], powers, 1))
    assert_array_equal(exact("expm", 6 * powers[1]), np.tensordot([1, 6, 18, 36], powers, 1))
    assert_array_equal(exact("logm", np.tensordot([1, 6, 18, 36], powers, 1)), 6 * powers[1])
    two_blocks = similar(np.diag([-1, -1, 4, 4]) + np.diag([1, 0, 1], 1)) + 0j
    root = np.diag([1j, 1j, 2, 2]) + np.diag([-0.5j, 0, 0.25], 1)
    assert_array_equal(exact("sqrtm", two_blocks), similar(root))


def test_repeated_values_have_orthonormal_vectors():
    a = np.ones((3, 3)) + np.eye(3)
    (w, v), (u, s, vh), (z, x) = exact("eigh", a), exact("svd", a), exact("eig", a)
    assert w.tolist() == s.tolist()[::-1] == z.tolist()[::-1] == [1, 1, 4]
    for rebuilt in v * w @ v.T, u * s @ vh, x * z @ x.T:
        np.testing.assert_allclose(rebuilt, a, 1e-15)
    assert_array_equal(
        exact("sqrtm", similar(np.diag([0, 4, 0, 9]))), similar(np.diag([0, 2, 0, 3]))
    )
    assert_array_equal(exact("nearest_rotation", np.zeros((3, 3))), np.eye(3))
    assert_array_equal(exact("eigvals", np.roll(np.eye(4), 1, 0)), [1, 1j, -1j, -1])


def test_cut_offs_are_those_of_the_given_dtype():
    for dtype, rank in ("float32", 1), ("float64", 2):
        assert exact("matrix_rank", np.diag([1, 1e-9]).astype(dtype)) == rank
    assert_array_equal(exact("sqrtmh", np.diag(np.float32([4, -1e-9]))), np.diag([2, 0]))
