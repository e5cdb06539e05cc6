import contextlib
import functools
import math
from collections.abc import Sized

import array_api_compat.numpy
import jax
import numpy as np
import pytest
import torch
from array_api_compat import array_namespace

import cellwise as cw
from cellwise._symbolic import Promotion, Untraceable, trace
from cellwise.frameworks._numpy import ADAPTER
from tests.support.libraries import LIBRARIES, to_library, to_numpy

NUMPY = Promotion(ADAPTER, ADAPTER.default_dtypes(None))


def standard(c, d, mask):
    xp = array_namespace(c, d)
    gated = xp.where(mask & (c > d), xp.clip(c, min=-0.5, max=d), xp.zeros_like(c))
    return gated + 2**d - c**2, cw.epilogues.gelu(c) * xp.astype(~mask, c.dtype) / xp.pi


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_standards_functions_are_traced_in_any_library(library):
    rng = np.random.default_rng(0)
    inputs = [*rng.uniform(-0.4, 2, size=(2, 9)), rng.random(9) < 0.5]
    c, *aux = [to_library(library, x) for x in inputs]
    assert "epilogue, fused" in str(cw.explain(cw.einsum, "i->i", c, epilogue=standard, aux=aux))
    got = cw.einsum("i->i", c, epilogue=standard, aux=aux)
    np.testing.assert_allclose([to_numpy(x) for x in got], standard(*inputs), rtol=1e-14)


def test_expressions_are_equal_only_if_they_compute_the_same():
    def scaled(alpha):
        return trace(lambda c: c * alpha, ["float32"], NUMPY)

    assert scaled(2.0) == scaled(2)
    assert len({scaled(math.nan), scaled(float("nan"))}) == 1
    assert scaled(0.0) != scaled(-0.0)
    assert scaled(2.0).nodes == scaled(3.0).nodes


@pytest.mark.parametrize(
    ("function", "dtypes"),
    [
        (lambda c: c * np.float64(2), ["float32"]),
        (lambda c: np.float32(2) * c, ["float32"]),
        (lambda c: c * 1j, ["float32"]),
        (lambda c: c / 2, ["int64"]),
        (lambda c: c * 0.5, ["int64"]),
        (lambda c: c**2.0, ["int64"]),
        (lambda c: np.exp(c), ["int64"]),
        (lambda c: c * (c > 0), ["float32"]),
        (lambda c: (c > 0) * 2, ["float32"]),
        (lambda c: np.where(c > 0, 1.0, 0), ["float32"]),
        (lambda c: np.clip(c, 0, None) + np.ones_like(c), ["float32"]),
        (lambda c: abs(c) + c.imag, ["complex64"]),
        (lambda c, d: c + d, ["float32", "int64"]),
        (lambda c, d: c + d, ["float32", "int8"]),
        (lambda c, d: np.logical_and(c, d), ["float32", "int8"]),
    ],
)
def test_dtypes_are_numpys(function, dtypes):
    expression = trace(function, dtypes, NUMPY)
    expected = function(*(np.ones(1, dtype) for dtype in dtypes)).dtype
    assert expression.nodes[expression.outputs[0]].dtype == expected.name


def in_place(c):
    c += 1
    return c


def swallowing(c):
    try:
        return c if c > 0 else -c
    except Exception:
        return c


def long(c):
    for _ in range(2000):
        c = c * c
    return c


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda c: max(c, 0), "branches on a value"),
        (lambda c: math.exp(c), "reads it in Python"),
        (lambda c: c - c.max(), r"attribute \.max"),
        (lambda c: np.sum(c), "calls sum"),
        (lambda c: np.add.reduce(c), "calls add.reduce"),
        (lambda c: np.add(c, 1, where=False), "passes where to add"),
        (lambda c: np.round(c, 2), "calls round with 2 arguments"),
        (lambda c: np.asarray(c), "converts a value"),
        (lambda c: c[::-1], "indexes"),
        (lambda c: c + np.ones(3), "pass it as aux"),
        (lambda c: np.ones(3) + c, "pass it as aux"),
        (lambda c: 1.0, "not computed from its arguments"),
        (lambda c: [c], "not computed from its arguments"),
        (lambda c: c.astype(np.int8) + 1000, "int8 can't hold"),
        (lambda c: c.astype(np.float16) * 2, "computes in float16"),
        (lambda: 0, "raised TypeError"),
        (in_place, "in place"),
        (swallowing, "branches on a value"),
        (long, "more than 1000 operations"),
    ],
)
def test_refusals_say_why(function, reason):
    with pytest.raises(Untraceable, match=reason):
        trace(function, ["float64"], NUMPY)


def catching(c):
    try:
        return divmod(c, 2)[0]  # A symbol has no such method, and so does not notice.
    except TypeError:
        return -c


def suppressing(c):
    with contextlib.suppress(TypeError):
        return divmod(c, 2)[1]
    return -c


def matching(c):
    match c:
        case np.ndarray():
            return c
    return -c


def by_type(c, sign=1):
    return c * sign if type(c) is np.ndarray else -c


dispatching = functools.singledispatch(lambda c: -c)
dispatching.register(np.ndarray, lambda c: c)


class ByType(torch.nn.Module):
    def forward(self, c):
        return c if type(c) is torch.Tensor else -c


