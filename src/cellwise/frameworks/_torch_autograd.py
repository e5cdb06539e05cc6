"""A primitive as a node of torch: an autograd function, over an operator for when torch traces.

``torch.library.custom_op`` cannot serve alone, since it gives zeros in forward mode.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from .._model._primitive import Primitive
from .._model._shapes import Form
from .._model._typing import Array, Arrays
from ._torch import XP as xp
from ._torch import is_recording
from ._torch_pieces import jvp, vjp
from ._torch_private import forward_mode, is_fake, may_be_view, register_fake

# A graph holds a primitive's repr, which keeps torch's compile caches valid between processes.
_recorded: dict[str, Primitive] = {}


def _recorded_primitive(description: str) -> Primitive:
    if description not in _recorded:
        raise RuntimeError(
            f"this process has not traced the cellwise call that it runs: {description}"
        )
    return _recorded[description]


def _evaluate(description: str, tensors: Arrays) -> list[Array]:
    with torch.no_grad():
        return [x.contiguous() for x in _recorded_primitive(description).evaluate(tensors)]


def _fake(description: str, tensors: Arrays) -> list[Array]:
    inputs = [Form(tuple(x.shape), str(x.dtype).removeprefix("torch.")) for x in tensors]
    forms = _recorded_primitive(description).forms(inputs)
    return [tensors[0].new_empty(shape, dtype=getattr(torch, dtype)) for shape, dtype in forms]


_library = torch.library.Library("cellwise", "DEF")
_library.define("step(str description, Tensor[] tensors) -> Tensor[]")
_library.impl("step", _evaluate, "CompositeExplicitAutograd")
register_fake("cellwise::step", _fake, lib=_library)


class Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(primitive: Primitive, *tensors: Array) -> tuple[Array, ...]:
        symbolic = is_recording() or tensors[0].is_meta or any(map(is_fake, tensors))
        if primitive.composite or not symbolic:
            # Autograd cannot give a view a tangent or a history of its own.
            return tuple(x.clone() if may_be_view(x) else x for x in primitive.evaluate(tensors))
        _recorded[repr(primitive)] = primitive
        return tuple(torch.ops.cellwise.step(repr(primitive), list(tensors)))

    @staticmethod
    def setup_context(context: Any, inputs: Sequence[Any], output: Arrays) -> None:
        context.primitive, *tensors = inputs
        context.count = len(tensors)
        kept = output if context.primitive.needs_results else [None] * len(output)
        context.save_for_backward(*tensors, *kept)
        context.save_for_forward(*tensors, *output)
        context.mark_non_differentiable(*(x for x in output if not _is_floating(x)))
        context.set_materialize_grads(False)

    @staticmethod
    def backward(context: Any, *adjoints: Array | None) -> tuple[Array | None, ...]:
        primitive, saved, count = context.primitive, context.saved_tensors, context.count
        inputs, results = saved[:count], saved[count:]
        wanted = context.needs_input_grad[1:]
        if primitive.has_own_modes:
            return None, *primitive.for_adjoints(wanted).pull_back(xp, inputs, results, adjoints)
        found = vjp(primitive, inputs, results, adjoints, wanted)
        if all(adjoint is None for adjoint in adjoints):
            return None, *found
        # For None, torch would say that the input was never used.
        return None, *(
            torch.zeros_like(x) if gradient is None and is_wanted else gradient
            for x, gradient, is_wanted in zip(inputs, found, wanted, strict=True)
        )

    @staticmethod
    def jvp(context: Any, _: None, *tangents: Array | None) -> tuple[Array | None, ...]:
        # torch turns forward mode off here, for every level, so an outer jacfwd would see zeros.
        with forward_mode(True):
            # There is only one level. A compiled graph enters it without telling `forward_ad`.
            saved = [forward_ad.unpack_dual(x, level=0).primal for x in context.saved_tensors]
            inputs, results = saved[: context.count], saved[context.count :]
            changes = jvp(context.primitive, inputs, results, tangents)
            return tuple(
                torch.zeros_like(result) if change is None and _is_floating(result) else change
                for result, change in zip(results, changes, strict=True)
            )

    @staticmethod
    def vmap(
        info: Any, axes: Sequence[int | None], primitive: Primitive, *tensors: Array
    ) -> tuple[Any, ...]:
        if primitive.independent:
            results = apply(primitive, *primitive.with_mapped_axis_first(xp, tensors, axes[1:]))
        else:
            pairs = list(zip(tensors, axes[1:], strict=True))
            rows = (
                Node.apply(primitive, *(x if at is None else x.select(at, i) for x, at in pairs))
                for i in range(info.batch_size)
            )
            results = tuple(map(torch.stack, zip(*rows, strict=True)))
        return results, (0,) * len(results)


# torch asks for this at every call, and `inspect` would work it out each time.
Node.forward.__signature__ = inspect.signature(Node.forward)  # type: ignore[attr-defined]


def apply(primitive: Primitive, *tensors: Array) -> tuple[Array, ...]:
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        primitive = primitive.for_gradient()
    results: tuple[Array, ...] = Node.apply(primitive, *tensors)
    return results


def _is_floating(x: Array) -> bool:
    return bool(x.is_floating_point() or x.is_complex())
