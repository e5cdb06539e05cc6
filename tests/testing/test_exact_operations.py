"""`exact` of each function of `cw.linalg`, against the kernels."""

import numpy as np
import pytest

import cellwise as cw
from cellwise.testing import exact


def calls(dtype, n=3, batch=(2,), seed=0):
    """For each name, some arguments and options. The cells are well conditioned."""
    rng = np.random.default_rng(seed)

    def cells(*shape):
        x = rng.normal(size=(2, *shape))
        return np.asarray(x[0] + 1j * x[1] if np.dtype(dtype).kind == "c" else x[0], dtype)

    x, tall, wide = cells(*batch, n, n), cells(*batch, n + 1, n), cells(*batch, n, n + 1)
    eye, b, v = np.eye(n, dtype=dtype), cells(n, 2), cells(*batch, n)
    a, p = x + 2 * n * eye, x @ x.conj().mT + eye
    weights, shorter = abs(cells(*batch, n + 1)), v[..., 1:]
    sides = [(a, b), (a, b[:, 0])]
    listed = {
        **{name: [(x,)] for name in ("det", "slogdet", "eig", "eigvals", "expm", "expmh")},
        **{name: [(a,)] for name in ("inv", "sqrtm", "logm")},
        **{name: [(p,)] for name in ("sqrtmh", "logmh")},
        **{name: [(tall,), (wide,)] for name in ("svdvals", "polar", "matrix_transpose")},
        **{name: [(tall,), (wide, {"rtol": 0.5})] for name in ("pinv", "matrix_rank")},
        **{name: [(x,), (x, {"b": p})] for name in ("eigh", "eigvalsh")},
        **{name: [*sides, (a, b, {"upper": True})] for name in ("cho_solve", "solve_triangular")},
        **{name: [(wide, {"offset": 1})] for name in ("diagonal", "trace")},
        "cholesky": [(p,), (p, {"upper": True})],
        "cond": [(tall,), (x, "fro"), (x, -2), (x, np.inf)],
        "contract": [(tall, x, {"batch": len(batch), "epilogue": np.tanh})],
        "cross": [(cells(*batch, 3), cells(3)), (cells(3, 2), cells(3, 2), {"axis": 0})],
        "einsum": [("...ij,...jk,k->...i", x, a, b[:, 0]), (b, [0, 1], b, [0, 2], [2, 1])],
        "funmh": [(x, np.sin)],
        "funsv": [(tall, np.tanh)],
        "lstsq": [
            (tall, tall[..., :2] + 1),
            (wide, b[:, 0]),
            (tall, cells(n + 1), {"weights": weights}),
        ],
        "lu_factor": [(x,)],
        "lu_solve": [(*cw.linalg.lu_factor(x), side) for _, side in sides],
        "matmul": [(tall, b), (v, b)],
        "matrix_norm": [(tall, {"ord": k}) for k in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)],
        "matrix_power": [(a, k) for k in (-2, 0, 1, 5)],
        "matvec": [(tall, v)],
        "multi_dot": [([b.T, eye + 1, b[:, 0]],)],
        "nearest_rotation": [(x.real,)],
        "norm": [(tall,), (tall, 1, (-1, -2)), (v, 3, -1, True)],
        "outer": [(b[:, 0], b[:, 1])],
        "powmh": [(p, -0.3), (x, 3), (p, abs(cells(*batch)))],
        "qr": [(tall,), (wide,), (wide, {"mode": "complete"})],
        "solve": sides,
        "solve_sylvester": [(a, cells(2, 2), b)],
        "solve_tridiagonal": [(shorter, v + 4, 2 * shorter, cells(n))],
        "solve_vector": [(a, v)],
        "svd": [(x,), (tall, {"full_matrices": False}), (wide,)],
        "tensordot": [(tall, b, {"axes": 1})],
        "vecdot": [(v, b[:, 0])],
        "vector_norm": [(v, {"axis": -1, "ord": k}) for k in (2, 0, 1, -1.5, np.inf, -np.inf)],
    }
    return {
        name: [(own[:-1], own[-1]) if type(own[-1]) is dict else (own, {}) for own in forms]
        for name, forms in listed.items()
    }


NAMES = sorted({*cw.linalg.__all__, "contract", "einsum"} - {"LinAlgError"})


def by_name(name):
    return getattr(cw.linalg, name, None) or getattr(cw, name)


def assert_like_the_kernel(name, args, options, dtype, roundings=100):
    got, wanted = exact(name, *args, **options), by_name(name)(*args, **options)
    assert type(got) is type(wanted)
    for x, y in zip(got, wanted, strict=True) if isinstance(got, tuple) else [(got, wanted)]:
        assert x.shape == y.shape
        assert x.dtype == (y.dtype if y.dtype.kind == "i" else np.promote_types(y.dtype, float))
        scale = np.max(abs(x), initial=1, where=np.isfinite(x))
        np.testing.assert_allclose(y, x, rtol=0, atol=roundings * np.finfo(dtype).eps * scale)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("name", NAMES)
def test_every_function_agrees_with_its_kernel(name, dtype):
    for args, options in calls(dtype, batch=(2,) if dtype == "float64" else ())[name]:
        assert_like_the_kernel(name, args, options, dtype)
