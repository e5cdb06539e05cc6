"""Smooth functions have their derivatives where eigenvalues or singular values repeat."""

import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.fusion.differences import slope

pytestmark = pytest.mark.usefixtures("interpreted")

RNG = np.random.default_rng(0)
WEIGHTS, (LEFT, RIGHT) = RNG.normal(size=(3, 3)), np.linalg.qr(RNG.normal(size=(2, 3, 3)))[0]


def weighed(x):
    return (x * np.asarray(WEIGHTS, x.dtype)).sum((-2, -1))


def by_hand(f):
    def function(a):
        values, vectors = np.linalg.eigh((a + a.mT) / 2)
        return weighed((vectors * f(values)[..., None, :]) @ vectors.mT)

    return function


def from_two_calls(a):
    values, vectors = np.linalg.eigvalsh((a + a.mT) / 2), np.linalg.eigh((a + a.mT) / 2)[1]
    return weighed((vectors * np.log(values)[..., None, :]) @ vectors.mT)


def carried(a):
    def step(carry, matrix):
        return tuple(np.linalg.eigh(matrix)), None

    values, vectors = cw.scan(step, (0.0, 0.0), (a + a.mT)[..., None, :, :], axis=-3)[0]
    return weighed((vectors * np.log(values)[..., None, :]) @ vectors.mT)


def top_vector(a):
    v = np.linalg.eigh((a + a.mT) / 2)[1][..., -1:]
    return weighed(v * v.mT)


def snow(a):
    u, s, vh = np.linalg.svd(a)
    kept = np.clip(s, 1 - 2.5e-2, 1 + 7.5e-3)
    volume = kept.prod(-1)
    hardening = np.exp(10 * (1 - s.prod(-1) / volume))[..., None, None]
    elastic = (u * kept[..., None, :]) @ vh
    pressure = (volume * (volume - 1))[..., None, None] * np.eye(3, dtype=a.dtype)
    return weighed(hardening * (3 * (elastic - u @ vh) @ elastic.mT + pressure))


def ogden(a):
    return (np.linalg.svdvals(a) ** 2.5).sum(-1)


def symmetric(*values):
    return LEFT * values @ LEFT.T


SYMMETRIC = [
    np.eye(3),
    symmetric(1, 1, 1),
    symmetric(2, 2, 5),
    np.diag([0.5, 3, 3]),
    symmetric(1, 1 + 1e-9, 1.0003),
]
SMALL = [*(k * np.eye(3) for k in (0, 0.1, 1e-3, 1e-8)), LEFT @ LEFT.T - np.eye(3), 1e-6 * WEIGHTS]
GENERAL = [
    1.05 * np.eye(3),
    1.2 * RIGHT,
    np.eye(3),
    LEFT,
    LEFT * [1.002, 1.002, 0.99] @ RIGHT,
    LEFT * [1.1, 0.9, 0.9] @ RIGHT,
]
SMOOTH = {
    "log": (by_hand(np.log), SYMMETRIC),
    "exp": (by_hand(np.exp), [*SYMMETRIC, *SMALL, symmetric(0, 0, 1), symmetric(0.01, 0.01, 1)]),
    "sqrt": (by_hand(np.sqrt), SYMMETRIC),
    "cube": (by_hand(lambda x: x**3), [*SYMMETRIC, symmetric(-2, -2, 1)]),
    "apart": (from_two_calls, SYMMETRIC),
    "carried": (carried, SYMMETRIC),
    "top": (top_vector, [np.diag([1, small, small]) for small in (0, 1e-12, 1e-4, 0.5)]),
    "snow": (snow, GENERAL),
    "ogden": (ogden, GENERAL),
}


def differences(function, a):
    units = np.eye(9).reshape(9, 3, 3)
    return slope(lambda t: function(a[:, None] + t * units), 2e-4)


