"""Stored pickles name this module."""

from ._runtime._threads import get_num_threads, set_num_threads  # noqa: F401
