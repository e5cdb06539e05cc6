"""Smooth functions at cells that are hard for their rules, each with its exact value in mpmath.

A cell comes with the highest order that must be finite there. Any order may be NaN beyond that, but
none may be finite and wrong.
"""

from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

import cellwise as cw
from tests.support.cells import gaussian

la = cw.linalg


class Hard(NamedTuple):
    ours: Any
    """Called with the array's namespace and a batch."""
    exact: Any
    cells: Any
    """Gives (label, cell, order) for a dtype."""
    hermitian: bool = False
    real_only: bool = False


def turn(n, dtype, seed=0):
    return np.linalg.qr(gaussian((n, n), np.result_type(dtype, float).name, seed)).Q


def is_single(dtype):
    return np.finfo(dtype).bits == 32


def gaps(dtype):
    """Each with whether a quotient by it, and one by its square, must still be finite."""
    eps = np.finfo(dtype).eps
    if is_single(dtype):
        return [(0.1, 2), (1e-3, 1), (1e-4, 0), (2e-6, 0), (eps, 0), (0, 0)]
    return [(1e-3, 2), (1e-6, 1), (1e-8, 1), (1e-11, 0), (1e-14, 0), (eps, 0), (0, 0)]


def with_values(values, order, dtype, shape=None):
    """The diagonal cell, and one that is turned, in which rounding splits any tie."""
    m, n = shape or (len(values),) * 2
    cell = np.zeros((m, n))
    np.fill_diagonal(cell, values)
    turned = turn(m, dtype) @ cell @ turn(n, dtype, 0 if shape is None else 1).conj().T
    return [(f"diag{values}", cell, order), (f"turned{values}", turned, order)]


def near_ties(orders, shape=None, base=1.0, triple=True):
    """`orders` are those that must be finite if no quotient by the gap is, one is, or both are."""

    def cells(dtype):
        for gap, quotients in gaps(dtype):
            yield from with_values((2.0, base + gap, base), orders[quotients], dtype, shape)
            if triple:
                values = (1 + 2 * gap, 1 + gap, 1.0)
                yield from with_values(values, orders[quotients], dtype, shape)

    return cells


def near_singular(n, order, shape=None, lost=(1, 2)):
    def cells(dtype):
        for gap, _ in gaps(dtype):
            for count in lost:
                values = (*np.linspace(2, 1, n - count).tolist(), *(gap, gap / 2, 0)[:count])
                yield from with_values(values, order, dtype, shape)

    return cells


def both(*families):
    return lambda dtype: [cell for family in families for cell in family(dtype)]


