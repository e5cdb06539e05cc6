"""Making traced arrays, and converting them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._symbolic._recorder import SCALAR_KINDS
from ..._symbolic._typing import COMPLEX, INTEGER, KINDS, REAL
from ._axes import as_shape, is_batch, mixes
from ._moves import broadcast_to, joined, reshape, stack, with_fill
from ._recorder import CellRecorder, current
from ._table import FUNCTIONS, dtype_named, known, traced
from ._traced import Traced, traced_in


def from_data(recorder: CellRecorder, x: Any) -> Traced:
    if not isinstance(x, list | tuple | range):
        return recorder.capture(x)
    if not _is_plain_data(x):
        stacked: Traced = stack(list(x))
        return stacked
    values = np.asarray(x)
    if values.dtype.name not in KINDS:
        raise TypeError(f"an array must hold numbers, not {values.dtype}")
    return recorder.constant(values, recorder.promotion.defaults[KINDS[values.dtype.name]])


def _is_plain_data(x: Any) -> bool:
    if isinstance(x, list | tuple):
        return all(map(_is_plain_data, x))
    return type(x) in SCALAR_KINDS or type(x) is range


def _fresh(x: Traced) -> Traced:
    """A copy, which is an array even if it has no axes."""
    made = x.aliased()
    made.is_scalar = False
    return made


@known()
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Traced:
    x, name = traced(x), dtype_named(dtype)
    if KINDS[x.dtype_name] == COMPLEX and KINDS[name] in (INTEGER, REAL):
        raise x.recorder.refuse(f"it casts {x.dtype_name} to {name}. Take xp.real of it first")
    converted = x.recorder.convert(x, name)
    return x if converted is x and not copy and not x.weak else _fresh(converted)


@known("asanyarray ascontiguousarray asfortranarray")
def asarray(
    x: Any, /, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Traced:
    if dtype is not None and _is_plain_data(x):
        return _fresh(current().constant(x, dtype_named(dtype)))
    own = type(x) is Traced
    x = traced(x)
    if x.is_number and dtype is None:
        dtype = x.recorder.promotion.defaults[KINDS[x.dtype_name]]
    converted = astype(x, dtype or x.dtype_name, copy=bool(copy) or x.is_scalar)
    if converted is x and not own and x.recorder.listed[x.position].op == "constant":
        x.store.is_argument = True  # The plain function would write to the caller's array.
    return converted


@known("copy")
def array(
    x: Any, /, dtype: Any = None, *, copy: Any = True, order: Any = None, ndmin: int = 0
) -> Traced:
    x = asarray(x, dtype, copy=copy)
    return reshape(x, (1,) * (ndmin - x.ndim) + x.axes) if ndmin > x.ndim else x


def _filled(shape: Any, value: Traced) -> Traced:
    if any(not is_batch(n) and n < 0 for n in as_shape(shape)):
        raise ValueError(f"the shape {shape} has a negative size")
    return _fresh(broadcast_to(value, shape))


@known()
def full(shape: Any, fill_value: Any, dtype: Any = None, *, device: Any = None) -> Traced:
    return _filled(shape, asarray(fill_value, dtype))


@known()
def full_like(
    x: Any, /, fill_value: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
) -> Traced:
    x = traced(x)
    return full(x.axes if shape is None else shape, fill_value, dtype or x.dtype_name)


def _floating(dtype: Any) -> str:
    return current().promotion.defaults[REAL] if dtype is None else dtype_named(dtype)


def _filling(value: int) -> tuple[Callable[..., Traced], Callable[..., Traced]]:
    def new(shape: Any, dtype: Any = None, order: Any = None, *, device: Any = None) -> Traced:
        return _filled(shape, current().literal(value, _floating(dtype)))

    def like(x: Any, /, dtype: Any = None, *, shape: Any = None, device: Any = None) -> Traced:
        x = traced(x)
        return new(x.axes if shape is None else shape, dtype or x.dtype_name)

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


def _numbers(values: Any, dtype: Any) -> Traced:
    recorder = current()
    own = recorder.promotion.defaults[KINDS[values.dtype.name]]
    return recorder.constant(values, own if dtype is None else dtype_named(dtype))


@known()
def arange(
    start: Any, /, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None
) -> Traced:
    if any(map(is_batch, (start, stop))):
        advice = "To index each cell by its own index, use xp.take_along_axis(x, i[..., None], -1)"
        raise mixes("it numbers the cells", advice)
    start, stop, step = (x.item() if type(x) is Traced else x for x in (start, stop, step))
    start, stop = (0, start) if stop is None else (start, stop)
    current().check_size((int((stop - start) / step),))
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
    current().check_size((int(num),))
    if not any(True for _ in traced_in((start, stop))):
        return _numbers(np.linspace(start, stop, num, endpoint, axis=axis), dtype)
    steps = np.linspace(0, 1, num, endpoint).tolist()
    points = [stop * 1.0 + 0 * start if t == 1 else start + t * (stop - start) for t in steps]
    return asarray(stack(points, axis), dtype)


@known()
def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Traced, ...]:
    def grid(i: int) -> Traced:
        sizes = [np.empty(len(traced(x)), int) for x in arrays]
        return joined(
            "meshgrid",
            lambda own: np.meshgrid(*sizes[:i], own[0], *sizes[i + 1 :], indexing=indexing)[i],  # type: ignore[call-overload]
            [arrays[i]],
        )

    return tuple(map(grid, range(len(arrays))))
