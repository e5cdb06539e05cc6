"""Eigenvectors, functions and Sylvester's equation, for matrices that need not be Hermitian."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from ._matrices import (
    Failed,
    Matrix,
    Vector,
    adjoint,
    identity,
    largest,
    less,
    normalised,
    product,
    transpose,
    turned,
)
from ._numbers import mp, noise
from ._schur import Schur, schur
from ._spectra import triplets


def _order(values: Vector, scale: Any) -> list[int]:
    """Descending by the real parts, and then by the imaginary ones."""

    def by_parts(i: int, j: int) -> int:
        gap = values[j] - values[i]
        return int(mp.sign(gap.real if abs(gap.real) > noise() * scale else gap.imag))

    return sorted(range(len(values)), key=functools.cmp_to_key(by_parts))


def _null_space(a: Matrix, value: Any) -> Matrix:
    """A basis of the null space of a - value·I, which is known to be singular."""
    shifted = [[less(x, value) if i == j else x for j, x in enumerate(r)] for i, r in enumerate(a)]
    _, sizes, vectors = triplets(shifted)
    limit = max(noise() * largest(a), sizes[-1])
    return [v for size, v in zip(sizes, vectors, strict=True) if size <= limit]


def eigvals(a: Matrix) -> Vector:
    values = schur(a).values
    return [values[i] for i in _order(values, largest(a))]


def eig(a: Matrix) -> tuple[Vector, Matrix]:
    """A defective value has too few vectors, and repeats its last."""
    t, z, values = schur(a)
    order, vectors = _order(values, largest(a)), Matrix()
    for value, group in itertools.groupby(order, key=values.__getitem__):
        k, *copies = group
        if copies:
            space = _null_space(a, value)
            vectors += [space[min(i, len(space) - 1)] for i in range(len(copies) + 1)]
            continue
        x = [mp.one]
        for i in reversed(range(k)):
            x.insert(0, mp.fdot(t[i][i + 1 : k + 1], x) / (t[k][k] - t[i][i]))
        vectors.append(normalised([mp.fdot(row[: k + 1], x) for row in z]))
    return [values[i] for i in order], transpose([*map(turned, vectors)])


def _function_of(form: Schur, near: Callable[[Any, Any], Any]) -> Matrix:
    """Parlett's recurrence. ``near(value, x)`` is f(x), on the branch that holds the value.

    It divides by the gaps between the values. So equal ones are moved apart by the last bit of the
    working precision, and it runs with as many more bits as those divisions lose.
    """
    (t, z, values), n = form, len(form.values)
    scale, bits = largest(t) or mp.one, mp.prec
    with mp.extraprec(bits):
        diagonal = [
            t[i][i] + mp.ldexp(abs(x) or scale, -bits) * mp.expj(i) * values[:i].count(x)
            for i, x in enumerate(values)
        ]
    gaps = ([abs(x - y) for y in diagonal[:i]] for i, x in enumerate(diagonal))
    lost = sum(max(mp.mag(scale) - mp.mag(min(own)), 0) + 2 for own in gaps if own)
    with mp.extraprec(lost):
        f = identity(n)
        for j in range(n):
            f[j][j] = near(values[j], diagonal[j])
            for i in reversed(range(j)):
                between = (t[i][k] * f[k][j] - f[i][k] * t[k][j] for k in range(i + 1, j))
                rise = t[i][j] * (f[j][j] - f[i][i]) + mp.fsum(between)
                f[i][j] = rise / (diagonal[j] - diagonal[i])
    return product(product(z, f), adjoint(z))


def _is_negative(value: Any) -> bool:
    return bool(value.real < 0 and not value.imag)


def sqrtm(a: Matrix, eps: float, is_real: bool) -> Matrix:
    form = schur(a)
    if (zeros := form.values.count(0)) > 1 and len(_null_space(a, mp.zero)) < zeros:
        raise Failed
    least = -8 * len(a) * eps * largest([form.values])

    def root(value: Any, x: Any) -> Any:
        if is_real and _is_negative(value) and value.real < least:
            raise Failed
        if not value or (is_real and _is_negative(value)):
            return mp.zero
        return mp.sqrt(value) * mp.sqrt(x / value)

    return _function_of(form, root)


def logm(a: Matrix, is_real: bool) -> Matrix:
    form = schur(a)
    if any(not x or (is_real and _is_negative(x)) for x in form.values):
        raise Failed
    return _function_of(form, lambda value, x: mp.log(value) + mp.log(x / value))


def expm(a: Matrix) -> Matrix:
    """Taylor's series for a / 2^s, and then s squarings, each of which may lose a bit."""
    n, small = len(a), math.isqrt(mp.prec)
    if not (size := largest(a)):
        return identity(n)
    if mp.mag(size) > 4096:  # As for a number: see `_real.bounded`.
        return [[mp.nan] * n] * n
    squarings, terms = max(mp.mag(n * size) + small, 0), max(small + 2, n)
    with mp.extraprec(squarings + 16):
        scaled, total = [[x * mp.ldexp(1, -squarings) for x in row] for row in a], identity(n)
        for k in range(terms, 0, -1):
            rows = enumerate(product(scaled, total))
            total = [[x / k + 1 if i == j else x / k for j, x in enumerate(r)] for i, r in rows]
        for _ in range(squarings):
            total = product(total, total)
    return total


def solve_sylvester(a: Matrix, b: Matrix, q: Matrix) -> Matrix:
    """Bartels and Stewart's substitution, in the Schur bases of both."""
    (s, u, first), (t, v, second) = schur(a), schur(b)
    limit = noise() * max(largest(a), largest(b))
    if any(abs(x + y) <= limit for x in first for y in second):
        raise Failed
    x = product(product(adjoint(u), q), v)
    for i, j in itertools.product(reversed(range(len(a))), range(len(b))):
        below = mp.fdot((s[i][k], x[k][j]) for k in range(i + 1, len(a)))
        before = mp.fdot((x[i][k], t[k][j]) for k in range(j))
        x[i][j] = (x[i][j] - below - before) / (s[i][i] + t[j][j])
    return product(product(u, x), adjoint(v))
