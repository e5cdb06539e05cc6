"""An attempt at expm: the reference's scaling and squaring, in place."""

import functools
import math

import numpy as np

from ..._model._typing import Array
from ...frameworks._lapack import Lapack
from ._checks import RANGES, greatest, require, require_within

# The counts from which the reference looks for a nilpotent cell, and balances.
_MANY_SQUARINGS, _SQUARINGS_TO_BALANCE = 5, 16


def _count_squarings(a: Array) -> Array:
    """The least s ≥ 0 that gives |A / 2ˢ|⁴ and |A / 2ˢ|⁵ 1-norms below 1."""
    sizes, limits = np.abs(a), RANGES[a.dtype]
    sums = np.add.reduce(sizes, -2)
    top = greatest(sums, -1, keepdims=True)
    require_within(top, 0, 2.0**24)
    if greatest(top, None) < 1:
        return np.zeros(a.shape[:-2], int)
    powers = [sums]  # The column sums of each power. BLAS would wake a second library's threads.
    for _ in range(4):
        powers.append(np.einsum("...i,...ij->...j", powers[-1], sizes))
    fourth, fifth = (np.frexp(greatest(x, -1))[1] for x in powers[3:])
    squarings = np.maximum(np.maximum(-(-fourth // 4), -(-fifth // 5)), 0)
    if greatest(squarings, None) >= _MANY_SQUARINGS:
        trace, bound = (np.einsum("...ij,...ji->...", x, x) for x in (a, sizes))
        may_be_nilpotent = abs(trace) < 16 * a.shape[-1] * limits.eps * bound
        is_plain = (squarings < _MANY_SQUARINGS) | ~may_be_nilpotent
        require(is_plain & (squarings < _SQUARINGS_TO_BALANCE))
    return squarings


@functools.cache
def _coefficients(dtype: np.dtype[np.inexact]) -> Array:
    """Row k has those of A⁴ᵏ⁺¹ to A⁴ᵏ⁺⁴."""
    degree = 12 if RANGES[dtype].eps > 1e-10 else 20
    return np.array([1 / math.factorial(k + 1) for k in range(degree)], dtype).reshape(-1, 4)


def _diagonal(x: Array) -> Array:
    """A writeable view."""
    return np.einsum("...ii->...i", x)


def _taylor_expm1(lapack: Lapack, a: Array, scale: Array) -> Array:
    """exp(scale·A) - I, as B₀ + A⁴·(B₁ + A⁴·(…)). One product makes all the B of A to A⁴."""
    powers = np.empty((4, *a.shape), a.dtype)
    first, square, cube, fourth = powers
    np.multiply(a, scale, out=first)
    square[...] = lapack.matmul(first, first)
    cube[...] = lapack.matmul(square, first)
    fourth[...] = lapack.matmul(square, square)
    parts = powers.reshape(4, -1).view(scale.dtype)
    groups = lapack.matmul(_coefficients(scale.dtype), parts).view(a.dtype).reshape(-1, *a.shape)
    total = groups[-1]
    for group in groups[-2::-1]:
        total = lapack.matmul(fourth, total)
        total += group
    return total


def expm(lapack: Lapack, a: Array) -> tuple[Array]:
    squarings, real = _count_squarings(a), a.real.dtype
    rest = _taylor_expm1(lapack, a, np.ldexp(real.type(1), -squarings)[..., None, None])
    # As in the reference the matrix is diag(ones) + rest, and an entry that decays takes its 1 in.
    ones, has_decayed, fewest = np.ones(a.shape[:-1], real), False, squarings.min()
    for step in range(squarings.max()):
        diagonal = _diagonal(rest)
        if (decayed := np.abs(ones + diagonal) < 0.5).any():
            diagonal += ones * decayed
            ones[decayed], has_decayed = 0, True
        square = lapack.matmul(rest, rest)
        square += rest * (ones[..., None] + ones[..., None, :] if has_decayed else 2)
        rest = (
            square if step < fewest else np.where((squarings > step)[..., None, None], square, rest)
        )
    _diagonal(rest)[...] += ones
    return (rest,)