@pytest.mark.parametrize(
    ("library", "epilogue"),
    [
        ("numpy", lambda c: c if isinstance(c, np.ndarray) else -c),
        ("numpy", lambda c: c if isinstance(c * 2, Sized) else -c),
        ("numpy", lambda c: c if c.__class__ is np.ndarray else -c),
        ("numpy", lambda c: c if array_api_compat.is_numpy_array(c) else -c),
        ("numpy", lambda c: c if "numpy" in array_namespace(c).__name__ else -c),
        ("numpy", lambda c: c if getattr(c, "__array_interface__", None) else -c),
        ("numpy", lambda c: by_type(c) + 1),
        ("numpy", functools.partial(by_type, sign=2)),
        *(("numpy", f) for f in (by_type, catching, suppressing, matching, dispatching)),
        ("torch", lambda c: c if torch.is_tensor(c) else -c),
        ("torch", lambda c: -c if hasattr(c, "astype") else c),
        ("torch", lambda c: c if array_api_compat.is_torch_namespace(array_namespace(c)) else -c),
        ("torch", ByType()),
        ("jax", lambda c: c if isinstance(c, jax.Array) else -c),
    ],
)
def test_a_function_that_tests_its_arguments_type_is_called_on_the_array(library, epilogue):
    x = to_library(library, [-1.5, 3.0])
    np.testing.assert_array_equal(cw.einsum("i->i", x, epilogue=epilogue), epilogue(x))
    assert "unfused, because" in cw.explain(cw.einsum, "i->i", x, epilogue=epilogue).reason


def test_a_type_test_is_found_behind_a_scalar_aux():
    assert cw.einsum("i->i", np.ones(1), epilogue=by_type, aux=[3]) == 3


def test_tests_of_other_things_leave_it_fused():
    def epilogue(c, alpha):
        with np.errstate(all="ignore"):
            scale = float(alpha) if isinstance(alpha, int) else alpha
            return cw.epilogues.elu(getattr(np, name)(c)) * scale

    x, name = np.ones(2), "tanh"
    assert "epilogue, fused" in str(cw.explain(cw.einsum, "i->i", x, epilogue=epilogue, aux=[2.0]))


def test_a_symbol_from_another_trace_is_refused():
    kept = []
    trace(lambda c: kept.append(c * 2) or c, ["float64"], NUMPY)
    with pytest.raises(Untraceable, match="another call"):
        trace(lambda c: c + kept[0], ["float64"], NUMPY)


@pytest.mark.parametrize(
    "epilogue",
    [
        lambda c, n: torch.where(c > 0, torch.tanh(c), torch.clamp(c, min=-0.5)),
        lambda c, n: torch.nn.functional.relu(c) * n + np.sqrt(2),
        lambda c, n: n / 2,
    ],
)
def test_torch_functions_are_fused(epilogue):
    x, n = torch.linspace(-1, 1, 7), torch.arange(7)
    assert "unfused" not in cw.explain(cw.einsum, "i->i", x, epilogue=epilogue, aux=[n]).reason
    torch.testing.assert_close(cw.einsum("i->i", x, epilogue=epilogue, aux=[n]), epilogue(x, n))


@torch.library.custom_op("cellwise_tests::tanh", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


@pytest.mark.parametrize(
    ("convert", "epilogue"),
    [
        (torch.asarray, lambda c, n: c * torch.equal(c, abs(c))),
        (torch.asarray, lambda c, n: torch.sign(c)),
        (torch.asarray, lambda c, n: torch.ops.cellwise_tests.tanh(c)),
        (torch.asarray, lambda c, n: torch.add(c, c, alpha=3)),
        (torch.asarray, lambda c, n: torch.sub(c, n, alpha=3)),
        (torch.asarray, lambda c, n: torch.div(c, 2, rounding_mode="floor")),
        (torch.asarray, lambda c, n: torch.round(c, decimals=1)),
        (torch.asarray, lambda c, n: (torch.neg(c, out=c), c)[1]),
        (torch.asarray, lambda c, n: (torch.nn.functional.relu(c, True), c)[1]),
        (np.asarray, lambda c, n: np.emath.sqrt(c)),
        (np.asarray, lambda c, n: np.emath.power(n, -1)),
        (np.asarray, lambda c, n: np.rint(n)),
        (np.asarray, lambda c, n: np.imag(n)),
        (np.asarray, lambda c, n: (c > 0) ** 2),
        (np.asarray, lambda c, n: np.round(c, decimals=1)),
        (np.asarray, lambda c, n: np.power(c, 2, dtype=np.float64)),
        (np.asarray, lambda c, n: np.clip(c, 0, 1, dtype=np.float64)),
        (np.asarray, lambda c, n: np.zeros_like(c, np.int8)),
        (np.asarray, lambda c, n: np.add(c, 1, out=c * 0, where=n > 0)),
        (jax.numpy.asarray, lambda c, n: c**0.5),
    ],
)
def test_false_friends_and_keywords_keep_their_meaning(convert, epilogue):
    c, n = np.array([-np.inf, -1.26, 2.57, np.nan], "float32"), np.array([-2, 1, 3, 4])
    with np.errstate(all="ignore"):
        expected = np.asarray(epilogue(convert(c.copy()), convert(n)))
    got = np.asarray(cw.einsum("i->i", convert(c), epilogue=epilogue, aux=[convert(n)]))
    np.testing.assert_allclose(got, expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("epilogue", "reason"),
    [
        (lambda c, n: np.add(c, n), "tensors that NumPy would convert"),
        (lambda c, n: np.sqrt(n), "tensors that NumPy would convert"),
        (lambda c, n: np.isnan(c), "tensors that NumPy would convert"),
        (lambda c, n: torch.full_like(c, 1j), "complex value"),
        (lambda c, n: torch.ones(3) * c, "pass it as aux"),
    ],
)
def test_refusals_on_tensors(epilogue, reason):
    told = cw.explain(cw.einsum, "i->i", torch.ones(3), epilogue=epilogue, aux=[torch.arange(3)])
    assert reason in told.reason
