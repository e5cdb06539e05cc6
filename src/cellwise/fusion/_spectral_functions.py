"""`funmh` and `funsv`: a decomposition, a caller's function of its values, and a product.

For a small cell, or within another fused function, the three are traced together, and their
derivatives move tied values apart as those of any graph do. For a large cell only the caller's
function is fused, and `derivatives/_spectral_functions.py` has the rule for the product.
"""

import math
from collections.abc import Hashable
from functools import partial
from types import FunctionType
from typing import Any

from .. import linalg
from .._engine._plan import keep
from .._engine._report import failure
from .._model._dtypes import COMPLEX, HALF, complex_of
from .._model._errors import LinAlgError, renamed
from .._model._typing import Array, Namespace, OnError
from ..contraction._functions import einsum
from ..derivatives._spectral_functions import Recomposed
from ..derivatives._spectrum import Spectrum
from ..frameworks._opaque import in_dynamo
from ..frameworks._subclasses import on_plain
from ..linalg._arguments import Given
from ..linalg._one_launch import is_worth_fusing
from ..reference import _spectral_functions as reference
from ..reference._spectral_functions import Function, Recompose
from ._arguments import key_of
from ._fused import FusedFunction
from ._gradients import jacobian
from ._tracer._calls import ADAPTER as TRACING
from ._tracer._calls import note_failure
from ._tracer._state import refuse
from ._tracer._table import traced

_LARGEST_FUSED = 4
_CAUSE = "outside the domain of f, which gives NaN or inf"

_first_made: dict[Hashable, Function] = {}


def _identity_of(f: FunctionType) -> Hashable:
    try:
        held = [cell.cell_contents for cell in f.__closure__ or ()]
    except ValueError:  # A cell is empty.
        return id(f)
    return id(f.__code__), id(f.__globals__), key_of([held, f.__defaults__, f.__kwdefaults__])


def _as_first_made(f: Function) -> Function:
    """A lambda in a loop is a new object each time, and each would be traced."""
    if type(f) is not FunctionType:
        return f
    first: Any = _first_made.get(key := _identity_of(f))
    if first is None or _identity_of(first) != key:
        keep(_first_made, key, first := f)
    return first  # type: ignore[no-any-return]


def _image(values: Array, f: Function) -> Array:
    """In the precision of the values."""
    image = traced(f(values.aliased() * 1))  # It may write to its argument.
    if image.ndim > values.ndim or (image.ndim and image.axes[-1] not in (1, values.axes[-1])):
        raise refuse(f"f must be elementwise, but gives the shape {image.shape} for {values.shape}")
    dtype = complex_of(values.dtype_name) if image.dtype_name in COMPLEX else values.dtype_name
    return TRACING.xp.broadcast_arrays(image.recorder.convert(image, dtype), values)[0]


def _parts_of_image(values: Array, f: Function) -> Array:
    """Here the values are the batch, so an f that mixes them is refused."""
    xp, image = TRACING.xp, _image(values, f)
    return xp.stack([xp.real(image), xp.imag(image)], axis=-1)


class SpectralFunction:
    def __init__(self, name: str, of_singular_values: bool) -> None:
        self._name, self._product = name, Recomposed(of_singular_values)
        self._whole = FusedFunction(
            name, self._traced, "x(m,n)" if of_singular_values else "x(n,n)"
        )
        self._images = FusedFunction(name, self._checked_image, "values(n)")
        self._slopes = jacobian(FusedFunction(name, _parts_of_image, "values()"), "values")

    def __call__(self, x: Array, f: Function, on_error: OnError, out: Array | None) -> Array:
        if not callable(f):
            raise TypeError(f"{self._name}: f must be a function, not {type(f).__name__}")
        if in_dynamo():
            return self._whole(x, f, on_error=on_error, out=out)

        def run(arrays: Any, out: Array | None) -> Array:
            given = Given(self._name, ["x"], *arrays)
            x = given.matrices(square=not self._product.of_singular_values)
            if given.adapter.records:
                return given.deliver(self._traced(x, f, on_error), out)
            if max(x.shape[-2:]) <= _LARGEST_FUSED or is_worth_fusing(given):
                return self._whole(x, _as_first_made(f), on_error=on_error, out=out)
            with given.adapter.placed(x):
                return self._in_steps(given, _as_first_made(f), on_error, out)

        with renamed(self._name, "eigh", "svd", self._slopes.__name__):
            return on_plain(self._name, ["x"], [x], run, out)

    def _by_definition(self, xp: Namespace, x: Array, f: Function, recompose: Recompose) -> Array:
        if self._product.of_singular_values:
            return reference.funsv(xp, x, f, partial(linalg.svd, full_matrices=False), recompose)
        return reference.funmh(xp, x, f, linalg.eigh, recompose)

    def _recomposed(self, xp: Namespace, left: Array, image: Array, right: Array) -> Array:
        same_vectors = not self._product.of_singular_values
        return reference.recomposed(xp, left, image, right, einsum, same_vectors)

    def _checked_image(self, values: Array, f: Function, on_error: OnError = None) -> Array:
        xp, image = TRACING.xp, _image(values, f)
        finite = xp.all(xp.isfinite(values), axis=-1)
        failed = finite & ~xp.all(xp.isfinite(image), axis=-1)
        note_failure(self._name, failed, [_CAUSE], on_error)
        return xp.where((failed | ~finite)[..., None], math.nan, image)

    def _traced(self, x: Array, f: Function, on_error: OnError = None) -> Array:
        given = Given(self._name, ["x"], x)
        xp, x = given.xp, _widened(given)
        checked = partial(self._checked_image, f=f, on_error=on_error)
        return _narrowed(given, self._by_definition(xp, x, checked, partial(self._recomposed, xp)))

    def _in_steps(self, given: Given, f: Function, on_error: OnError, out: Array | None) -> Array:
        xp, x, shape = given.xp, _widened(given), given.specs[0].shape
        no_cells = 0 in shape[:-2] and 0 not in shape[-2:]  # Then f says only what the dtype is.
        values: Array = None
        failed: Array = None

        def image_of(found: Array) -> Array:
            nonlocal values, failed
            values = found[..., :1] if no_cells else found
            try:
                return self._images(values, f, on_error=on_error)
            except LinAlgError as error:
                failed = error.failed
                return error.result

        def recompose(left: Array, image: Array, right: Array) -> Array:
            if no_cells:
                return x * image[..., None]
            if not given.adapter.specify(image).intercepted:
                return self._recomposed(xp, left, image, right)
            parts = self._slopes(values, f)
            is_real = image.dtype == parts.dtype
            slopes = parts[..., 0] if is_real else parts[..., 0] + parts[..., 1] * 1j
            return self._product.at(*Spectrum(left, values, right, x), slopes, image)

        result = self._by_definition(xp, x, image_of, recompose)
        result = given.deliver(_narrowed(given, result), out)
        if failed is not None:
            raise failure(self._name, _CAUSE, given.adapter, failed, result)
        return result


def _widened(given: Given) -> Array:
    (x,) = given.arrays
    return given.xp.astype(x, given.xp.float32) if given.specs[0].dtype in HALF else x


def _narrowed(given: Given, result: Array) -> Array:
    narrow = given.specs[0].dtype in HALF and result.dtype == given.xp.float32
    return given.xp.astype(result, given.arrays[0].dtype) if narrow else result


FUNMH, FUNSV = SpectralFunction("funmh", False), SpectralFunction("funsv", True)
