"""Turning the arguments of a call into arrays of one library."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model import _dtypes
from .._model._promotion import Defaults, call_dtype, dtype_of
from .._model._signature import Argument
from .._model._typing import Array, Arrays
from .._symbolic._recorder import Value
from ..frameworks import adapt, as_array, library_of
from ..frameworks._adapter import Adapter
from ..frameworks._numpy import ADAPTER as NUMPY
from ._definition import Definition

_SCALARS = frozenset([bool, int, float, complex])
_PLAIN = _SCALARS | {list, tuple}


def in_order(
    definition: Definition, arguments: Sequence[Any], named: Mapping[str, Any]
) -> Sequence[Any]:
    """One argument for each input of the signature."""
    names = definition.names
    rest = names[len(arguments) :]
    if len(arguments) > len(names) or set(named) != set(rest):
        given = f"{len(arguments)} by position" + "".join(f", {name}=" for name in named)
        raise TypeError(
            f"{definition.name} takes the arguments ({', '.join(names)}), but got {given}"
        )
    return [*arguments, *(named[name] for name in rest)]


def as_arrays(
    definition: Definition, arguments: Sequence[Any], to_call: bool = False
) -> tuple[Adapter, Arrays]:
    """A Python scalar joins the library of the other arguments, and does not widen their dtype.

    If they are only for the engine `to_call`, it may become a `Number`.
    """
    name, inputs = definition.name, definition.inputs
    for x in arguments:
        if issubclass(type(x), Value):
            return _in_trace(definition, arguments, x)
    if _PLAIN.isdisjoint(map(type, arguments)):
        return adapt(name, definition.names, arguments)

    key = tuple([(type(x), getattr(x, "dtype", None)) for x in arguments])
    known = definition.memo.get(key)
    if known is not None and known.defaults == known.adapter.default_dtypes(arguments[known.like]):
        return known.adapter, known.apply(arguments, to_call)

    arrays = list(arguments)
    for i, x in enumerate(inputs):
        kind = type(arrays[i])
        if x.mutable and kind in _PLAIN:
            raise TypeError(f"{name}: {x.name} is written in place, so it must be an array")
        if x.pinned and kind in (list, tuple):
            arrays[i] = _pinned_data(name, x, arrays[i])
    places = [i for i, x in enumerate(arrays) if type(x) not in _SCALARS]
    adapter: Adapter = NUMPY
    if places:
        adapter, adapted = adapt(
            name, [inputs[i].name for i in places], [arrays[i] for i in places]
        )
        for i, array in zip(places, adapted, strict=True):
            arrays[i] = array
    like = places[0] if places else 0

    given = [adapter.specify(x).dtype if i in places else type(x) for i, x in enumerate(arrays)]
    defaults = adapter.default_dtypes(arrays[like])
    wanted = _scalar_dtypes(definition, given, defaults.floating)
    dtypes = {i: dtype for i, dtype in enumerate(wanted) if i not in places}
    scalars = Scalars(adapter, like, defaults, inputs, dtypes, name)
    if all(arrays[i] is arguments[i] for i in places):
        definition.memo[key] = scalars
    return adapter, scalars.apply(arrays, to_call)


def _in_trace(
    definition: Definition, arguments: Sequence[Any], traced: Value
) -> tuple[Adapter, Arrays]:
    """`as_arrays` within a fused function, where a stand-in may be that of a Python scalar."""
    name, adapter = definition.name, library_of(traced)
    if adapter is None or not adapter.records:  # An epilogue then runs the snippet as a pass.
        raise traced.recorder.refuse(f"it calls the native function {name}")
    values, given = list(arguments), list[str | type]()
    for i, x in enumerate(definition.inputs):
        if getattr(values[i], "is_number", False):
            given.append(type(np.zeros((), values[i].dtype_name).item()))
        elif type(values[i]) in _SCALARS:
            given.append(type(values[i]))
        else:
            if x.pinned and type(values[i]) in (list, tuple):
                values[i] = _pinned_data(name, x, values[i])
            values[i] = adapter.as_array(values[i])
            given.append(adapter.specify(values[i]).dtype)
    dtypes = _scalar_dtypes(definition, given, adapter.default_dtypes(traced).floating)
    for i, (x, dtype) in enumerate(zip(definition.inputs, dtypes, strict=True)):
        if type(given[i]) is not str:
            if dtype not in _dtypes.FLOATING:  # Only its value tells whether it fits.
                number = values[i].item() if isinstance(values[i], Value) else values[i]
                values[i] = _pinned_data(name, x, number).item()
            values[i] = adapter.xp.asarray(values[i], dtype=adapter.dtype(dtype))
    return adapter, values


class Scalars(NamedTuple):
    """How the Python scalars among some arguments become arrays."""

    adapter: Adapter
    like: int
    """The argument that tells the device."""
    defaults: Defaults
    inputs: Sequence[Argument]
    dtypes: Mapping[int, str]
    function: str

    def apply(self, arguments: Sequence[Any], to_call: bool) -> list[Array]:
        arrays, make = list(arguments), self.adapter.number if to_call else self.adapter.constant
        for i, dtype in self.dtypes.items():
            if dtype not in _dtypes.FLOATING:
                arrays[i] = _pinned_data(self.function, self.inputs[i], arrays[i]).item()
            arrays[i] = make(arrays[i], dtype, arguments[self.like])
        return arrays


def _scalar_dtypes(
    definition: Definition, given: Sequence[str | type], default_float: str
) -> list[str]:
    """The dtype that each input takes if it is a scalar. `given` has the type of those that are."""
    pairs = list(zip(definition.inputs, given, strict=True))
    strong = [(x, x.kind if x.pinned else str(t)) for x, t in pairs if x.pinned or type(t) is str]
    promoted = call_dtype(strong, default_float)
    dtypes = []
    for x, kind in pairs:
        dtype = dtype_of(x, promoted)
        if kind is complex and not x.kind:
            dtype = _dtypes.complex_of(dtype)
        elif kind is complex and dtype not in _dtypes.COMPLEX:
            raise TypeError(f"{definition.name}: {x.name} must be real, not complex")
        dtypes.append(dtype)
    return dtypes


def _pinned_data(function: str, x: Argument, data: Any) -> Any:
    """A list or scalar in the pinned dtype, which must hold any whole numbers exactly."""
    given = as_array(function, x.name, data)[1]
    if given.dtype.kind in ("biufc" if x.kind in _dtypes.COMPLEX else "biuf"):
        with np.errstate(all="ignore"):
            converted = given.astype(x.kind)
        if x.kind in _dtypes.FLOATING or np.array_equal(converted, given):
            return converted
    raise ValueError(f"{function}: {x.name} is pinned to {x.kind}, which cannot hold {data!r:.60}")
