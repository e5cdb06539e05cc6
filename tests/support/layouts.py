"""The same values at different strides. Each takes an array and the rank of its cell."""

from cellwise.testing._layouts import LAYOUTS

__all__ = ["LAYOUTS"]
