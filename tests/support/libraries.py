"""Moving NumPy data into each array library and back."""

import array_api_strict
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import torch

jax.config.update("jax_enable_x64", True)

DTYPES = ("float32", "float64", "complex64", "complex128")
HALVES = ("float16", "bfloat16")
STRICT_DEVICE = array_api_strict.Device("device1")


def _to_torch(x):
    if x.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(x.astype("float32")).bfloat16()
    return torch.from_numpy(np.array(x))


LIBRARIES = {
    "numpy": np.asarray,
    "torch": _to_torch,
    "jax": jnp.asarray,
    "strict": lambda x: array_api_strict.asarray(x, device=STRICT_DEVICE),
}


def to_library(library, x):
    return LIBRARIES[library](np.asarray(x))


def to_numpy(x):
    if isinstance(x, torch.Tensor):
        x = x.detach().resolve_conj().resolve_neg()
        return x.float().numpy().astype("bfloat16") if x.dtype == torch.bfloat16 else x.numpy()
    if type(x).__module__.startswith("array_api_strict"):
        return np.from_dlpack(x.to_device(array_api_strict.Device("CPU_DEVICE")))
    return np.asarray(x)


def parts(result):
    """The arrays of a result, which may be a named tuple."""
    return tuple(result) if isinstance(result, tuple) else (result,)
