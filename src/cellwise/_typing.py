"""Names for the types that differ from one array library to the next."""

from typing import Any, Literal, TypeAlias

Array: TypeAlias = Any
Namespace: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Term: TypeAlias = tuple[str, ...]  # A label for each axis of an array.
OnError: TypeAlias = Literal["raise", "nan"] | None

# Results, and the mask of the failed cells: None if none failed, or nobody asked.
Outcome: TypeAlias = tuple[list[Array], Array | None]
