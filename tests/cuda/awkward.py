"""Cells that take the kernels' rare paths, with the cause in one entry that only one lane sees."""

import ml_dtypes
import numpy as np
import pytest

import cellwise as cw
from cellwise._model import _dtypes

_NEAR_ONE = 1 - 2.0**-30
# The second pivot is the rounding error of the square, which only a fused product keeps.
fusing_cpu = pytest.mark.skipif(
    cw.linalg.det(np.array([[1, _NEAR_ONE], [_NEAR_ONE, _NEAR_ONE**2]])) == 0,
    reason="this CPU has no fused multiply-add, and so rounds differently",
)


def awkward_matrices(plain):
    """Variations on one well-conditioned matrix of any shape."""
    m, n = plain.shape
    info, eye = ml_dtypes.finfo(plain.dtype), np.eye(m, n)
    rows, columns = np.indices(plain.shape)
    wide = float(info.maxexp) / max(m, n, 2)

    def changed(x, value, index=(-1, -2 if n > 1 else 0)):
        x = x.astype(plain.dtype)
        x[index] = value
        return x

    definite = np.diag(np.linspace(1, 2, max(m, n)))[:m, :n]
    nilpotent = np.outer(np.arange(m) < 2, np.arange(n) == 0) * 1e3
    cells = [
        plain,
        -plain,
        0 * eye,
        eye,
        changed(plain, np.nan),
        changed(plain, np.inf),
        changed(plain, info.max / 4),
        changed(plain, info.smallest_subnormal),
        changed(plain, 0, (slice(None), -1)),
        changed(plain, plain[0], -1),
        changed(definite, -1, (-1, -1)),
        changed(definite, 0, (slice(0, 3, 2), slice(None))),
        changed(definite, info.maxexp, (-1, -1)),
        changed(definite, info.tiny / 4, (-1, -1)),
        changed(-definite, 1j if plain.dtype.kind == "c" else 1),
        plain * info.tiny,
        plain * (info.max / 8),
        plain * 2.0 ** (-wide * columns),
        plain * 2.0 ** (0.9 * wide * (rows - columns)),
        plain * 2.0 ** (rows - columns),
        np.triu(plain),
        np.tril(plain),
        np.roll(eye, 1, axis=0),
        eye + np.eye(m, n, 1),
        nilpotent - np.roll(nilpotent, 1, axis=1) + np.eye(m, n, 1) * np.isin(rows, [3, 4]),
    ]
    return np.stack(cells).astype(plain.dtype)


def awkward_inputs(case):
    """The case's inputs with these in the first. Each other gets a few odd entries."""
    ordinary = [x[(0,) * len(case.batch)] for x in case.inputs()]
    first = ordinary[0]
    with np.errstate(all="ignore"):
        cells = awkward_matrices(np.atleast_2d(first)).reshape(-1, *first.shape)
    spoilt = [np.nan, 0, -1, ml_dtypes.finfo(_dtypes.real_of(case.dtype)).max / 2]
    cells = np.concatenate([cells, *[cells[:1]] * (len(spoilt) * len(ordinary[1:]))])
    arrays, place = [cells], len(cells)
    for x in ordinary[1:]:
        arrays.append(np.stack([x] * len(cells)))
        for value in spoilt:
            place -= 1
            arrays[-1].reshape(len(cells), -1)[place, -1] = value if x.dtype.kind in "fc" else -1
    return [x[np.arange(-(len(x) % 2), len(x)).reshape(2, -1)] for x in arrays]  # Two batch axes.


def assert_as_on_the_cpu(case, arrays):
    results, failed = case.run(case.on_device(arrays), "cuda")
    wanted, wanted_failed = case.run(arrays, "cpu")
    np.testing.assert_array_equal(failed, wanted_failed)
    for got, own in zip(results, wanted, strict=True):
        if case.operation.kernel.family == "norms":  # Each lane adds up a part.
            eps = float(ml_dtypes.finfo(own.dtype).eps)
            np.testing.assert_allclose(got.astype(float), own.astype(float), case.n * eps)
        else:
            assert (got.shape, got.dtype) == (own.shape, own.dtype)
            # NumPy 2.5 does not match one NaN with another in bfloat16.
            np.testing.assert_array_equal(got.astype(complex), own.astype(complex))
