"""Moving NumPy data into each array library and back."""

import contextlib

import array_api_strict
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import torch

from cellwise.testing import _arrays
from cellwise.testing._arrays import DTYPES, parts

__all__ = ["DTYPES", "parts"]

jax.config.update("jax_enable_x64", True)

HALVES = ("float16", "bfloat16")
INTEGERS = tuple(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))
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
    values = _arrays.to_numpy(x)
    return values.astype("bfloat16") if getattr(x, "dtype", None) is torch.bfloat16 else values


@contextlib.contextmanager
def torch_default_dtype(dtype):
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)
