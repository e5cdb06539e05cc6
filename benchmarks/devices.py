"""CuPy, torch and JAX on a CUDA device. Each is imported on demand, so one may be missing."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Library(NamedTuple):
    xp: Any
    put: Callable[[Any], Any]
    """Copies a NumPy array to the device. It raises if the library has none."""
    get: Callable[[Any], Any]
    wait: Callable[[Any], Any]
    """Returns when this result has been computed."""
    release: Callable[[], None] = lambda: None
    """Gives unused memory back to the device, for the other libraries."""
    compile: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda function: function


def _cupy() -> Library:
    import cupy

    return Library(
        cupy,
        cupy.asarray,
        cupy.asnumpy,
        lambda _: cupy.cuda.runtime.deviceSynchronize(),
        cupy.get_default_memory_pool().free_all_blocks,
    )


def _torch() -> Library:
    import torch

    return Library(
        torch,
        lambda x: torch.from_numpy(x).cuda(),
        lambda x: x.detach().cpu().numpy(),
        lambda _: torch.cuda.synchronize(),
        torch.cuda.empty_cache,
    )


def _jax() -> Library:
    import jax

    jax.config.update("jax_enable_x64", True)

    def compile(function: Callable[..., Any]) -> Callable[..., Any]:
        # By default JAX alone would multiply in TF32.
        return jax.jit(jax.default_matmul_precision("highest")(function))

    device = jax.devices("cuda")[0]
    return Library(
        jax.numpy,
        lambda x: jax.device_put(x, device),
        np.asarray,
        jax.block_until_ready,
        compile=compile,
    )


LIBRARIES = {"cupy": _cupy, "torch": _torch, "jax": _jax}


def _torch_vjp(function: Callable[..., Any], inputs: Sequence[Any], seeds: Sequence[Any]) -> Any:
    import torch

    leaves = [x.detach().requires_grad_() for x in inputs]
    results = function(*leaves)
    return *results, *torch.autograd.grad(results, leaves, seeds)


def _jax_vjp(function: Callable[..., Any], inputs: Sequence[Any], seeds: Sequence[Any]) -> Any:
    import jax

    results, pullback = jax.vjp(function, *inputs)
    return *results, *pullback(tuple(seeds))


# By the name of a namespace. Each gives a function's results, and then its inputs' gradients.
VJPS = {"torch": _torch_vjp, "jax.numpy": _jax_vjp}
