"""The elementwise functions that the graph has."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._model import _dtypes
from ..._symbolic._typing import COMPLEX, EVERY_FUNCTION, KINDS
from ._state import current
from ._stores import PartStore
from ._table import FUNCTIONS, STANDARD, entered, known, promoted, traced
from ._traced import Traced


def apply(op: str, *args: Any) -> Traced:
    return current().call(op, *args)


def _function(op: str) -> Callable[..., Traced]:
    def function(*args: Any, dtype: Any = None) -> Traced:
        # `dtype` is the result's, so it says nothing of what a comparison compares.
        converts = dtype is not None and EVERY_FUNCTION[op].result != "bool"
        given = [FUNCTIONS["asarray"](x, dtype) for x in args] if converts else args
        return apply(op, *given)

    return function


def _promoting_fully(op: str) -> Callable[..., Traced]:
    """The standard's function, for which an array with no axes is no weaker than any other."""

    def function(*args: Any) -> Traced:
        recorder = current()
        if not recorder.host.weak_if_0d:
            return FUNCTIONS[op](*args)
        given = [*args[:-2], *recorder.promote(args[-2:])[1]]
        arrays = [x for x in given[-2:] if type(x) is Traced and not x.is_number]
        if len(arrays) == 2 and not any(x.dtype_name in _dtypes.HALF for x in arrays):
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
    if x.dtype_name == "bool":
        raise recorder.refuse("it clips bools, on which libraries differ. Convert them with astype")
    if clipped.dtype_name == x.dtype_name:
        return clipped
    bounds = (b if b is None else recorder.promote([b])[1][0] for b in (min, max))
    return recorder.convert(clipped, recorder.sampled(recorder.promotion.xp.clip, x, *bounds))


def _part(op: str) -> Callable[[Any], Traced]:
    def part(x: Any, /) -> Traced:
        if KINDS[(x := traced(x)).dtype_name] != COMPLEX:
            return FUNCTIONS["zeros_like"](x) if op == "imag" else x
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


def conjugated(x: Any, /) -> Traced:
    """The method. It leaves a real array as it is, and torch's makes a view of any."""
    is_view = KINDS[(x := traced(x)).dtype_name] != COMPLEX or x.recorder.host.has_tensor_methods
    return _part("conj")(x) if is_view else apply("conj", x)


FUNCTIONS.update(real=_part("real"), imag=_part("imag"))


@entered(STANDARD, "conj")
def _standard_conj(x: Any, /) -> Traced:
    return conjugated(x) if current().host.has_tensor_methods else apply("conj", x)
