"""An oracle for anyone's batched linear algebra. ``docs/testing.md`` describes it."""

from . import _families, strategies  # noqa: F401
from ._arrays import assert_close
from ._check import check
from ._exact import exact
from ._residual import residual

__all__ = ["assert_close", "check", "exact", "residual", "strategies"]


def __dir__() -> list[str]:
    return __all__
