"""Iterating on arrays whose values may or may not be there to read.

A loop such as "until the cell has converged" needs a value. NumPy has one, but under ``jax.jit``
an array is only a placeholder, and on a GPU reading it would make the program wait.
"""

from ._cells import Array, Namespace

_DLPACK_CPU = 1


def read_all(xp: Namespace, mask: Array) -> bool | None:
    """Whether the whole mask is true; None if it is traced, lazy or on another device."""
    # A library that records a program may give values that hold only for this one run.
    if hasattr(xp, "is_recording") and xp.is_recording():
        return None
    try:
        verdict = xp.all(mask)[...]
        return bool(verdict) if verdict.__dlpack_device__()[0] == _DLPACK_CPU else None
    except (AttributeError, TypeError, ValueError, RuntimeError):
        return None  # Each library has an error of its own for a value that is not there.


def is_finished(xp: Namespace, done: Array, count: int, *, blind: int, most: int) -> bool:
    """Whether to stop after `count` steps, given the mask of the cells that are `done`.

    A loop that can read `done` runs until all cells are, or for `most` steps. One that cannot runs
    for `blind` steps, all of which a tracer records. Cells not done by then must become NaN.
    """
    verdict = read_all(xp, done)
    return count >= blind if verdict is None else verdict or count >= most
