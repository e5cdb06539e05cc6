"""The Schur form, and the eigenvalues on its diagonal.

mpmath's own iteration has a limit on its steps, which a defective matrix can exceed.
"""

import itertools
from typing import Any, NamedTuple

from ._matrices import Matrix, Vector, identity, largest, length, without_noise
from ._numbers import mp, mpc, noise


class Schur(NamedTuple):
    """The matrix is ``basis @ triangle @ basisᴴ``."""

    triangle: Matrix
    basis: Matrix
    values: Vector
    """The diagonal without its noise. The copies of a repeated value are equal."""


def _rotate(t: Matrix, z: Matrix, k: int, top: Any, bottom: Any) -> None:
    """Apply the rotation of the axes k and k + 1 that takes (top, bottom) onto the first."""
    if not bottom:
        return
    size = length([top, bottom])
    c, s = top / size, bottom / size
    first, second = (c.conjugate(), s.conjugate()), (-s, c)
    pairs = [*zip(t[k], t[k + 1], strict=True)]
    t[k], t[k + 1] = ([mp.fdot(own, pair) for pair in pairs] for own in (first, second))
    first, second = (c, s), (-s.conjugate(), c.conjugate())
    for row in (*t, *z):
        row[k : k + 2] = mp.fdot(first, row[k : k + 2]), mp.fdot(second, row[k : k + 2])


def _shift(t: Matrix, low: int, high: int, step: int) -> Any:
    if step % 10 == 9:  # A cycle, such as a permutation's, needs a push.
        return t[high][high] + abs(t[high][high - 1]) * mp.expj(step)
    # Wilkinson's shift nears a defective value by only a bit a step. If the block has no other, the
    # trace gives it at once, and the trace of (block - mean)² vanishes.
    mean = mp.fsum(t[i][i] for i in range(low, high + 1)) / (high + 1 - low)
    terms = [(t[i][i] - mean) ** 2 for i in range(low, high + 1)]
    terms += [2 * t[i][i + 1] * t[i + 1][i] for i in range(low, high)]
    if step < high - low and abs(mp.fsum(terms)) <= noise() * mp.fsum(terms, absolute=True):
        return mean
    (a, b), (c, d) = (row[high - 1 : high + 1] for row in t[high - 1 : high + 1])
    half = (a - d) / 2
    root = mp.sqrt(half * half + b * c)
    return d + min(half + root, half - root, key=abs)


def _triangularised(a: Matrix) -> tuple[Matrix, Matrix]:
    """Rotations give the Hessenberg form, and then implicit QR steps the triangle."""
    n, t, z = len(a), [*map(list, a)], identity(len(a))
    for j in range(n - 2):
        for i in range(n - 1, j + 1, -1):
            _rotate(t, z, i - 1, t[i - 1][j], t[i][j])
            t[i][j] = mp.zero
    limit, high, step = mp.ldexp(largest(a), n.bit_length() + 4 - mp.prec), n - 1, 0
    while high > 0:
        low = next((i for i in range(high, 0, -1) if abs(t[i][i - 1]) <= limit), 0)
        if low:
            t[low][low - 1] = mp.zero
        if low == high:
            high, step = high - 1, 0
            continue
        if step > 10 * mp.prec:
            raise ArithmeticError("exact: the QR iteration has not converged")
        _rotate(t, z, low, t[low][low] - _shift(t, low, high, step), t[low + 1][low])
        for k in range(low + 1, high):
            _rotate(t, z, k, t[k][k - 1], t[k + 1][k - 1])
            t[k + 1][k - 1] = mp.zero
        step += 1
    return t, z


def _are_one_value(values: Vector, scale: Any) -> bool:
    """Noise ε splits a defective value of multiplicity k by ε^(1/k).

    But their polynomial stays within ε of (x - mean)^k, and so do the sums of their powers.
    """
    mean = mp.fsum(values) / len(values)
    offsets = [(x - mean) / scale for x in values]
    sums = (mp.fsum(x**power for x in offsets) for power in range(2, len(values) + 1))
    return all(abs(total) <= noise() for total in sums)


def _without_splits(values: Vector, scale: Any) -> Vector:
    values, left = list(values), set(range(len(values)))
    reach = 4 * scale * mp.root(noise(), len(values))
    while left:
        first = values[min(left)]
        near = sorted((abs(values[i] - first), i) for i in left)
        group = [i for _, i in itertools.takewhile(lambda pair: pair[0] <= reach, near)]
        while not _are_one_value([values[i] for i in group], scale):
            group.pop()
        mean = mp.fsum(values[i] for i in group) / len(group)
        for i in group:
            values[i] = without_noise(mpc(mean), noise() * scale)
        left.difference_update(group)
    return values


def schur(a: Matrix) -> Schur:
    t, z = _triangularised(a)
    return Schur(t, z, _without_splits([t[i][i] for i in range(len(t))], largest(a) or mp.one))
