"""Reverse and forward mode as a user calls them, for testing the user's own derivatives.

``torch.func`` would refuse an autograd function without ``setup_context``, as most kernels' are.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from .._model._typing import Array, Arrays
from . import _autodiff
from ._adapter import Adapter
from ._autodiff import Function


class NoForwardMode(Exception):
    """The library says that the function defines none."""


class Modes(NamedTuple):
    """Both are called like their namesakes in `_autodiff`. None stands for no derivative."""

    vjp: Callable[[Function, Arrays, Sequence[int], Arrays], list[Array]]
    jvp: Callable[[Function, Arrays, Sequence[int], Arrays], list[Array]]


def _torch_vjp(
    _: Adapter, function: Function, arrays: Arrays, places: Sequence[int], seeds: Arrays
) -> list[Array]:
    import torch

    with torch.enable_grad():
        leaves = [x.detach().requires_grad_(i in places) for i, x in enumerate(arrays)]
        pairs = [x for x in zip(function(leaves), seeds, strict=True) if x[0].requires_grad]
        if not pairs:
            return [None] * len(places)
        results, seeds = zip(*pairs, strict=True)
        chosen = [leaves[i] for i in places]
        return list(torch.autograd.grad(results, chosen, seeds, allow_unused=True))


def _torch_jvp(
    _: Adapter, function: Function, arrays: Arrays, places: Sequence[int], tangents: Arrays
) -> list[Array]:
    from torch.autograd import forward_ad

    with forward_ad.dual_level():
        duals = list(arrays)
        for i, tangent in zip(places, tangents, strict=True):
            duals[i] = forward_ad.make_dual(arrays[i], tangent)
        try:
            return [forward_ad.unpack_dual(y).tangent for y in function(duals)]
        except NotImplementedError as error:
            raise NoForwardMode(str(error)) from error


def _jax_jvp(
    adapter: Adapter, function: Function, arrays: Arrays, places: Sequence[int], tangents: Arrays
) -> list[Array]:
    try:
        return _autodiff.jvp(adapter, function, arrays, places, tangents)
    except TypeError as error:
        if "custom_vjp" not in str(error):
            raise
        raise NoForwardMode(str(error)) from error


_BY_MODULE = {"torch.func": (_torch_vjp, _torch_jvp), "jax": (_autodiff.vjp, _jax_jvp)}


def modes_of(adapter: Adapter) -> Modes | None:
    """None for a library that has no derivatives."""
    if adapter.autodiff is None:
        return None
    return Modes(*(partial(mode, adapter) for mode in _BY_MODULE[adapter.autodiff]))
