"""The vector forms of libm's functions, against the bounds that simd/math.hpp states."""

import mpmath
import numpy as np
import pytest
import scipy.special

import cellwise as cw

BOUNDS = {
    **dict.fromkeys(("cbrt", "log", "pow"), 1),
    **dict.fromkeys(("acos", "cosh", "erf", "exp"), 1.5),
    **dict.fromkeys(("acosh", "asinh", "atan", "atan2", "atanh", "sinh"), 2),
    **dict.fromkeys(("log1p", "log2", "log10"), 2),
    **dict.fromkeys(("asin", "cos", "expm1", "sin"), 2.5),
    **dict.fromkeys(("erfc", "tan", "tanh"), 3),
}
BINARY = ("atan2", "pow")
COUNT = 400  # Of arguments from each range.

pytestmark = [
    pytest.mark.parametrize("dtype", ["float32", "float64"]),
    pytest.mark.filterwarnings("ignore:.* encountered in"),
]


@cw.native(
    f"x(), y() -> value({len(BOUNDS)})",
    "".join(
        f"value[{i}] = {name}({'x, y' if name in BINARY else 'x'});"
        for i, name in enumerate(BOUNDS)
    ),
)
def every_function(x, y): ...


def vector_form(name, *args):
    return every_function(args[0], args[-1])[:, list(BOUNDS).index(name)]


def true_value(name, *args):
    if name not in ("erf", "erfc"):
        return getattr(np, name)(*(x.astype(np.longdouble) for x in args))
    x = args[0].astype(np.float64)
    value = getattr(scipy.special, name)(x).astype(np.longdouble)
    hard = (abs(x) > 1e-30) & (abs(x) < 28) if name == "erfc" else (x != 0) & (abs(x) < 7)
    with mpmath.workdps(25):
        value[hard] = [np.longdouble(str(getattr(mpmath, name)(float(v)))) for v in x[hard]]
    return value


def special_values(info):
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 2, 2.5]
    sizes += [3, 2 / info.eps - 1, 2 / info.eps, info.max / 1.5, info.max, np.inf, np.nan]
    return np.concatenate([sizes, np.negative(sizes)])


def arguments(name, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    overflow, special = float(np.log(info.max)), special_values(info)

    def between(low, high, count=COUNT):
        return rng.uniform(low, high, count)

    def signed(*ranges):
        return np.concatenate(ranges) * rng.choice([-1, 1], len(ranges) * COUNT)

    scales = 2 ** between(info.minexp - info.nmant, info.maxexp)
    near_one = 1 + signed(2 ** between(-info.nmant, 0))
    if name == "pow":
        # Near √2 the series of the logarithm is at its worst, and the exponent may be large.
        x = np.concatenate([scales, near_one, between(0.5, 2), between(1.39, 1.43)])
        y = between(-1.2 * overflow, 1.05 * overflow, len(x)) / np.log(x)
        x, y = np.append(x, between(-10, 10)), np.append(y, between(-30, 30).round())
    elif name == "atan2":
        x = signed(scales, scales, between(0, 2))
        y = signed(rng.permutation(scales), scales * between(0, 3), between(0, 2))
    else:
        ranges = [between(0, high) for high in (1, 2, 7, 30, 1.2 * overflow)]
        quarters = np.pi / 2 * between(0, 4000 if dtype == "float32" else 700_000).round()
        x = signed(*ranges, scales, near_one, quarters, overflow + between(-1, 1))
        return [np.append(x, special).astype(dtype)]
    pairs = np.meshgrid(special, special)
    return [np.append(v, more).astype(dtype) for v, more in zip((x, y), pairs, strict=True)]


def test_the_snippet_runs_on_packs(isa, dtype):
    x = np.ones(3, dtype)
    assert "lanes: one cell in each" in cw.explain(every_function, x, x).details


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a wider type")
@pytest.mark.parametrize("name", BOUNDS)
def test_errors_and_special_values(isa, name, dtype):
    args, info = arguments(name, dtype), np.finfo(dtype)
    got, true = vector_form(name, *args), true_value(name, *args)
    rounded = true.astype(dtype)
    exact, signed = ~np.isfinite(rounded) | (true == 0), ~np.isnan(rounded)
    np.testing.assert_array_equal(got[exact], rounded[exact])
    np.testing.assert_array_equal(np.signbit(got[signed]), np.signbit(rounded[signed]))
    exponent = np.maximum(np.frexp(true)[1] - 1, info.minexp)
    assert np.ldexp(abs(got - true), info.nmant - exponent)[~exact].max() <= BOUNDS[name]


@pytest.mark.parametrize("name", ["log", "sin", "pow", "atan2"])
def test_a_lane_does_not_depend_on_its_neighbours(isa, name, dtype):
    args = arguments(name, dtype)
    order = np.random.default_rng(1).permutation(len(args[0]))
    shuffled = vector_form(name, *(x[order] for x in args))
    np.testing.assert_array_equal(shuffled, vector_form(name, *args)[order])


def test_results_that_can_be_represented_are_exact(isa, dtype):
    info = np.finfo(dtype)
    limit = 2 ** (info.nmant + 1)

    def assert_exact(name, cases):
        *args, expected = (np.array(column, dtype) for column in zip(*cases, strict=True))
        np.testing.assert_array_equal(vector_form(name, *args), expected, name)

    twos = range(info.minexp - info.nmant, info.maxexp)
    assert_exact("log2", [(2.0**k, k) for k in twos])
    assert_exact("log10", [(10.0**k, k) for k in range(23) if 5**k < limit])
    assert_exact("cbrt", [(k**3, k) for k in range(-256, 257)])
    assert_exact("pow", [(2, k, 2.0**k) for k in twos])
    assert_exact("pow", [(k * k, 0.5, k) for k in range(1000)])
    assert_exact("pow", [(x, 1, x) for x in arguments("exp", dtype)[0]])
    powers = [(b, k, b**k) for b in range(-99, 100) for k in range(34) if abs(b) ** k < limit]
    assert_exact("pow", powers)