def assert_near(got, wanted, tolerance):
    errors, sizes = (
        abs(x).reshape(len(x), -1).max(1) for x in (got.reshape(wanted.shape) - wanted, wanted)
    )
    assert (errors <= tolerance * np.maximum(sizes, 1e-3)).all(), errors / sizes


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-6), ("float32", 1e-3)])
def test_first_derivatives(name, dtype, tolerance):
    fused, a = cw.fuse("a(3,3)")(SMOOTH[name][0]), np.array(SMOOTH[name][1])
    wanted, given = differences(fused, a), a.astype(dtype)
    assert_near(gradient := cw.grad(fused, "a")(given), wanted, tolerance)
    assert gradient.dtype == dtype
    assert_near(fused.vjp(given)[1](1)[0], wanted, tolerance)
    units = np.eye(9, dtype=dtype).reshape(9, 3, 3)
    assert_near(fused.jvp([np.repeat(given[:, None], 9, 1)], [units])[1], wanted, tolerance)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_hessians(name, dtype):
    fused, a = cw.fuse("a(3,3)")(SMOOTH[name][0]), np.array(SMOOTH[name][1], dtype)
    units = np.eye(9).reshape(9, 1, 3, 3)
    wanted = slope(
        lambda t: differences(fused, (a[:, None, None] + t * units).reshape(-1, 3, 3)), 2e-4
    )
    assert_near(cw.hessian(fused, "a")(a), wanted.reshape(len(a), 81), 1e-4)


@pytest.mark.parametrize("gap", 10.0 ** -np.arange(2, 16))
def test_no_gap_is_worse_than_a_tie(gap):
    fused, a = cw.fuse("a(3,3)")(by_hand(np.log)), symmetric(1, 1 + gap, 1 + 2.5 * gap)[None]
    wanted = differences(fused, a)
    assert_near(cw.grad(fused, "a")(a), wanted, 1e-6)
    assert_near(cw.grad(fused, "a")(a.astype("float32")), wanted, 1e-3)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_scale_does_not_matter(scale):
    gradient, a = cw.grad(cw.fuse("a(3,3)")(by_hand(np.log)), "a"), np.array(SYMMETRIC)
    assert_near(gradient(a * scale) * scale, gradient(a), 1e-4)


def along(t):
    xp = cw.array_namespace(t)
    a = xp.eye(2, dtype=t.dtype) + t[..., None, None] * xp.asarray(
        [[0.0, 1], [1, 0]], dtype=t.dtype
    )
    return xp.sum(xp.log(xp.linalg.eigvalsh(a)), axis=-1)


def test_each_framework_gets_the_second_derivative_of_a_sum_of_eigenvalues():
    fused = cw.fuse("t()")(along)
    got = [
        cw.hessian(fused, "t")(np.zeros(())),
        jax.hessian(fused)(jax.numpy.zeros(())),
        torch.func.hessian(fused)(torch.zeros((), dtype=torch.float64)),
        torch.autograd.functional.hessian(fused, torch.zeros((), dtype=torch.float64)),
    ]
    np.testing.assert_allclose([*map(float, got)], -2, 1e-6)


def test_higher_derivatives_are_right_or_nan():
    derivative, t = cw.fuse("t()")(along), np.array([0, 1e-6, 0.3])
    for _ in range(4):
        derivative = cw.grad(derivative, "t")
    wanted = -6 / (1 + t) ** 4 - 6 / (1 - t) ** 4
    np.testing.assert_allclose(derivative(t), [np.nan, np.nan, wanted[2]], 1e-9)


def test_a_cell_beside_a_tie_keeps_its_bits():
    gradient = cw.grad(cw.fuse("a(3,3)")(snow), "a")
    a = (np.eye(3) + 0.01 * np.random.default_rng(0).normal(size=(5, 3, 3))).astype("float32")
    beside = gradient(np.concatenate([a, np.eye(3, dtype="float32")[None]]))
    np.testing.assert_array_equal(beside[:5], gradient(a))


