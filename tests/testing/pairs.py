"""Correct kernels, each beside a plain function that computes the same by another method."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
import scipy.special
import torch
from array_api_compat import array_namespace

import cellwise as cw
from cellwise.testing import strategies
from tests.support import libraries  # noqa: F401 (It gives JAX double precision.)
from tests.support.cells import definite

LIBRARIES = {"numpy": np, "torch": torch, "jax": jnp}
DEFINITE = {"a": [definite((8, n, n), "float64", n) for n in (1, 2, 3, 6)]}


class Pair(NamedTuple):
    signature: str
    reference: Any
    kernels: dict
    """By library. SciPy's take NumPy's arrays."""
    options: dict = {}  # noqa: RUF012

    def check(self, library, **options):
        xp, options = LIBRARIES.get(library, np), self.options | options
        cw.testing.check_function(
            self.kernels[library], self.reference, self.signature, xp=xp, **options
        )


def in_each(kernel, **others):
    return dict.fromkeys(LIBRARIES, kernel) | others


def own(name, **options):
    return lambda *x: getattr(array_namespace(*x).linalg, name)(*x, **options)


def symmetric(function):
    return lambda a: function(a + a.mT)


def softmax(x):
    xp = array_namespace(x)
    e = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True)


def log_sum_exp(x):
    xp = array_namespace(x)
    return xp.log(xp.sum(xp.exp(x), axis=-1))


def softplus(x):
    return array_namespace(x).log(1 + array_namespace(x).exp(x))


def layer_norm(x, gain):
    xp = array_namespace(x)
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return gain * centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)


def torch_layer_norm(x, gain):
    return torch.nn.functional.layer_norm(x, x.shape[-1:]) * gain


def attention(q, k, v):
    return softmax(q @ k.mT / q.shape[-1] ** 0.5) @ v


def gelu(x):
    return x * torch.erfc(-x / 2**0.5) / 2


def tanh_by_exp(x):
    """Near 0 it errs by eps, which is far more than eps times the result."""
    xp = array_namespace(x)
    return 1 - 2 / (xp.exp(2 * xp.clip(x, -40, 40)) + 1)


def versine(x):
    return 1 - array_namespace(x).cos(x)


def careful_versine(x):
    return 2 * array_namespace(x).sin(x / 2) ** 2


def logarithm(a):
    xp = array_namespace(a)
    values, vectors = xp.linalg.eigh(a)
    return (vectors * xp.log(values)[..., None, :]) @ vectors.mT


def energy(f, mu):
    xp = array_namespace(f)
    return mu * (xp.sum(f * f, axis=(-2, -1)) / 2 - xp.log(xp.linalg.det(f)))


def energy_by_values(f, mu):
    xp, values = array_namespace(f), cw.linalg.svdvals(f)
    return mu * xp.sum(values * values / 2 - xp.log(values), axis=-1)


def length(x):
    return array_namespace(x).sqrt(array_namespace(x).sum(x * x, axis=-1))


def _solve(a, b):
    return cw.linalg.solve(a, b)


PAIRS = {
    "inv": Pair(
        "a(n,n) -> x(n,n)", lambda a: cw.linalg.inv(a), in_each(own("inv"), scipy=scipy.linalg.inv)
    ),
    "solve": Pair(
        "a(n,n), b(n,k) -> x(n,k)", _solve, in_each(own("solve"), scipy=scipy.linalg.solve)
    ),
    "det": Pair(
        "a(n,n) -> d()", lambda a: cw.linalg.det(a), in_each(own("det"), scipy=scipy.linalg.det)
    ),
    "slogdet": Pair("a(n,n)", lambda a: cw.linalg.slogdet(a), in_each(own("slogdet"))),
    "cholesky": Pair(
        "a(n,n)",
        lambda a: cw.linalg.cholesky(a),
        in_each(own("cholesky"), scipy=lambda a: scipy.linalg.cholesky(a, lower=True)),
        {"inputs": {"a": strategies.positive_definite(condition=1e4)}},
    ),
    "eigh": Pair(
        "a(n,n) -> w(n), V(n,n)",
        symmetric(cw.linalg.eigh),
        in_each(symmetric(own("eigh")), scipy=symmetric(scipy.linalg.eigh)),
        {"free_signs": ["V"]},
    ),
    "eigvalsh": Pair(
        "a(n,n)",
        symmetric(cw.linalg.eigvalsh),
        in_each(symmetric(own("eigvalsh")), scipy=symmetric(scipy.linalg.eigvalsh)),
    ),
    "svd": Pair(
        "a(m,n) -> U(m,r), S(r), Vh(r,n)",
        lambda a: cw.linalg.svd(a, full_matrices=False),
        in_each(
            own("svd", full_matrices=False),
            scipy=lambda a: scipy.linalg.svd(a, full_matrices=False, lapack_driver="gesvd"),
        ),
        {"free_signs": [("U", "Vh")]},
    ),
    "qr": Pair(
        "a(m,n) -> Q(m,r), R(r,n)",
        lambda a: cw.linalg.qr(a),
        in_each(own("qr"), scipy=lambda a: scipy.linalg.qr(a, mode="economic")),
        {"free_signs": [("Q", "R")]},
    ),
    "expm": Pair(
        "a(n,n)",
        lambda a: cw.linalg.expm(a),
        {
            "scipy": scipy.linalg.expm,
            "torch": torch.linalg.matrix_exp,
            "jax": jax.scipy.linalg.expm,
        },
    ),
    "logarithm": Pair("a(n,n)", logarithm, in_each(cw.linalg.logmh), {"inputs": DEFINITE}),
    "energy": Pair("f(3,3), mu() -> e()", energy, in_each(energy_by_values)),
    "softmax": Pair(
        "x(n) -> p(n)",
        softmax,
        {
            "scipy": lambda x: scipy.special.softmax(x, axis=-1),
            "torch": lambda x: torch.softmax(x, -1),
            "jax": jax.nn.softmax,
        },
    ),
    "logsumexp": Pair(
        "x(n) -> y()",
        log_sum_exp,
        {
            "numpy": lambda x: np.logaddexp.reduce(x, axis=-1),
            "scipy": lambda x: scipy.special.logsumexp(x, axis=-1),
            "torch": lambda x: torch.logsumexp(x, -1),
            "jax": lambda x: jax.nn.logsumexp(x, axis=-1),
        },
    ),
    "softplus": Pair(
        "x()",
        softplus,
        {
            "numpy": lambda x: np.logaddexp(x, 0),
            "torch": lambda x: torch.nn.functional.softplus(x, threshold=40),
            "jax": jax.nn.softplus,
        },
    ),
    "layer norm": Pair("x(n), gain[n] -> y(n)", layer_norm, {"torch": torch_layer_norm}),
    "attention": Pair(
        "q(m,d), k(n,d), v(n,d)",
        attention,
        {"torch": torch.nn.functional.scaled_dot_product_attention},
    ),
    "gelu": Pair("x(n)", gelu, {"torch": torch.nn.functional.gelu}),
    "tanh": Pair("x()", lambda x: array_namespace(x).tanh(x), in_each(tanh_by_exp)),
    "last maximum": Pair(
        "x(n)",
        lambda x: x.argmax(-1),
        {"numpy": lambda x: x.shape[-1] - 1 - x[..., ::-1].argmax(-1)},
    ),
    "versine": Pair("x()", versine, in_each(careful_versine)),
    "length": Pair("x(n)", length, in_each(own("vector_norm", axis=-1))),
    "sort": Pair(
        "x(n)",
        lambda x: -array_namespace(x).flip(array_namespace(x).sort(-x), axis=-1),
        in_each(lambda x: array_namespace(x).sort(x)),
    ),
    "argmax": Pair(
        "x(n) -> largest(), place():index",
        lambda x: (array_namespace(x).max(x, axis=-1), array_namespace(x).argmax(x, axis=-1)),
        {"torch": lambda x: torch.max(x, -1)},
    ),
    "cross": Pair("a(3), b(3)", lambda a, b: cw.linalg.cross(a, b), in_each(own("cross"))),
}
