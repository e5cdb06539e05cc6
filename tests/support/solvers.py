"""The operations built on LU, Cholesky and substitution, and the identity that defines each."""

import numpy as np

import cellwise as cw
from tests.support.operations import OPERATIONS

from .cells import THRESHOLD, adjoint, assert_same_bits, assert_small, assert_solves, norm, wide
from .libraries import parts, to_numpy

WITH_COLUMNS = ("solve", "cho_solve", "solve_triangular")
SOLVERS = (*WITH_COLUMNS, "solve_vector")
CAN_FAIL = ("inv", "cholesky", *SOLVERS)
WITH_OUT = (*CAN_FAIL, "det")
NAMES = (*WITH_OUT, "slogdet")


def run(name, arrays, **options):
    """The parts of the result, as NumPy arrays."""
    return [to_numpy(x) for x in parts(getattr(cw.linalg, name)(*arrays, **options))]


def run_quietly(name, arrays):
    return run(name, arrays, **({"on_error": "nan"} if name in CAN_FAIL else {}))


def cell_ranks(name):
    return [len(argument.axes) for argument in OPERATIONS[name].signature.inputs]


def assert_all_same_bits(got, expected):
    for one, other in zip(got, expected, strict=True):
        assert_same_bits(one, other)


def assert_all_close(got, expected, n):
    """For well-conditioned cells, on which any two stable methods agree."""
    for place, (one, other) in enumerate(zip(got, expected, strict=True)):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        tolerance = THRESHOLD * max(n, 1) * np.finfo(one.dtype).eps
        # A second part is a logarithm, whose absolute error is the determinant's relative one.
        largest = np.abs(other).max(initial=place)
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * largest)


def assert_inverts(a, x):
    assert_solves(a, x, np.eye(a.shape[-1]))


def assert_cholesky(a, lower):
    """`a` is Hermitian. The bound is entry by entry, so that it sees the small rows too."""
    roots = np.sqrt(wide(a).diagonal(0, -2, -1).real)
    residual = wide(lower) @ adjoint(wide(lower)) - a
    assert_small(residual / roots[..., :, None] / roots[..., None, :], 1, lower.dtype, a.shape[-1])
    assert not np.triu(lower, 1).any()
    diagonal = lower.diagonal(0, -2, -1)
    assert np.all((diagonal.real > 0) & (diagonal.imag == 0))


def assert_cho_solves(lower, x, b):
    scale = norm(lower) * norm(adjoint(lower)) * norm(x)
    assert_small(wide(lower) @ (adjoint(wide(lower)) @ x) - b, scale, x.dtype, lower.shape[-1])


def with_spoilt_cells(arrays):
    """Make half of a 1-D batch singular, not finite or extreme: all the kernels' rare paths."""
    rng = np.random.default_rng(0)
    arrays = [x.copy() for x in arrays]
    a, last, info = arrays[0], arrays[-1], np.finfo(arrays[0].dtype)
    kind = rng.permutation(len(a)) % 16
    a[kind == 0] = 0
    a[kind == 1, -1, 0] = np.nan
    a[kind == 2, 0, 0] = np.inf
    a[kind == 3] *= info.max / 4
    a[kind == 4] *= info.tiny / 4
    a[kind == 5, 0] *= info.tiny * 16
    last[kind == 6] *= info.tiny / 4
    last[kind == 7, 0] = np.nan
    return arrays
