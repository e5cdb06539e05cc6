"""The stand-in for an array that a fused function receives."""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import array_api_compat
import numpy as np

from ..._symbolic._recorder import SCALAR_KINDS, Value
from ..._symbolic._symbol import Operators
from ..._symbolic._type_tests import is_type_test
from ..._symbolic._typing import KINDS, has_kind
from ._axes import Axes, cell_of, is_batch, mixes
from ._recorder import CellRecorder


@dataclass(slots=True)
class Store:
    """The memory that an array shares with its views. A write gives it a new node."""

    position: int
    is_argument: bool = False
    places: np.ndarray | None = None


def _module(name: str) -> Any:
    """The functions of arrays are written on this class, and so cannot be imported above."""
    return sys.modules.get(f"{__package__}.{name}") or import_module(f".{name}", __package__)


def _operator(op: str, in_python: Callable[..., Any], swapped: bool = False) -> Any:
    def method(self: "Traced", *others: Any) -> Any:
        args = (*others, self) if swapped else (self, *others)
        if self.is_number and all(type(x) in SCALAR_KINDS or _is_number(x) for x in others):
            return _between_numbers(self.recorder, op, in_python, args)
        return self.recorder.call(op, *args)

    return method


def _is_number(x: Any) -> bool:
    return type(x) is Traced and x.is_number


def _between_numbers(
    recorder: CellRecorder, op: str, in_python: Callable[..., Any], args: tuple[Any, ...]
) -> Any:
    """Python's integers never wrap, and its operators raise, so only simple ones are traced."""
    kinds = [type(recorder.sample(x)) if _is_number(x) else type(x) for x in args]
    simple = ("add", "subtract", "multiply", "divide", "negative", "positive", "abs")
    if float not in kinds or complex in kinds or op not in simple:
        return in_python(*(x.item() if _is_number(x) else x for x in args))
    result = recorder.call(
        op, *(recorder.convert(x, recorder.held("float64")).aliased() for x in args)
    )
    result.is_number = result.weak = True
    return result


def _three_ways(op: str, in_python: Callable[..., Any]) -> tuple[Any, Any, Any]:
    plain = _operator(op, in_python)
    return plain, _operator(op, in_python, True), lambda x, other: x.updated(plain(x, other))


def _read(convert: Callable[[Any], Any]) -> Any:
    return lambda self: convert(self.concrete()[()])


