"""The derivatives of elementwise nodes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..._model._dtypes import COMPLEX, real_of
from ..._symbolic import Node, irrational, polynomial
from ..._symbolic._graph import LONG
from .._tracer._elementwise import apply, complex_, where
from .._tracer._traced import Traced
from ._flow import Linear, Reach, after, conj, linear, scaled, spared
from ._recorder import Rewriter


def _erf(x: Traced) -> Any:
    return 2 / irrational("acos", -1, x) ** 0.5 * apply("exp", -x * x)


def _over_root(a: Traced, b: Traced) -> Any:
    """Two roots neither cancel nor overflow, and are on the right side of a complex cut."""
    return 1 / (apply("sqrt", a) * apply("sqrt", b))


def _asinh(_: Traced, x: Traced) -> Any:
    is_real = x.dtype_name not in COMPLEX
    return 1 / apply("hypot", x, 1.0) if is_real else _over_root(1 + 1j * x, 1 - 1j * x)


def _over_radius(top: Traced, radius: Traced) -> Any:
    return top / where(radius == 0, 1.0, radius)


def _turn(top: Traced, a: Traced, b: Traced) -> Any:
    return _over_radius(_over_radius(top, radius := apply("hypot", a, b)), radius)


def _wraps(y: Traced, a: Traced, b: Traced) -> Any:
    return apply("round", (y - a) / b)


def _sign_of(x: Traced) -> Any:
    return apply("copysign", 1.0, x)


# The slope in each argument, from the result and the arguments. A complex one is holomorphic.
_SLOPES: dict[str, Sequence[Callable[..., Any] | None]] = {
    "acos": [lambda y, x: -_over_root(1 - x, 1 + x)],
    "acosh": [lambda y, x: _over_root(x - 1, x + 1)],
    "asin": [lambda y, x: _over_root(1 - x, 1 + x)],
    "asinh": [_asinh],
    "atan": [lambda y, x: 1 / (1 + x * x)],
    "atan2": [lambda y, a, b: _turn(b, a, b), lambda y, a, b: _turn(-a, a, b)],
    "atanh": [lambda y, x: 1 / ((1 - x) * (1 + x))],
    "cbrt": [lambda y, x: 1 / (3 * y * y)],
    "copysign": [lambda y, a, b: _sign_of(a) * _sign_of(b), None],
    "cos": [lambda y, x: -apply("sin", x)],
    "cosh": [lambda y, x: apply("sinh", x)],
    "divide": [lambda y, a, b: 1 / b, lambda y, a, b: -y * (1 / b)],
    "erf": [lambda y, x: _erf(x)],
    "erfc": [lambda y, x: -_erf(x)],
    "exp": [lambda y, x: y],
    "expm1": [lambda y, x: apply("exp", x)],
    "fmod": [lambda y, a, b: y.recorder.constant(1, y.dtype_name), _wraps],
    "hypot": [lambda y, a, b: _over_radius(a, y), lambda y, a, b: _over_radius(b, y)],
    "log": [lambda y, x: 1 / x],
    "log10": [lambda y, x: (1 / irrational("log", 10, x)) / x],
    "log1p": [lambda y, x: 1 / (1 + x)],
    "log2": [lambda y, x: (1 / irrational("log", 2, x)) / x],
    "logaddexp": [
        lambda y, a, b: apply("sigmoid", where(apply("isinf", a) & (a == b), 0.0, a - b)),
        lambda y, a, b: apply("sigmoid", where(apply("isinf", a) & (a == b), 0.0, b - a)),
    ],
    "multiply": [lambda y, a, b: b, lambda y, a, b: a],
    "nextafter": [lambda y, a, b: y.recorder.constant(1, y.dtype_name), None],
    "pow": [
        lambda y, a, b: b * apply("pow", where((a == 0) & (b == 0), 1.0, a), b - 1),
        lambda y, a, b: y * apply("log", where(a == 0, 1.0, a)),
    ],
    "reciprocal": [lambda y, x: -y * y],
    "sigmoid": [lambda y, x: y * apply("sigmoid", -x)],
    "sin": [lambda y, x: apply("cos", x)],
    "sinh": [lambda y, x: apply("cosh", x)],
    "sqrt": [lambda y, x: 0.5 / y],
    "square": [lambda y, x: 2 * x],
    "tan": [lambda y, x: 1 + y * y],
    "tanh": [lambda y, x: (1 - y) * (1 + y)],
}
_SLOPES["remainder"] = _SLOPES["fmod"]
STEPS = frozenset(["ceil", "floor", "floor_divide", "round", "trunc"])
"""The functions whose derivative is zero."""


def _converted(recorder: Rewriter, dtype: str, x: Traced) -> Traced:
    if x.position in recorder.sparse and (dtype in COMPLEX) == (x.dtype_name in COMPLEX):
        return recorder.at(recorder.add(Node("astype", dtype, (x.position,), LONG, (), x.cell)))
    is_cut = x.dtype_name in COMPLEX and dtype not in COMPLEX
    return recorder.convert(apply("real", x) if is_cut else x, dtype)


def _of_parts(recorder: Rewriter, op: str, y: Traced, args: Sequence[Traced], i: int) -> Linear:
    """`linear_map` for the complex functions that are not holomorphic."""
    x, real, imag = args[i], functools.partial(apply, "real"), functools.partial(apply, "imag")
    zero = recorder.constant(0, real_of(x.dtype_name))
    as_real, as_imag = (lambda t: complex_(t, zero)), (lambda t: complex_(zero, t))
    if op == "complex":
        return linear(as_imag, imag) if i else linear(as_real, real)
    if op in ("real", "imag"):
        return linear(real, as_real) if op == "real" else linear(imag, as_imag)
    if op == "abs":
        return after(scaled(conj(apply("sign", x))), linear(real, as_real))
    if op == "sign":  # It turns, by the part of the change that is across it.
        across = after(scaled(conj(y) / where(x == 0, 1.0, abs(x))), linear(imag, as_imag))
        return after(after(across, linear(as_imag, imag)), scaled(y))
    return linear(conj)


def linear_map(
    recorder: Rewriter, node: Node, y: Traced, args: Sequence[Traced], i: int
) -> Linear | None:
    """How a node changes with argument i, or None if not at all. Flows have the shape of y."""
    op, x = node.op, args[i]
    if op == "astype":
        to, back = (functools.partial(_converted, recorder, t.dtype_name) for t in (y, x))
        return linear(to, back)
    if op in ("add", "positive", "subtract", "negative"):
        return linear(lambda t: -t if op == "negative" or (op == "subtract" and i) else t)
    if op == "where":
        branches = (lambda t: where(args[0], t, 0.0)), (lambda t: where(args[0], 0.0, t))
        return linear(branches[i - 1], None, Reach.CHOSEN)
    if op in ("maximum", "minimum"):  # At a tie they share.
        other = args[1 - i]
        loses = x < other if op == "maximum" else other < x
        return linear(
            lambda t: where(loses, 0.0, where(x == other, t * 0.5, t)), None, Reach.CHOSEN
        )
    if op == "spared":
        return linear(lambda t: spared(t, args[1]), None, Reach.CHOSEN)
    if op == "polynomial":
        powers = range(len(node.params) - 1, 0, -1)
        slopes = tuple([n * c for n, c in zip(powers, node.params, strict=False)])
        return scaled(polynomial(x, slopes)) if slopes else None
    if op in ("abs", "complex", "conj", "imag", "real", "sign"):
        if op == "complex" or x.dtype_name in COMPLEX:
            return _of_parts(recorder, op, y, args, i)
        if op in ("imag", "sign"):
            return None
        return scaled(apply("sign", x)) if op == "abs" else linear(lambda t: t)
    slope = _SLOPES[op][i]
    return None if slope is None else scaled(slope(y, *args))
