"""Names for the types that differ from one array library to the next."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

Array: TypeAlias = Any
Arrays: TypeAlias = Sequence[Array]  # Among tangents and adjoints, None stands for zero.
Namespace: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
Term: TypeAlias = tuple[str, ...]  # A label for each axis of an array.
OnError: TypeAlias = Literal["raise", "nan"] | None

# Results, and the mask of the failed cells: None if none failed, or nobody asked.
Outcome: TypeAlias = tuple[Arrays, Array | None]

# An operation in array code. It is called with a namespace, the inputs in the computing dtype, and
# the options by name. It returns the results and then, if cells can fail, the mask of those.
Routine: TypeAlias = Callable[..., tuple[Array, ...]]
