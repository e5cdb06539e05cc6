"""Names for the types that differ from one array library to the next."""

from typing import Any, Literal, TypeAlias

Array: TypeAlias = Any
Namespace: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
OnError: TypeAlias = Literal["raise", "nan"] | None

# Results, and the mask of the failed cells: None if none failed, or nobody asked.
Outcome: TypeAlias = tuple[list[Array], Array | None]
