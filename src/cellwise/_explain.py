"""Stored pickles name this module."""

from ._engine._explain import explain  # noqa: F401
from ._model._explanation import Explanation  # noqa: F401
