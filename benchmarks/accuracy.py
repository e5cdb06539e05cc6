"""Print the table of docs/accuracy.md: ``python -m benchmarks.accuracy``."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.linalg

import cellwise as cw
from cellwise.testing._table import DEFINITIONS
from tests.support.cells import adjoint, conditioned, gaussian, norm, wide
from tests.support.spectra import all_hard_cells, exact_expm, unitary

SIZES = (2, 3, 4, 8, 32)
DTYPES = ("float32", "float64", "complex128")
ELEMENTS = 4000  # The entries in all the cells of one kind, at each size.

# The errors of one namespace on cells of one size and dtype.
Errors = Callable[[Any, int, str], Any]


def _spectral(function: Callable[[Any], Any], a: Any) -> Any:
    values, vectors = scipy.linalg.eigh(a, driver="evd")
    return (vectors * function(values)[..., None, :]) @ adjoint(vectors)


def _lstsq(a: Any, b: Any, rtol: float) -> Any:
    return np.array([scipy.linalg.lstsq(*pair, cond=rtol)[0] for pair in zip(a, b, strict=True)])


def _nearest_rotation(a: Any) -> Any:
    u, _, vh = scipy.linalg.svd(a)
    u[..., -1] *= np.sign(np.linalg.det(u @ vh))[..., None]
    return u @ vh


def _funsv(a: Any, f: Callable[[Any], Any]) -> Any:
    u, values, vh = scipy.linalg.svd(a)
    return (u * f(values)[..., None, :]) @ vh


def _tridiagonal(*bands: Any) -> Any:
    gtsv = scipy.linalg.get_lapack_funcs("gtsv", bands)
    return np.array([gtsv(*cell)[3] for cell in zip(*bands, strict=True)])


# Through SciPy, since NumPy computes float32 in double precision.
LAPACK = SimpleNamespace(
    eigh=lambda a, b=None: scipy.linalg.eigh(a, b, driver="evd" if b is None else "gvd"),
    svd=scipy.linalg.svd,
    qr=scipy.linalg.qr,
    polar=scipy.linalg.polar,
    pinv=scipy.linalg.pinv,
    expm=scipy.linalg.expm,
    lstsq=_lstsq,
    nearest_rotation=_nearest_rotation,
    sqrtmh=partial(_spectral, np.sqrt),
    logmh=partial(_spectral, np.log),
    expmh=partial(_spectral, np.exp),
    powmh=lambda a, p: _spectral(lambda x: x**p, a),
    funmh=lambda a, f: _spectral(f, a),
    funsv=_funsv,
    eig=scipy.linalg.eig,
    eigvals=scipy.linalg.eigvals,
    lu_factor=scipy.linalg.lu_factor,
    lu_solve=lambda lu, pivots, b: scipy.linalg.lu_solve((lu, pivots), b),
    solve_tridiagonal=_tridiagonal,
    sqrtm=scipy.linalg.sqrtm,
    logm=scipy.linalg.logm,
    solve_sylvester=scipy.linalg.solve_sylvester,
)


def _count(n: int) -> int:
    return ELEMENTS // n**2


def _relative(got: Any, expected: Any) -> Any:
    return norm(wide(got) - wide(expected)) / (norm(expected) + np.finfo(float).tiny)


def _factorisation(name: str, vectors: bool, linalg: Any, n: int, dtype: str) -> Any:
    a = all_hard_cells(_count(n), n, n, dtype, hermitian=name == "eigh")
    first, second, *rest = map(wide, getattr(linalg, name)(a))
    if name == "eigh":
        bases, rebuilt = [second], (second * first[:, None]) @ adjoint(second)
    elif name == "svd":
        bases, rebuilt = [first, *rest], (first * second[:, None]) @ rest[0]
    else:
        bases, rebuilt = [first], first @ second
    if vectors:
        return [norm(adjoint(q) @ q - np.eye(n)) for q in bases]
    return _relative(rebuilt, a)


def _nearest(linalg: Any, n: int, dtype: str) -> Any:
    if np.dtype(dtype).kind == "c":
        return np.nan
    r = wide(linalg.nearest_rotation(all_hard_cells(_count(n), n, n, dtype)))
    return norm(r.mT @ r - np.eye(n))


def _pinv(linalg: Any, n: int, dtype: str) -> Any:
    a = conditioned((_count(n), n, n), 1000, dtype)
    x = wide(linalg.pinv(a))
    return norm(wide(a) @ x - np.eye(n)) / (norm(a) * norm(x))


def _least_squares(linalg: Any, n: int, dtype: str) -> Any:
    """The residual r must be orthogonal to the columns."""
    a = unitary((_count(n), 2 * n, n), dtype) @ conditioned((_count(n), n, n), 1000, dtype)
    a, b = a.astype(dtype), gaussian((_count(n), 2 * n, 1), dtype)
    x = wide(linalg.lstsq(a, b, rtol=1e-6))
    return norm(adjoint(wide(a)) @ (wide(a) @ x - b)) / (norm(a) * (norm(a) * norm(x) + norm(b)))


def _function(
    name: str, scalar: Any, extra: tuple[Any, ...], linalg: Any, n: int, dtype: str
) -> Any:
    vectors = wide(unitary((_count(n), n, n), dtype))
    vectors = vectors @ (3 * np.eye(n) - adjoint(vectors) @ vectors) / 2  # To extended precision.
    values = wide(np.random.default_rng(0).choice([0.5, 2, 2 + 1e-6, 3], (_count(n), 1, n)))
    a = ((vectors * values) @ adjoint(vectors)).astype(dtype)
    return _relative(
        getattr(linalg, name)(a, *extra), (vectors * scalar(values)) @ adjoint(vectors)
    )


def _expm(kind: str, linalg: Any, n: int, dtype: str) -> Any:
    if n > 8:
        return np.nan  # mpmath would take minutes.
    a = gaussian((64 // n, n, n), dtype)
    if kind == "stiff":  # Decay chains with rates from 1 to 10⁶, whose states are in any order.
        rng = np.random.default_rng(0)
        rates = rng.permuted(np.tile(np.geomspace(1, 1e6, n), (len(a), 1)), axis=1)
        order = rng.permutation(n)
        a = (rates[:, None, :] * (np.eye(n, k=-1) - np.eye(n)))[:, order][:, :, order].astype(dtype)
    units = 2.0 ** np.round(np.linspace(0, 40 if kind == "badly scaled" else 0, n))
    similarity = units[:, None] / units
    return _relative(linalg.expm((a * similarity).astype(dtype)) / similarity, exact_expm(a))


def _by_oracle(name: str, form: int, linalg: Any, n: int, dtype: str) -> Any:
    """The worst of the oracle's identities, on its ordinary and hard cells."""
    definition = DEFINITIONS[name][form]
    draws = [definition.inputs(dtype, n, n, seed, hard=True) for seed in range(1 + 32 // n)]
    inputs = [np.concatenate(x) for x in zip(*draws, strict=True)]
    found = definition.invoke(getattr(linalg, name), *inputs, **definition.options)
    errors = definition.errors(inputs, found if isinstance(found, tuple | list) else (found,))
    return np.max([error for _, error in errors], axis=0) * n * np.finfo(dtype).eps


def _rows() -> Iterator[tuple[str, Errors]]:
    for name in ("eigh", "svd", "qr", "polar"):
        yield f"`{name}`, residual", partial(_factorisation, name, False)
        yield f"`{name}`, orthogonality", partial(_factorisation, name, True)
    yield "`nearest_rotation`, orthogonality", _nearest
    yield "`pinv`, residual", _pinv
    yield "`lstsq`, residual", _least_squares
    yield "`sqrtmh`", partial(_function, "sqrtmh", np.sqrt, ())
    yield "`logmh`", partial(_function, "logmh", np.log, ())
    yield "`expmh`", partial(_function, "expmh", np.exp, ())
    yield "`powmh`, p = -0.75", partial(_function, "powmh", lambda x: x**-0.75, (-0.75,))
    for name in ("funmh", "funsv"):
        yield f"`{name}`, f = tanh", partial(_function, name, np.tanh, (np.tanh,))
    for kind in ("Gaussian", "stiff", "badly scaled"):
        yield f"`expm`, {kind}", partial(_expm, kind)
    yield "`eigh` with `b`", partial(_by_oracle, "eigh", 1)
    others = "eig eigvals lu_factor lu_solve solve_tridiagonal sqrtm logm solve_sylvester"
    for name in others.split():
        yield f"`{name}`", partial(_by_oracle, name, 0)


def _worst(errors: Errors, linalg: Any, dtype: str) -> str:
    """A measure that does not apply is a scalar NaN. NaN in a result counts as infinite."""
    found = [(errors(linalg, n, dtype), n) for n in SIZES]
    ratios = [
        np.max(np.where(np.isnan(error), np.inf, error)) / (n * np.finfo(dtype).eps)
        for error, n in found
        if np.ndim(error) > 0
    ]
    if not ratios:
        return "–"
    return f"{max(ratios):.1f}" if max(ratios) < 100 else f"{max(ratios):.0e}"


def main() -> None:
    print("| Error in n·eps |", *(f"{dtype} | LAPACK |" for dtype in DTYPES))
    print("|---|" + "--:|" * 2 * len(DTYPES))
    for title, errors in _rows():
        cells = [
            _worst(errors, linalg, dtype) for dtype in DTYPES for linalg in (cw.linalg, LAPACK)
        ]
        print(f"| {title} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        main()
