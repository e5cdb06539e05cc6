"""Stored pickles name this module."""

from ._model._settings import backend  # noqa: F401
