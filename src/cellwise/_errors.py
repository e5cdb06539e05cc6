"""Stored pickles name this module."""

from ._model._errors import CompileError, LinAlgError  # noqa: F401
