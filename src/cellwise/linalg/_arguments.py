"""For public functions that look at their arguments before, or instead of, one operation."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from .. import _dtypes
from .._options import integer
from .._out import check_out
from .._problem import Form
from .._settings import current
from .._signature import Argument
from .._typing import Array
from ..frameworks import adapt, check_one_device
from ..frameworks._adapter import Adapter


class Given:
    """The array arguments of a call, checked to be numbers of one library and device."""

    adapter: Adapter
    arrays: Sequence[Array]

    def __init__(self, function: str, **arguments: Any) -> None:
        names = [Argument(name, ()) for name in arguments]
        self.function = function
        self.adapter, self.arrays = adapt(function, names, tuple(arguments.values()))
        self.xp = self.adapter.xp
        self.specs = [self.adapter.specify(x) for x in self.arrays]
        check_one_device(function, names, self.specs)
        for name, spec in zip(arguments, self.specs, strict=True):
            _dtypes.check_supported(function, name, spec.dtype)

    def floating_type(self) -> str:
        """What an operation would promote the arrays to."""
        default, _ = self.adapter.default_dtypes(self.arrays[0])
        return _dtypes.promote_floating(
            spec.dtype if spec.dtype in _dtypes.FLOATING else default for spec in self.specs
        )

    def matrices(self, *, square: bool = False) -> Array:
        """The first array, `x`, which must be a batch of matrices."""
        shape, wanted = self.specs[0].shape, "(..., n, n)" if square else "(..., m, n)"
        if len(shape) < 2:
            raise np.linalg.LinAlgError(
                f"{self.function}: x has too few axes: its shape {shape} must be {wanted}"
            )
        if square and shape[-2] != shape[-1]:
            raise np.linalg.LinAlgError(
                f"{self.function}: x must be square, with shape {wanted}, not {shape}"
            )
        return self.arrays[0]

    def parameter(self, value: Any) -> Array:
        """A number as a 0-d input, in the precision of the computation; an array as it is."""
        if not isinstance(value, Real):
            return value
        dtype = _dtypes.real_of(_dtypes.computing_type(self.floating_type()))
        return self.adapter.scalar(float(value), dtype, self.arrays[0])

    def deliver(self, result: Array, out: Array | None) -> Array:
        result = result[...]  # Indexing makes an array of a NumPy scalar.
        if out is None:
            return result
        spec = self.adapter.specify(result)
        check_out(self.function, out, Form(spec.shape, spec.dtype), self.adapter, self.specs)
        if not current.get().explaining:  # With no operation to stop it, `explain` comes this far.
            self.adapter.assign(out, result)
        return out


def number(function: str, name: str, value: Any) -> float:
    if not isinstance(value, Real):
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
