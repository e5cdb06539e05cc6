"""What `array_namespace` gives for tensors, ready made for torch.compile."""

from collections.abc import Sequence
from typing import Any

import array_api_compat.torch
import torch

from ._namespace import extended

NAMESPACE = extended(array_api_compat.torch)


def are_tensors(arrays: Sequence[Any]) -> bool:
    """Whether there are tensors, and beside them only what `array_namespace` ignores."""
    given = [x for x in arrays if x is not None and not isinstance(x, (int, float, complex))]
    return len(given) > 0 and all(isinstance(x, torch.Tensor) for x in given)
