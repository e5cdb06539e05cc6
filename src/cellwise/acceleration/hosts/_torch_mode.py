"""The mode in which a thread's operators go to the kernels, below autograd."""

from typing import Any

import torch

from ..._model._typing import Array, Arrays
from ...frameworks import _torch_private as private
from ...frameworks._torch import is_recording
from .. import _gains
from .._verdicts import Left, Verdict
from ._torch_operators import OPERATORS, VALUES_ONLY

# torch does not show a mode what these are made of, unless it is asked to.
_OPENED = {torch.ops.aten.linalg_pinv.atol_rtol_tensor: "CompositeExplicitAutogradNonFunctional"}
_NODES_WITH_WORK = ("Bmm", "Baddbmm", "Linalg")


class Mode:
    """A dispatch mode. ``TorchDispatchMode`` would import Dynamo and set flags for every thread."""

    def __init__(self, keeps_factors: bool, values_only: bool) -> None:
        """In any mode torch asks for vectors too, in case there is a gradient to come. With
        `values_only` they are not computed, and without `keeps_factors` nor is a spare LU."""
        self.keeps_factors, self._values_only = keeps_factors, values_only
        self.verdict = Verdict.NO_KERNEL

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:  # Ctrl-C could come between a context manager's own steps.
            private.push_mode(self)
            return function(*args, **kwargs)
        finally:
            private.pop_mode(None)

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with private.resolving_lazy_tensors():
            return self._dispatch(operator, args, kwargs or {})

    def _dispatch(self, operator: Any, args: Any, kwargs: Any) -> Any:
        if self._values_only and operator in VALUES_ONLY:
            return VALUES_ONLY[operator](self._run, *args, **kwargs)
        if operator in OPERATORS:
            return self._run(operator, *args, **kwargs)
        key = _OPENED.get(operator)
        # Autograd takes these apart, but inference mode and an opened operator go round it.
        if key is None and private.is_composite(operator):
            key = "CompositeImplicitAutograd"
        if key is None:
            return operator(*args, **kwargs)
        return self.call(private.call_kernel, operator, key, args, kwargs)

    def _run(self, operator: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            plain = [x.detach() if getattr(x, "requires_grad", False) else x for x in args]
            result = OPERATORS[operator](self, *plain, **kwargs)
        except Left as left:
            self.verdict = left.verdict if self.verdict is Verdict.NO_KERNEL else self.verdict
        else:
            self.verdict = Verdict.TAKEN
            return result
        return operator(*args, **kwargs)


# It must outlive its place on the stack: torch 2.9 returns a popped mode after releasing it.
_BACKWARD = Mode(keeps_factors=False, values_only=False)


def accelerate_backward(result: Any, inputs: Arrays) -> None:
    """Have the nodes between a call's inputs and its results run in the mode too."""
    seen = {None, *(x.grad_fn for x in inputs)}
    nodes = [x.grad_fn for x in (result if isinstance(result, tuple) else [result])]
    while nodes:
        if (node := nodes.pop()) not in seen:
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
            if node.name().startswith(_NODES_WITH_WORK):
                node.register_prehook(_before_node)
                node.register_hook(_after_node)


def _before_node(gradients: tuple[Array, ...]) -> None:
    """If the node raises, autograd itself puts the thread's modes back."""
    # In a mode, torch would choose other formulas for a gradient that it must differentiate again.
    ordinary = not (torch.is_grad_enabled() or is_recording() or private.may_be_in_transform())
    if _gains.is_on and ordinary and all(map(_is_plain, gradients)):
        private.push_mode(_BACKWARD)


def _is_plain(x: Array | None) -> bool:
    return x is None or (type(x) is torch.Tensor and not private.is_legacy_batched(x))


def _after_node(*gradients: Any) -> None:
    depth = private.count_dispatch_modes()
    if depth and private.mode_at(depth - 1) is _BACKWARD:
        private.pop_mode(None)
