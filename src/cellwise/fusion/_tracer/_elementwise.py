"""Elementwise functions: those that the graph has, and those that are made of them."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._model import _dtypes
from ..._symbolic._symbol import ALIASES
from ..._symbolic._typing import COMPLEX, EVERY_FUNCTION, KINDS
from ._state import current
from ._stores import PartStore
from ._table import FUNCTIONS, STANDARD, dtype_named, entered, known, promoted, traced
from ._traced import Traced


def apply(op: str, *args: Any) -> Traced:
    return current().call(op, *args)


def _function(op: str) -> Callable[..., Traced]:
    def function(*args: Any, dtype: Any = None) -> Traced:
        given = args if dtype is None else [FUNCTIONS["asarray"](x, dtype) for x in args]
        return apply(op, *given)

    return function


def _promoting_fully(op: str) -> Callable[..., Traced]:
    """The standard's function, for which an array with no axes is no weaker than any other."""

    def function(*args: Any) -> Traced:
        recorder = current()
        if not recorder.host.weak_if_0d:
            return FUNCTIONS[op](*args)
        given = [*args[:-2], *recorder.promote(args[-2:])[1]]
        if len(given) > 1 and all(type(x) is Traced and not x.is_number for x in given[-2:]):
            dtype = recorder.promotion.arrays(*(x.dtype_name for x in given[-2:]))
            given[-2:] = (recorder.convert(x, dtype) for x in given[-2:])
        return FUNCTIONS[op](*given)

    return function


FUNCTIONS.update({op: _function(op) for op in EVERY_FUNCTION})
STANDARD.update({op: _promoting_fully(op) for op, x in EVERY_FUNCTION.items() if x.arity == 2})
STANDARD["where"] = _promoting_fully("where")


def floating(x: Any) -> Traced:
    """As a function such as ``exp`` converts its argument."""
    x = traced(x)
    if x.dtype_name in _dtypes.FLOATING:
        return x
    return x.recorder.convert(x, x.recorder.sampled(x.recorder.promotion.xp.exp, x.aliased()))


@known()
def where(condition: Any, *branches: Any) -> Traced:
    if len(branches) != 2:
        raise current().refuse(
            "it asks where a mask is true, which gives each cell another shape. Choose with "
            "xp.where(mask, a, b)"
        )
    chosen: Traced = current().where(condition, *branches)
    return chosen


@known()
def clip(
    x: Any, /, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None
) -> Traced:
    x = traced(x)
    for op, bound in zip(("maximum", "minimum") * 2, (min, max, a_min, a_max), strict=True):
        if type(bound) is int and x.dtype_name.startswith(("int", "uint")):
            limits = np.iinfo(x.dtype_name)
            bound = sorted([limits.min, bound, limits.max])[1]
        x = x if bound is None else apply(op, x, bound)
    return x.aliased(x.weak)


@entered(STANDARD, "clip")
def _standard_clip(x: Any, /, min: Any = None, max: Any = None) -> Traced:
    """Libraries differ on whether wider bounds widen the result."""
    recorder, clipped = current(), clip(x := traced(x), min, max)
    if clipped.dtype_name == x.dtype_name:
        return clipped
    bounds = (b if b is None else recorder.promote([b])[1][0] for b in (min, max))
    return recorder.convert(clipped, recorder.sampled(recorder.promotion.xp.clip, x, *bounds))


@known("around")
def round_(x: Any, /, decimals: int = 0) -> Traced:
    x, scale = traced(x), 10.0 ** abs(decimals)
    if decimals == 0 or (decimals > 0 and x.dtype_name not in _dtypes.FLOATING):
        return apply("round", x)
    rounded = (
        apply("round", x * scale) / scale if decimals > 0 else apply("round", x / scale) * scale
    )
    return x.recorder.convert(rounded, x.dtype_name)


def _part(op: str) -> Callable[[Any], Traced]:
    def part(x: Any, /) -> Traced:
        if KINDS[(x := traced(x)).dtype_name] != COMPLEX:
            return x if op == "real" else FUNCTIONS["zeros_like"](x)
        if not x.recorder.host.has_views:
            return apply(op, x)
        store = PartStore(x.recorder, x.store, op)
        whole = Traced(x.recorder, store.position, x.axes, x.weak)
        whole.store = store
        view = whole.view_of(x.places, x.axes)
        view.is_scalar = x.is_scalar
        return view

    return part


@known()
def complex_(real: Any, imag: Any) -> Traced:
    """Unlike ``real + 1j * imag`` it keeps infinities and signed zeros."""
    parts = [*map(floating, promoted(real, imag))]
    return current().elementwise("complex", _dtypes.complex_of(parts[0].dtype_name), parts, False)


FUNCTIONS.update(real=_part("real"), imag=_part("imag"))


@known()
def angle(z: Any, /, deg: bool = False) -> Traced:
    radians = apply("atan2", FUNCTIONS["imag"](z), FUNCTIONS["real"](z))
    return radians * (180 / math.pi) if deg else radians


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
    turn = math.pi * floating(x)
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
    {name: FUNCTIONS[op] for name, op in ALIASES.items() if name not in ("rint",)},
    **dict.fromkeys(("deg2rad", "radians"), lambda x: floating(x) * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: floating(x) * (180 / math.pi)),
    **{name: _of_dtype(name) for name in ("can_cast", "finfo", "iinfo")},
    bitwise_not=FUNCTIONS["bitwise_invert"],
    divmod=lambda x, y: (apply("floor_divide", x, y), apply("remainder", x, y)),
    exp2=lambda x: apply("pow", 2.0, floating(x)),
    expit=FUNCTIONS["sigmoid"],
    fabs=lambda x: abs(floating(x)),
    fix=FUNCTIONS["trunc"],
    float_power=lambda x, y: FUNCTIONS["pow"](x, y, dtype=dtype_named(float)),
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
