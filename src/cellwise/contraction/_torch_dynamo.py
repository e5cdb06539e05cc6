"""A contraction under torch.compile: the sum is one node, and Dynamo traces the epilogue."""

from typing import Any

import torch

from .._symbolic import Untraceable
from .._typing import Array
from ._call import call
from ._functions import FUNCTIONS


def _node(
    name: str, options: Any, operands: Any, aux: Any, dtype: Any, out: Any, wide: bool
) -> Any:
    """With `wide`, return the result for an identity epilogue, and then what that received."""
    if not wide:
        return call(FUNCTIONS[name], options, operands, aux, None, dtype, out)
    received: list[Array] = []

    def keep(*arrays: Array) -> Array:
        if not isinstance(arrays[0], torch.Tensor):
            raise Untraceable("it is traced by torch.compile")
        received[:] = arrays
        return arrays[0]

    return call(FUNCTIONS[name], options, operands, aux, keep, dtype), *received


torch.compiler.allow_in_graph(_node)


def compiled_call(
    name: str, options: Any, operands: Any, aux: Any, epilogue: Any, dtype: Any, out: Any
) -> Any:
    if epilogue is None:
        return _node(name, options, operands, aux, dtype, out, False)
    tensors = tuple(x for x in aux if isinstance(x, torch.Tensor))
    plain, total, *widened = _node(name, options, operands, tensors, dtype, None, True)
    value = epilogue(total, *(widened.pop(0) if isinstance(x, torch.Tensor) else x for x in aux))

    def finish(x: Array, target: Array | None) -> Array:
        x = x.to(plain.dtype) if dtype is not None or x.dtype == total.dtype else x
        return x.expand(total.shape).clone() if target is None else target.copy_(x)

    if isinstance(value, tuple):
        return tuple(finish(x, None if out is None else out[i]) for i, x in enumerate(value))
    return finish(value, out)
