"""Elementwise functions that are made of those of the graph, and questions about dtypes."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..._model import _dtypes
from ..._symbolic import irrational
from ..._symbolic._symbol import ALIASES
from ..._symbolic._typing import COMPLEX, KINDS
from ._elementwise import apply, complex_, floating, where
from ._state import current
from ._table import FUNCTIONS, dtype_named, known, promoted, traced
from ._traced import Traced


def _pi(like: Traced) -> Any:
    return irrational("acos", -1, like)


def _radians(x: Any, /) -> Traced:
    return (x := floating(x)) * (_pi(x) / 180)


def _degrees(x: Any, /) -> Traced:
    return (x := floating(x)) * (180 / _pi(x))


@known("around")
def round_(x: Any, /, decimals: int = 0) -> Traced:
    x, scale = traced(x), 10.0 ** abs(decimals)
    if decimals == 0 or (decimals > 0 and x.dtype_name not in _dtypes.FLOATING):
        return apply("round", x)
    rounded = (
        apply("round", x * scale) / scale if decimals > 0 else apply("round", x / scale) * scale
    )
    return x.recorder.convert(rounded, x.dtype_name)


@known()
def angle(z: Any, /, deg: bool = False) -> Traced:
    z = traced(z)
    radians = apply("atan2", z.imag if KINDS[z.dtype_name] == COMPLEX else 0, z.real)
    return _degrees(radians) if deg else radians


@known()
def nan_to_num(
    x: Any, /, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Traced:
    if not copy:
        return traced(x).updated(nan_to_num(x, True, nan, posinf, neginf))
    if (x := traced(x)).dtype_name not in _dtypes.FLOATING:
        return x.aliased()
    if KINDS[x.dtype_name] == COMPLEX:
        real, imag = (
            nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf) for part in (x.real, x.imag)
        )
        return complex_(real, imag)
    top = float(x.recorder.promotion.xp.finfo(x.dtype).max)
    finite = where(x == math.inf, top if posinf is None else posinf, x)
    finite = where(x == -math.inf, -top if neginf is None else neginf, finite)
    return x.recorder.convert(where(x != x, nan, finite), x.dtype_name)


@known()
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Traced:
    a, b = (x * 1.0 for x in promoted(a, b))
    close = ((abs(a - b) <= atol + rtol * abs(b)) & apply("isfinite", b)) | (a == b)
    return close | ((a != a) & (b != b)) if equal_nan else close


@known()
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Traced:
    *choices, chosen = promoted(*choicelist, default)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        chosen = where(condition, choice, chosen)
    return chosen


@known()
def polyval(p: Any, x: Any) -> Traced:
    return functools.reduce(lambda y, c: y * x + c, traced(p), FUNCTIONS["zeros_like"](x))


def _skipping_nan(op: str) -> Callable[[Any, Any], Traced]:
    def function(x: Any, y: Any, /) -> Traced:
        x, y = promoted(x, y)
        return where(x != x, y, where(y != y, x, apply(op, x, y)))

    return function


def _sinc(x: Any, /) -> Any:
    turn = _pi(x := traced(x)) * x
    safe = where(turn == 0, 1.0, turn)
    return where(turn == 0, 1.0, apply("sin", safe) / safe)


def _fmod(x: Any, y: Any, /) -> Any:
    x, y = promoted(x, y)
    if x.dtype_name in _dtypes.FLOATING:
        return apply("fmod", x, y)
    rest = x % y
    return where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


def _heaviside(x: Any, at_zero: Any, /) -> Any:
    x, at_zero = map(floating, promoted(x, at_zero))
    return where(x == 0, at_zero, apply("maximum", apply("sign", x), 0))


@known()
def float_power(x: Any, y: Any, /) -> Any:
    is_complex = KINDS[current().promote([x, y])[0]] == COMPLEX
    return FUNCTIONS["pow"](x, y, dtype=dtype_named(complex if is_complex else float))


def _result_type(*args: Any) -> Any:
    recorder = current()
    plain = (recorder.sample(x) if type(x) is Traced else x for x in args)
    return recorder.promotion.xp.result_type(*plain)


def _of_dtype(name: str) -> Callable[..., Any]:
    def function(x: Any, /, *args: Any, **named: Any) -> Any:
        own = getattr(current().promotion.xp, name)
        return own(x.dtype if type(x) is Traced else x, *args, **named)

    return function


FUNCTIONS.update(
    {name: FUNCTIONS[op] for name, op in ALIASES.items()},
    **dict.fromkeys(("deg2rad", "radians"), _radians),
    **dict.fromkeys(("rad2deg", "degrees"), _degrees),
    **{name: _of_dtype(name) for name in ("can_cast", "finfo", "iinfo")},
    bitwise_not=FUNCTIONS["bitwise_invert"],
    divmod=lambda x, y: (apply("floor_divide", x, y), apply("remainder", x, y)),
    exp2=lambda x: apply("pow", 2.0, floating(x)),
    expit=FUNCTIONS["sigmoid"],
    fabs=lambda x: abs(floating(x)),
    fix=FUNCTIONS["trunc"],
    fmax=_skipping_nan("maximum"),
    fmin=_skipping_nan("minimum"),
    fmod=_fmod,
    heaviside=_heaviside,
    iscomplexobj=lambda x: KINDS[traced(x).dtype_name] == COMPLEX,
    isneginf=lambda x: traced(x) == -math.inf,
    isposinf=lambda x: traced(x) == math.inf,
    isrealobj=lambda x: KINDS[traced(x).dtype_name] != COMPLEX,
    mod=FUNCTIONS["remainder"],
    ndim=lambda x: traced(x).ndim,
    result_type=_result_type,
    rint=lambda x: apply("round", floating(x)),
    shape=lambda x: traced(x).axes,
    sinc=_sinc,
    size=lambda x, axis=None: (
        functools.reduce(operator.mul, x.axes, 1) if axis is None else x.axes[axis]
    ),
    true_divide=FUNCTIONS["divide"],
)
