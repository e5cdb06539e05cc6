"""Every differentiable function, with inputs at which it is smooth."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

import cellwise as cw
from tests.support.cells import conditioned, definite, gaussian

la = cw.linalg


class Function(NamedTuple):
    call: Any
    shapes: tuple
    make: Any = gaussian
    real_only: bool = False

    def inputs(self, dtype):
        first, *others = self.shapes
        rest = [gaussian(shape, dtype, seed) for seed, shape in enumerate(others, 5)]
        return [self.make(first, dtype), *rest]


def regular(shape, dtype):
    return conditioned(shape, 3, dtype)


def hermitian(function):
    """Only the Hermitian part of a change has a meaning for these."""
    return lambda x, *rest: function((x + x.swapaxes(-1, -2).conj()) / 2, *rest)


def projectors(*bases):
    """Beyond the shorter side, only the span of a full basis is defined."""
    return tuple(
        x
        for basis in bases
        for x in (basis[..., :2], basis[..., 2:] @ basis[..., 2:].swapaxes(-1, -2).conj())
    )


def svd_full(x):
    u, s, vh = la.svd(x)
    return s, *projectors(u, vh.swapaxes(-1, -2).conj())


def qr_complete(x):
    q, r = la.qr(x, mode="complete")
    return r, *projectors(q)


def right_of_zero(shape, dtype):
    return gaussian(shape, dtype) / 2 + 3 * np.eye(shape[-1], dtype=dtype)


def generalised(function, x, y):
    square = y @ y.swapaxes(-1, -2).conj()
    return hermitian(partial(function, b=la.expmh(square / 8)))(x)


def with_factors(a, b):
    return la.lu_solve(*la.lu_factor(a), b)


def tridiagonal(diagonal, lower, upper, b):
    return la.solve_tridiagonal(lower, diagonal + 1, upper, b)


def weighted(a, b, w):
    return la.lstsq(a, b, weights=w.real**2 + 0.5)


def fused(a, b, bias):
    return cw.contract(
        a, b, bias, batch=1, epilogue=lambda c, d: (c + d, cw.epilogues.tanh(c.real * d.real))
    )


SQUARE, TALL, WIDE = (2, 3, 3), (2, 4, 2), (2, 2, 4)

FUNCTIONS = {
    "inv": Function(la.inv, (SQUARE,), regular),
    "solve": Function(la.solve, (SQUARE, (2, 3, 2)), regular),
    "solve shared": Function(la.solve, ((1, 3, 3), (2, 1, 3, 1)), regular),
    "solve 1d": Function(la.solve, (SQUARE, (3,)), regular),
    "solve_vector": Function(la.solve_vector, (SQUARE, (2, 3)), regular),
    **{f"det {n}": Function(la.det, ((1, n, n),), regular) for n in (1, 2, 3, 4, 5)},
    "slogdet": Function(la.slogdet, (SQUARE,), regular),
    **{
        f"{name} {'upper' if upper else 'lower'}": Function(
            wrap(partial(getattr(la, name), upper=upper)), shapes, definite
        )
        for name, wrap, shapes in [
            ("cholesky", hermitian, (SQUARE,)),
            ("cho_solve", lambda f: f, (SQUARE, (3, 2))),
            ("solve_triangular", lambda f: f, (SQUARE, (3, 2))),
        ]
        for upper in (False, True)
    },
    **{
        name: Function(hermitian(getattr(la, name)), (SQUARE,), definite)
        for name in ("eigh", "eigvalsh", "sqrtmh", "logmh", "expmh")
    },
    "powmh": Function(hermitian(lambda x, p: la.powmh(x, p.real)), (SQUARE, (2,)), definite),
    "powmh indefinite": Function(hermitian(lambda x: la.powmh(x, 3)), (SQUARE,)),
    "expm": Function(la.expm, ((2, 2, 2),)),
    **{
        f"generalised_{name}": Function(partial(generalised, getattr(la, name)), (SQUARE, (3, 3)))
        for name in ("eigh", "eigvalsh")
    },
    "sqrtm": Function(la.sqrtm, (SQUARE,), right_of_zero),
    "logm": Function(la.logm, ((2, 2, 2),), right_of_zero),
    "solve_sylvester": Function(la.solve_sylvester, (SQUARE, (2, 2), (2, 3, 2)), right_of_zero),
    "lu_factor": Function(lambda x: la.lu_factor(x).LU, (SQUARE,), regular),
    "lu_solve": Function(with_factors, (SQUARE, (3, 2)), regular),
    "lu_solve 1d": Function(with_factors, (SQUARE, (3,)), regular),
    "solve_tridiagonal": Function(tridiagonal, ((2, 4), (3,), (2, 3), (4,))),
    "solve_tridiagonal 1": Function(
        lambda d, b: la.solve_tridiagonal(d[..., :0], d, d[..., :0], b), ((2, 1), (2, 1))
    ),
    "eig": Function(la.eig, ((1, 3, 3),)),
    "eigvals": Function(la.eigvals, ((1, 3, 3),)),
    **{
        f"{name} {kind}": Function(function, (shape,))
        for name, function in [
            ("svd", partial(la.svd, full_matrices=False)),
            ("qr", la.qr),
            ("polar", la.polar),
            ("pinv", la.pinv),
        ]
        for kind, shape in [("square", (1, 3, 3)), ("tall", TALL), ("wide", WIDE)]
    },
    "svd_full tall": Function(svd_full, (TALL,)),
    "svd_full wide": Function(svd_full, (WIDE,)),
    "qr_complete": Function(qr_complete, (TALL,)),
    "svdvals": Function(la.svdvals, (TALL,)),
    "cond": Function(la.cond, (TALL,)),
    "pinv truncated": Function(partial(la.pinv, rtol=0.45), ((1, 3, 3),), regular),
    "lstsq": Function(la.lstsq, (TALL, (4, 2))),
    "lstsq wide": Function(la.lstsq, (WIDE, (2,))),
    "lstsq_weighted": Function(weighted, ((4, 2), (2, 4, 1), (2, 4))),
    "nearest_rotation": Function(la.nearest_rotation, ((4, 3, 3),), real_only=True),
    "cross": Function(la.cross, ((2, 3), (3,))),
    **{
        f"vector_norm {p}": Function(partial(la.vector_norm, axis=-1, ord=p), ((2, 3),))
        for p in (2, 1, -1.5, np.inf)
    },
    "entrywise_norm": Function(la.matrix_norm, (TALL,)),
    **{f"sum_norm {p}": Function(partial(la.matrix_norm, ord=p), (TALL,)) for p in (1, -np.inf)},
    "nuclear norm": Function(partial(la.matrix_norm, ord="nuc"), (TALL,)),
    "matrix_power": Function(lambda x: la.matrix_power(x, -2), ((1, 2, 2),), regular),
    "matmul": Function(la.matmul, ((2, 1, 2, 3), (2, 3, 1))),
    "vecdot": Function(la.vecdot, ((2, 3), (3,))),
    "einsum diagonal": Function(partial(cw.einsum, "iij,jk,l->ki"), ((2, 2, 3), (3, 2), (2,))),
    "contract fused": Function(fused, ((2, 2, 3), (2, 2, 3), (2,))),
}

CASES = [
    (name, dtype)
    for name, function in FUNCTIONS.items()
    for dtype in ("float64", "complex128")[: 1 if function.real_only else 2]
]
