"""What `cellwise.array_namespace` gives for tensors under torch.compile.

Dynamo cannot trace the making of a module, but it really runs an import, such as that of this one.
"""

from collections.abc import Sequence
from typing import Any

import array_api_compat.torch
import torch

from ._overlay import extended

COMPAT = array_api_compat.torch
_EAGER = extended(COMPAT)


class _Namespace:
    """A plain object, since Dynamo compares modules by identity whatever their class says."""

    def __init__(self) -> None:
        vars(self).update(vars(_EAGER))

    def __getattr__(self, name: str) -> Any:
        return getattr(COMPAT, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is COMPAT or other is _EAGER

    def __hash__(self) -> int:
        return hash(COMPAT)


NAMESPACE = _Namespace()


def are_tensors(arrays: Sequence[Any]) -> bool:
    """Whether there are tensors, and beside them only what `array_namespace` ignores."""
    given = [x for x in arrays if x is not None and not isinstance(x, (int, float, complex))]
    return len(given) > 0 and all(isinstance(x, torch.Tensor) for x in given)
