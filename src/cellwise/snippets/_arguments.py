"""Turning the arguments of a call into arrays of one library."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import array_api_compat
import numpy as np

from .. import _dtypes
from .._symbolic._symbol import Symbol
from .._typing import Array
from ..frameworks import adapt
from ..frameworks._adapter import Adapter
from ..frameworks._numpy import ADAPTER as NUMPY
from ._definition import Definition
from ._problem import dtype_of, promote
from ._signature import Parameter

_SCALARS = frozenset([bool, int, float, complex])
_PLAIN = _SCALARS | {list, tuple}
_UNUSUAL = _PLAIN | {Symbol}  # A symbol is from a contraction that is tracing its epilogue.


def in_order(
    definition: Definition, arguments: Sequence[Any], named: Mapping[str, Any]
) -> Sequence[Any]:
    """One argument for each input of the signature."""
    names = [x.name for x in definition.inputs]
    rest = names[len(arguments) :]
    if len(arguments) > len(names) or set(named) != set(rest):
        given = f"{len(arguments)} by position" + "".join(f", {name}=" for name in named)
        raise TypeError(
            f"{definition.name} takes the arguments ({', '.join(names)}), but got {given}"
        )
    return [*arguments, *(named[name] for name in rest)]


def as_arrays(definition: Definition, arguments: Sequence[Any]) -> tuple[Adapter, Sequence[Array]]:
    """A Python scalar joins the library of the other arguments, and does not widen their dtype."""
    if not arguments:
        return NUMPY, arguments
    name, inputs = definition.name, definition.inputs
    if _UNUSUAL.isdisjoint(map(type, arguments)):
        return adapt(name, inputs, arguments)

    arrays = list(arguments)
    places: list[int] = []
    scalars: list[int] = []
    for i, x in enumerate(inputs):
        kind = type(arrays[i])
        if kind is Symbol:
            raise arrays[i].recorder.refuse(f"it calls the native function {name}")
        if x.mutable and kind in _PLAIN:
            raise TypeError(f"{name}: {x.name} is written in place, so it must be an array")
        if x.pinned and kind in (list, tuple):
            arrays[i] = _pinned_data(name, x, arrays[i])
        (scalars if kind in _SCALARS else places).append(i)
    adapter: Adapter = NUMPY
    like = None
    if places:
        adapter, adapted = adapt(name, [inputs[i] for i in places], [arrays[i] for i in places])
        for i, array in zip(places, adapted, strict=True):
            arrays[i] = array
        like = adapted[0]
    if not scalars:
        return adapter, arrays

    dtypes: Any = tuple(
        [_name(adapter, arrays[i]) if i in places else type(x) for i, x in enumerate(arrays)]
    )
    wanted = _scalar_dtypes(definition, dtypes, adapter.default_dtypes(like)[0])
    for i in scalars:
        value = arrays[i]
        if inputs[i].pinned and inputs[i].kind not in _dtypes.FLOATING:
            value = _pinned_data(name, inputs[i], value).item()
        arrays[i] = _scalar(adapter, value, wanted[i], like)
    return adapter, arrays


_names: dict[Any, str] = {}


def _name(adapter: Adapter, x: Array) -> str:
    key = adapter, x.dtype
    return _names.get(key) or _names.setdefault(key, adapter.specify(x).dtype)


@functools.lru_cache(maxsize=256)
def _scalar_dtypes(
    definition: Definition, given: tuple[str | type, ...], default_float: str
) -> list[str]:
    """The dtype that each input takes if it is a scalar. `given` has the type of those that are."""
    pairs = list(zip(definition.inputs, given, strict=True))
    strong = [
        (x, t if isinstance(t, str) else x.kind) for x, t in pairs if x.pinned or isinstance(t, str)
    ]
    promoted = promote([x for x, _ in strong], [t for _, t in strong], default_float)
    dtypes = []
    for x, kind in pairs:
        dtype = dtype_of(x, promoted)
        if kind is complex and not x.kind:
            dtype = _dtypes.complex_of(dtype)
        elif kind is complex and dtype not in _dtypes.COMPLEX:
            raise TypeError(f"{definition.name}: {x.name} must be real, not complex")
        dtypes.append(dtype)
    return dtypes


def _scalar(adapter: Adapter, value: Any, dtype: str, like: Array) -> Array:
    if adapter is NUMPY:
        return np.array(value, dtype)
    device = array_api_compat.device(like) if adapter.library != "JAX" else None  # JAX places it.
    return adapter.xp.asarray(value, dtype=adapter.dtype(dtype), device=device)


def _pinned_data(function: str, x: Parameter, data: Any) -> Any:
    """A list or scalar in the pinned dtype, which must hold any whole numbers exactly."""
    given = np.asarray(data)
    if given.dtype.kind in ("biufc" if x.kind in _dtypes.COMPLEX else "biuf"):
        with np.errstate(all="ignore"):
            converted = given.astype(x.kind)
        if x.kind in _dtypes.FLOATING or np.array_equal(converted, given):
            return converted
    raise ValueError(f"{function}: {x.name} is pinned to {x.kind}, which cannot hold {data!r:.60}")
