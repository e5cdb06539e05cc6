"""The stand-in for an array that a fused function receives."""

import copy
import dis
import math
import operator
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from types import FrameType
from typing import Any, NoReturn

import array_api_compat
import numpy as np

from ..._symbolic._recorder import Value
from ..._symbolic._type_tests import is_type_test
from ..._symbolic._typing import KINDS, has_kind
from ._axes import Axes, cell_of, in_cell
from ._batch import CellNumbers, Sizes, is_batch, mixes
from ._operators import method, methods
from ._recorder import CellRecorder
from ._state import active, kept_from_a_trace, refuse
from ._stores import Store


def _module(name: str) -> Any:
    """The functions of arrays are written on this class, and so cannot be imported above."""
    return sys.modules.get(f"{__package__}.{name}") or import_module(f".{name}", __package__)


def _read(convert: Callable[..., Any]) -> Any:
    return lambda self, *args: convert(
        self.item() if self.is_number else self.concrete()[()], *args
    )


def _by_module(module: str, name: str, in_python: Callable[..., Any]) -> Any:
    def run(self: "Traced", *args: Any) -> Any:
        if self.is_kept:
            return in_python(self.kept(), *args)
        return getattr(_module(module), name)(self, *args)

    return run


def _is_subscript(frame: FrameType) -> bool:
    running = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    return running in ("BINARY_SUBSCR", "STORE_SUBSCR", "BINARY_OP")


def _part(name: str) -> Any:
    def write(self: "Traced", value: Any) -> None:
        getattr(self, name)[...] = value

    return property(lambda self: self.__getattr__(name), write)


