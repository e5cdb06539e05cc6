"""Attempts at sqrtm and logm, on the Schur form."""

import math

import numpy as np

from ..._model._typing import Array
from ...frameworks._lapack import Lapack, scipy_routine
from ...reference._textbook._inverse_scaling import SERIES_RADIUS
from ._checks import (
    CELL,
    RANGES,
    Unusual,
    greatest,
    largest,
    require,
    unit_for,
)
from ._lu import regular
from ._schur import of_each, out_of_bases, product, schur, triangular_sylvester

_MOST_ROOTS = 32


def _root(t: Array, roots: Array) -> Array:
    """The root of a Schur form, by halves (Deadman, Higham and Ralha), given its values' roots."""
    u, n = np.zeros_like(t), len(t)
    is_real = t.dtype.kind != "c"
    np.fill_diagonal(u, roots.real if is_real else roots)
    # The root of a block B with the values λ and λ̄ is Re √λ + (B - Re λ) / (2·Re √λ).
    (pairs,) = t.diagonal(-1).nonzero()
    for places in (pairs, pairs + 1), (pairs + 1, pairs):
        u[places] = t[places] / (2 * roots.real[pairs])
    edges = np.delete(np.arange(n + 1), pairs + 1).tolist()  # Of the blocks.
    while len(edges) > 2:
        for i, j, k in zip(edges[::2], edges[1::2], edges[2::2], strict=False):
            u[i:j, j:k] = triangular_sylvester(u[i:j, i:j], u[j:k, j:k], t[i:j, j:k])
        edges = [*edges[:-1:2], n]
    return u


def _require_principal(a: Array, t: Array, values: Array) -> None:
    """No eigenvalue is so near to zero or the negative axis that conventions would decide."""
    sizes = np.abs(values)
    distances = np.where(values.real < 0, np.abs(values.imag), sizes)
    if not distances.min() > 8 * len(a) * RANGES[a.dtype].eps * max(largest(t), sizes.max()):
        raise Unusual
    # In a complex cell with real entries, a negative value may have left the axis by more.
    if a.dtype.kind == "c" and (values.real < 0).any() and not a.imag.any():
        raise Unusual


def _root_of_singular(a: Array, t: Array, z: Array, kept: Array, noise: float) -> Array:
    """For a real cell whose values that are not `kept` are zeros but for rounding.

    Those go last. Their block must be rounding too, or the zero is defective and has no root.
    """
    t, z, real, imaginary, k, _, _, info = scipy_routine("trsen", a.dtype)(kept, t, z, job="N")
    if info or np.abs(t[k:, k:]).sum(0).max() > noise:
        raise Unusual
    u = np.diag(np.sqrt(real.clip(0)))
    if k:
        _require_principal(a, t, values := real[:k] + 1j * imaginary[:k])
        u[:k, :k] = _root(t[:k, :k], np.sqrt(values))
        u[:k, k:] = triangular_sylvester(u[:k, :k], u[k:, k:], t[:k, k:])
    return out_of_bases(z, u, z)


def _unbalanced(a: Array) -> tuple[Array, Array | None]:
    """Cells at a moderate scale that balancing could not make much smaller, and their factor."""
    unit = unit_for(largest(a), RANGES[a.dtype].moderate, a.real.dtype)
    a = a if unit is None else a * unit
    sizes = np.abs(a)
    require(greatest(sizes, CELL) ** 2 <= 256 * greatest(sizes * sizes.mT, CELL))
    return a, unit


def _sqrtm(a: Array) -> Array:
    t, z, values = schur(a)
    sizes = np.abs(values)
    noise = 8 * len(a) * RANGES[a.dtype].eps * sizes.max()
    # Tiny values that are all positive may be exact, as in a graded cell.
    if a.dtype.kind != "c" and (values.real[sizes <= noise] <= 0).any():
        return _root_of_singular(a, t, z, sizes > noise, noise)
    _require_principal(a, t, values)
    return out_of_bases(z, _root(t, np.sqrt(values)), z)


def sqrtm(lapack: Lapack, a: Array) -> tuple[Array]:
    a, unit = _unbalanced(a)
    root = of_each(_sqrtm, a)
    return (root if unit is None else root / np.sqrt(unit),)


def _logm(a: Array) -> Array:
    """As in the reference: roots, with the diagonal less 1 carried apart, and then a series."""
    if scipy_routine("getrf", a.dtype)(a)[2]:
        raise Unusual
    t, z, values = schur(a)
    _require_principal(a, t, values)
    exponents = np.frexp(np.abs(values) / math.sqrt(2))[1]
    middle = round((exponents.min() + exponents.max()) / 2)
    t, values, eye = t * 2.0**-middle, values * 2.0**-middle, np.eye(len(a), dtype=a.dtype)
    excess, count = values - 1, 0
    while True:
        y = t.copy(order="F")
        np.fill_diagonal(y, excess if a.dtype.kind == "c" else excess.real)
        if np.abs(y).sum(0).max() <= SERIES_RADIUS:
            break
        if (count := count + 1) > _MOST_ROOTS:
            raise Unusual
        values = np.sqrt(values)
        t, excess = _root(t, values), excess / (values + 1)
    s = scipy_routine("gesv", a.dtype)(2 * eye + y, y)[2]
    terms = 4 if RANGES[a.dtype].eps > 1e-10 else 9
    square, series = product(s, s), eye * (2 / (2 * terms - 1))
    for k in reversed(range(terms - 1)):
        series = product(square, series) + eye * (2 / (2 * k + 1))
    return out_of_bases(z, product(s, series) * 2.0**count, z) + eye * (middle * math.log(2))


def logm(lapack: Lapack, a: Array) -> tuple[Array]:
    a, unit = _unbalanced(a)
    regular(a)  # It must fail where `inv` does.
    logarithm = of_each(_logm, a)
    if unit is not None:
        logarithm -= np.eye(a.shape[-1], dtype=a.dtype) * np.log(unit)
    return (logarithm,)
