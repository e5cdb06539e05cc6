"""Making traced arrays, and converting them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._model import _dtypes
from ..._symbolic._recorder import SCALAR_KINDS
from ..._symbolic._typing import COMPLEX, INTEGER, KINDS, REAL
from ._axes import as_shape
from ._batch import CellNumbers, is_batch
from ._copies import with_fill
from ._moves import broadcast_to, flattened, joined, reshape, stack
from ._operators import is_number
from ._recorder import CellRecorder
from ._state import current, refuse
from ._table import FUNCTIONS, dtype_named, known, operand, promoted, traced
from ._traced import Traced, holds_traced


def from_data(recorder: CellRecorder, x: Any, dtype: str | None) -> Traced:
    if not isinstance(x, list | tuple | range):
        return recorder.capture(x)
    if not _is_plain_data(x):
        return stack([recorder.as_dtype(item, dtype) for item in x] if dtype else [*map(_typed, x)])
    values = np.asarray(x)
    if values.dtype.name not in KINDS:
        raise TypeError(f"an array must hold numbers, not {values.dtype}")
    if dtype is not None and KINDS[values.dtype.name] != COMPLEX:
        return recorder.constant(x, dtype)
    default = recorder.promotion.defaults[KINDS[values.dtype.name]]
    return recorder.constant(values, dtype if dtype in _dtypes.COMPLEX else default)


def _typed(x: Any) -> Any:
    """torch computes with a NumPy scalar as with a Python number, but converts it as an array."""
    return np.asarray(x) if isinstance(x, np.generic) and current().host.has_tensor_methods else x


def _is_plain_data(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return all(map(_is_plain_data, x))
    return type(x) in SCALAR_KINDS or type(x) is range


def _fresh(x: Traced, weak: bool = False) -> Traced:
    """A copy, which is an array even if it has no axes."""
    made = x.aliased(weak)
    made.is_scalar = False
    return made


@known()
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Traced:
    converted = current().as_dtype(x := operand(x), dtype_named(dtype))
    return x if converted is x and not copy and not x.weak else _fresh(converted)


@known("asanyarray")
def asarray(
    x: Any, /, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Traced:
    if type(x) is CellNumbers:
        return x  # type: ignore[return-value]
    if dtype is not None and (type(x) is not Traced or x.is_number):
        x = current().as_dtype(x, dtype_named(dtype))
    x = traced(_typed(x))
    if copy or x.is_scalar or (order in ("C", "F") and not _is_dense(x, order)):
        x = _fresh(x, x.weak)
    return x if dtype is None else astype(x, dtype, copy=False)


def _is_dense(x: Traced, order: str) -> bool:
    """Whether NumPy would leave it as it is. Every store counts as being in C order."""
    if order == "F":
        return x.ndim < 2 and _is_dense(x, "C")
    whole = np.arange(math.prod(x.recorder.listed[x.store.position].shape))
    batch = [axis.distance for axis in x.axes if is_batch(axis)]
    leads = all(map(is_batch, x.axes[: len(batch)])) and batch == sorted(batch, reverse=True)
    is_whole = x.store.root is x.store and np.array_equal(x.places.ravel(), whole)
    return is_whole and (leads or not x.is_view)


def _in_order(order: str) -> Callable[..., Traced]:
    return lambda x, dtype=None: FUNCTIONS["atleast_1d"](asarray(x, dtype, order))


FUNCTIONS.update(ascontiguousarray=_in_order("C"), asfortranarray=_in_order("F"))


@known()
def copy(x: Any, /, order: Any = None) -> Traced:
    return asarray(x, copy=True)


@known()
def array(
    x: Any, /, dtype: Any = None, *, copy: Any = True, order: Any = None, ndmin: int = 0
) -> Traced:
    x = asarray(x, dtype, copy=copy)
    return reshape(x, (1,) * (ndmin - x.ndim) + x.axes) if ndmin > x.ndim else x


def _filled(shape: Any, value: Traced) -> Traced:
    if any(not is_batch(n) and n < 0 for n in as_shape(shape)):
        raise ValueError(f"the shape {shape} has a negative size")
    return _fresh(broadcast_to(value, shape), value.weak and not value.recorder.host.weak_if_0d)


@known()
def full(shape: Any, fill_value: Any, dtype: Any = None, *, device: Any = None) -> Traced:
    return _filled(shape, asarray(operand(fill_value) if dtype is None else fill_value, dtype))


@known()
def full_like(
    x: Any, /, fill_value: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
) -> Traced:
    x = traced(x)
    made = full(x.axes if shape is None else shape, fill_value, dtype or x.dtype_name)
    return _fresh(made, dtype is None and x.weak)


def _floating(dtype: Any) -> str:
    return current().promotion.defaults[REAL] if dtype is None else dtype_named(dtype)


def _filling(value: int) -> tuple[Callable[..., Traced], Callable[..., Traced]]:
    def new(shape: Any, dtype: Any = None, order: Any = None, *, device: Any = None) -> Traced:
        return _filled(shape, current().literal(value, _floating(dtype)))

    def like(x: Any, /, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Traced:
        x = traced(x)
        made = new(x.axes if shape is None else shape, dtype or x.dtype_name)
        return _fresh(made, dtype is None and x.weak)

    return new, like


for _name, _value in {"zeros": 0, "empty": 0, "ones": 1}.items():
    FUNCTIONS[_name], FUNCTIONS[f"{_name}_like"] = _filling(_value)


@known()
def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None, *, device: Any = None
) -> Traced:
    one = current().literal(1, _floating(dtype))
    current().check_size((int(n_rows), int(n_rows if n_cols is None else n_cols)))
    return with_fill("eye", lambda place: np.eye(n_rows, n_cols, k, int) * place, one)


@known()
def identity(n: int, dtype: Any = None) -> Traced:
    return eye(n, dtype=dtype)


def _is_integer(dtype: Any) -> bool:
    return dtype is not None and KINDS[dtype_named(dtype)] == INTEGER


def _numbers(values: Any, dtype: Any) -> Traced:
    recorder = current()
    own = values.dtype.name
    own = own if recorder.host.gives_scalars else recorder.promotion.defaults[KINDS[own]]
    return recorder.constant(values, own if dtype is None else dtype_named(dtype))


@known()
def arange(
    start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None
) -> Any:
    start, stop, step = (x.item() if type(x) is Traced else x for x in (start, stop, step))
    start, stop = (0, start) if stop is None else (start, stop)
    if is_batch(stop):
        numbers = CellNumbers((stop,))
        return numbers if (start, step) == (0, 1) else numbers.refuse()
    current().check_size((int((stop - start) / step),))
    if _is_integer(dtype) and any(x % 1 for x in (start, step)):
        raise refuse("it counts in fractions for an integer dtype, on which libraries differ")
    return _numbers(np.arange(start, stop, step), dtype)


@known()
def linspace(
    start: Any,
    stop: Any,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: Any = None,
    device: Any = None,
    axis: int = 0,
) -> Traced:
    current().check_size((num := int(num),))
    start, stop = (x.item() if is_number(x) else x for x in (start, stop))
    floors = _is_integer(dtype) and not current().host.has_tensor_methods  # torch truncates.
    if not holds_traced((start, stop)):
        values = np.linspace(start, stop, num, endpoint, axis=axis)
        return _numbers(np.floor(values) if floors else values, dtype)
    start, stop = FUNCTIONS["broadcast_arrays"](*promoted(start * 1.0, stop * 1.0))
    step = (stop - start) / max(num - bool(endpoint), 1)
    points = [stop if endpoint and 0 < i == num - 1 else i * step + start for i in range(num)]
    line = stack(points, axis)
    return asarray(FUNCTIONS["floor"](line) if floors else line, dtype)


@known()
def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Traced, ...]:
    vectors = [x if x.ndim == 1 else flattened(x) for x in map(traced, arrays)]

    def grid(i: int) -> Traced:
        sizes = [np.empty(len(x), int) for x in vectors]
        return joined(
            "meshgrid",
            lambda own: np.meshgrid(*sizes[:i], own[0], *sizes[i + 1 :], indexing=indexing)[i],  # type: ignore[call-overload]
            [vectors[i]],
        )

    return tuple(map(grid, range(len(arrays))))
