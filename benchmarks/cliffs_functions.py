"""Each function of `cw.linalg` beside the call that it replaces, for the suite `cliffs`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any

import numpy as np
import scipy.linalg


@dataclass(frozen=True)
class Function:
    name: str
    arguments: str
    """A letter for each, as in `cliffs_inputs.py`."""
    limit: int
    """The side of the largest cell that has a kernel."""
    options: Mapping[str, Any] = field(default_factory=dict)
    numpy: Callable[..., Any] | None = None
    """The host's call, unless it is that of the same name and options in ``np.linalg``."""
    torch: Callable[..., Any] | None = None
    """Likewise. It takes ``torch.linalg`` first. With only `numpy`, torch has no such call."""
    ours: Callable[..., Any] | None = None
    """Takes cellwise's function first, for arguments that are not simply passed on."""
    unique: Callable[[Any], Any] = lambda result: result
    """What is compared of a result whose signs or order are a convention."""
    huge: int = 500
    """The side of a cell that takes the host tens of milliseconds."""


def _spectral(f: Callable[[Any], Any], a: Any) -> Any:
    values, vectors = np.linalg.eigh(a)
    return (vectors * f(values)[..., None, :]) @ vectors.mT.conj()


def _singular(a: Any) -> Any:
    u, values, vh = np.linalg.svd(a, full_matrices=False)
    return (u * np.tanh(values)[..., None, :]) @ vh


def _nearest_rotation(a: Any) -> Any:
    u, _, vh = np.linalg.svd(a)
    u[..., -1] *= np.sign(np.linalg.det(u @ vh))[..., None]
    return u @ vh


def _lstsq(a: Any, b: Any, weights: Any = None) -> Any:
    if weights is not None:
        a, b = (x * np.sqrt(weights)[..., None] for x in (a, b))
    return np.linalg.lstsq(a, b)[0] if a.ndim == 2 else np.stack([*map(_lstsq, a, b)])


def _solve_vector(a: Any, b: Any) -> Any:
    return np.linalg.solve(a, b.T).T if a.ndim == 2 else np.linalg.solve(a, b[..., None])[..., 0]


def _tridiagonal(band: Any, b: Any) -> Any:
    return scipy.linalg.solve_banded((1, 1), band, b[..., None])[..., 0]


def _of_band(solve: Any, band: Any, b: Any) -> Any:
    return solve(band[..., 2, :-1], band[..., 1, :], band[..., 0, 1:], b)


def _with(option: str, values: Sequence[Any], *given: Any, **more: Any) -> list[Function]:
    return [Function(*given, options={option: value}, **more) for value in values]


def _sizes(values: Any) -> Any:
    return np.sort(abs(values), axis=-1)


def _column_sizes(factors: Any) -> Any:
    return np.hypot.reduce(abs(factors[1]), axis=-2)


def _triangular(upper: bool) -> Function:
    numpy = partial(scipy.linalg.solve_triangular, lower=not upper)
    torch = lambda linalg, a, b: linalg.solve_triangular(a, b, upper=upper)  # noqa: E731
    return Function("solve_triangular", "sb", 128, {"upper": upper}, numpy, torch, huge=1000)


