"""What a backend is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from .._problem import Problem
from .._typing import Array, Outcome
from ..frameworks._adapter import Adapter, Spec

# Takes the inputs, `out` or None, and whether to report failed cells. Without that it never waits
# for a device.
Runner = Callable[[Sequence[Array], Array | None, bool], Outcome]


class Backend(ABC):
    name: str

    @abstractmethod
    def refusal(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> str | None:
        """Why it cannot run this problem, or None if it can."""

    @abstractmethod
    def prepare(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> Runner:
        """Do all that needs no array. The runner is cached, and shared between threads."""

    def copies(self, specs: Sequence[Spec]) -> int:
        """How many inputs are copied before it reads them."""
        return sum(spec.needs_copy for spec in specs)

    def warn_if_missing(self) -> None:  # noqa: B027
        """Say once that it is not installed, if so. It has just refused a problem."""

    def defers_to_library(self, problem: Problem) -> bool:
        """Whether the library, rather than the reference, should take what it has refused."""
        return False


def why_unreadable(specs: Sequence[Spec], device_type: str) -> str | None:
    """Why a kernel for this type of device cannot read the arrays, or None if it can."""
    for spec in specs:
        if spec.device_type != device_type:
            return f"the array is on a {spec.device_type} device"
        if spec.obstacle is not None:
            return spec.obstacle
    return None
