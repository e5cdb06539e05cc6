"""What `array_namespace` gives for tensors, ready made for torch.compile."""

import array_api_compat.torch

from ._namespace import extended

NAMESPACE = extended(array_api_compat.torch)