class Traced(Value):
    """Its `axes` are its shape. If it is a view, `places` tells its elements in `store`."""

    __slots__ = ("_places", "axes", "is_number", "is_scalar", "store")
    recorder: CellRecorder
    __array_priority__ = 1000

    def __init__(self, recorder: CellRecorder, position: int, axes: Axes, weak: bool) -> None:
        self.recorder, self.axes, self.weak = recorder, axes, weak
        self.dtype_name = recorder.listed[position].dtype
        self.store = Store(position)
        self._places: np.ndarray | None = None
        self.is_number = False
        """Whether it stands for a Python number."""
        self.is_scalar = not axes and recorder.host.gives_scalars

    @classmethod
    def of(cls, recorder: Any, x: Any, dtype: str | None = None) -> "Traced":
        """An array, or nested lists that may hold traced ones. `dtype` is that of the lists."""
        return _module("_creation").from_data(recorder, x, dtype)

    @property
    def is_kept(self) -> bool:
        """Whether it has outlived its trace, as in a cache of the function's."""
        return self.recorder is not active.get(None)

    def kept(self) -> Any:
        """The real array that the plain function would have kept, if it is a constant."""
        if (values := self.recorder.known(self)) is not None:
            return self.recorder.as_plain(values)
        if active.get(None) is None:
            raise kept_from_a_trace()
        raise refuse("it uses a value kept from another trace. Pass it as an argument")

    @property
    def position(self) -> int:  # type: ignore[override]
        if self._places is None:
            return self.store.position
        is_shared = not any(map(is_batch, self.axes))
        return self.recorder.viewed(self.store.position, self._places, is_shared)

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
        x.store, x._places, x.is_scalar = self.store, places, False
        return x

    @property
    def is_view(self) -> bool:
        return self._places is not None

    def aliased(self, weak: bool = False) -> "Traced":
        """A new array with the same values."""
        return Traced(self.recorder, self.position, self.axes, weak)

    def updated(self, result: "Traced") -> "Traced":
        """The outcome of an operator such as ``+=``."""
        if self.is_number or self.is_scalar or not self.recorder.host.has_views:
            return result
        if self.is_kept:
            self[...] = result  # It raises.
        self.check_holds(result)
        self[...] = result
        return self

    def check_holds(self, result: "Traced") -> None:
        """An assignment cuts a float to an integer, but an operation in place does not."""
        if not has_kind(self.dtype_name, KINDS[result.dtype_name]):
            raise TypeError(f"a {result.dtype_name} result cannot be written to {self.dtype_name}")

    def refuse_to_tell(self, reason: str) -> NoReturn:
        """If only Python numbers decide its values, the function is traced again with those."""
        if self.is_kept:
            self.kept()
        self.recorder.read_inputs |= self.recorder.sources[self.position]
        raise refuse(reason)

    def concrete(self) -> np.ndarray:
        """Its values, for Python. Only those that no argument has a say in can be read."""
        if (values := self.recorder.known(self)) is None:
            self.refuse_to_tell(
                "it reads a value in Python, as `if`, `max`, `float` and `math` do, but each cell "
                "has its own. Use xp.where(condition, a, b), xp.maximum, xp.sqrt and their kin"
            )
        return values

    __add__, __radd__, __iadd__ = methods("add", operator.add)
    __sub__, __rsub__, __isub__ = methods("subtract", operator.sub)
    __mul__, __rmul__, __imul__ = methods("multiply", operator.mul)
    __truediv__, __rtruediv__, __itruediv__ = methods("divide", operator.truediv)
    __floordiv__, __rfloordiv__, __ifloordiv__ = methods("floor_divide", operator.floordiv)
    __mod__, __rmod__, __imod__ = methods("remainder", operator.mod)
    __pow__, __rpow__, __ipow__ = methods("pow", operator.pow)
    __and__, __rand__, __iand__ = methods("bitwise_and", operator.and_)
    __or__, __ror__, __ior__ = methods("bitwise_or", operator.or_)
    __xor__, __rxor__, __ixor__ = methods("bitwise_xor", operator.xor)
    __lshift__, __rlshift__, __ilshift__ = methods("bitwise_left_shift", operator.lshift)
    __rshift__, __rrshift__, __irshift__ = methods("bitwise_right_shift", operator.rshift)
    __neg__, __pos__ = method("negative", operator.neg), method("positive", operator.pos)
    __abs__, __invert__ = method("abs", abs), method("bitwise_invert", operator.invert)
    __lt__, __le__ = method("less", operator.lt), method("less_equal", operator.le)
    __gt__, __ge__ = method("greater", operator.gt), method("greater_equal", operator.ge)
    __eq__, __ne__ = method("equal", operator.eq), method("not_equal", operator.ne)
    __matmul__ = _by_module("_linalg", "matmul", operator.matmul)
    __rmatmul__ = _by_module("_linalg", "swapped_matmul", lambda x, other: other @ x)
    __getitem__ = _by_module("_indexing", "get", operator.getitem)
    real, imag = _part("real"), _part("imag")

    __bool__, __int__ = _read(bool), _read(int)
    __float__, __complex__ = _read(float), _read(complex)
    __round__, __trunc__ = _read(round), _read(math.trunc)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __index__(self) -> int:
        if self.axes:  # NumPy asks this of any index, and then goes on to `__array__`.
            raise TypeError(
                f"an array of shape {self.axes} is no Python integer, and may differ between "
                "cells. Choose with xp.where, or index with xp.take_along_axis"
            )
        return operator.index(self.item())

    def __hash__(self) -> int:
        if not (self.is_number or self.is_scalar):
            raise TypeError("an array cannot be a key, since it is unhashable")
        return hash(self.item())

    def __str__(self) -> str:
        return str(self.item()) if self.is_number else repr(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or self.is_number else repr(self)

    def __imatmul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self.updated(self @ other)

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.is_kept:
            raise TypeError(
                "an array that was kept from the trace of a fused function is read-only"
            )
        _module("_indexing").put(self, index, value)

    def __len__(self) -> int:
        if not self.axes:
            raise TypeError("an array with no axes has no length")
        if _is_subscript(sys._getframe(1)):  # torch would read a short sequence as a tuple.
            raise TypeError("a traced array is one index, and not a sequence of them")
        if is_batch(self.axes[0]):
            in_cell("len", self.axes, [0] if self.axes[0].live is not None else [])
            raise mixes(
                f"it iterates over an array of shape {self.axes}, or takes its length",
                "Unpack a cell with xp.unstack(x, axis=-1), and use x.shape[0] in a shape",
            )
        return int(self.axes[0])

    def __iter__(self) -> Iterator[Any]:
        return iter([self[i] for i in range(len(self))])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self.recorder.known(self) is None:
            self.refuse_to_tell(
                "it hands a value to code that needs a real array, such as an assignment to an "
                "array that was made elsewhere, or a function that cellwise does not know. Make "
                "arrays with xp.zeros, xp.zeros_like or xp.stack, and index a table as in "
                "xp.asarray(table)[i], where xp = array_namespace(x)"
            )
        return np.array(self.concrete(), dtype, copy=copy or None)

    def __repr__(self) -> str:
        return f"<traced {self.dtype_name} array of shape {self.axes}>"

    def __copy__(self) -> "Traced":
        """A shallow copy of a tensor shares its memory."""
        return self if self.recorder.host.has_tensor_methods else self.__deepcopy__(None)

    def __deepcopy__(self, memo: Any) -> "Traced":
        if self.is_kept:
            return copy.deepcopy(self.kept())
        return self if self.is_number else self.aliased(self.weak)

    def __reduce_ex__(self, protocol: Any) -> Any:
        real = self.kept() if self.is_kept else self.__array__()
        return real.__reduce_ex__(protocol)

    def item(self) -> Any:
        return self.concrete().item()

    def tolist(self) -> Any:
        return self.concrete().tolist()

    @property
    def shape(self) -> Axes:
        return Sizes(self.axes)

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise refuse("it assigns to the shape of an array. Write x = xp.reshape(x, shape)")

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
        # array-api-extra only chooses among ways to compute the same.
        asking = sys._getframe(1)
        is_choice = asking.f_globals.get("__name__", "").startswith("array_api_extra.")
        if not (self.is_kept or is_choice) and is_type_test(asking):
            refuse(
                "it tests the type of an array, in code that cannot be given the true answer. "
                "Move the test out of it, or into a plain function that it calls by name"
            )
        return Traced

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self.is_kept:
            return getattr(self.kept(), name)
        return _module("_methods").attribute(self, name)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        if active.get(None) is None:
            return array_api_compat.array_namespace(self.kept())
        return _module("_namespace").namespace_of(self.recorder.promotion)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return _module("_foreign").call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _module("_foreign").call(function, args, kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        return _module("_foreign").call(function, args, kwargs or {})


def holds_traced(x: Any) -> bool:
    """Whether `traced_in` finds anything. The truth of what it finds cannot be asked."""
    return any(True for _ in traced_in(x))


def traced_in(x: Any) -> Iterator[Any]:
    """The traced arrays and axes of the batch, in nested lists, tuples and dicts."""
    if isinstance(x, Value) or is_batch(x) or type(x) is CellNumbers:
        yield x
    elif isinstance(x, list | tuple | dict):
        for item in x.values() if isinstance(x, dict) else x:
            yield from traced_in(item)
