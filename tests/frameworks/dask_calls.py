"""A call of every function, and its comparison between Dask and NumPy."""

from functools import partial

import dask
import dask.array as da
import numpy as np
from numpy.testing import assert_allclose

import cellwise as cw
from cellwise.testing._arrays import parts
from tests.snippets.functions import matvec, saxpy
from tests.support.cells import definite

la = cw.linalg


def _integers(x):
    return (x * 100).astype("int8")


@cw.native("x() -> y()", "y = x + tid;")
def _by_position(x): ...


_UNARY = """cholesky cond det diagonal eig eigh eigvals eigvalsh expm expmh inv logmh matrix_norm
    matrix_rank matrix_transpose nearest_rotation pinv polar qr slogdet sqrtmh svd svdvals trace
    vector_norm logm lu_factor norm sqrtm"""
_BINARY = "cho_solve cross lstsq matmul solve solve_triangular vecdot"

# Each takes two batches of positive definite 3×3 cells.
CALLS = {
    **{name: lambda x, y, name=name: getattr(la, name)(x) for name in _UNARY.split()},
    **{name: getattr(la, name) for name in _BINARY.split()},
    **{f"matrix_power {n}": lambda x, y, n=n: la.matrix_power(x, n) for n in (0, 1, 3, -2)},
    **{
        f"matrix_norm {p}": lambda x, y, p=p: la.matrix_norm(x, ord=p, keepdims=True)
        for p in (1, -np.inf, "nuc")
    },
    **{
        name: lambda x, y, name=name: getattr(cw.epilogues, name)((x - 0.3).astype("float32"))
        for name in cw.epilogues.__all__
    },
    "leaky_relu by an array": lambda x, y: cw.epilogues.leaky_relu(x - 0.3, x[:, :1]),
    "generalised eigh": lambda x, y: la.eigh(x, b=y),
    "lu_solve": lambda x, y: la.lu_solve(*la.lu_factor(x), y),
    "solve_sylvester": lambda x, y: la.solve_sylvester(x, y, x),
    "solve_tridiagonal": lambda x, y: la.solve_tridiagonal(
        y[:, 0, 1:], x[:, 0], y[:, 1, 1:], x[:, 1]
    ),
    "funmh": lambda x, y: la.funmh(x, np.log),
    "funsv": lambda x, y: la.funsv(x, np.log),
    "multi_dot": lambda x, y: la.multi_dot([x[:, 0], y[:, 0].T]),
    "cond in the 1-norm": lambda x, y: la.cond(x, 1),
    "cond of order -2": lambda x, y: la.cond(x, -2),
    "solve_vector": lambda x, y: la.solve_vector(x, y[..., 0]),
    "matvec": lambda x, y: la.matvec(x, y[..., 0]),
    "weighted lstsq": lambda x, y: la.lstsq(x, y, weights=abs(y[..., 0])),
    "powmh by a number": lambda x, y: la.powmh(x, 0.3),
    "powmh by an array": lambda x, y: la.powmh(x, y[:, 0, 0]),
    "complete qr": lambda x, y: la.qr(x[..., :2], mode="complete"),
    "diagonal above": lambda x, y: la.diagonal(x, offset=1),
    "diagonal outside": lambda x, y: la.diagonal(x, offset=-4),
    "half trace": lambda x, y: la.trace(x.astype("float16"), offset=1),
    "norms of rows": lambda x, y: la.vector_norm(x, axis=-1, ord=3),
    "norms across the batch": lambda x, y: la.vector_norm(x, axis=(0, 2), keepdims=True),
    "outer": lambda x, y: la.outer(x[:, 0, 0], y[:, 1, 0]),
    "tensordot": partial(la.tensordot, axes=([0], [0])),
    "complex vecdot": lambda x, y: la.vecdot(x * (1 + 2j), y, axis=0),
    "cross of columns": partial(la.cross, axis=-2),
    "integer cross": lambda x, y: la.cross(_integers(x), _integers(y), axis=-2),
    "integer det": lambda x, y: la.det(_integers(x)),
    "integer product": lambda x, y: la.matmul(_integers(x), _integers(y)),
    "integer identity": lambda x, y: la.matrix_power(_integers(x), 0),
    "einsum": partial(cw.einsum, "nii,njk->kn"),
    "einsum that broadcasts": lambda x, y: cw.einsum("nij,nij->i", x[:, :, :1], y),
    "einsum of one": lambda x, y: cw.einsum("...ij->j...", x),
    "contract": lambda x, y: cw.contract(
        x, y, y[:, :1], batch=1, epilogue=lambda c, d: (cw.epilogues.gelu(c - d), c > d)
    ),
    "native": lambda x, y: matvec(x, y[..., 0]),
    "native with a scalar": lambda x, y: saxpy(x, 2),
    "native by position": lambda x, y: _by_position(x),
}


def _never_compute(*_, **__):
    raise AssertionError("the call computed its input")


def _check(name, lazy_inputs, inputs):
    with dask.config.set(scheduler=_never_compute):
        lazy = parts(CALLS[name](*lazy_inputs))
    for promised, expected in zip(lazy, parts(CALLS[name](*inputs)), strict=True):
        sizes = zip(promised.shape, expected.shape, strict=True)
        assert all(own == right or np.isnan(own) for own, right in sizes), name
        assert promised.dtype == expected.dtype, name
        got = np.asarray(promised.compute(scheduler="sync"))
        assert_allclose(got, expected, rtol=1e-10, atol=1e-12, strict=True, err_msg=name)
    return lazy


def _inputs():
    both = definite((14, 3, 3))
    return both[:7], both[7:]


def check_split_cells(name):
    a, b = _inputs()
    chunked = da.from_array(a, chunks=(4, 2, 2)), da.from_array(b, chunks=(5, 3, 2))
    assert not any(np.isnan(x.size) for x in _check(name, chunked, (a, b)))


def check_unknown_batch(name):
    """The mask leaves chunks of two cells, of none and of one."""
    inputs, keep = _inputs(), np.array([1, 0, 1, 0, 0, 0, 1], bool)
    mask = da.from_array(keep, chunks=3)
    filtered = [da.from_array(x, chunks=(3, 3, 2))[mask] for x in inputs]
    _check(name, filtered, [x[keep] for x in inputs])
