"""Checks of options that the factorisations and the products share."""

import operator
from typing import Any


def integer(function: str, name: str, value: Any) -> int:
    """Check an option that counts or names axes. A boolean is taken for a mistake."""
    dtype = "" if isinstance(value, int) else str(getattr(value, "dtype", ""))
    if not isinstance(value, bool) and not dtype.endswith("bool"):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{function}: {name} must be an integer, not {value!r}")