# fmt: off
FUNCTIONS = (
    *(Function(name, "s", 128) for name in ("inv", "det", "slogdet")),
    Function("solve", "sb", 128),
    Function("solve_vector", "sv", 128, numpy=_solve_vector),
    *_with("upper", (False, True), "cholesky", "p", 128),
    _triangular(upper=False),
    _triangular(upper=True),
    Function("cho_solve", "lb", 128, {}, lambda c, b: scipy.linalg.cho_solve((c, True), b),
             lambda linalg, c, b: b.cholesky_solve(c), huge=1000),
    Function("lu_factor", "s", 128, {}, scipy.linalg.lu_factor,
             lambda linalg, a: linalg.lu_factor(a), unique=lambda factors: factors[0]),
    Function("lu_solve", "sib", 128, {}, lambda lu, i, b: scipy.linalg.lu_solve((lu, i), b),
             lambda linalg, lu, i, b: linalg.lu_solve(lu, i + 1, b), huge=1000),
    Function("solve_tridiagonal", "tv", 2**29, numpy=_tridiagonal, ours=_of_band),
    Function("eigh", "p", 64, unique=lambda result: result[0], huge=300),
    Function("eigvalsh", "p", 64, huge=300),
    Function("eigh", "pp", 64, numpy=scipy.linalg.eigh, ours=lambda f, a, b: f(a, b=b),
             unique=lambda result: result[0], huge=300),
    Function("eigvalsh", "pp", 64, numpy=partial(scipy.linalg.eigh, eigvals_only=True),
             ours=lambda f, a, b: f(a, b=b), huge=300),
    Function("eig", "s", 32, unique=lambda result: _sizes(result[0]), huge=150),
    Function("eigvals", "s", 32, unique=_sizes, huge=150),
    *_with("full_matrices", (False, True), "svd", "a", 64, unique=lambda x: x[1], huge=250),
    *_with("mode", ("reduced", "complete"), "qr", "a", 64, unique=_column_sizes, huge=300),
    *(Function(name, "a", 64, huge=250) for name in ("svdvals", "pinv", "matrix_rank")),
    Function("cond", "s", 64, huge=300),
    *_with("p", (1, "fro"), "cond", "s", 128, huge=300),
    Function("lstsq", "ab", 64, {}, _lstsq, lambda linalg, a, b: linalg.lstsq(a, b)[0], huge=250),
    Function("lstsq", "abw", 64, numpy=_lstsq, ours=lambda f, a, b, w: f(a, b, weights=w),
             huge=250),
    Function("polar", "s", 64, numpy=scipy.linalg.polar, unique=lambda x: x[1], huge=250),
    Function("nearest_rotation", "s", 64, numpy=_nearest_rotation, huge=250),
    *(Function(name, "p", 64, options, partial(_spectral, f), huge=300) for name, options, f in (
        ("sqrtmh", {}, np.sqrt), ("logmh", {}, np.log), ("expmh", {}, np.exp),
        ("powmh", {"p": 0.3}, lambda w: w**0.3), ("funmh", {"f": np.tanh}, np.tanh))),
    Function("funsv", "a", 64, {"f": np.tanh}, _singular, huge=250),
    Function("expm", "s", 64, {}, scipy.linalg.expm, lambda linalg, a: linalg.matrix_exp(a),
             huge=300),
    Function("sqrtm", "s", 64, numpy=scipy.linalg.sqrtm, huge=150),
    Function("logm", "s", 64, numpy=scipy.linalg.logm, huge=100),
    Function("solve_sylvester", "sss", 64, numpy=scipy.linalg.solve_sylvester, huge=120),
    *(Function("vector_norm", "a", 256, {"axis": axis, "ord": order}, huge=1500)
      for axis, order in ((None, 2), (-1, 2), (-2, 2), (-1, 1), (-1, 3), (-1, inf), (None, 0))),
    *_with("ord", ("fro", 1, inf), "matrix_norm", "a", 32, huge=1500),
    *_with("ord", (2, "nuc"), "matrix_norm", "a", 64, huge=250),
    Function("norm", "a", 256, huge=1500),
    *(Function("matrix_power", "s", 128, {"n": n}, ours=lambda f, a, n: f(a, n), huge=300,
               torch=lambda linalg, a, n=n: linalg.matrix_power(a, n)) for n in (5, -2)),
    Function("trace", "a", 256, {}, np.linalg.trace, huge=1500),
    Function("diagonal", "a", 256, huge=1500),
    Function("matrix_transpose", "a", 256, {}, np.linalg.matrix_transpose, huge=1500),
    Function("cross", "33", 256, huge=500),
    Function("outer", "11", 256, {}, np.linalg.outer, lambda linalg, x, y: x.outer(y), huge=1500),
    Function("matmul", "aT", 64),
    Function("matmul", "Ta", 64),
    Function("matvec", "Tv", 64, numpy=lambda a, v: (a @ v[..., None])[..., 0], huge=1500),
    *_with("axis", (-1, -2), "vecdot", "aa", 64, huge=1500,
           torch=lambda linalg, x, y, axis: linalg.vecdot(x, y, dim=axis)),
    Function("tensordot", "aa", 64, {}, lambda x, y: np.tensordot(x, y, x.ndim),
             ours=lambda f, x, y: f(x, y, axes=x.ndim), huge=1500),
    Function("multi_dot", "aTa", 64, {}, lambda *x: np.linalg.multi_dot(x),
             lambda linalg, *x: linalg.multi_dot(x), lambda f, *x: f(x), huge=300),
)
# fmt: on
