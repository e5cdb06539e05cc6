"""Products, and the functions that only rearrange a cell."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._model._typing import Array
from .. import _domains as on
from .._measures import Errors, holds, norm, relative
from .._table import SQUARE, add, by_position, define
from .least_squares import pseudoinverse


def _entry_by_entry(x: Array, expected: Array, bound: Array, rank: int) -> Array:
    return relative(np.abs(x - expected), bound).max(axis=tuple(range(-rank, 0)), initial=0)


def _with_batch(subscripts: str) -> str:
    return "..." + subscripts.replace(",", ",...").replace("->", "->...")


def summed(subscripts: str, *, conjugate: bool = False) -> Callable[..., Errors]:
    """A sum of products, in which each entry may err in proportion to the size of its terms."""
    batched, rank = _with_batch(subscripts), len(subscripts.partition("->")[2])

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


def matrix_power(a: Array, x: Array, n: int) -> Errors:
    base, _, condition = pseudoinverse(a, 0) if n < 0 else (a, None, 1)
    bound = max(abs(n), 1) * condition * norm(base) ** abs(n)
    yield "it is the power", relative(norm(x - np.linalg.matrix_power(base, abs(n))), bound)


_PLAIN: dict[str, Any] = {"factorises": False, "same_bits": False}


def _product(name: str, subscripts: str, **more: Any) -> None:
    terms, _, result = subscripts.partition("->")
    cells = [f"x{i}({','.join(term)})" for i, term in enumerate(terms.split(","), 1)]
    shapes, reach = f"{', '.join(cells)} -> x({','.join(result)})", [1 / len(cells)] * len(cells)
    errors = summed(subscripts, conjugate=name == "vecdot")
    define(errors, shapes, name=name, reach=reach, **_PLAIN, **more)


def _einsum(subscripts: str) -> None:
    text = _with_batch(subscripts)
    _product("einsum", subscripts, invoke=lambda function, *x: function(text, *x))


_product("matmul", "mn,nk->mk")
_product("matvec", "mn,n->m")
_product("vecdot", "n,n->")
_product("outer", "m,n->mn", batched=False)
_product("tensordot", "kmn,mn->k", batched=False)
_product("tensordot", "nm,kn->mk", batched=False, options={"axes": ((0,), (1,))})
_product("contract", "mn,kn->mk", batched=False)
_product(
    "multi_dot", "mn,nk,k->m", batched=False, invoke=lambda function, *arrays: function(arrays)
)
for _subscripts in "mn,nk->km", "nn->", "mn,n,kn->mk":
    _einsum(_subscripts)
define(cross, "x1(3), x2(3) -> x(3)", reach=(0.5, 0.5), **_PLAIN)
define(matrix_transpose, "a(m,n) -> x(n,m)", **_PLAIN)
define(diagonal, "a(m,n) -> x(r)", **_PLAIN)
add(define(trace, "a(m,n) -> x()", **_PLAIN), options={"offset": -1})
_CUBE = {"options": {"n": 3}, "reach": (1 / 3,), **_PLAIN}
_POWER = define(matrix_power, SQUARE, on.TAME, invoke=by_position, **_CUBE)
add(_POWER, options={"n": -2}, reach=(1 / 2,), spoil=on.singular)
