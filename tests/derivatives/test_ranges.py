"""A change of units changes no derivative, up to the ends of the dtype's range."""

import numpy as np
import pytest

import cellwise as cw
from tests.derivatives.functions import FUNCTIONS
from tests.derivatives.nestings import FIRST, FULL, SECOND, nested
from tests.support.cells import gaussian
from tests.support.libraries import DTYPES, parts

la = cw.linalg

# With the power of the scale of the first input that each result goes by.
DEGREES = {
    "inv": [-1],
    "solve_vector": [-1],
    "cholesky lower": [0.5],
    "cho_solve lower": [-2],
    "solve_triangular upper": [-1],
    "eigh": [1, 0],
    "sqrtmh": [0.5],
    "eigvals": [1],
    "eig": [1, 0],
    "svd tall": [0, 1, 0],
    "qr tall": [0, 1],
    "polar tall": [0, 1],
    "pinv wide": [-1],
    "pinv truncated": [-1],
    "lstsq": [-1],
    "lstsq_weighted": [-1],
    "cond": [0],
    "entrywise_norm": [1],
    "vector_norm -1.5": [1],
    "vector_norm 1": [1],
    "sum_norm 1": [1],
    "nuclear norm": [1],
    "det 2": [2],
    "det 5": [5],
    # These two change by a constant.
    "logmh": [0],
    "slogdet": [0, 0],
}


def cases():
    if FULL:
        return [(n, d, library) for n in DEGREES for d in DTYPES for library in ("torch", "jax")]
    usual = [(name, DTYPES[i % 4], "torch") for i, name in enumerate(DEGREES)]
    return [*usual, ("entrywise_norm", "complex64", "jax")]


@pytest.mark.parametrize(("name", "dtype", "library"), cases())
def test_at_any_scale(name, dtype, library):
    function, degrees = FUNCTIONS[name], DEGREES[name]
    cell, *others = (x[(0,) * max(x.ndim - 2, 0)] for x in function.inputs(dtype))
    others = [x[0] if name == "solve_vector" or i else x for i, x in enumerate(others)]
    top = np.finfo(dtype).maxexp / max(1, *map(abs, degrees))
    exponents = np.array([0, 0.48, -0.48, 0.8, -0.8]) * top // 2 * 2
    scales = (2**exponents).astype(np.finfo(dtype).dtype)
    directions = [gaussian(cell.shape, dtype, seed) for seed in (1, 2)]

    def loss(xp, x):
        scale = xp.asarray(scales)
        results = parts(function.call(x * scale[:, None, None], *map(xp.asarray, others)))
        total = 0
        for result, degree in zip(results, degrees, strict=True):
            flat = result.reshape(len(x), -1) * scale[:, None] ** -degree
            weights = gaussian(flat.shape[1:], "float32", 3)
            total = total + (flat.real * xp.asarray(weights)).sum(-1)
        return total

    cells = np.stack([cell] * len(scales))
    tolerance = np.finfo(dtype).eps ** 0.5
    for nesting, got in nested(
        library, loss, cells, directions, FIRST + (SECOND if FULL else SECOND[1:3])
    ).items():
        assert np.isfinite(got[0])
        np.testing.assert_allclose(got, got[0], rtol=tolerance, atol=tolerance, err_msg=nesting)
