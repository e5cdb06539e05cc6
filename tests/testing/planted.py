"""Kernels with one fault each beside their plain functions, and a quick way to check them."""

import functools
import textwrap

import numpy as np
import pytest

import cellwise as cw
from cellwise.testing import check_function
from tests.testing import faults, pairs

linalg = cw.linalg
quick = functools.partial(check_function, xp=np, sizes=[3], dtypes=["float64"])
SQUARE, SYSTEM = "a(n,n) -> x(n,n)", "a(n,n), b(n,k) -> x(n,k)"


def failure(*arguments, **options):
    with pytest.raises(AssertionError) as caught:
        quick(*arguments, **options)
    return str(caught.value)


def pasted(message, **names):
    """The names that the message's code defines."""
    exec(textwrap.dedent(message.partition("\n\n")[2]), names)
    return names


def twice(x):
    return 2 * x


def norm(x):
    return np.linalg.vector_norm(x, axis=-1)


def in_whole_blocks(x):
    y = np.zeros_like(x)
    end = len(x) if len(x) < 256 else len(x) // 256 * 256
    y[:end] = 2 * x[:end]
    return y


def with_a_short_index(x):
    return 2 * x[np.arange(len(x)) % 1024]


def with_a_shared_first(a, b):
    """It takes the batch from its first input."""
    return (a * b)[..., :1, :] if a.ndim < b.ndim else a * b


def unshifted_softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def one_pass_variance(x):
    return (x * x).mean(-1) - x.mean(-1) ** 2


def direction(x):
    return x / np.maximum(norm(x), 1e-20)[..., None]


def causal(a, fill):
    return np.where(np.tri(3, dtype=bool), a, fill)


PLANTED = {
    "1e-9": (lambda a: linalg.inv(a) * (1 + 1e-9), np.linalg.inv, SQUARE, "accuracy"),
    "transposed": (lambda a: linalg.inv(a).mT, np.linalg.inv, SQUARE, "accuracy"),
    "float32 inside": (faults.in_single_precision(np.exp), np.exp, "x()", "accuracy"),
    "no pivoting": (faults.solve_without_pivoting, np.linalg.solve, SYSTEM, "accuracy"),
    "Cramer's rule": (faults.cramer, np.linalg.solve, SYSTEM, "accuracy"),
    "cofactors": (faults.cofactor_det, np.linalg.det, "a(n,n)", "accuracy"),
    "Gram matrix": (faults.svdvals_from_gram, np.linalg.svdvals, "a(n,n)", "accuracy"),
    "trigonometric": (
        pairs.symmetric(faults.trigonometric_eigvalsh),
        pairs.symmetric(np.linalg.eigvalsh),
        "a(n,n)",
        "accuracy",
    ),
    "overflow": (unshifted_softmax, pairs.softmax, "x(n)", "accuracy"),
    "one pass": (one_pass_variance, lambda x: x.var(-1), "x(n)", "accuracy"),
    "NaN at zero": (lambda x: x / norm(x)[..., None], direction, "x(n)", "accuracy"),
    "absolute epsilon": (lambda x: np.sqrt((x * x).sum(-1) + 1e-16), norm, "x(n)", "accuracy"),
    "no mask": (lambda x: x * 1, lambda x: np.where(x > 0, x, -np.inf), "x(n)", "accuracy"),
    "behind a fill": (
        lambda a: causal(0 * a, -1e30),
        lambda a: causal(a, -1e30),
        "a(n,n)",
        "accuracy",
    ),
    "at zero": (lambda x: x >= 0, lambda x: x > 0, "x(n)", "accuracy"),
    "sum of tied places": (
        lambda x: ((x == x.max(-1, keepdims=True)) * np.arange(1, 4) ** 2).sum(-1),
        lambda x: (x.argmax(-1) + 1) ** 2,
        "x(n)",
        "accuracy",
    ),
    "a branch": (lambda x: x * ((x < 5) | (x > 16)), lambda x: x * 1, "x(n)", "accuracy"),
    "late rows": (lambda t, i: t[i % 3], lambda t, i: t[i], "t[100,n], i():int64", "accuracy"),
    "off by one": (lambda x: x.argmax(-1) + 1, lambda x: x.argmax(-1), "x(n)", "accuracy"),
    "writes": (lambda x: np.multiply(x, 2, out=x), twice, "x(n)", "accuracy: it wrote"),
    "last block": (in_whole_blocks, twice, "x(n)", "batches"),
    "short index": (with_a_short_index, twice, "x(n)", "batches"),
    "squeezed": (lambda x: np.squeeze(2 * x), twice, "x(n)", "batches"),
    "ignored strides": (faults.ignoring_strides(twice), twice, "x(n)", "layouts"),
    "byte order": (lambda x: 2 * x.view(x.dtype.name), twice, "x(n)", "layouts"),
    "one batch axis": (lambda x: 2 * x.reshape(-1, 3), twice, "x(n)", "layouts"),
    "no broadcasting": (with_a_shared_first, np.multiply, "a(n), b(n)", "layouts"),
}
