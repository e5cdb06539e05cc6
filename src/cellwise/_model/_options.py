"""Checks of the options that several public functions take."""

import functools
import operator
from typing import Any

import numpy as np

from ._dtypes import ITEM_BYTES


def integer(function: str, name: str, value: Any) -> int:
    """Check an option that counts or names axes. A boolean is taken for a mistake."""
    if type(value) is int:
        return operator.index(value)  # Under torch.compile it may be a symbol, which this fixes.
    dtype = "" if isinstance(value, int) else str(getattr(value, "dtype", ""))
    if not isinstance(value, bool) and not dtype.endswith("bool"):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{function}: {name} must be an integer, not {value!r}")


def flag(name: str, value: Any) -> bool:
    """Check a boolean option."""
    if value is True or value is False:
        return value
    if getattr(value, "shape", None) == () and str(value.dtype) == "bool":
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


# The dtypes of array-api-strict hash as NumPy's do, and warn if they are compared with them.
@functools.lru_cache(maxsize=64, typed=True)
def name_of(dtype: Any) -> str:
    """The name of a dtype of any library."""
    name = str(dtype).rpartition(".")[2]
    return name if name in ITEM_BYTES else np.dtype(dtype).name


def dtype_name(function: str, dtype: Any) -> str:
    """Check a ``dtype`` argument, and return its name."""
    try:
        name = name_of(dtype)
    except TypeError:
        name = ""
    if name not in ITEM_BYTES:
        raise TypeError(f"{function}: dtype must be one of {', '.join(ITEM_BYTES)}, not {dtype!r}")
    return name
