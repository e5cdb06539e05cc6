"""For public functions that look at their arguments before, or instead of, one operation."""

import functools
import math
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._engine._out import deliver
from .._engine._plan import keep
from .._model import _dtypes
from .._model._errors import named_errors
from .._model._number import Number
from .._model._options import integer
from .._model._promotion import as_floating
from .._model._typing import Array, Arrays, Namespace
from ..frameworks import adapt, check_one_device, identified, numpy_key
from ..frameworks._chunked import ChunkedAdapter
from ..frameworks._numpy import ADAPTER as NUMPY
from ..frameworks._spec import Spec

# By the arrays' keys. The checks would take longer than all the rest of a small call.
_checked: dict[Hashable, Sequence[Spec]] = {}


@functools.lru_cache(maxsize=256)
def _promoted(default: str, *dtypes: str) -> str:
    return as_floating(dtypes, default)


class Given:
    """The array arguments of a call, checked to be numbers of one library and device."""

    __slots__ = ("adapter", "arrays", "function", "key", "specs")

    def __init__(self, function: str, names: Sequence[str], *arguments: Any) -> None:
        self.function, self.adapter = function, NUMPY
        self.arrays: Arrays = arguments
        key = numpy_key(arguments)
        if key is None:
            self.adapter, self.arrays = adapt(function, names, arguments)
            if self.adapter.has_quick_key:
                key = self.adapter, *map(self.adapter.key, self.arrays)
        self.key, self.specs = key, _checked.get(key, ())
        if self.specs:
            return
        self.specs = (*map(self.adapter.specify, self.arrays),)
        check_one_device(function, names, self.specs)
        for name, spec in zip(names, self.specs, strict=False):
            if spec.dtype not in _dtypes.ITEM_BYTES:
                with named_errors(function):
                    _dtypes.check_supported(name, spec.dtype)
        if key is not None:
            keep(_checked, key, self.specs)

    @property
    def xp(self) -> Namespace:
        return self.adapter.xp

    def floating_type(self) -> str:
        """What an operation would promote the arrays to."""
        default = self.adapter.default_dtypes(self.arrays[0]).floating
        return _promoted(default, *[spec.dtype for spec in self.specs])

    def matrices(self, square: bool = False) -> Array:
        """The first array, `x`, which must be a batch of matrices."""
        shape = self.specs[0].shape
        if len(shape) < 2:
            wanted = "(..., n, n)" if square else "(..., m, n)"
            raise np.linalg.LinAlgError(
                f"{self.function}: x has too few axes: its shape {shape} must be {wanted}"
            )
        if square and shape[-2] != shape[-1]:
            raise np.linalg.LinAlgError(
                f"{self.function}: x must be square, with shape (..., n, n), not {shape}"
            )
        return self.arrays[0]

    def with_parameter(self, value: Any, floating: str | None = None) -> Arrays:
        """The arguments for ``call``: the arrays, and then another array or a number.

        A number gets the precision of the computation. `floating` is the `floating_type`, if known.
        """
        if type(value) is not float and not isinstance(value, Real):  # The second test is slow.
            return *self.arrays, value
        adapter, like = self.adapter, self.arrays[0]
        dtype = _dtypes.real_of(_dtypes.computing_type(floating or self.floating_type()))
        if not adapter.has_numbers(like):
            return *self.arrays, adapter.scalar(float(value), dtype, like)
        arguments = *self.arrays, Number(float(value), dtype, like)
        return identified(adapter, arguments, (self.key, dtype))

    def aligned(self, *arrays: Array) -> Arrays:
        """Arrays that broadcast, as operators can take them. Dask's must be in like chunks."""
        if isinstance(self.adapter, ChunkedAdapter):
            return self.adapter.aligned(self.function, *arrays)
        return arrays

    def deliver(self, result: Array, out: Array | None) -> Array:
        result = result[...]  # Indexing makes an array of a NumPy scalar.
        return deliver(self.function, self.adapter, self.specs, result, out)


def number(function: str, name: str, value: Any) -> float:
    if type(value) is not int and not isinstance(value, Real):  # The second test is slow.
        raise TypeError(f"{function}: {name} must be a real number, not {value!r}")
    if math.isnan(value):
        raise ValueError(f"{function}: {name} must be a number or ±inf, not NaN")
    return float(value)


def axis_of(function: str, value: Any, rank: int) -> int:
    """Counted from the end, so negative."""
    axis = integer(function, "axis", value)
    if not -rank <= axis < rank:
        raise np.exceptions.AxisError(
            f"{function}: axis {axis} is out of range for an array of {rank} axes"
        )
    return axis - rank if axis >= 0 else axis
