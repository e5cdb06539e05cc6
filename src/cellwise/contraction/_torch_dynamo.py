"""A contraction under torch.compile: the sum is one node, and Dynamo traces the epilogue."""

from typing import Any

import torch

from .._symbolic import Untraceable
from .._typing import Array
from ..frameworks._torch import ADAPTER
from ..frameworks._torch_dynamo import in_subclass
from ._call import call
from ._functions import FUNCTIONS
from ._types import dtype_name, make_types


def _node(
    name: str, options: Any, operands: Any, aux: Any, dtype: Any, out: Any, wide: bool
) -> Any:
    """With `wide`, return what an epilogue would receive."""
    if not wide:
        return call(FUNCTIONS[name], options, operands, aux, None, dtype, out)
    received: list[Array] = []

    def keep(*arrays: Array) -> Array:
        if not isinstance(arrays[0], torch.Tensor):
            raise Untraceable("it is traced by torch.compile")
        received[:] = arrays
        return arrays[0].real  # Unused. A complex value may not suit `dtype`.

    call(FUNCTIONS[name], options, operands, aux, keep, dtype)
    return tuple(received)


def _as_returned(x: Array, operands: Any, aux: Any, dtype: Any) -> Array:
    """Convert what an epilogue gives, as `Setup.result_dtype` says."""
    given, extra = ([ADAPTER.specify(a).dtype for a in group] for group in (operands, aux))
    requested = None if dtype is None else dtype_name("einsum", dtype)
    types = make_types(ADAPTER, x, given, extra, requested)
    return x.to(ADAPTER.dtype(types.result(ADAPTER.specify(x).dtype)))


torch.compiler.allow_in_graph([_node, _as_returned])


def compiled_call(
    name: str, options: Any, operands: Any, aux: Any, epilogue: Any, dtype: Any, out: Any
) -> Any:
    result = _sum_and_epilogue(name, options, operands, aux, epilogue, dtype, out)
    return in_subclass(result, (*operands, *aux)) if out is None else result


def _sum_and_epilogue(
    name: str, options: Any, operands: Any, aux: Any, epilogue: Any, dtype: Any, out: Any
) -> Any:
    if epilogue is None:
        return _node(name, options, operands, aux, dtype, out, False)
    tensors = tuple(x for x in aux if isinstance(x, torch.Tensor))
    received = iter(_node(name, options, operands, tensors, dtype, None, True))
    total = next(received)
    value = epilogue(total, *[next(received) if isinstance(x, torch.Tensor) else x for x in aux])

    def finish(x: Array, target: Array) -> Array:
        x = _as_returned(x, operands, tensors, dtype)
        return x.expand(total.shape).clone() if target is None else target.copy_(x)

    if isinstance(value, tuple):
        return tuple(finish(x, None if out is None else out[i]) for i, x in enumerate(value))
    return finish(value, out)
