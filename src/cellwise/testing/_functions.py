"""What defines the functions of a matrix, the norms and the products.

These have no residual. The error against a known answer is divided by the condition number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._model._typing import Array
from ._cells import adjoint
from ._factorisations import semidefinite
from ._measures import (
    Errors,
    distance,
    holds,
    largest,
    norm,
    normalised,
    relative,
    singular_values,
)


def _pseudoinverse(a: Array, rtol: float | None) -> tuple[Array, Array, Array]:
    """With the rank, and the condition number of what is kept."""
    unit, scale = normalised(a)
    u, values, vh = np.linalg.svd(unit, full_matrices=False)
    kept = values > values[..., :1] * (max(a.shape[-2:]) * 2.0**-52 if rtol is None else rtol)
    inverted = np.where(kept, 1 / values, 0)
    inverse = (adjoint(vh) * inverted[..., None, :]) @ adjoint(u) / scale[..., None, None]
    return inverse, kept.sum(axis=-1), values[..., 0] * largest(inverted)


def pinv(a: Array, x: Array, rtol: float | None = None) -> Errors:
    expected, _, condition = _pseudoinverse(a, rtol)
    yield "it is the pseudoinverse", relative(distance(x, expected), condition)


def matrix_rank(a: Array, rank: Array, rtol: float | None = None) -> Errors:
    yield "it is the rank", holds(rank == _pseudoinverse(a, rtol)[1])


def lstsq(a: Array, b: Array, x: Array, rtol: float | None = None) -> Errors:
    """Wedin's bound. The condition number is squared only as far as there is a residual."""
    inverse, _, condition = _pseudoinverse(a, rtol)
    expected = inverse @ b
    bound = condition * (norm(expected) + norm(inverse) * norm(a @ expected - b))
    yield "it is the shortest least-squares solution", relative(norm(x - expected), bound)


def weighted_lstsq(a: Array, b: Array, weights: Array, x: Array) -> Errors:
    roots = np.sqrt(weights)[..., None]
    return lstsq(a * roots, b * roots, x)


def cond(a: Array, got: Array) -> Errors:
    values = singular_values(a)
    yield "it is the condition number", np.abs(1 / got - relative(values[..., -1], values[..., 0]))


def sqrtmh(a: Array, x: Array) -> Errors:
    yield "x @ x = a", distance(x @ x, a)
    yield from semidefinite("x", x)


def _spectral(a: Array, x: Array, f: Callable[..., Array], slope: Callable[..., Array]) -> Errors:
    unit, scale = normalised(a)
    values, vectors = np.linalg.eigh(unit)
    values = values * scale[..., None]
    expected = (vectors * f(values)[..., None, :]) @ adjoint(vectors)
    bound = norm(expected) + norm(a) * largest(slope(values))
    yield "it is V @ diag(f(w)) @ Vᴴ", relative(norm(x - expected), bound)


def logmh(a: Array, x: Array) -> Errors:
    return _spectral(a, x, np.log, np.reciprocal)


def expmh(a: Array, x: Array) -> Errors:
    return _spectral(a, x, np.exp, np.exp)


def powmh(a: Array, x: Array, p: float) -> Errors:
    return _spectral(a, x, lambda w: w**p, lambda w: p * w**p / w)


def expm(a: Array, x: Array) -> Errors:
    """Taylor's series for a / 2**s, of norm below 1, and then s squarings."""
    squarings = np.maximum(np.frexp(norm(a))[1], 0)[..., None, None]
    expected = identity = np.eye(a.shape[-1], dtype=a.dtype)
    for k in range(20, 0, -1):
        expected = identity + a @ expected / (k * 2.0**squarings)
    for done in range(squarings.max(initial=0)):
        expected = np.where(done < squarings, expected @ expected, expected)
    yield "it is the exponential", distance(x, expected) / np.maximum(norm(a), 1)


def matrix_power(a: Array, x: Array, n: int) -> Errors:
    base, _, condition = _pseudoinverse(a, 0) if n < 0 else (a, None, 1)
    bound = max(abs(n), 1) * condition * norm(base) ** abs(n)
    yield "it is the power", relative(norm(x - np.linalg.matrix_power(base, abs(n))), bound)


def vector_norm(x: Array, got: Array, axis: int = -1, ord: float = 2) -> Errors:
    top = np.where(largest(x) == 0, 1, largest(x))
    expected = top * np.linalg.vector_norm(x / top[..., None], axis=axis, ord=ord)
    yield "it is the norm", relative(np.abs(got - expected), expected)


def matrix_norm(a: Array, got: Array, ord: Any = "fro") -> Errors:
    unit, scale = normalised(a)
    expected = scale * np.linalg.matrix_norm(unit, ord=ord)
    yield "it is the norm", relative(np.abs(got - expected), expected + norm(a))


def _entry_by_entry(x: Array, expected: Array, bound: Array, rank: int) -> Array:
    return relative(np.abs(x - expected), bound).max(axis=tuple(range(-rank, 0)), initial=0)


def summed(subscripts: str, *, conjugate: bool = False) -> Callable[..., Errors]:
    """A sum of products, in which each entry may err in proportion to the size of its terms."""
    batched = "..." + subscripts.replace(",", ",...").replace("->", "->...")
    rank = len(subscripts.partition("->")[2])

    def errors(*arrays: Array, **_: Any) -> Errors:
        first, *others, x = arrays
        operands = [np.conj(first) if conjugate else first, *others]
        expected, bound = np.einsum(batched, *operands), np.einsum(batched, *map(np.abs, operands))
        yield f"it is the sum {subscripts}", _entry_by_entry(x, expected, bound, rank)

    return errors


def cross(a: Array, b: Array, x: Array) -> Errors:
    plus, minus = a[..., [1, 2, 0]] * b[..., [2, 0, 1]], a[..., [2, 0, 1]] * b[..., [1, 2, 0]]
    yield "it is the cross product", _entry_by_entry(x, plus - minus, abs(plus) + abs(minus), 1)


def diagonal(a: Array, x: Array, offset: int = 0) -> Errors:
    yield "it is the diagonal", holds(np.all(x == np.diagonal(a, offset, -2, -1), axis=-1))


def trace(a: Array, x: Array, offset: int = 0) -> Errors:
    return summed("i->")(np.diagonal(a, offset, -2, -1), x)


def matrix_transpose(a: Array, x: Array) -> Errors:
    yield "it is the transpose", holds(norm(x - a.mT) == 0)
