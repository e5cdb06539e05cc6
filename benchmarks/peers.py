"""The libraries that cellwise is compared with, each on its own arrays."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from .harness import Run

jax.config.update("jax_enable_x64", True)


def on_numpy(function: Callable[..., Any], *arrays: Any) -> Run:
    return lambda: function(*arrays)


def on_torch(function: Callable[..., Any], *arrays: Any) -> Run:
    tensors = [torch.from_numpy(x) for x in arrays]
    return lambda: function(*tensors)


def on_jax(function: Callable[..., Any], *arrays: Any) -> Run:
    """Jitted, and compiled before it is timed."""
    placed = [jnp.asarray(x) for x in arrays]
    compiled = jax.jit(function).lower(*placed).compile()
    return lambda: jax.block_until_ready(compiled(*placed))


def linalg_peers(name: str, *arrays: Any, **options: Any) -> dict[str, Run]:
    """The function of this name in the linalg of NumPy, torch and JAX."""

    def bound(module: Any) -> Callable[..., Any]:
        return lambda *xs: getattr(module.linalg, name)(*xs, **options)

    return {
        "numpy": on_numpy(bound(np), *arrays),
        "torch": on_torch(bound(torch), *arrays),
        "jax": on_jax(bound(jnp), *arrays),
    }


def copy_floor(moved_bytes: int) -> Run:
    """A plain copy, into new memory, that reads and writes this many bytes in all."""
    return np.ones(moved_bytes // 2, np.uint8).copy
