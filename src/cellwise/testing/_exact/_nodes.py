"""The nodes whose value follows from those of their arguments alone."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._model._dtypes import COMPLEX, FLOATING
from ..._symbolic import Node
from ..._symbolic._graph import Sparing, positions_of
from ..._symbolic._machine import ABSENT
from . import _complex, _real, _tails
from ._numbers import (
    NO_TERM,
    Complex,
    Real,
    compare,
    each,
    exponent,
    from_numpy,
    is_finite,
    is_nan,
    mpf,
    to_numpy,
)

Arrays = Sequence[np.ndarray]
# Takes a node, its arguments and the dtype of the first argument, and gives the node's value.
Rule = Callable[[Node, Arrays, str], Any]

REAL_FUNCTIONS: dict[str, Callable[..., Any]] = _real.FUNCTIONS | _tails.FUNCTIONS


def function_for(op: str, dtype: str) -> Callable[..., Any]:
    return (_complex.FUNCTIONS if dtype in COMPLEX else REAL_FUNCTIONS)[op]


def apply(op: str, dtype: str, *args: np.ndarray) -> np.ndarray:
    """An elementwise function. On integers and bools NumPy's is exact, and wraps as it should."""
    if dtype in FLOATING:
        return each(function_for(op, dtype), *args)
    return np.asarray(getattr(np, op)(*args))


def filled(shape: tuple[int, ...], value: complex, dtype: str) -> np.ndarray:
    return np.broadcast_to(from_numpy(np.array(value), dtype), shape)


def _to_integer(x: Real, dtype: str) -> Any:
    whole = _real.trunc(x)
    if type(whole) is mpf and exponent(whole) <= 64 and int(whole) >= -(2**63):
        return np.array(int(whole) % 2**64, "uint64").astype(dtype)[()]
    return np.float64(whole).astype(dtype)


def converted(x: np.ndarray, old: str, new: str) -> np.ndarray:
    """No floating dtype is narrower than another here."""
    if old not in FLOATING:
        return from_numpy(x, new)
    if new == "bool":
        return apply("not_equal", old, x, filled((), 0, old)).astype(bool)
    if (old in COMPLEX) != (new in COMPLEX):
        x = each((lambda z: z.real) if old in COMPLEX else lambda real: Complex(real, 0.0), x)
    return x if new in FLOATING else each(lambda real: _to_integer(real, new), x).astype(new)


def _literal(node: Node, args: Arrays, dtype: str) -> np.ndarray:
    if node.slot == ABSENT and dtype in FLOATING:
        return np.array(Complex(NO_TERM, NO_TERM) if dtype in COMPLEX else NO_TERM, object)
    return filled(node.shape, node.params, dtype)


def _nextafter(node: Node, args: Arrays, dtype: str) -> np.ndarray:
    """It is defined on the numbers of a dtype, so it alone rounds its arguments."""
    return from_numpy(
        np.asarray(np.nextafter(*(to_numpy(x, dtype).astype(dtype) for x in args))), dtype
    )


def _polynomial(node: Node, args: Arrays, dtype: str) -> np.ndarray:
    total = filled(node.shape, node.params[0], dtype)
    for coefficient in node.params[1:]:
        total = apply("multiply", dtype, total, args[0])
        total = apply("add", dtype, total, filled((), coefficient, dtype))
    return total


def _spared(node: Node, args: Arrays, dtype: str) -> np.ndarray:
    if node.slot == Sparing.NOTHING:
        return args[0]
    return np.where(args[1] & ~each(is_finite, args[0]).astype(bool), filled((), 0, dtype), args[0])


def _move(node: Node, args: Arrays, dtype: str) -> Any:
    flat = args[0].reshape(-1) if len(args) == 1 else np.concatenate([x.ravel() for x in args])
    return flat[positions_of(node).ravel()].reshape(node.shape)


def _matmul(node: Node, args: Arrays, dtype: str) -> np.ndarray:
    add, multiply = function_for("add", dtype), function_for("multiply", dtype)
    rows, columns = args[0].tolist(), args[1].swapaxes(1, 2).tolist()
    sums = (
        functools.reduce(add, map(multiply, row, column))
        for own in zip(rows, columns, strict=True)
        for row, column in itertools.product(*own)
    )
    return np.fromiter(sums, object).reshape(node.shape)


def _along_rows(act: Callable[[Node, list[Any], str], Any], on_integers: Rule) -> Rule:
    """`act` gives the elements of the result for one row."""

    def rule(node: Node, args: Arrays, dtype: str) -> Any:
        if dtype not in FLOATING:
            return on_integers(node, args, dtype)
        rows = args[0].reshape(math.prod(args[0].shape[:-1]), args[0].shape[-1]).tolist()
        found = itertools.chain.from_iterable(act(node, row, dtype) for row in rows)
        return np.fromiter(found, object).reshape(node.shape)

    return rule


def _order(row: list[Real]) -> list[int]:
    """Stable, and with NaN last."""

    def by_value(i: int, j: int) -> int:
        return is_nan(row[i]) - is_nan(row[j]) or int(
            np.sign(np.nan_to_num(compare(row[i], row[j])))
        )

    return sorted(range(len(row)), key=functools.cmp_to_key(by_value))


def _place_of_extreme(node: Node, row: list[Real], dtype: str) -> list[int]:
    best, sign = 0, 1 if node.op == "argmax" else -1
    for i, x in enumerate(row):
        if is_nan(x):
            return [i]
        best = i if sign * compare(x, row[best]) > 0 else best
    return [best]


def _by_ufunc(node: Node, args: Arrays, dtype: str) -> Any:
    return getattr(getattr(np, node.params), node.op)(args[0], axis=-1, dtype=node.dtype)


def _by_numpy(node: Node, args: Arrays, dtype: str) -> Any:
    return getattr(np, node.op)(args[0], axis=-1, **{"kind": "stable"} if "sort" in node.op else {})


RULES: dict[str, Rule] = {
    **dict.fromkeys(("astype", "index"), lambda node, x, old: converted(x[0], old, node.dtype)),
    **dict.fromkeys(("argmax", "argmin"), _along_rows(_place_of_extreme, _by_numpy)),
    "accumulate": _along_rows(
        lambda node, row, t: itertools.accumulate(row, function_for(node.params, t)), _by_ufunc
    ),
    "argsort": _along_rows(lambda node, row, dtype: _order(row), _by_numpy),
    "complex": lambda node, args, dtype: each(Complex, *args),
    "custom": lambda node, args, dtype: args[0],
    "literal": _literal,
    "matmul": _matmul,
    "move": _move,
    "nextafter": _nextafter,
    "polynomial": _polynomial,
    "reduce": _along_rows(
        lambda node, row, t: [functools.reduce(function_for(node.params, t), row)], _by_ufunc
    ),
    "sort": _along_rows(lambda node, row, dtype: [row[i] for i in _order(row)], _by_numpy),
    "spared": _spared,
    "take": lambda node, args, dtype: np.take_along_axis(args[0], args[1], axis=-1),
    "where": lambda node, args, dtype: np.where(*args),
}


def value_of(node: Node, args: Arrays, dtype: str) -> np.ndarray:
    found = RULES[node.op](node, args, dtype) if node.op in RULES else apply(node.op, dtype, *args)
    found = np.asarray(found, object if node.dtype in FLOATING else node.dtype)
    return found if found.shape == node.shape else np.broadcast_to(found, node.shape)