class Traced(Operators):
    """Its `axes` are its shape. If it is a view, `places` tells its elements in `store`."""

    __slots__ = ("_places", "axes", "is_number", "is_scalar", "store")
    recorder: CellRecorder
    __array_priority__ = 1000
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, recorder: CellRecorder, position: int, axes: Axes, weak: bool) -> None:
        self.recorder, self.axes, self.weak = recorder, axes, weak
        self.dtype_name = recorder.listed[position].dtype
        self.store = Store(position)
        self._places: np.ndarray | None = None
        self.is_number = False
        """Whether it stands for a Python number."""
        self.is_scalar = not axes and recorder.host.gives_scalars

    @classmethod
    def of(cls, recorder: CellRecorder, x: Any) -> "Traced":
        """An array, or nested lists that may hold traced ones."""
        made: Traced = _module("_creation").from_data(recorder, x)
        return made

    @property
    def position(self) -> int:  # type: ignore[override]
        if self._places is None:
            return self.store.position
        return self.recorder.move([self.store.position], self._places)

    @property
    def places(self) -> np.ndarray:
        if self._places is not None:
            return self._places
        if self.store.places is None:
            self.store.places = np.arange(math.prod(self.cell)).reshape(self.cell)
        return self.store.places

    @property
    def cell(self) -> tuple[int, ...]:
        return cell_of(self.axes)

    def view_of(self, places: np.ndarray, axes: Axes) -> "Traced":
        x = Traced(self.recorder, self.store.position, axes, self.weak)
        x.store, x._places, x.is_scalar, x.is_number = self.store, places, False, self.is_number
        return x

    def aliased(self, weak: bool = False) -> "Traced":
        """A new array with the same values."""
        return Traced(self.recorder, self.position, self.axes, weak)

    def updated(self, result: "Traced") -> "Traced":
        """The outcome of an operator such as ``+=``."""
        if self.is_number or self.is_scalar or not self.recorder.host.has_views:
            return result
        if not has_kind(self.dtype_name, KINDS[result.dtype_name]):
            raise TypeError(f"a {result.dtype_name} result cannot be written to {self.dtype_name}")
        self[...] = result
        return self

    def concrete(self) -> np.ndarray:
        """Its values, for Python. Only those that no argument has a say in can be read."""
        if (values := self.recorder.known(self)) is None:
            self.recorder.read_inputs |= self.recorder.sources[self.position]
            raise self.recorder.refuse(
                "it reads a value in Python, as `if`, `max`, `float` and `math` do, but each cell "
                "has its own. Use xp.where(condition, a, b), xp.maximum, xp.sqrt and their kin"
            )
        return values

    __add__, __radd__, __iadd__ = _three_ways("add", operator.add)
    __sub__, __rsub__, __isub__ = _three_ways("subtract", operator.sub)
    __mul__, __rmul__, __imul__ = _three_ways("multiply", operator.mul)
    __truediv__, __rtruediv__, __itruediv__ = _three_ways("divide", operator.truediv)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three_ways("floor_divide", operator.floordiv)
    __mod__, __rmod__, __imod__ = _three_ways("remainder", operator.mod)
    __pow__, __rpow__, __ipow__ = _three_ways("pow", operator.pow)
    __and__, __rand__, __iand__ = _three_ways("bitwise_and", operator.and_)
    __or__, __ror__, __ior__ = _three_ways("bitwise_or", operator.or_)
    __xor__, __rxor__, __ixor__ = _three_ways("bitwise_xor", operator.xor)
    __lshift__, __rlshift__, __ilshift__ = _three_ways("bitwise_left_shift", operator.lshift)
    __rshift__, __rrshift__, __irshift__ = _three_ways("bitwise_right_shift", operator.rshift)
    __neg__, __pos__ = _operator("negative", operator.neg), _operator("positive", operator.pos)
    __abs__, __invert__ = _operator("abs", abs), _operator("bitwise_invert", operator.invert)

    __bool__, __int__, __index__ = _read(bool), _read(int), _read(operator.index)
    __float__, __complex__ = _read(float), _read(complex)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __matmul__(self, other: Any) -> Any:
        return _module("_linalg").matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _module("_linalg").matmul(other, self)

    def __imatmul__(self, other: Any) -> Any:
        return self.updated(self @ other)

    def __getitem__(self, index: Any) -> Any:
        return _module("_indexing").get(self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        _module("_indexing").put(self, index, value)

    def __len__(self) -> int:
        if not self.axes:
            raise TypeError("an array with no axes has no length")
        if is_batch(self.axes[0]):
            raise mixes(
                f"it iterates over an array of shape {self.axes}, or takes its length",
                "Unpack a cell with xp.unstack(x, axis=-1), and use x.shape[0] in a shape",
            )
        return int(self.axes[0])

    def __iter__(self) -> Iterator[Any]:
        return iter([self[i] for i in range(len(self))])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.recorder.known(self) is None:
            self.recorder.read_inputs |= self.recorder.sources[self.position]
            raise self.recorder.refuse(
                "it hands a value to code that needs a real array, such as an assignment to an "
                "array that was made elsewhere, or a function that cellwise does not know. Make "
                "arrays with xp.zeros, xp.zeros_like or xp.stack, where xp = array_namespace(x)"
            )
        return np.array(self.concrete(), dtype, copy=copy or None)

    def __repr__(self) -> str:
        return f"<traced {self.dtype_name} array of shape {self.axes}>"

    def __copy__(self, memo: Any = None) -> "Traced":
        return self.aliased(self.weak)

    __deepcopy__ = __copy__

    def item(self) -> Any:
        return self.concrete().item()

    def tolist(self) -> Any:
        return self.concrete().tolist()

    @property
    def shape(self) -> Axes:
        return self.axes

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def dtype(self) -> Any:
        return self.recorder.host.dtype(self.dtype_name)

    @property
    def device(self) -> Any:
        return array_api_compat.device(self.recorder.like)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if is_type_test(sys._getframe(1)):
            self.recorder.refuse(
                "it tests the type of an array, in code that cannot be given the true answer. "
                "Move the test out of it, or into a plain function that it calls by name"
            )
        return Traced

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _module("_methods").attribute(self, name)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return _module("_namespace").namespace_of(self.recorder.promotion)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return _module("_foreign").call_ufunc(self.recorder, ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _module("_foreign").call(self.recorder, function, args, kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        symbol = next(traced_in((args, kwargs)))
        return _module("_foreign").call(symbol.recorder, function, args, kwargs or {})


def traced_in(x: Any) -> Iterator[Any]:
    """The traced arrays and axes of the batch, in nested lists, tuples and dicts."""
    if isinstance(x, Value) or is_batch(x):
        yield x
    elif isinstance(x, list | tuple | dict):
        for item in x.values() if isinstance(x, dict) else x:
            yield from traced_in(item)
