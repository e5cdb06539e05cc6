"""`exact` of traced functions: its numbers, its nodes, its arguments and its refusals."""

import math
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import dask.array
import mpmath
import numpy as np
import pytest
import scipy.special
import torch
from numpy.testing import assert_allclose, assert_array_equal

import cellwise as cw
from cellwise._symbolic import polynomial
from cellwise._symbolic._graph import Graph
from cellwise._symbolic._typing import EVERY_FUNCTION
from cellwise.testing import exact
from cellwise.testing._exact import _complex, _evaluation, _nodes, _precision
from tests.fusion import agreement, tables
from tests.support.libraries import to_library

REALS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, np.inf, -np.inf, np.nan]
PARTS = [0.0, -0.0, 0.5, -2.0, 2.0]


def test_every_kind_of_node_has_a_rule():
    source = "".join(x.read_text() for x in Path(cw.__file__).parent.rglob("*.py"))
    kinds = {*re.findall(r'\b(?:Node|elementwise|__cellwise_node__)\(\s*"(\w+)"', source)}
    kinds |= {*re.findall(r'"(\w+)"', Graph.__doc__)}
    assert {"gather", "loop", "sigmoid", "argsort"} < kinds
    # One stands in a body until its loop is made, and the other only in graphs for the kernels.
    kinds -= {"variable", "tied"}
    assert kinds <= {*_nodes.RULES, *_evaluation.OWN_NODES, *EVERY_FUNCTION}
    for op, function in EVERY_FUNCTION.items():
        assert "real" not in function.kinds or op in (*_nodes.REAL_FUNCTIONS, *_nodes.RULES)
        assert "complex" not in function.kinds or op in _complex.FUNCTIONS
        assert {"bool", "integer"}.isdisjoint(function.kinds) or hasattr(np, op)


@pytest.mark.parametrize("op", EVERY_FUNCTION)
def test_elementwise_functions_have_numpys_special_values(op):
    own = getattr(np, op, None) or getattr(scipy.special, op.replace("sigmoid", "expit"))
    arity, kinds, _ = EVERY_FUNCTION[op]
    grids = {"real": REALS, "integer": np.int8([1, 2, 100]), "bool": [False, True]}
    grids["complex"] = [complex(a, b) for a in PARTS for b in PARTS][:: 4 if arity == 2 else 1]
    for kind in kinds:
        args = np.meshgrid(*[grids[kind]] * arity)
        got, wanted = exact(own, *args, digits=17), agreement.plainly(own, args)
        assert got.dtype == wanted.dtype
        assert_allclose(got, wanted, 1e-14)
        if kind == "real":
            assert_array_equal(np.signbit(got)[wanted == 0], np.signbit(wanted)[wanted == 0])


@pytest.mark.parametrize(
    "case", (tables.STANDARD + tables.LIKE_NUMPY + tables.WRITES + tables.FURTHER_NUMPY)[::5]
)
def test_array_code_means_what_it_does_in_numpy(case):
    function, names = agreement.function_of(case)
    args = [agreement.sample(name, (2,)) for name in names]
    got, wanted = exact(function, *args, digits=17), agreement.plainly(function, args)
    for x, y in zip(got, wanted, strict=True) if isinstance(got, tuple | list) else [(got, wanted)]:
        assert x.shape == np.shape(y)
        assert_allclose(x, y, 1e-6 if "float32" in case else 1e-11, 1e-13)


