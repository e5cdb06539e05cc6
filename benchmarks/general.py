"""General eigenproblems, LU factors, generalised and tridiagonal problems, and matrix functions.

Where a library has no such function, its peer is composed of that library's batched calls. As in
`decompositions`, the peers are given a part of the batch.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.scipy.linalg as jsl
import numpy as np
import scipy.linalg
import torch

import cellwise as cw

from .core import ELEMENTS
from .harness import Case, Cases, Run, Target, grid_cases, parts
from .inputs import gaussian
from .peers import composed_peers, linalg_peers, on_jax, on_numpy, on_torch

warnings.filterwarnings("ignore", "logm result may be inaccurate")  # SciPy's, in float32.

la = cw.linalg
SIZES = (2, 3, 4, 5, 8, 12, 16, 24, 32)


class Subject(NamedTuple):
    ours: Callable[..., Any]
    inputs: Callable[[int, int, str], list[Any]]
    peers: Callable[..., dict[str, Run]]
    oracle: str
    """The name under which `cw.testing.residual` judges it."""
    options: dict[str, Any] | None = None
    share: int = 10


def _general(count: int) -> Callable[[int, int, str], list[Any]]:
    return lambda cells, n, dtype: [gaussian((cells, n, n), dtype, i) for i in range(count)]


def _shifted(count: int) -> Callable[[int, int, str], list[Any]]:
    """The values of each lie in a disc of radius about 1 around 4, so that no cell fails."""
    return lambda cells, n, dtype: [
        x / n**0.5 / 2 + 4 * np.eye(n, dtype=dtype) for x in _general(count)(cells, n, dtype)
    ]


def _definite(count: int) -> Callable[[int, int, str], list[Any]]:
    return lambda cells, n, dtype: [
        x @ x.conj().mT + np.eye(n, dtype=dtype) for x in _general(count)(cells, n, dtype)
    ]


def _factored(cells: int, n: int, dtype: str) -> list[Any]:
    lu, pivots = la.lu_factor(*_general(1)(cells, n, dtype))
    return [lu, pivots.astype("int32"), gaussian((cells, n, 1), dtype, 1)]


def _bands(cells: int, n: int, dtype: str) -> list[Any]:
    return [gaussian((cells, n - short), dtype, i) for i, short in enumerate((1, 0, 1, 0))]


def _eig_peers(name: str, a: Any) -> dict[str, Run]:
    return linalg_peers(name, a) | {"scipy": on_numpy(getattr(scipy.linalg, name), a)}


def _factor_peers(a: Any) -> dict[str, Run]:
    return {
        "scipy": on_numpy(scipy.linalg.lu_factor, a),
        "torch": on_torch(torch.linalg.lu_factor, a),
        "jax": on_jax(jax.vmap(jsl.lu_factor), a),
    }


def _lu_solve_peers(lu: Any, pivots: Any, b: Any) -> dict[str, Run]:
    def packed(solve: Callable[..., Any]) -> Callable[..., Any]:
        return lambda lu, pivots, b: solve((lu, pivots), b)

    by_columns = np.ascontiguousarray(lu.mT).mT  # As torch's own factors are.
    return {
        "scipy": on_numpy(packed(scipy.linalg.lu_solve), lu, pivots, b),
        "torch": on_torch(torch.linalg.lu_solve, by_columns, pivots + 1, b),
        "jax": on_jax(jax.vmap(packed(jsl.lu_solve)), lu, pivots, b),
    }


def _generalised_peers(name: str, a: Any, b: Any) -> dict[str, Run]:
    def reduced(xp: Any, a: Any, b: Any) -> Any:
        inverse = xp.linalg.inv(xp.linalg.cholesky(b))
        found = getattr(xp.linalg, name)(inverse @ a @ inverse.conj().mT)
        return (found[0], inverse.conj().mT @ found[1]) if name == "eigh" else found

    return composed_peers(reduced, a, b) | {"scipy": on_numpy(getattr(scipy.linalg, name), a, b)}


def _funmh(xp: Any, a: Any) -> Any:
    values, vectors = xp.linalg.eigh(a)
    return (vectors * xp.tanh(values)[..., None, :]) @ vectors.conj().mT


def _funsv(xp: Any, a: Any) -> Any:
    u, values, vh = xp.linalg.svd(a)
    return (u * xp.tanh(values)[..., None, :]) @ vh


def _with_jax(name: str, *arrays: Any) -> dict[str, Run]:
    peers = {"scipy": on_numpy(getattr(scipy.linalg, name), *arrays)}
    return peers | {"jax": on_jax(jax.vmap(getattr(jsl, name)), *arrays)}


def _band_peers(lower: Any, diagonal: Any, upper: Any, b: Any) -> dict[str, Run]:
    before, after = ((0, 0), (1, 0)), ((0, 0), (0, 1))
    band = np.stack([np.pad(upper, before), diagonal, np.pad(lower, after)], axis=1)
    padded = np.pad(lower, before), diagonal, np.pad(upper, after), b[..., None]
    return {
        "scipy": on_numpy(partial(scipy.linalg.solve_banded, (1, 1)), band, b[..., None]),
        "jax": on_jax(jax.lax.linalg.tridiagonal_solve, *padded),
    }


def _with_b(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, b: function(a, b=b)


SUBJECTS = {
    "eig": Subject(la.eig, _general(1), partial(_eig_peers, "eig"), "eig", share=40),
    "eigvals": Subject(
        la.eigvals, _general(1), partial(_eig_peers, "eigvals"), "eigvals", share=40
    ),
    "lu_factor": Subject(la.lu_factor, _general(1), _factor_peers, "lu_factor"),
    "lu_solve": Subject(la.lu_solve, _factored, _lu_solve_peers, "lu_solve"),
    **{
        f"{name}(b=)": Subject(
            _with_b(getattr(la, name)),
            _definite(2),
            partial(_generalised_peers, name),
            name,
            share=40,
        )
        for name in ("eigh", "eigvalsh")
    },
    **{
        name: Subject(
            partial(getattr(la, name), f=np.tanh),
            inputs,
            partial(composed_peers, composed),
            name,
            {"f": np.tanh},
            share=20,
        )
        for name, inputs, composed in (
            ("funmh", _definite(1), _funmh),
            ("funsv", _general(1), _funsv),
        )
    },
    "sqrtm": Subject(la.sqrtm, _shifted(1), partial(_with_jax, "sqrtm"), "sqrtm", share=40),
    "logm": Subject(
        la.logm, _shifted(1), lambda a: {"scipy": on_numpy(scipy.linalg.logm, a)}, "logm", share=900
    ),
    "solve_sylvester": Subject(
        la.solve_sylvester,
        _shifted(3),
        partial(_with_jax, "solve_sylvester"),
        "solve_sylvester",
        share=100,
    ),
    "solve_tridiagonal": Subject(
        la.solve_tridiagonal, _bands, _band_peers, "solve_tridiagonal", share=4
    ),
}


def _check(subject: Subject, inputs: list[Any], result: Any) -> None:
    sample = slice(None, None, max(len(inputs[0]) // 10, 1))
    results = tuple(x[sample] for x in parts(result))
    given = tuple(x[sample] for x in inputs)
    errors = cw.testing.residual(subject.oracle, given, results, **subject.options or {})
    assert np.all(errors <= 30), subject.oracle


def _case(op: str, n: int, dtype: str, group: str) -> Case:
    subject, cells = SUBJECTS[op], ELEMENTS // (n if op == "solve_tridiagonal" else n * n)
    inputs, few = subject.inputs(cells, n, dtype), max(cells // subject.share, 1)
    return Case(
        partial(subject.ours, *inputs),
        subject.peers(*(x[:few] for x in inputs)),
        partial(_check, subject, inputs),
        cells=cells,
        peer_share=few / cells,
    )


def cases() -> Cases:
    real, (eig, eigvals, *others, bands) = ("float32", "float64"), SUBJECTS
    others.remove("logm")  # Its only peer loops in Python, and would make any mean look good.
    grids = [
        ((eig, eigvals), SIZES, (*real, "complex128"), ["eig"]),
        (others, (2, 3, 4, 8, 16, 32), real, ["others"]),
        (["logm"], (2, 3, 4, 8, 16, 32), real, ["logm"]),
        ([bands], (16, 64, 250, 1000), real, ["bands"]),
    ]
    yield from grid_cases(_case, ("op", "n", "dtype", "group"), grids)


def _of(group: str, small: bool) -> Callable[[Any], bool]:
    return lambda c: c["group"] == group and (c["n"] <= 4) == small


TARGETS = (
    Target("eig, eigvals at n = 2, 3, 4", _of("eig", True), 12, 5),
    Target("the same at n = 5 to 32", _of("eig", False), 3, 1.2),
    Target("the others at n = 2, 3, 4", _of("others", True), 15),
    Target("the same at n = 8 to 32", _of("others", False), 3),
    Target("logm at n = 2, 3, 4", _of("logm", True), 15),
    Target("logm at n = 8 to 32", _of("logm", False), 3),
    Target("solve_tridiagonal at n = 16 to 1,000", _of("bands", False), 3),
)
