"""Arguments for the elementwise functions, and what it means to agree with NumPy on them."""

import array_api_compat.numpy as xp
import numpy as np

from cellwise._symbolic._rules import COMPLEX_RULES
from cellwise._symbolic._typing import FUNCTIONS, KINDS

_ORDINARY = [0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 0.1, 3, -7.25, 8, 20]
_SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e30, -1e30, 1e-30, 1e-42, 2.0**23 + 1]
# The standard leaves the sign of a zero from these open.
_ANY_ZERO = ("maximum", "minimum", "sign")


def takes(dtype):
    """The functions that have native code for a dtype."""
    kind = KINDS[dtype]
    names = [name for name, function in FUNCTIONS.items() if kind in function.kinds]
    if kind == "complex":
        return [name for name in names if name in COMPLEX_RULES]
    return [name for name in names if kind == "real" or name != "pow"]


def arguments(name, dtype):
    """Every value, or every pair of values."""
    kind = KINDS[dtype]
    if kind == "complex":
        values = [complex(x, y) for x in _ORDINARY[::3] for y in (0, 2, -0.75)]
        if name.startswith("is") or name in ("abs", "equal", "not_equal"):
            values += [
                complex(np.inf, np.nan),
                complex(1, np.nan),
                complex(1, -np.inf),
                1e30 + 1e30j,
            ]
    elif kind == "integer":
        info = np.iinfo(dtype)
        values = [x for x in (0, 1, -1, 2, 3, -7, 63, 64, 100, info.min, info.max) if x >= info.min]
    else:
        values = _ORDINARY + _SPECIAL if kind == "real" else [False, True]
    grid = np.meshgrid(*[np.array(values, dtype)] * FUNCTIONS[name].arity)
    return [x.ravel() for x in grid]


def assert_agrees(name, got, args):
    with np.errstate(all="ignore"):
        expected = getattr(xp, name)(*args)
    assert got.dtype == expected.dtype, name
    if got.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, expected, name)
        return
    info = np.finfo(got.dtype)
    atol = info.eps if name == "logaddexp" else 2 * info.smallest_subnormal
    np.testing.assert_allclose(got, expected, rtol=4 * info.eps, atol=atol, err_msg=name)
    if got.dtype.kind == "f" and name not in _ANY_ZERO:
        zero = expected == 0
        np.testing.assert_array_equal(np.signbit(got[zero]), np.signbit(expected[zero]), name)
