"""An oracle for anyone's batched linear algebra. ``docs/testing.md`` describes it."""

from . import _families, strategies  # noqa: F401
from ._arrays import assert_close
from ._check import check
from ._exact import exact
from ._function._check import check_function
from ._layouts import in_layout
from ._residual import residual

__all__ = [
    "assert_close",
    "check",
    "check_function",
    "exact",
    "in_layout",
    "residual",
    "strategies",
]


def __dir__() -> list[str]:
    return __all__
