"""Moving NumPy data into any array library and back, and comparing arrays."""

import copy
import warnings
from typing import Any

import array_api_compat
import numpy as np

from .._model._dtypes import HALF, computing_type
from .._model._typing import Array, Namespace
from ..frameworks import adapter_for, as_array, library_of

DTYPES = ("float32", "float64", "complex64", "complex128")


class Home:
    """A library and one of its devices."""

    def __init__(self, xp: Namespace, device: Any = None) -> None:
        if not callable(getattr(xp, "asarray", None)):
            raise TypeError(f"xp must be an array namespace, such as numpy or torch, not {xp!r}")
        self.xp = array_api_compat.array_namespace(xp.asarray([0]))
        self.device, self.half = device, ""
        self.adapter = adapter_for("check", "an array of xp", self.xp.asarray([0]))
        self.library: str = self.xp.__name__.removeprefix("array_api_compat.")
        self.compiles = self.adapter.compiles_loops
        """Whether each new shape costs a compilation of every step, as in JAX."""

    def holding(self, dtype: str) -> "Home":
        """The same for arrays of this dtype. On the host a 16-bit type is kept as float32."""
        other = copy.copy(self)
        other.half = dtype if dtype in HALF else ""
        return other

    def put(self, x: Array) -> Array:
        """A dense copy."""
        array = self.xp.asarray(np.array(x, order="C"), device=self.device)
        return self.xp.astype(array, self.adapter.dtype(self.half)) if self.half else array

    def rounded(self, x: Array, dtype: str) -> Array:
        """A NumPy array with the values that this dtype can hold."""
        with np.errstate(over="ignore"):
            x = np.asarray(x).astype(computing_type(dtype))
            return on_host(self.holding(dtype).put(x)) if dtype in HALF else x

    def has(self, dtype: str) -> bool:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # JAX may warn as it narrows a double.
            try:
                return dtype_of(self.holding(dtype).put(np.ones(1, computing_type(dtype)))) == dtype
            except (AttributeError, TypeError, ValueError, RuntimeError):
                return False


def to_numpy(x: Array) -> Array:
    """The values, on the host. torch's bfloat16 becomes float32."""
    adapter = library_of(x)
    return np.asarray(x) if adapter is None else adapter.to_numpy(x)


def dtype_of(x: Any) -> str:
    adapter, x = as_array("check", "an array", x)
    return adapter.specify(x).dtype


def on_host(x: Any) -> Array:
    """A NumPy copy of any array, list or number. It holds the 16-bit types as float32."""
    adapter, x = as_array("check", "an array", x)
    return np.array(to_numpy(adapter.computed(x)), computing_type(dtype_of(x)))


def parts(result: Any) -> tuple[Array, ...]:
    """The arrays of a result, which may be a named tuple."""
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def misplaced(x: Any, like: Array) -> str | None:
    """How the library or device of `x` differs from that of `like`."""
    if not array_api_compat.is_array_api_obj(x):
        kind = type(x)
        name = f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")
        return f"it is a {name}, not an array"
    got, wanted = (array_api_compat.array_namespace(y) for y in (x, like))
    if got is not wanted:
        got, wanted = (xp.__name__.removeprefix("array_api_compat.") for xp in (got, wanted))
        return f"its namespace is {got}, not {wanted}"
    got, wanted = array_api_compat.device(x), array_api_compat.device(like)
    return None if got == wanted else f"its device is {got}, not {wanted}"


def same_bits(x: Array, y: Array) -> bool:
    """For NumPy arrays. NaN equals NaN, and zeros must have the same sign."""
    if (x.shape, x.dtype) != (y.shape, y.dtype):
        return False
    x, y = (np.where(np.isnan(z), np.zeros_like(z) + np.nan, z) for z in (x, y))
    return bool(x.tobytes() == y.tobytes())


def assert_close(actual: Any, expected: Any, *, rtol: float | None = None, atol: float = 0) -> None:
    """Assert that two arrays agree in namespace, device, dtype and shape, and then in value.

    Parameters
    ----------
    actual, expected : array, or tuple of arrays
        Nothing is broadcast or converted. NaN equals NaN.
    rtol : float, optional
        The default is ``30 * eps`` for a floating dtype, and 0 for any other.
    atol : float, default 0
        An entry may be off by ``atol + rtol * abs(expected)``.

    Examples
    --------
    >>> cw.testing.assert_close(cw.linalg.inv(2 * np.eye(2)), np.eye(2) / 2)
    >>> cw.testing.assert_close(np.ones(2, "float32"), np.ones(2))
    Traceback (most recent call last):
    AssertionError: the array differs: its dtype is float32, not float64
    """
    __tracebackhide__ = True
    if isinstance(expected, tuple):
        if not isinstance(actual, tuple) or len(actual) != len(expected):
            raise AssertionError(f"expected a tuple of {len(expected)} arrays, but got {actual!r}")
        for got, wanted in zip(actual, expected, strict=True):
            assert_close(got, wanted, rtol=rtol, atol=atol)
        return
    # array-api-compat takes np.matrix for no array.
    actual, expected = (x.A if isinstance(x, np.matrix) else x for x in (actual, expected))
    if not array_api_compat.is_array_api_obj(expected):
        raise TypeError(f"expected must be an array or a tuple, not {type(expected).__name__}")

    difference = misplaced(actual, expected)
    if difference is None and actual.dtype != expected.dtype:
        difference = f"its dtype is {actual.dtype}, not {expected.dtype}"
    if difference is None and tuple(actual.shape) != tuple(expected.shape):
        difference = f"its shape is {tuple(actual.shape)}, not {tuple(expected.shape)}"
    if difference is not None:
        raise AssertionError(f"the array differs: {difference}")

    xp, got, wanted = array_api_compat.array_namespace(expected), *map(to_numpy, (actual, expected))
    if wanted.dtype.kind in "biu" and not rtol and not atol:
        np.testing.assert_array_equal(got, wanted)  # A conversion to float would round.
        return
    if rtol is None:
        rtol = 0 if wanted.dtype.kind in "biu" else 30 * float(xp.finfo(expected.dtype).eps)
    common = "complex128" if wanted.dtype.kind == "c" else "float64"
    np.testing.assert_allclose(got.astype(common), wanted.astype(common), rtol=rtol, atol=atol)