@pytest.mark.parametrize(
    ("function", "x", "wanted"),
    [
        (lambda x: (1 - np.cos(x)) / x**2, 1e-300, 0.5),
        (lambda x: (1 + x**4 - 1) / x**4, 1e-300, 1),
        (lambda x: np.log(1 + np.exp(-x)) * np.exp(x), 3000.0, 1),
        (lambda x: np.sqrt(x * x + 1) - x, 2.0**600, 2.0**-601),
        (lambda x: np.sqrt(np.sqrt(x) ** 2 - x), 2.0, 0),
        (lambda x: np.floor(1 / x * x) + (1 / x * x == 1), 49.0, 2),
        (lambda x: np.sum(x), [1e300, 1e-300, -1e300], 1e-300),
        (lambda x: np.sin(np.deg2rad(x)), [180, 30], [0, 0.5]),
        (lambda x: np.rad2deg(np.arccos(x)) - 60, 0.5, 0),
        (lambda x: (1 - np.tanh(x)) * np.exp(2 * x), 1000.0, 2),
        (lambda x: (1 + np.tanh(x + 0j)) * np.exp(-2 * x), -1000.0, 2),
        (lambda x: np.cosh(x) ** 2 - np.sinh(x) ** 2, 1000.0, 1),
        (lambda x: np.cos(1j * x) ** 2 + np.sin(1j * x) ** 2, 1000.0, 1),
        (lambda x: np.log(np.expm1(x) + 1), -2000.0, -2000),
        (lambda x: np.floor(np.log(2 - scipy.special.erfc(-x))), 40.0, -1605),
        (lambda x: np.floor(np.log(1 + scipy.special.erf(-x))), 40.0, -1605),
        (lambda x: (np.atan(2 * x**4) - np.atan(x**4)) * x**4, 1e300, 0.5),
        (lambda x: np.log(np.exp(1j * np.deg2rad(x))).imag, [180, 540, 900, -180], [np.pi] * 4),
        (np.sinc, 3.0, 0),
        (lambda x: cw.epilogues.gelu(x) - x * scipy.special.ndtr(x), -3.0, 0),
        (lambda x: polynomial(x, (1.0, -3.0, 3.0, -1.0)), 1 + 2.0**-30, 2.0**-90),
        (lambda x: (x / 3).astype("float32") - x / 3, 1.0, 0),
    ],
)
def test_it_is_right_where_float64_is_not(function, x, wanted):
    assert_array_equal(exact(function, x), wanted)
    assert not np.array_equal(agreement.plainly(function, [np.asarray(x)]), wanted)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.log(1 - scipy.special.expit(x)),
        lambda x: np.log(np.log(1 + np.exp(-x))),
        lambda x: np.log(1 - np.exp(-np.exp(-x))),
        lambda x: np.atanh(np.tanh(x)),
        lambda x: np.cosh(x) ** 2 - np.sinh(x) ** 2,
        lambda x: ((1 + 2 * np.exp(-x)) - (1 + np.exp(-x))) * np.exp(x),
        lambda x: 1 + np.exp(-x) > 1,
        lambda x: np.argmax(scipy.special.expit(x * np.array([0.1, 1e294]))),
        lambda x: np.where(scipy.special.expit(x) < 1, 1.0, 0.0),
    ],
)
def test_a_result_that_rests_on_a_term_lost_at_every_precision_is_refused(function):
    with pytest.raises(ArithmeticError, match="thousands of digits below"):
        exact(function, 1e6)


def test_a_term_is_lost_for_every_cell_that_shares_it():
    f = cw.fuse("x(), k() -> ()")(lambda x, k: x * ((1 + np.exp(-k)) - 1) * np.exp(k))
    with pytest.raises(ArithmeticError, match=r"batch index \(1,\)"):
        exact(f, np.array([0.0, 1.0]), 1e6)


def test_a_lost_term_that_does_not_matter_is_no_obstacle():
    def masked(x):
        p = scipy.special.softmax(x)
        return p, 1e300 * (1 - p[0]), np.sqrt(1 - np.tanh(x[1:]) ** 2), cw.epilogues.gelu(x)

    got = np.hstack(exact(masked, np.array([1e3, -1e9, -1e300])))
    assert got.tolist() == [1, 0, 0, 0, 0, 0, 1e3, 0, 0]


@pytest.mark.parametrize("name", [*_complex._PARTS, "erf", "erfc"])
def test_functions_that_are_put_together_from_parts_have_mpmaths_values(name):
    z = np.array([0.3 + 0.4j, -4.5 + 2j, 25 - 6j, -7 + 1e-30j, 1e-9 - 30j, 1e-20 + 1e-9j])
    for x in [z.real, z] if hasattr(np, name) else [z.real]:
        with mpmath.workprec(500):
            wanted = [complex(getattr(mpmath, name)(own)) for own in x.tolist()]
        assert_array_equal(
            exact(getattr(np if hasattr(np, name) else scipy.special, name), x), wanted
        )


def test_it_rounds_once():
    tiny, top = 5e-324, sys.float_info.max
    assert exact(lambda x: x + 2.0**-53 + tiny, 1.0) == 1 + 2.0**-52
    assert exact(lambda x: (x + 2.0**-53) / 3 * 3, 1.0) == 1  # A tie goes to the even one.
    halves = exact(lambda x, k: x * (k / 2 + 2.0**-80), tiny, np.array([-1.0, 1, 5]))
    assert halves.tolist() == [0, tiny, 3 * tiny]
    assert np.signbit(halves[0])
    assert exact(lambda x: x + np.array([2.0**969, 2.0**970]), top).tolist() == [top, np.inf]
    assert exact(lambda x: x * 1.0 - (x - 1), np.uint64([2**64 - 1])) == 1