def near_defective(dtype):
    q = turn(3, dtype)
    for gap, quotients in gaps(dtype):
        for value in (0.0, 1.0):
            pair = np.array([[value, 1, 0.5], [0, value + gap, 0.25], [0, 0, -1]])
            triple = np.array([[value, 1, 0], [0, value + gap, 1], [0, 0, value - gap]])
            for name, cell, order in [("pair", pair, quotients // 2), ("triple", triple, 0)]:
                yield f"{name} {value} {gap}", cell, order
                yield f"turned {name} {value} {gap}", q @ cell @ q.conj().T, order


def total(x):
    return x.sum(-1)


def adjoint(x):
    return x.swapaxes(-1, -2).conj()


def trace(x):
    return sum(x[i, i] for i in range(x.rows))


def of_hermitian(function, a):
    values, vectors = mp.eigh(a)
    return vectors * mp.diag([function(x) for x in values]) * vectors.H


def gram(a):
    return a.H * a if a.rows >= a.cols else a * a.H


def singular_values(a):
    return sorted((mp.sqrt(abs(x)) for x in mp.eigh(gram(a), eigvals_only=True)), reverse=True)


def polar_factor(a):
    root = of_hermitian(lambda x: x**-0.5, gram(a))
    return a * root if a.rows >= a.cols else root * a


def truncated_inverse(a, rank):
    if a.rows < a.cols:
        return truncated_inverse(a.H, rank).H
    cut = singular_values(a)[rank - 1] ** 2 / 2
    return of_hermitian(lambda x: 1 / x if x > cut else 0, gram(a)) * a.H


def top_projector(a):
    vector = mp.eigh(a)[1][:, a.rows - 1]
    return vector * vector.H


def by_eigh(xp, x):
    values, vectors = la.eigh(x)
    return vectors * xp.exp(values)[..., None, :] @ adjoint(vectors)


def by_svd(xp, x):
    u, _, vh = la.svd(x, full_matrices=False)
    return u @ vh


def by_eig(xp, x):
    values, vectors = la.eig(x)
    return vectors * xp.exp(values)[..., None, :] @ la.inv(vectors, on_error="nan")


def top_by_eigh(xp, x):
    vector = la.eigh(x).eigenvectors[..., -1:]
    return vector @ adjoint(vector)


def without_exact_ties(cells, values):
    """At an exact tie, the first derivative of the vectors is a convention."""

    def kept(dtype):
        for label, cell, order in cells(dtype):
            rounded = cell.astype(dtype)
            found = np.sort_complex(values(rounded if values is not la.eigvalsh else even(rounded)))
            if np.all(
                np.abs(np.diff(found)) > (40 * np.finfo(dtype).eps if values is la.eigvals else 0)
            ):
                yield label, cell, order

    return kept


def even(x):
    return (x + adjoint(x)) / 2


SQUARE, TALL, WIDE = (3, 3), (4, 3), (3, 4)
SHAPES = {"square": SQUARE, "tall": TALL, "wide": WIDE}
ANYWHERE, VALUES, VECTORS = (2, 2, 2), (1, 2, 2), (0, 1, 2)
AT_ZERO = near_ties((1, 1, 2), base=0.0, triple=False)


def with_kept_tie(shape):
    def cells(dtype):
        for gap, _ in gaps(dtype):
            for last in (0.0, 0.05):
                yield from with_values((1 + gap, 1.0, last), 2, dtype, shape)

    return cells


def with_cut_tie(shape):
    def cells(dtype):
        for gap, _ in gaps(dtype):
            for last in (0.0, 0.05):
                yield from with_values((2.0, last + gap, last), 2, dtype, shape)

    return cells


def with_zeros(order):
    return lambda dtype: [
        ("zero", np.zeros((2, 2)), 1),
        ("one zero", np.array([[0.0, 1], [2, -3]]), order),
        ("none", np.array([[0.5, 1], [2, -3]]), 2),
    ]


def entries(a):
    return [abs(x) for x in a]


HARD = {
    "eigvalsh log": Hard(
        lambda xp, x: total(xp.log(la.eigvalsh(x))),
        lambda a: mp.log(mp.det(a)),
        near_ties(VALUES),
        hermitian=True,
    ),
    "eigh at rest": Hard(
        lambda xp, x: total((la.eigh(x).eigenvalues - 1) ** 2),
        lambda a: trace((a - mp.eye(3)) ** 2),
        near_ties(VALUES),
        hermitian=True,
    ),
    "eigvalsh exp": Hard(
        lambda xp, x: total(xp.exp(la.eigvalsh(x)) - la.eigvalsh(x)),
        lambda a: trace(of_hermitian(mp.exp, a) - a),
        AT_ZERO,
        hermitian=True,
    ),
    "eigvalsh top": Hard(
        lambda xp, x: la.eigvalsh(x)[..., -1],
        lambda a: max(mp.eigh(a, eigvals_only=True)),
        near_ties(VALUES, triple=False),
        hermitian=True,
    ),
    "eigh by hand": Hard(
        by_eigh,
        lambda a: of_hermitian(mp.exp, a),
        without_exact_ties(near_ties(VECTORS), la.eigvalsh),
        hermitian=True,
    ),
    "eigh top vector": Hard(
        top_by_eigh, top_projector, near_ties((1, 1, 2), triple=False), hermitian=True
    ),
    "eigvals squares": Hard(
        lambda xp, x: total(la.eigvals(x) ** 2),
        lambda a: trace(a * a),
        both(near_defective, near_ties((1, 1, 2))),
    ),
    "eigvals sine": Hard(
        lambda xp, x: total(xp.sin(la.eigvals(x))), lambda a: trace(mp.sinm(a)), near_defective
    ),
    "eig exp": Hard(
        lambda xp, x: total(xp.exp(la.eig(x).eigenvalues)),
        lambda a: trace(mp.expm(a)),
        both(near_defective, AT_ZERO),
    ),
    "eigvals sum": Hard(lambda xp, x: total(la.eigvals(x)), trace, near_defective),
    "eig by hand": Hard(
        by_eig,
        mp.expm,
        without_exact_ties(
            both(
                near_ties((0, 0, 1)),
                lambda dtype: [(*cell[:2], 0) for cell in near_defective(dtype)],
            ),
            la.eigvals,
        ),
    ),
    **{
        name: Hard(lambda xp, x, f=f: f(x), lambda a, g=g: of_hermitian(g, a), cells, True)
        for name, f, g, cells in [
            ("sqrtmh", la.sqrtmh, mp.sqrt, near_ties(ANYWHERE)),
            ("logmh", la.logmh, mp.log, near_ties(ANYWHERE)),
            ("expmh", la.expmh, mp.exp, both(near_ties(ANYWHERE), near_singular(3, 2))),
            ("powmh", lambda x: la.powmh(x, -0.7), lambda x: x**-0.7, near_ties(ANYWHERE)),
            *[
                (
                    f"powmh {p}",
                    lambda x, p=p: la.powmh(x, p),
                    lambda x, p=p: x**p,
                    near_singular(3, 2),
                )
                for p in (0, 1, 2, 3)
            ],
        ]
    },
    "expm": Hard(
        lambda xp, x: la.expm(x), mp.expm, lambda d: [(*c[:2], 2) for c in near_defective(d)]
    ),
    **{
        f"det {n}": Hard(lambda xp, x: la.det(x), mp.det, near_singular(n, 2, (n, n), (1, 2, 3)))
        for n in (3, 4, 5)
    },
    **{
        f"{name} {kind}": hard
        for kind, shape in SHAPES.items()
        for name, hard in {
            "svdvals log": Hard(
                lambda xp, x: total(xp.log(la.svdvals(x))),
                lambda a: mp.log(mp.det(gram(a))) / 2,
                near_ties(VALUES, shape),
            ),
            "svd squares": Hard(
                lambda xp, x: total(la.svd(x).S ** 2),
                lambda a: trace(gram(a)),
                near_singular(3, 1, shape, (1, 2, 3)),
            ),
            "svd by hand": Hard(
                by_svd, polar_factor, without_exact_ties(near_ties(VECTORS, shape), la.svdvals)
            ),
            "polar": Hard(lambda xp, x: la.polar(x).U, polar_factor, near_ties(ANYWHERE, shape)),
            "nuclear norm": Hard(
                lambda xp, x: la.matrix_norm(x, ord="nuc") ** 2,
                lambda a: sum(singular_values(a)) ** 2,
                near_ties(ANYWHERE, shape),
            ),
            "spectral norm": Hard(
                lambda xp, x: la.matrix_norm(x, ord=2) ** 2,
                lambda a: singular_values(a)[0] ** 2,
                both(near_ties(ANYWHERE, shape, triple=False), with_cut_tie(shape)),
            ),
            "pinv": Hard(
                lambda xp, x: la.pinv(x),
                lambda a: truncated_inverse(a, 3),
                near_ties(ANYWHERE, shape),
            ),
            "pinv kept tie": Hard(
                lambda xp, x: la.pinv(x, rtol=0.3),
                lambda a: truncated_inverse(a, 2),
                with_kept_tie(shape),
            ),
            "lstsq cut tie": Hard(
                lambda xp, x: la.lstsq(x, x[..., :1] + 1, rtol=0.3),
                lambda a: truncated_inverse(a, 1) * (a[:, 0] + 1),
                with_cut_tie(shape),
            ),
        }.items()
    },
    "cond": Hard(
        lambda xp, x: la.cond(x),
        lambda a: singular_values(a)[0] / singular_values(a)[-1],
        lambda dtype: [
            cell
            for gap, _ in gaps(dtype)
            for cell in with_values((3.0, 2 + gap, 2.0, 1.0), 2, dtype, (4, 4))
        ],
    ),
    **{
        f"norm {p}": Hard(
            lambda xp, x, p=p: la.vector_norm(x, axis=(-2, -1), ord=p) ** 2,
            lambda a, p=p: mp.fsum(x**p for x in entries(a)) ** (mp.mpf(2) / p),
            with_zeros(2),
        )
        for p in (2, 4)
    },
    **{
        f"norm {p} of one entry": Hard(
            lambda xp, x, p=p: la.matrix_norm(x, ord=p) ** 2,
            lambda a: abs(a[0, 0]) ** 2,
            lambda dtype: [("zero", np.zeros((1, 1)), 1), ("one", np.ones((1, 1)), 2)],
        )
        for p in ("fro", "nuc", 1, -2, -np.inf)
    },
}
