"""An adapter's description of an array, from which a backend is chosen."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from .._model._shapes import Form
from .._model._typing import Shape


class Spec(NamedTuple):
    """All about an array that dispatch may depend on."""

    shape: Shape
    dtype: str
    device: Hashable
    """None if the library will place the array by itself."""
    device_type: str
    obstacle: str | None = None
    """Why a kernel must not read its memory."""
    traced: bool = False
    """Whether the array has no values yet."""
    differentiated: bool = False
    needs_copy: bool = False
    """Whether its memory differs from its values, as with swapped bytes or a lazy conjugate."""
    intercepted: bool = False
    """Whether the call must go through `Adapter.apply`, after which the obstacle is gone."""
    compiled: bool = False
    """Whether `Adapter.apply`, though not needed, is the quickest way to a kernel on the CPU."""
    ordinals: tuple[int, ...] = ()
    """The CUDA devices that hold it, as the driver numbers them. Empty if they are not known."""
    elsewhere: tuple[str, ...] = ()
    """If `device_type` is only the likeliest, the others that its framework may yet choose."""
    is_number: bool = False
    """Whether it is no array yet, but a `Number`."""

    @property
    def in_memory(self) -> bool:
        """Whether a kernel could read it."""
        return not self.traced and self.obstacle is None and self.device_type in ("cpu", "cuda")

    @property
    def form(self) -> Form:
        return Form(self.shape, self.dtype)


def as_kernels_see(specs: Sequence[Spec]) -> list[Spec]:
    """The specs of the arrays that a framework hands on, once it has done its part."""
    return [x._replace(obstacle=None, intercepted=False) if x.intercepted else x for x in specs]


def placed_together(specs: Sequence[Spec]) -> Sequence[Spec]:
    """The specs once each array that has no device of its own has joined those that have one."""
    fixed = next((x for x in specs if x.device is not None), None)
    if fixed is None or any(x.traced for x in specs):
        return specs
    place = fixed.device_type, fixed.ordinals
    return [
        x._replace(device_type=place[0], ordinals=place[1]) if x.device is None else x
        for x in specs
    ]


def is_intercepted(specs: Sequence[Spec]) -> bool:
    """Whether the call must go through the arrays' framework, as for a gradient or a trace.

    False if the kernels could not read some array even then.
    """
    usable = all(spec.intercepted or spec.obstacle is None for spec in specs)
    return usable and any(spec.intercepted for spec in specs)