def test_huge_numbers_take_no_huge_time():
    got = exact(lambda x: (np.sin(y := np.exp(x)), y % 3, np.exp(y), np.log(y)), 1e12)
    assert_array_equal(got, [np.nan, np.nan, np.inf, 1e12])


def logistic(x, steps):
    return cw.scan(lambda y, _: (4 * y * (1 - y), None), x, np.zeros((steps, 1)))[0]


def test_the_precision_rises_until_the_digits_are_confirmed(monkeypatch):
    with mpmath.workdps(600):  # Each step of this map loses a bit.
        wanted = float(mpmath.sin(2**1500 * mpmath.asin(mpmath.sqrt(0.3))) ** 2)
    assert exact(logistic, 0.3, 1500) == wanted
    monkeypatch.setattr(_precision, "_MOST_DOUBLINGS", 0)
    with pytest.raises(
        ArithmeticError, match=r"no two precisions .* agree on 40 digits of logistic"
    ):
        exact(logistic, 0.3, 300)


@pytest.mark.parametrize("library", ["numpy", "torch", "jax", "strict"])
def test_constants_are_not_narrowed_to_the_inputs_dtype(library):
    inner = cw.fuse("y()")(lambda y: y * y * 0.1)

    def function(x):
        xp = cw.array_namespace(x)
        return x * 0.1, x * xp.asarray([0.1], dtype=x.dtype), inner(x), cw.grad(inner, "y")(x) / 2

    assert_array_equal(exact(function, to_library(library, np.ones(2, "float32"))), 0.1)
    assert inner(np.float32([1])).dtype == "float32"


def test_arguments_as_users_have_them():
    a = np.array([[3, 1], [0, 2]])
    forms = [a.tolist(), a.astype(">f2"), a.T.copy().T, a.astype("uint8"), tuple(map(tuple, a))]
    forms += [torch.tensor(a).bfloat16(), torch.tensor(a * 1.0, requires_grad=True)]
    for x in *forms, dask.array.from_array(a):
        assert_array_equal(exact(cw.linalg.inv, x), [[1 / 3, -1 / 6], [0, 0.5]], strict=True)
    assert exact(lambda x, k, n: sum([x * (k / 3)] * n), [1.0], 0.1, 3) == 0.1
    assert exact(lambda x: x * np.array([0.1], x.dtype), np.float16([1])) == 0.1
    assert exact(lambda x: torch.nn.functional.relu(x).sum(dim=0), torch.ones(3)) == 3
    assert exact(np.sum, a, (0, 1)) == 6
    assert exact(np.concatenate, [np.ones(2), np.zeros(1)]).tolist() == [1, 1, 0]
    assert exact(lambda x: {"sign": [x > 0, None]}, 2) == {"sign": [True, None]}


def test_a_fused_function_broadcasts_and_fails_by_cells():
    @cw.fuse("a(2,2), table[n], i() -> x(2,2), found()")
    def function(a, table, i, scale=1):
        return cw.linalg.inv(a) * scale, table[i]

    a, table = np.array([np.eye(2), np.ones((2, 2))]), np.arange(2000.0)
    args = a[:, None], table, [1999, 2000, 5]
    got = exact(function, *args, scale=3, on_error="nan")
    assert_array_equal(got.found, [[1999, np.nan, 5], [np.nan] * 3])
    assert_array_equal(got.x[0, 2], 3 * np.eye(2))
    with pytest.raises(IndexError) as caught:
        exact(function, *args)
    assert_array_equal(caught.value.failed, np.isnan(got.found))


def test_a_native_function_is_its_reference():
    @cw.native("x() -> y()", "y = 0;")
    def function(x):
        return (x + 1) - 1

    assert exact(function, np.array([1e-30])) == 1e-30


def test_loops():
    def root(a):
        going, step = (lambda x: abs(x * x - a) > 1e-3), (lambda x: (x + a / x) / 2)
        return cw.while_loop(going, step, a, max_steps=5)

    wanted = [1, float(Fraction(577, 408))]
    assert exact(root, [1.0, 2.0]).tolist() == wanted
    assert_array_equal(exact(cw.fuse("a()")(root), [1, 2, 1e9], on_error="nan"), [*wanted, np.nan])
    with pytest.raises(cw.LinAlgError, match="still going"):
        exact(root, [1.0, 1e9], on_error="nan")
    sums = exact(lambda x: cw.scan(lambda c, y: (c + y, c + y), 0.0, x)[1], [[1e20], [1], [-1e20]])
    assert sums.tolist() == [[1e20], [1e20], [1]]


