"""Sizes that a lazy array does not know yet, as after filtering by a mask."""

from typing import Any

from ._typing import Shape


def is_unknown(size: Any) -> bool:
    """The standard has None for such a size, and Dask has NaN."""
    return size is None or isinstance(size, float)


def same_size(first: Any, second: Any) -> bool:
    """Two unknown sizes count as equal. They are compared once they are known."""
    return bool(first == second) or (is_unknown(first) and is_unknown(second))


def hint(*shapes: Shape) -> str:
    """The end of a message about these shapes: the remedy, if a size in them is unknown."""
    if not any(is_unknown(size) for shape in shapes for size in shape):
        return ""
    return "; for a Dask array, call compute_chunk_sizes() first"
