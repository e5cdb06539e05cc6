"""Snippets that call the kernels of cw.linalg, and the same calls in Python."""

import numpy as np

import cellwise as cw
from tests.snippets.functions import named
from tests.support.cells import definite, gaussian

la = cw.linalg


def _band(v):
    return v[..., :1], v[..., :2] + 4, v[..., 1:2], v[..., :2]


# For each result: its cell, its C++ and its Python. a is positive definite, and g is general.
GROUPS = {
    "solvers": [
        ("()", "cw::slogdet(g).sign", lambda a, g, v: la.slogdet(g).sign),
        ("():real", "cw::slogdet(g).logabsdet", lambda a, g, v: la.slogdet(g).logabsdet),
        ("(n)", "cw::cho_solve(a, v)", lambda a, g, v: la.cho_solve(a, v[..., None])[..., 0]),
        (
            "(n,n)",
            "cw::solve_triangular(a, g, true)",
            lambda a, g, v: la.solve_triangular(a, g, upper=True),
        ),
        ("(n,n)", "cw::lu_factor(g).LU", lambda a, g, v: la.lu_factor(g).LU),
        ("(n):real", "cw::lu_factor(g).pivots", lambda a, g, v: la.lu_factor(g).pivots),
        (
            "(n,n)",
            "cw::lu_solve(a, cw::lu_factor(g).pivots, g)",
            lambda a, g, v: la.lu_solve(a, la.lu_factor(g).pivots, g),
        ),
        (
            "(2)",
            "cw::solve_tridiagonal({v(0)}, cw::Vector<T, 2>{v(0) + 4, v(1) + 4}, {v(1)}, "
            "{v(0), v(1)})",
            lambda a, g, v: la.solve_tridiagonal(*_band(v)),
        ),
        ("():real", "cw::vector_norm(v, 3)", lambda a, g, v: la.vector_norm(v, axis=-1, ord=3)),
        ("():real", "cw::matrix_norm(g)", lambda a, g, v: la.matrix_norm(g)),
        ("():real", "cw::matrix_norm(g, -1)", lambda a, g, v: la.matrix_norm(g, ord=-1)),
        ("(n,n)", "cw::qr(g).R", lambda a, g, v: la.qr(g).R),
        ("(n,n)", "cw::expm(g)", lambda a, g, v: la.expm(g)),
    ],
    "hermitian": [
        *(
            ("(n,n)", f"cw::{name}(a)", lambda a, g, v, name=name: getattr(la, name)(a))
            for name in ("sqrtmh", "logmh", "expmh")
        ),
        ("(n,n)", "cw::powmh(a, -0.5)", lambda a, g, v: la.powmh(a, -0.5)),
        ("(n,n)", "cw::eigh(g, a).eigenvectors", lambda a, g, v: la.eigh(g, b=a).eigenvectors),
        ("(n):real", "cw::eigvalsh(g, a)", lambda a, g, v: la.eigvalsh(g, b=a)),
    ],
    "svd": [
        ("(n,n)", "cw::pinv(a, 0.5)", lambda a, g, v: la.pinv(a, rtol=0.5)),
        ("():real", "cw::matrix_rank(g)", lambda a, g, v: la.matrix_rank(g)),
        ("():real", "cw::cond(a)", lambda a, g, v: la.cond(a)),
        ("(n,n)", "cw::nearest_rotation(g)", lambda a, g, v: la.nearest_rotation(g)),
        ("(n)", "cw::lstsq(a, v)", lambda a, g, v: la.lstsq(a, v[..., None])[..., 0]),
        (
            "(n,n)",
            "cw::lstsq(a, g, cw::svdvals(a), 0.3)",
            lambda a, g, v: la.lstsq(a, g, weights=la.svdvals(a), rtol=0.3),
        ),
    ],
    "schur": [
        ("():real", "imag(cw::eigvals(g)(0))", lambda a, g, v: la.eigvals(g)[..., 0].imag),
        (
            "():real",
            "real(cw::eig(g).eigenvectors(1, 0))",
            lambda a, g, v: la.eig(g).eigenvectors[..., 1, 0].real,
        ),
        ("(n,n)", "cw::sqrtm(a)", lambda a, g, v: la.sqrtm(a)),
        ("(n,n)", "cw::logm(a)", lambda a, g, v: la.logm(a)),
        ("(n,n)", "cw::solve_sylvester(a, a, g)", lambda a, g, v: la.solve_sylvester(a, a, g)),
    ],
}


def native(group):
    results = ", ".join(f"r{i}{cell}" for i, (cell, _, _) in enumerate(GROUPS[group]))
    snippet = "\n".join(f"r{i} = {code};" for i, (_, code, _) in enumerate(GROUPS[group]))
    return cw.native(f"a(n,n), g(n,n), v(n) -> {results}", snippet)(named(group))


def inputs(n, dtype):
    return definite((19, n, n), dtype), gaussian((19, n, n), dtype), gaussian((19, n), dtype)


def check_group(group, arrays, results):
    tolerance = 1000 * np.finfo(arrays[0].dtype).eps
    for (_, code, function), result in zip(GROUPS[group], results, strict=True):
        expected = function(*arrays)
        np.testing.assert_allclose(result, expected, tolerance, tolerance, err_msg=code)
