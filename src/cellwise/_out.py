"""Checking the ``out`` argument."""

from collections.abc import Sequence

from ._problem import Form
from ._typing import Array
from .frameworks import adapter_for
from .frameworks._adapter import Adapter, Spec


def check_out(name: str, out: Array, form: Form, adapter: Adapter, inputs: Sequence[Spec]) -> None:
    """Raise unless `out` can take a result of this form."""
    if adapter_for(name, "out", out) is not adapter or not adapter.is_array(out):
        raise TypeError(
            f"{name}: out must be a {adapter.library} array too, not {type(out).__name__}"
        )
    spec = adapter.specify(out)
    if spec.shape != form.shape:
        raise ValueError(f"{name}: out must have shape {form.shape}, not {spec.shape}")
    if spec.dtype != form.dtype:
        raise TypeError(f"{name}: out must have dtype {form.dtype}, not {spec.dtype}")
    if spec.device != inputs[0].device:
        raise ValueError(f"{name}: out must be on device {inputs[0].device}, not {spec.device}")
    if any(other.differentiated for other in (spec, *inputs)):
        raise ValueError(
            f"{name}: out cannot be used with an array that needs a gradient, since autograd would "
            "not see the write; use the returned array"
        )
    if (reason := adapter.why_read_only(out)) is not None:
        raise ValueError(f"{name}: out is read-only: {reason}")
