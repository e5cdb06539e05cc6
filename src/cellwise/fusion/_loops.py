"""`cw.scan` and `cw.while_loop`: checking their arguments, and taking their tuples apart."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._engine._report import failure, must_raise
from .._model._dtypes import FLOATING, complex_of, real_of
from .._model._errors import STILL_GOING
from .._model._promotion import promote_floating
from .._model._settings import current as settings
from .._model._typing import Array, Arrays, OnError
from ..frameworks import adapt
from ..frameworks._adapter import Adapter
from . import _plain_loops as plain
from ._structure import Structure, filled, outline, same_outline
from ._tracer import _loops as in_trace
from ._tracer._calls import ADAPTER as TRACING
from ._tracer._state import active
from ._tracer._trace import NUMBER_DTYPES

Axis = int | Sequence[int]


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    xs: Any,
    *,
    axis: Axis = -2,
    out_axis: Axis = -2,
) -> tuple[Any, Any]:
    """Run a step along an axis of each cell, and carry a state from one step to the next.

    Within `cw.fuse` it is a loop in the kernel, and the axis may have any length.

    Parameters
    ----------
    step : callable
        ``step(carry, x)`` returns the next carry and a result ``y``, which may be None.
    carry, xs : array or tuple of arrays
        The first state, and the inputs. ``x`` is `xs` at one place of `axis`.
    axis, out_axis : int or tuple of int
        The axis of `xs` to run along, and that of `ys` to stack on. They count from the end, and
        are one number, or one for each array.

    Returns
    -------
    carry, ys
        The last carry, and the stack of every ``y``.

    Examples
    --------
    >>> @cw.fuse("x(t), rate()")
    ... def smoothed(x, rate):
    ...     def step(mean, value):
    ...         mean = mean + rate * (value - mean)
    ...         return mean, mean
    ...     return cw.scan(step, 0.0, x, axis=-1, out_axis=-1)[1]
    >>> smoothed(np.array([[4.0, 4, 4], [8, 0, 0]]), 0.5)
    array([[2. , 3. , 3.5],
           [4. , 2. , 1. ]])
    """
    (start, of_carry), (inputs, of_xs) = outline(carry), outline(_lists_as_arrays(xs))
    if not inputs:
        raise ValueError("cw.scan: xs must hold an array, whose axis gives the number of steps")
    arrays = _Arrays("scan", [*start, *inputs])
    start, inputs, of_y = arrays.of(start), arrays.of(inputs), list[Structure]()
    axes = _axes("axis", axis, [x.ndim for x in inputs])
    lengths = [x.shape[own] for x, own in zip(inputs, axes, strict=True)]
    if any(n != lengths[0] for n in lengths[1:]):
        raise ValueError(f"cw.scan: the arrays of xs must have one length, and have {lengths}")

    def flat_step(carry: Arrays, row: Arrays) -> tuple[list[Array], list[Array]]:
        pair = step(filled(of_carry, iter(carry)), filled(of_xs, iter(row)))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("cw.scan: step must return a pair, (carry, y). y may be None")
        ys, structure = outline(pair[1])
        of_y[:] = [structure]
        return arrays.like(pair[0], of_carry, "step must return a carry"), arrays.of(ys)

    def out_axes(ys: Arrays) -> list[int]:
        return _axes("out_axis", out_axis, [y.ndim + 1 for y in ys]) if ys else []

    if arrays.adapter.records:
        last, ys = in_trace.scan(flat_step, start, inputs, axes, out_axes)
    else:
        last, ys = plain.scan(arrays.adapter, flat_step, start, inputs, axes, out_axes)
    return filled(of_carry, iter(last)), filled(of_y[0], iter(ys))


def while_loop(
    going: Callable[[Any], Array],
    body: Callable[[Any], Any],
    state: Any,
    *,
    max_steps: int,
    on_error: OnError = None,
) -> Any:
    """Repeat a step in each cell, for as long as that cell needs it.

    Parameters
    ----------
    going : callable
        ``going(state)`` gives one bool for each cell. A cell that has stopped keeps its state.
    body : callable
        ``body(state)`` returns the next state.
    state : array or tuple of arrays
    max_steps : int
        A cell that is still going after so many steps has failed.
    on_error : {None, "raise", "nan"}
        As in `cellwise.linalg`. With "nan" the state of such a cell is NaN.

    Returns
    -------
    array or tuple of arrays
        The last state.

    Examples
    --------
    >>> @cw.fuse("a()")
    ... def root(a):
    ...     going = lambda x: abs(x * x - a) > 1e-12 * a
    ...     return cw.while_loop(going, lambda x: (x + a / x) / 2, a, max_steps=50)
    >>> root(np.array([4.0, 9.0, 1e6])).round(6)
    array([   2.,    3., 1000.])
    """
    if (
        isinstance(max_steps, bool)
        or not 0 <= (limit := _whole("while_loop", "max_steps", max_steps)) < 2**31
    ):
        raise ValueError(f"cw.while_loop: max_steps must be from 0 to 2**31 - 1, not {max_steps}")
    start, structure = outline(state)
    if not start:
        raise ValueError("cw.while_loop: the state must hold an array")
    arrays = _Arrays("while_loop", start)

    def flat_going(state: Arrays) -> Array:
        (mask,) = arrays.of([going(filled(structure, iter(state)))])
        if (dtype := arrays.adapter.specify(mask).dtype) != "bool":
            raise TypeError(f"cw.while_loop: going must return a bool for each cell, not {dtype}")
        return mask

    def flat_body(state: Arrays) -> list[Array]:
        return arrays.like(
            body(filled(structure, iter(state))), structure, "body must return a state"
        )

    adapter, start = arrays.adapter, arrays.of(start)
    if adapter.records:
        fails = must_raise("while_loop", on_error or "raise", False)
        last, lost = in_trace.while_loop(flat_going, flat_body, start, limit, fails)
        return filled(
            structure, iter(last if fails else [plain.blanked(adapter, x, lost) for x in last])
        )
    last, unfinished, broken = plain.while_loop(adapter, flat_going, flat_body, start, limit)
    lost, masks = unfinished | broken, settings.get().failures
    traced = adapter.specify(lost).traced
    raises = must_raise(
        "while_loop",
        on_error or ("raise" if adapter.raises and not traced and masks is None else "nan"),
        traced,
    )
    if not traced and not adapter.xp.any(lost):
        return filled(structure, iter(last))
    result = filled(structure, (plain.blanked(adapter, x, lost) for x in last))
    if raises:
        cause = "not computable in a step" if adapter.xp.any(broken) else STILL_GOING
        raise failure("while_loop", cause, adapter, lost, result)
    if on_error is None and isinstance(masks, list):
        masks.append(lost)
    return result


class _Arrays:
    """Makes arrays of one library of a loop's values.

    A Python float takes the dtype of the floating arrays, as it would in arithmetic with them.
    """

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        self._name = f"cw.{name}"
        given: Arrays = [x for x in values if not _is_number(x)]
        self.adapter: Adapter = TRACING
        if active.get(None) is None:
            self.adapter, given = adapt(self._name, ["an array"] * len(given), given)
        else:
            given = [*map(self.adapter.as_array, given)]
        self._like = given[0] if given else np.empty(0)
        dtypes = [self.adapter.specify(x).dtype for x in given]
        floating = {real_of(dtype) for dtype in dtypes if dtype in FLOATING}
        defaults = self.adapter.default_dtypes(self._like)
        real = promote_floating(floating) if floating else defaults.floating
        self._dtypes = {"b": "bool", "i": defaults.integer, "f": real, "c": complex_of(real)}

    def of(self, values: Sequence[Any]) -> list[Array]:
        return [*map(self._array, values)]

    def _array(self, x: Any) -> Array:
        if type(x) in NUMBER_DTYPES:
            return self.adapter.constant(x, self._dtypes[NUMBER_DTYPES[type(x)][0]], self._like)
        if _is_number(x):
            return x.recorder.convert(x, self._dtypes[x.dtype_name[0]]).aliased()
        if self.adapter.records:
            return self.adapter.as_array(x)
        return adapt(self._name, ["the first array", "what a step gives"], [self._like, x])[1][1]

    def like(self, value: Any, structure: Structure, demand: str) -> list[Array]:
        leaves, own = outline(value)
        if not same_outline(own, structure):
            raise TypeError(
                f"{self._name}: {demand} with the same tuples and arrays as it was given"
            )
        return self.of(leaves)


def _lists_as_arrays(xs: Any) -> Any:
    """A list of numbers is one array, and a list of arrays is like a tuple."""
    if type(xs) is list and all(type(x) in NUMBER_DTYPES for x in outline(xs)[0]):
        return np.asarray(xs)
    return type(xs)(map(_lists_as_arrays, xs)) if type(xs) in (tuple, list) else xs


def _is_number(x: Any) -> bool:
    return type(x) in NUMBER_DTYPES or (TRACING.is_array(x) and x.is_number)


def _whole(function: str, name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"cw.{function}: {name} must be an integer, not {value!r}") from None


def _axes(name: str, given: Axis, ranks: Sequence[int]) -> list[int]:
    listed = given if isinstance(given, tuple | list) else [given] * len(ranks)
    if len(listed) != len(ranks):
        raise ValueError(f"cw.scan: {name} has {len(listed)} numbers, for {len(ranks)} arrays")
    axes = [_whole("scan", name, axis) for axis in listed]
    for axis, rank in zip(axes, ranks, strict=True):
        if not -rank <= axis < 0:
            raise ValueError(
                f"cw.scan: {name} counts from the end, and must be from -1 to -{rank} for an array "
                f"of {rank} axes, not {axis}"
            )
    return axes
