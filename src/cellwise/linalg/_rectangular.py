"""The sizes of operations on m×n cells."""

import math
from collections.abc import Mapping


def shorter_side(sizes: Mapping[str, int]) -> dict[str, int]:
    return {"k": min(sizes["m"], sizes["n"])}


def side_of_equal_area(sizes: Mapping[str, int]) -> int:
    """A cell costs a kernel no more than the square one with as many elements."""
    return math.ceil(math.sqrt(max(sizes["m"], 1) * max(sizes["n"], 1)))


def side_with_full_factors(sizes: Mapping[str, int]) -> int:
    """`side_of_equal_area`, for a kernel that also forms a square factor of the longer side."""
    return max(side_of_equal_area(sizes), math.ceil(0.7 * max(sizes["m"], sizes["n"])))