def test_derivatives_are_exact_at_ties_too():
    energy = cw.fuse("a(2,2)")(lambda a: np.log(cw.linalg.eigvalsh(a)).sum(-1))
    assert exact(cw.hessian(energy, "a"), 3 * np.eye(2))[1, 0].sum() == -1 / 9
    entry = cw.fuse("a(2,2)")(lambda a: cw.linalg.logmh(a)[..., 0, 0])
    curvature = exact(cw.hessian(entry, "a"), np.diag([1, 1 + (gap := 2.0**-20)]))[1, 0].sum()
    assert curvature == exact(lambda g: (np.log1p(g) - g) / g**2, gap)
    roots = cw.jacobian(cw.fuse("v(2)")(np.sqrt), "v")
    assert exact(roots, [0.0, 4.0]).tolist() == [[np.inf, 0], [0, 0.25]]
    product = cw.fuse("v(3)")(lambda v: cw.scan(lambda c, x: (c * x, None), 1.0, v, axis=-1)[0])
    assert exact(cw.grad(product, "v"), [2.0, 3, 5]).tolist() == [15, 10, 6]
    slope = cw.grad(cw.fuse("x()")(np.log10), "x")
    assert exact(lambda x: slope(x) * np.log(10 * x) - 1, 1.0) == 0


def test_a_batch_may_be_larger_than_a_fused_cell():
    x = np.arange(70_000).reshape(-1, 2)
    assert_array_equal(exact(lambda x: x - x.sum(1)[:, None], x), -x[:, ::-1])


def test_code_that_is_too_long_as_one_cell_gets_a_batch(monkeypatch):
    def marked(x):
        y = np.zeros_like(x)
        y[np.arange(len(x)), np.argmax(x, 1)] = 1
        return y

    monkeypatch.setattr("cellwise.fusion._tracer._recorder.MAX_NUMBERS", 200)
    x = np.random.default_rng(0).normal(size=(50, 3))
    assert_array_equal(exact(marked, x), marked(x))
    with pytest.raises(TypeError, match="too long"):
        exact(lambda x: marked(x).sum(0), x)


def test_threads_and_the_users_precision_are_left_alone():
    before = mpmath.mp.prec

    def job(digits):
        return exact(
            lambda x: np.sqrt(x * x + 1) - x, [2.0**70] * 20, digits=digits
        ), mpmath.mp.prec

    with ThreadPoolExecutor(3) as pool:
        for got, bits in pool.map(job, [17, 40, 1000] * 2):
            assert_array_equal(got, 2.0**-71)
            assert bits == before


@pytest.mark.parametrize(
    ("args", "options", "error", "message"),
    [
        (("inv", [[1]]), {"digits": 16}, ValueError, "digits must be from 17 to 1000, not 16"),
        (("inv", [[1]]), {"digits": 40.0}, TypeError, "digits must be an integer"),
        (("inv", [[1]]), {"on_error": "skip"}, ValueError, "on_error must be"),
        (("inv", [[1]]), {"out": np.ones((1, 1))}, TypeError, "takes no out="),
        (("invert", [[1]]), {}, ValueError, "'invert' is none of cho_solve, "),
        ((np.eye(2),), {}, TypeError, "must be a name or a function, not ndarray"),
        (("inv",), {}, TypeError, "needs at least one array"),
        (("inv", np.ones((2, 3))), {}, np.linalg.LinAlgError, r"^inv: x must be square.*3\)$"),
        (("inv", [["a"]]), {}, TypeError, "unsupported dtype"),
        ((math.exp, 1.0), {}, TypeError, "reads a value in Python"),
        (("inv", np.broadcast_to(1.0, (500, 500))), {}, ValueError, r"the limit is 1e\+08"),
        ((np.sin, np.broadcast_to(1.0, 10**10)), {}, ValueError, "the limit is 1,048,576"),
        (
            (cw.fuse("x()")(np.sin), np.broadcast_to(1.0, 10**10)),
            {},
            ValueError,
            "fewer or smaller",
        ),
    ],
)
def test_refusals(args, options, error, message):
    with pytest.raises(error, match=message):
        exact(*args, **options)


def test_without_mpmath_only_a_call_fails():
    code = "import sys; sys.modules['mpmath'] = None; import cellwise.testing as t; t.exact(abs, 1)"
    told = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert told.endswith(
        "ImportError: this part of cw.testing needs mpmath: install cellwise[testing]\n"
    )
