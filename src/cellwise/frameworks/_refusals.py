"""Arrays that are refused by name, because their numbers alone would give a wrong answer."""

import inspect
from contextlib import suppress
from typing import Any

import numpy as np

from ._adapter import Adapter

_SPARSE_MODULES = ("scipy.sparse.", "sparse.", "cupyx.scipy.sparse.", "jax.experimental.sparse.")
_NO_UNITS = ("", "dimensionless")  # How astropy, and pint and unyt, print the unit 1.


def check(function: str, name: str, x: Any, adapter: Adapter | None) -> None:
    """Raise TypeError if `x` means more than its numbers. `adapter` is its library, if any."""
    if is_masked(x):
        raise TypeError(
            f"{function}: {name} is a masked array, whose mask would be ignored; pass "
            f"{name}.filled(np.nan), and the masked cells give NaN"
        )
    kind = type(x).__name__
    if _is_from(x, _SPARSE_MODULES):
        raise TypeError(f"{function}: {name} is a sparse array ({kind}); pass a dense one")

    protocol = None
    if adapter is not None and type(adapter) is not Adapter:
        # Its library decides how a subclass is kept, unless the subclass takes over arithmetic.
        if (protocol := own_protocol(x, adapter)) is None:
            return
    elif adapter is None and _declares(x, "data") and _units_of(x) is None:
        x = getattr(x, "data", None)  # A container, such as xarray's, may hold a quantity.
    if (units := _units_of(x)) is not None:
        if str(units) not in _NO_UNITS:
            raise TypeError(
                f"{function}: {name} is a {kind} with the units {units}, which cellwise cannot "
                "carry to the result; pass its plain numbers, in units of your choice"
            )
    elif protocol == "__array_function__" or (protocol and not _computes_plainly(x)):
        package = "cupy" if _is_from(x, ("cupy.",)) else "np"
        raise TypeError(
            f"{function}: {name} is a {kind}, whose own {protocol} cellwise would bypass; if its "
            f"numbers are all that matters, pass {name}.view(type={package}.ndarray)"
        )


def is_masked(x: Any) -> bool:
    return _is_from(x, ("numpy.ma.",))  # Asking numpy.ma itself would import it.


def _is_from(x: Any, modules: tuple[str, ...]) -> bool:
    return any(f"{base.__module__}.".startswith(modules) for base in type(x).__mro__)


def own_protocol(x: Any, adapter: Adapter) -> str | None:
    """The method, if any, by which a subclass replaces its library's arithmetic."""
    if adapter.array_type is not None and adapter.keeps(type(x)):
        for name in "__array_function__", "__array_ufunc__":
            if getattr(type(x), name) is not getattr(adapter.array_type, name):
                return name
    return None


def _computes_plainly(x: Any) -> bool:
    """Whether its own product is a plain array, as for a subclass that only watches writes."""
    with suppress(Exception):
        empty = x[None][:0]
        return type(np.multiply(empty, empty)) is np.ndarray
    return False


def _units_of(x: Any) -> Any:
    return next((getattr(x, name, None) for name in ("unit", "units") if _declares(x, name)), None)


def _declares(x: Any, name: str) -> bool:
    """Unlike `hasattr`, it is not misled by a DataFrame's column or a label among ``attrs``."""
    return inspect.getattr_static(x, name, None) is not None