@pytest.mark.parametrize("small", 10.0 ** -np.arange(1, 18))
def test_a_tie_of_small_values_is_right_or_nan_for_functions_of_either_scale(small):
    a = np.diag([small, small, 1])
    for name in ("exp", "log")[: 1 + (small > 1e-14)]:
        own = torch.tensor(a)
        exact = {"exp": cw.linalg.expmh, "log": cw.linalg.logmh}[name]

        def loss(a, exact=exact):
            return (exact((a + a.mT) / 2) * torch.tensor(WEIGHTS)).sum()

        fused = cw.fuse("a(3,3)")(by_hand(getattr(np, name)))
        for ours, theirs, least in (
            (cw.grad, torch.func.grad, 1e-9),
            (cw.hessian, torch.func.hessian, 1e-3),
        ):
            got = ours(fused, "a")(a)
            if small >= least or not np.isnan(got).any():
                assert_near(got, theirs(loss)(own).numpy().reshape(1, -1), 5e-3)


@pytest.mark.parametrize("scale", [1e-3, 1e-9, 1e-12])
def test_small_values_that_do_not_tie_keep_the_derivative_of_their_own_scale(scale):
    gradient, a = cw.grad(cw.fuse("a(3,3)")(by_hand(abs)), "a"), symmetric(-1, 0.5, 2)[None]
    assert_near(gradient(a * scale), gradient(a), 1e-12)


def unfused_gradient(function, a, seed):
    given = torch.tensor(a, requires_grad=True)
    return torch.autograd.grad(function(given), given, torch.tensor(seed))[0].numpy()


def test_beside_a_tie_the_gradient_is_for_the_sign_that_the_function_has_seen():
    """Rounding decides the sign of this vector, and float64 would often choose the other."""

    def doubled(a):
        return 2 * cw.linalg.eigh(a)[1][..., 0]

    normal = np.array([1, -1, 0]) + 1e-7 * np.random.default_rng(0).normal(size=(200, 3))
    a = (3 * np.eye(3) - normal[:, :, None] * normal[:, None]).astype("float32")
    seed = np.tile(WEIGHTS[0], (200, 1))
    assert_near(
        cw.fuse("a(3,3)")(doubled).vjp(a)[1](seed)[0], unfused_gradient(doubled, a, seed), 1e-4
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_vectors_that_are_returned_have_the_rule_of_unfused_calls(dtype):
    f = cw.fuse("a(3,3)")(lambda a: (np.linalg.eigh(a)[1].mT, by_hand(np.log)(a)))
    a = np.array([np.diag([1, 2, 2]), np.eye(3)], dtype)
    seed, pullback = np.tile(WEIGHTS, (2, 1, 1)), f.vjp(a)[1]
    of_vectors = unfused_gradient(lambda a: cw.linalg.eigh(a)[1].mT, a, seed)
    of_logarithm = differences(by_hand(np.log), a.astype(float)).reshape(2, 3, 3)
    assert_near(pullback(seed, 1)[0], of_vectors + of_logarithm, 1e-5)


def test_complex_and_tall_cells():
    unitary = np.linalg.qr(RNG.normal(size=(4, 4)) + 1j * RNG.normal(size=(4, 4)))[0]

    @cw.fuse("a(4,2)")
    def function(a):
        u, s, vh = np.linalg.svd(a, full_matrices=False)
        return ((u * np.sinh(s)[..., None, :]) @ vh * unitary[:, 2:]).real.sum((-2, -1))

    for a in unitary[:, :2], unitary[:, :2] * [1, 0], np.zeros((4, 2), complex):
        change = unitary[:2].T + 0.5
        wanted = slope(lambda t, a=a, change=change: function(a + t * change))
        np.testing.assert_allclose(np.vdot(cw.grad(function, "a")(a), change).real, wanted, 1e-6)
