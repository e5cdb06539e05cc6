"""The libraries that cellwise is compared with, each on its own arrays."""

from collections.abc import Callable
from functools import partial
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


def composed_peers(function: Callable[..., Any], *arrays: Any) -> dict[str, Run]:
    """Array code on NumPy, torch and JAX. It takes the namespace, and then the arrays."""
    return {
        "numpy": on_numpy(partial(function, np), *arrays),
        "torch": on_torch(partial(function, torch), *arrays),
        "jax": on_jax(partial(function, jnp), *arrays),
    }


def linalg_peers(name: str, *arrays: Any, **options: Any) -> dict[str, Run]:
    """The function of this name in the linalg of NumPy, torch and JAX."""
    return composed_peers(lambda xp, *xs: getattr(xp.linalg, name)(*xs, **options), *arrays)


def copy_floor(moved_bytes: int) -> Run:
    """A plain copy, into new memory, that reads and writes this many bytes in all."""
    return np.ones(moved_bytes // 2, np.uint8).copy
