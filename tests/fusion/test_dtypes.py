"""Every dtype, special values, and promotion as each library has it."""

import itertools

import numpy as np
import pytest

import cellwise as cw
from cellwise._symbolic._typing import COMPLEX, FUNCTIONS, KINDS
from tests.fusion import tables
from tests.fusion.agreement import SPECIAL, agree, cases, sample
from tests.support.libraries import INTEGERS

pytestmark = pytest.mark.usefixtures("interpreted")

FLOATING = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
REFUSED = {"bool": ("bitwise_left_shift", "bitwise_right_shift")}
REFUSED |= dict.fromkeys(("float16", "bfloat16"), ("nextafter",))


@pytest.mark.parametrize("host", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATING])
def test_every_elementwise_function(host, dtype):
    is_complex, tested = KINDS[dtype] == COMPLEX, 0
    for name, function in FUNCTIONS.items():
        is_refused = name in REFUSED.get(dtype, ()) or (
            is_complex and COMPLEX not in function.kinds
        )
        if not is_refused:
            operand = "xp.where(s == 0, 1, s)" if name == "reciprocal" and "int" in dtype else "s"
            case = f"xp.{name}({operand}{', t' * (function.arity - 1)})"
            tested += agree(case, host, (300,), dtype, special=not is_complex)
    assert tested > 10


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_at_their_limits(dtype):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.min + 1, 1, 3, limits.max - 1, limits.max], dtype)
    w = np.random.default_rng(0).choice(edges, (50, 5))
    case = (
        "w + w[:, ::-1], w * w, -w, abs(w), w // w[:, :1], w % 3, w >> 1, w < w[:, :1], w.sum(1), "
        "w.prod(1), w.cumsum(1), w.max(1), w.argmin(1), np.sort(w), w.argsort(kind='stable'), "
        "w.astype(np.float32), w.astype(np.int16), np.diff(w), np.vecdot(w, w), np.clip(w, -1, 200)"
    )
    assert agree(case, w=w)


@pytest.mark.parametrize("host", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float64"])
def test_reductions_and_moves_on_special_values(host, dtype):
    for case in tables.STANDARD[: tables.STANDARD.index("r @ a")]:
        # The edges of a search must be sorted, and bools cannot be clipped.
        invalid = {"bool": ("search", "clip"), "uint8": ("search",)}.get(dtype, ())
        if not any(x in case for x in invalid):
            agree(case, host, (40,), dtype, special=True)


def test_numpys_other_functions_on_special_values():
    for case in itertools.takewhile(lambda x: "swapaxes" not in x, tables.LIKE_NUMPY):
        assert agree(case, batch=(200,), special=True)


def test_zeros_keep_their_signs():
    def function(x):
        z = np.zeros(x.shape, complex)
        z.real, z.imag = x, x[..., ::-1]
        return -x, abs(x), x * 1, np.sqrt(x), np.round(x), np.trunc(x), x % 2, z.real, z.imag

    x = np.array([[a, b] for a in SPECIAL for b in SPECIAL])
    for backend in ("cpu", "library"):
        with cw.backend(backend), np.errstate(all="ignore"):
            for got, wanted in zip(cw.fuse("x(2)")(function)(x), function(x), strict=True):
                np.testing.assert_array_equal(got, wanted)
                assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all()


@pytest.mark.parametrize("n", [*range(1, 21), 33, 65])
def test_sorting_networks_with_ties_and_nan(n):
    def function(x):
        order = np.argsort(x, stable=True)
        return np.sort(x), order, np.take_along_axis(x, order[..., ::-1], -1), x.argmax(-1)

    rng = np.random.default_rng(n)
    # By the 0-1 principle, a network that sorts all rows of two values sorts any.
    bits = np.arange(2**n)[:, None] >> np.arange(n) & 1 if n < 15 else rng.random((9999, n)) < 0.5
    x = np.concatenate([bits, rng.choice(SPECIAL, (500, n)), rng.normal(size=(500, n))])
    for got, wanted in zip(cw.fuse("x(n)")(function)(x), function(x), strict=True):
        np.testing.assert_array_equal(got, wanted)


DTYPES = ["bool", "uint8", "int64", "float16", "float32", "float64"]
WITH_CONSTANTS = cases("""
    v * 2, v * 0.1, v * True, v / 2, v**2, v**0.5, 2**v, v < 0.1, xp.where(m, v, 0.1)
    v * np.float64(0.1), np.float32(2) * v, v + np.int64(1); xp.sum(v, axis=-1), xp.sin(v)
""")
WITH_A_NUMBER = cases("""
    v * s, v * (s * 2), v * s**2, v < s, xp.where(m, v, s), v * ((s != 0) + (s != 0))
    v * np.sqrt(s); v * xp.asarray(s); xp.full_like(v, s); v * xp.broadcast_to(xp.asarray(s), (3,))
""")


@pytest.mark.parametrize("host", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_promotion(host, dtype):
    v = sample("v", (4,), dtype)
    for case in WITH_CONSTANTS:
        assert agree(case, host, v=v)
    for other in DTYPES:
        case = "v * s, xp.multiply(v, s), xp.where(m, v, s), v * t[..., None]"
        assert agree(case, host, v=v, s=sample("s", (), other), t=sample("t", (4,), other))
    for number in (True, 3, 0.1):
        for case in WITH_A_NUMBER:
            assert agree(case, host, v=v, s=number)


@pytest.mark.parametrize("host", ["jax", "jax32"])
def test_weak_types(host):
    v = sample("v", (4,), "float16")
    case = "v * s, v * jnp.sin(s), v * jnp.sin(j), v * (j * 0.5), v * (j / 2), v * jnp.asarray(s)"
    assert agree(case, host, v=v, s=0.1)
    assert agree(case, host, v=v, s=sample("s", (), "float32"))


def test_a_number_keeps_its_precision_beside_a_library_whose_default_is_single():
    for case in cases("""
        v * np.sqrt(s); xp.full(v.shape, s, dtype=v.dtype); cw.linalg.powmh(p, s)
        xp.asarray([s, 0.1, 0.7], dtype=v.dtype) * v; y = v * 1 | y[:, 0] = s | y
    """):
        assert agree(case, "torch", s=0.1)
    assert agree("v * s / s", "torch", dtype="float16", s=1e-4)
    for host in ("numpy", "torch"):
        case = "cw.linalg.powmh(p, s), cw.linalg.pinv(p, rtol=s)"
        assert agree(case, host, dtype="float32", s=0.1)


def test_a_whole_number_that_does_not_fit_is_not_wrapped():
    fused = cw.fuse("x(), n()")(lambda x, n: (x < n, x + n % 100))
    assert [x.tolist() for x in fused(np.ones(1, "int8"), 256)] == [[True], [57]]
    with pytest.raises(OverflowError):
        cw.fuse("x(), n()")(lambda x, n: x + n)(np.ones(1, "int8"), 256)
