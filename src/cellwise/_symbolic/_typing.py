"""The dtypes that each elementwise function takes and gives."""

import functools
from typing import Any, NamedTuple

from .._model import _dtypes
from .._model._promotion import Defaults, with_weak
from ..frameworks._adapter import Adapter
from ._expression import Untraceable

BOOL, INTEGER, REAL, COMPLEX = "bool", "integer", "real", "complex"
_ORDER = (BOOL, INTEGER, REAL, COMPLEX)

KINDS = {
    **dict.fromkeys(_dtypes.ITEM_BYTES, INTEGER),
    "bool": BOOL,
    **dict.fromkeys(_dtypes.FLOATING, REAL),
    **dict.fromkeys(_dtypes.COMPLEX, COMPLEX),
}


class Function(NamedTuple):
    """How an elementwise function is typed."""

    arity: int
    kinds: tuple[str, ...]  # Those that it computes in.
    result: str = "same"  # Or "bool", or "real" for the real part's dtype.


def _all(names: str, function: Function) -> dict[str, Function]:
    return dict.fromkeys(names.split(), function)


_FLOATING, _ORDERED, _NUMERIC = (REAL, COMPLEX), (INTEGER, REAL), (INTEGER, REAL, COMPLEX)
FUNCTIONS = {
    **_all("acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh", Function(1, _FLOATING)),
    **_all("exp expm1 log log1p log2 log10 sqrt reciprocal", Function(1, _FLOATING)),
    **_all("conj negative positive round sign square", Function(1, _NUMERIC)),
    **_all("ceil floor trunc", Function(1, _ORDERED)),
    **_all("abs real", Function(1, _NUMERIC, "real")),
    "imag": Function(1, _FLOATING, "real"),
    **_all("isfinite isinf isnan", Function(1, _NUMERIC, "bool")),
    "signbit": Function(1, (REAL,), "bool"),
    **_all("add multiply pow subtract", Function(2, _NUMERIC)),
    "divide": Function(2, _FLOATING),
    **_all("floor_divide maximum minimum remainder", Function(2, _ORDERED)),
    **_all("atan2 copysign hypot logaddexp nextafter", Function(2, (REAL,))),
    **_all("equal not_equal", Function(2, _ORDER, "bool")),
    **_all("greater greater_equal less less_equal", Function(2, _ORDERED, "bool")),
    **_all("bitwise_and bitwise_or bitwise_xor", Function(2, (BOOL, INTEGER))),
    "bitwise_invert": Function(1, (BOOL, INTEGER)),
    **_all("bitwise_left_shift bitwise_right_shift", Function(2, (INTEGER,))),
    **_all("logical_and logical_or logical_xor", Function(2, (BOOL,))),
    "logical_not": Function(1, (BOOL,)),
}
# Only a fused function may use those beyond the standard.
EVERY_FUNCTION = {
    **FUNCTIONS,
    **_all("cbrt erf erfc sigmoid", Function(1, (REAL,))),
    "fmod": Function(2, (REAL,)),
}


class Promotion:
    """One library's promotion rules, on the names of dtypes.

    The standard leaves mixed kinds to each library, and a trace must agree with the library that
    would otherwise run the function.
    """

    def __init__(self, adapter: Adapter, defaults: Defaults) -> None:
        self.adapter, self.xp = adapter, adapter.xp
        self.defaults = {
            BOOL: "bool",
            INTEGER: defaults.integer,
            REAL: defaults.floating,
            COMPLEX: _dtypes.complex_of(defaults.floating),
        }
        self.arrays = functools.cache(self._arrays)

    def dtype(self, name: str) -> Any:
        """Return the library's own dtype of this name."""
        return getattr(self.xp, name, None) or self.adapter.dtype(name)

    def name(self, dtype: Any) -> str:
        """Return the name of one of the library's dtypes."""
        for name in KINDS:
            if hasattr(self.xp, name) and self.dtype(name) == dtype:
                return name
        raise Untraceable(f"it uses the dtype {dtype}")

    def _arrays(self, first: str, second: str) -> str:
        if first == second:
            return first
        return self.name(self.xp.result_type(self.dtype(first), self.dtype(second)))

    def with_scalar(self, dtype: str, kind: str) -> str:
        """Promote an array's dtype with a Python scalar of this kind."""
        return with_weak(dtype, self.defaults[kind])

    def computed_in(self, op: str, dtype: str) -> str:
        """Return the dtype in which a function computes, given that of its promoted arguments."""
        kinds = FUNCTIONS[op].kinds
        if KINDS[dtype] in kinds:
            return dtype
        if kinds == (BOOL,):
            return "bool"
        # Libraries differ on the precision for narrower integers, and on 1 / x and imag.
        if REAL in kinds and dtype == self.defaults[INTEGER] and op not in ("imag", "reciprocal"):
            return self.defaults[REAL]
        raise Untraceable(f"it applies {op} to {dtype}")


@functools.cache
def promotion_of(adapter: Adapter, defaults: Defaults) -> Promotion:
    return Promotion(adapter, defaults)


def has_kind(dtype: str, kind: str) -> bool:
    """Tell whether a dtype is of this kind or a higher one."""
    return _ORDER.index(kind) <= _ORDER.index(KINDS[dtype])


def result_dtype(op: str, dtype: str) -> str:
    """Return the dtype of a function's result, given the one in which it computes."""
    result = EVERY_FUNCTION[op].result
    if result == "bool":
        return "bool"
    return _dtypes.real_of(dtype) if result == "real" else dtype
