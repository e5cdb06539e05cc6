"""The dtypes of a trace's values, which are those that the inputs' own library would give."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._model._dtypes import HALF
from ..._model._promotion import with_weak
from ..._symbolic import Promotion
from ..._symbolic._recorder import SCALAR_KINDS, Recorder, Value
from ..._symbolic._typing import BOOL, COMPLEX, EVERY_FUNCTION, INTEGER, KINDS, REAL, has_kind
from ._batch import CellNumbers, is_batch

if TYPE_CHECKING:
    from ._traced import Traced

_NARROWER = {"float64": "float32", "complex128": "complex64", "int64": "int32", "uint64": "uint32"}
OF_BOOLS = {"add": "logical_or", "multiply": "logical_and"}
_LONGEST_PRODUCT = 16  # A whole power up to this is multiplied out.
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


class PromotingRecorder(Recorder):
    def __init__(self, promotion: Promotion, traced: type["Traced"]) -> None:
        super().__init__(promotion, traced)
        self.host, self.traced = promotion.adapter, traced

    def constant(self, value: Any, dtype: str, weak: bool = False) -> "Traced":
        raise NotImplementedError

    def held(self, dtype: str) -> str:
        """The dtype that the library makes of one of NumPy's."""
        lacking = dtype in _NARROWER and self.host.why_lacking(dtype, None)
        return _NARROWER[dtype] if lacking else dtype

    def convert(self, x: Any, dtype: str) -> "Traced":
        if _is_whole_number(x) and KINDS[dtype] == INTEGER and dtype != self.held("int64"):
            x = x.item()  # It may be out of range.
        if isinstance(x, Value):
            converted: Traced = super().convert(x, dtype)
            return converted.aliased(True) if converted.is_number else converted
        if type(x) is int and KINDS[dtype] == INTEGER and self.host.has_weak_types:
            x = np.array(x).astype(dtype)  # Such libraries wrap it, where NumPy raises.
        return self.constant(x, dtype)

    def as_dtype(self, x: Any, dtype: str) -> "Traced":
        """As an assignment converts a value, an array or nested lists."""
        x = self.traced.of(self, x, dtype) if isinstance(x, list | tuple) else self._classify(x)[0]
        kind = KINDS[x.dtype_name] if isinstance(x, Value) else SCALAR_KINDS[type(x)]
        if kind == COMPLEX and KINDS[dtype] in (INTEGER, REAL):
            raise self.refuse(f"it casts complex numbers to {dtype}. Take xp.real of them first")
        converted = self.convert(x, dtype)
        return converted.aliased() if getattr(x, "is_number", False) else converted

    def _classify(self, x: Any) -> tuple[Any, str]:
        if type(x) in SCALAR_KINDS:
            return x, ""
        if isinstance(x, Value) and x.recorder is not self:
            x = x.kept()  # type: ignore[attr-defined]
        if not isinstance(x, Value):
            if is_batch(x) or type(x) is CellNumbers:
                x.refuse()
            if isinstance(x, np.generic) and not self.host.types_numpy_scalars:
                return x.item(), ""
            if not isinstance(x, np.generic) and isinstance(x, (*SCALAR_KINDS,)):
                return next(kind(x) for kind in SCALAR_KINDS if isinstance(x, kind)), ""
            x = self.traced.of(self, x)
        return x, "" if x.is_number else x.dtype_name

    def promote(self, args: Sequence[Any]) -> tuple[str, list[Any]]:
        """Weak arrays count only if their kind is higher, and Python's numbers only after them."""
        pairs, by_weakness = [*map(self._classify, args)], ["", ""]
        for x, own in pairs:
            if own:
                weak = self.host.has_weak_types and (not x.axes if self.host.weak_if_0d else x.weak)
                by_weakness[weak] = self.promotion.arrays(by_weakness[weak] or own, own)
        dtype = with_weak(*by_weakness) if all(by_weakness) else "".join(by_weakness)
        for x, own in pairs:
            if not own:
                kind = KINDS[x.dtype_name] if isinstance(x, Value) else SCALAR_KINDS[type(x)]
                dtype = self.promotion.with_scalar(dtype or "bool", kind)
        return dtype, [x for x, _ in pairs]

    def _is_weak(self, args: Sequence[Any], dtype: str) -> bool:
        """JAX's ``sin`` of an integer is not weak, though its kind is from no array."""
        if self.host.weak_if_0d or not super()._is_weak(args, dtype):
            return False
        weak = [x for x in args if not isinstance(x, Value) or x.weak]
        kinds = (x.dtype_name if isinstance(x, Value) else np.dtype(type(x)).name for x in weak)
        return len(weak) == len(args) or any(has_kind(own, KINDS[dtype]) for own in kinds)

    def sampled(self, function: Callable[..., Any], *args: Any, **named: Any) -> str:
        """The dtype that a function of the library gives, where the standard leaves that open."""
        with np.errstate(all="ignore"):
            result = function(
                *(self.sample(x) if isinstance(x, Value) else x for x in args), **named
            )
        return self.promotion.name(result.dtype)

    def sample(self, x: Any) -> Any:
        """A small array of the library, or a number, of the same type as a traced one."""
        if x.is_number:
            return np.ones((), x.dtype_name).item()
        ones = self.promotion.xp.ones((1,) * bool(x.axes), dtype=x.dtype)
        return ones[()] if x.is_scalar else ones

    def _computed_in(self, op: str, dtype: str) -> str:
        function, kind = EVERY_FUNCTION[op], KINDS[dtype]
        if op == "nextafter" and dtype in HALF:
            raise self.refuse(f"it applies {op} to {dtype}. Convert to float32 with astype")
        if kind in function.kinds:
            return dtype
        if function.kinds == (BOOL,):
            return "bool"
        if kind == COMPLEX:
            raise self.refuse(f"it applies {op} to complex numbers. Use their xp.abs or xp.real")
        if REAL not in function.kinds:
            raise self.refuse(f"it applies {op} to {dtype}. Convert the argument with astype")
        if function.result == "bool":
            return dtype
        xp, ones = self.promotion.xp, self.promotion.xp.ones(1, dtype=self.promotion.dtype(dtype))
        own = getattr(xp, op, None) if op != "fmod" else None
        return self.sampled(own, *[ones] * function.arity) if own else self.sampled(xp.exp, ones)

    def call(self, op: str, *args: Any) -> "Traced":
        if op in OF_BOOLS and all(_is_bool(self._classify(x)[0]) for x in args):
            op = OF_BOOLS[op]
        if op == "positive" and self.host.has_tensor_methods and isinstance(args[0], self.traced):
            return args[0]
        scales = op in ("multiply", "divide") and self.host.weak_if_0d and len(args) == 2
        if scales and (dtype := self.promote(args)[0]) in HALF:  # torch leaves a factor unrounded.
            wide = (self.convert(self._classify(x)[0], "float32").aliased() for x in args)
            return self.convert(self.call(op, *wide), dtype)
        if op in COMPARISONS and len(args) == 2 and not self.host.has_weak_types:
            args = self._comparable([self._classify(x)[0] for x in args])
        result: Traced = super().call(op, *args)
        return result

    def _comparable(self, args: Sequence[Any]) -> tuple[Any, ...]:
        """NumPy compares integers exactly, even if neither's dtype holds the other."""
        dtype, given = self.promote(args)[0], list(args)
        if KINDS[dtype] == INTEGER and dtype != "int64":
            given = [x.item() if _is_whole_number(x) else x for x in args]
        dtypes = [getattr(x, "dtype_name", "") for x in given]
        low, high = sorted(dtypes)
        if high == "uint64" and low.startswith("int"):
            negative = given[dtypes.index(low)] < 0  # There 1 and 0 have the same order.
            unsigned = (self.convert(x, high) for x in given)
            pairs = zip(dtypes, unsigned, strict=True)
            return tuple(self.where(negative, int(own == high), x) for own, x in pairs)
        at = dtypes.index(low)
        if KINDS.get(high) == INTEGER and type(n := given[at]) is int:
            limits = np.iinfo(high)
            if not limits.min <= n <= limits.max:  # Only its sign matters.
                zeros = self.convert(given[1 - at] & 0, "int8")
                given[at], given[1 - at] = 1 if n > 0 else -1, zeros
        return tuple(given)

    def _simple_power(self, x: Any, exponent: Any, dtype: str) -> "Traced | None":
        if KINDS[dtype] == INTEGER and exponent < 0:
            raise ValueError("integers have no negative powers; convert them to a floating dtype")
        if KINDS[dtype] == BOOL:
            return None
        base = self.convert(x, dtype).aliased(self._is_weak([x], dtype))
        if exponent == 0.5 and self.host.powers_as_roots:
            return self.call("sqrt", base)
        if exponent == -0.5 and self.host.has_tensor_methods:  # torch's rsqrt: -inf at -0.
            return self.call("reciprocal", self.call("sqrt", base))
        if exponent == -1 and KINDS[dtype] == REAL:
            return self.call("reciprocal", base)
        if exponent not in range(2, _LONGEST_PRODUCT + 1):
            return None
        power, times = base, functools.partial(self.call, "multiply")
        for digit in f"{int(exponent.real):b}"[1:]:
            power = times(times(power, power), base) if digit == "1" else times(power, power)
        return power


def _is_whole_number(x: Any) -> bool:
    """Whether it stands for a Python int."""
    return isinstance(x, Value) and x.is_number and KINDS[x.dtype_name] == INTEGER  # type: ignore[attr-defined]


def _is_bool(x: Any) -> bool:
    return x.dtype_name == "bool" if isinstance(x, Value) else type(x) is bool
