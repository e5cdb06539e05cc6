"""Making one call plainly and accelerated, and comparing all that a program can see."""

import contextlib
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch

import cellwise as cw
from cellwise.testing._arrays import to_numpy


def normal(*shape, dtype="float64", seed=0):
    rng = np.random.default_rng([seed, *shape])
    x = rng.normal(size=shape)
    return (x + 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def regular(*shape, dtype="float64"):
    """Well conditioned, and with pivots to choose."""
    return (normal(*shape, dtype=dtype) + 6 * np.eye(*shape[-2:])[::-1]).astype(dtype)


def positive(*shape, dtype="float64"):
    x = normal(*shape, dtype=dtype)
    return (x @ x.mT.conj() + np.diag(3.0 ** np.arange(shape[-1]))).astype(dtype)


class Outcome(NamedTuple):
    result: Any
    error: Any
    warnings: list


def outcome(call, context=None):
    with warnings.catch_warnings(record=True) as caught, context or contextlib.nullcontext():
        warnings.simplefilter("always")
        # torch gives the first once in a process. SciPy 1.18 causes the second in its own loop.
        warnings.filterwarnings("ignore", "BComplex32 support|numpy.isfortran")
        try:
            result, error = call(), None
        except Exception as raised:
            result, error = None, (type(raised), str(raised))
    return Outcome(result, error, [(x.category, str(x.message), x.filename) for x in caught])


def form(x):
    """All about a result but its values."""
    if isinstance(x, tuple | list):
        return type(x), [*map(form, x)]
    if isinstance(x, torch.Tensor):
        strides = [s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1 and x.numel()]
        return type(x), x.dtype, x.shape, strides, type(x.grad_fn), x.is_inference()
    if isinstance(x, np.ndarray):
        strides = [s for s, n in zip(x.strides, x.shape, strict=True) if n > 1 and x.size]
        return type(x), x.dtype, x.shape, strides, x.flags.writeable
    return type(x)


def leaves(x):
    if isinstance(x, tuple | list):
        return [leaf for part in x for leaf in leaves(part)]
    return [to_numpy(x) if isinstance(x, torch.Tensor) else np.asarray(x)]


def assert_same_values(got, wanted, eps=None):
    for x, y in zip(leaves(got), leaves(wanted), strict=True):
        if y.dtype.kind not in "fc":
            np.testing.assert_array_equal(x, y)
            continue
        tolerance = 300 * (eps or np.finfo(y.dtype).eps)
        scale = float(np.abs(y[np.isfinite(y)]).max(initial=0))
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(x), part(y), rtol=0, atol=tolerance * scale)


def compare(call, invariant=lambda x: x, min_batch=1, eps=None):
    """Return the report's rows. `invariant` takes out of a result what the host leaves open."""
    plain = outcome(call)
    with cw.accelerate(min_batch) as report:
        fast = outcome(call)
    seen = [(x.error, x.warnings, form(x.result)) for x in (fast, plain)]
    assert seen[0] == seen[1], "accelerated: {}\nplain: {}".format(*seen)
    if plain.error is None:
        assert_same_values(invariant(fast.result), invariant(plain.result), eps)
    return report.rows


def assert_taken(call, invariant=lambda x: x, **options):
    rows = compare(call, invariant, **options)
    assert rows
    assert all(row.taken and not row.left for row in rows.values()), rows


def assert_left(call, reason, **options):
    rows = compare(call, **options)
    assert [(row.taken, reason in " ".join(row.left)) for row in rows.values()] == [(0, True)], rows


def _adjoint(x):
    return x.mT.conj()


def spectral(result):
    """The values, and the projector on each vector."""
    values, vectors = leaves(result)
    return values, vectors[..., :, None, :] * vectors[..., None, :, :].conj()


def singular(result):
    u, s, vh = leaves(result)
    k = s.shape[-1]
    return s, u @ _adjoint(u), _adjoint(vh) @ vh, (u[..., :k] * s[..., None, :]) @ vh[..., :k, :]


def triangular(result):
    *q, r = leaves(result)
    return abs(r), _adjoint(r) @ r, *(x @ r for x in q if x.size)


def unordered(result):
    """Sums of the eigenvalues' powers, and the matrix that the vectors give back."""
    values, *vectors = leaves(result)
    matrices = [(v * values[..., None, :]) @ np.linalg.inv(v) for v in vectors]
    return values.sum(-1), (values**2).sum(-1), *matrices
