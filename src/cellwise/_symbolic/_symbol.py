"""The stand-in for an array that a traced function receives."""

import functools
import sys
from collections.abc import Callable, Container, Sequence
from typing import Any, NoReturn

import numpy as np

from .._model._dtypes import FLOATING
from ._expression import Expression, Node, Untraceable
from ._recorder import Recorder, Value
from ._type_tests import find_blind_test, is_type_test
from ._typing import FUNCTIONS, KINDS, Promotion

# NumPy's and torch's names for functions of the standard.
ALIASES = {
    **{f"arc{name}": f"a{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    "absolute": "abs",
    "clamp": "clip",
    "conjugate": "conj",
    "div": "divide",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "mul": "multiply",
    "neg": "negative",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
    "rint": "round",
    "sub": "subtract",
}
# torch's equal gives one bool for the whole tensor, and its sign maps NaN to 0.
_TORCH_FALSE_FRIENDS = ("equal", "sign")
_ABOUT_DTYPES = frozenset(["finfo", "iinfo", "isdtype", "e", "inf", "nan", "pi", *KINDS])


class Namespace:
    """The elementwise part of the Array API, on the symbols of one trace."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    @property
    def __name__(self) -> str:
        if is_type_test(sys._getframe(1)):
            self._recorder.refuse("it asks which library its argument is from")
        return "cellwise.symbolic"

    def __getattr__(self, name: str) -> Any:
        recorder = self._recorder
        if name in FUNCTIONS:
            return functools.partial(recorder.call, name)
        if name in ("astype", "clip", "full_like", "where"):
            return getattr(recorder, name)
        if name in ("ones_like", "zeros_like"):
            return functools.partial(recorder.full_like, fill_value=name == "ones_like")
        if name in _ABOUT_DTYPES:
            return getattr(recorder.promotion.xp, name)
        if name.startswith("__"):
            raise AttributeError(name)
        raise recorder.refuse(f"it calls {name}, which is no elementwise function of the standard")


def _unary(op: str) -> Callable[[Value], Any]:
    return lambda self: self.recorder.call(op, self)


def _binary(op: str) -> Callable[[Value, Any], Any]:
    return lambda self, other: self.recorder.call(op, self, other)


def _both_ways(op: str) -> tuple[Callable[[Value, Any], Any], Callable[[Value, Any], Any]]:
    return _binary(op), lambda self, other: self.recorder.call(op, other, self)


def _refused(reason: str) -> Callable[..., NoReturn]:
    def method(self: Value, *args: Any, **kwargs: Any) -> NoReturn:
        raise self.recorder.refuse(reason)

    return method


class Symbol(Value):
    """What an epilogue receives. It takes elementwise functions, also NumPy's and torch's."""

    __slots__ = ()

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __mod__, __rmod__ = _both_ways("remainder")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("bitwise_left_shift")
    __rshift__, __rrshift__ = _both_ways("bitwise_right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("abs"), _unary("bitwise_invert")
    conj = _unary("conj")
    real, imag = property(_unary("real")), property(_unary("imag"))

    __bool__ = __float__ = __int__ = __index__ = __complex__ = _refused(
        "it branches on a value or reads it in Python; use where"
    )
    __array__ = __dlpack__ = _refused("it converts a value to an array")
    __getitem__ = __setitem__ = __len__ = __iter__ = _refused("it indexes a value")
    __matmul__ = __rmatmul__ = _refused("it uses @, which is not elementwise")
    # Libraries differ on whether other names for the array see the change.
    __iadd__ = _refused("it updates a value in place")
    __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = __ipow__ = __iadd__
    __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = __iadd__

    @property
    def dtype(self) -> Any:
        return self.recorder.promotion.dtype(self.dtype_name)

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        return self.recorder.astype(self, dtype)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return self.recorder.clip(self, min, max)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if is_type_test(sys._getframe(1)):
            self.recorder.refuse("it tests the type of a value")
        return Symbol

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            if is_type_test(sys._getframe(1)):
                self.recorder.refuse(f"it asks for the attribute .{name}")
            raise AttributeError(name)
        raise self.recorder.refuse(f"it uses the attribute .{name}")

    def __array_namespace__(self, *, api_version: str | None = None) -> Namespace:
        return self.recorder.namespace  # type: ignore[attr-defined, no-any-return]

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            raise self.recorder.refuse(f"it calls {ufunc.__name__}.{method}")
        return self.__array_function__(ufunc, (), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name, recorder = self._name_in([np], function), self.recorder
        values = args[1:] if name == "where" else args
        dtypes = {x.dtype_name for x in (*values, *kwargs.values()) if isinstance(x, Value)}
        floating = dtypes.issubset(FLOATING)
        # On tensors NumPy promotes by its own rules, and its bools come back as uint8.
        gives_bool = name in FUNCTIONS and FUNCTIONS[name].result == "bool"
        alike = len(dtypes) == 1 and floating and not (gives_bool or name.startswith("logical_"))
        if recorder.promotion.adapter.converted_by_numpy and not alike:
            raise recorder.refuse(f"it calls NumPy's {name} on tensors that NumPy would convert")
        if name == "rint" and not floating:
            raise recorder.refuse("it calls rint, which unlike round makes floats of integers")
        return self._foreign(name, args, kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        torch, kwargs = sys.modules["torch"], kwargs or {}
        symbol = next(x for x in (*args, *kwargs.values()) if isinstance(x, cls))
        name = symbol._name_in([torch, torch.Tensor, torch.nn.functional], function)
        if name == "relu" and not kwargs.get("inplace"):
            return symbol.recorder.where(symbol <= 0, 0, symbol)
        false_friend = name in _TORCH_FALSE_FRIENDS
        return symbol._foreign(f"torch.{name}" if false_friend else name, args, kwargs)

    def _name_in(self, modules: Sequence[Any], function: Any) -> str:
        """A name alone tells nothing: ``np.emath.sqrt`` and a custom operator have one too."""
        name: str = function.__name__
        if not any(getattr(module, name, None) is function for module in modules):
            raise self.recorder.refuse(f"it calls {name}, but not {modules[0].__name__}.{name}")
        return name

    def _foreign(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        function = getattr(self.__array_namespace__(), ALIASES.get(name, name))
        if kwargs.keys() - {"min", "max", "dtype"} or (kwargs and name in FUNCTIONS):
            raise self.recorder.refuse(f"it passes {', '.join(kwargs)} to {name}")
        return function(*args, **kwargs)


class _Trace(Recorder):
    @functools.cached_property
    def namespace(self) -> Namespace:
        return Namespace(self)


def trace(
    function: Callable[..., Any],
    dtypes: Sequence[str],
    promotion: Promotion,
    weak: Container[int] = (),
) -> Expression:
    """Call ``function`` on one symbol of each dtype, and return what it computes.

    ``weak`` has the places of the arguments that are `Value.weak`.

    Raises Untraceable for any failure, including the function's own errors: whoever then calls
    it on real arrays gets the library's usual message.
    """
    recorder = _Trace(promotion, Symbol)
    symbols = [recorder.record(Node("input", t, (), i), i in weak) for i, t in enumerate(dtypes)]
    try:
        expression = recorder.finish(function(*symbols))
    except Untraceable:
        raise
    except Exception as error:
        summary = str(error).partition("\n")[0][:200]
        reason = Untraceable(f"on symbols it raised {type(error).__name__}: {summary}")
        raise recorder.refusal or reason from error
    if (test := find_blind_test(function)) is not None:
        raise Untraceable(f"{test}, and so may treat an array differently from a symbol")
    return expression
