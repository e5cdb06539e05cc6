"""What `cellwise.array_namespace` gives for tensors under torch.compile.

Dynamo cannot trace the making of a module, but it really runs an import, such as that of this one.
"""

from collections.abc import Sequence
from typing import Any

import array_api_compat.torch
import torch

from ._overlay import extended

COMPAT = array_api_compat.torch
NAMESPACE = extended(COMPAT)


def are_tensors(arrays: Sequence[Any]) -> bool:
    """Whether there are tensors, and beside them only what `array_namespace` ignores."""
    given = [x for x in arrays if x is not None and not isinstance(x, (int, float, complex))]
    return len(given) > 0 and all(isinstance(x, torch.Tensor) for x in given)
