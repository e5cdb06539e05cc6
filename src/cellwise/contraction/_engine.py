"""What a native backend offers to a contraction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from .._typing import Array
from ._contraction import Contraction
from ._setup import Setup


class Engine(ABC):
    """Its methods take the operands and the epilogue's other inputs as `arrays`."""

    fuses_after_library: bool
    """Whether it applies the epilogue to a sum that the library has computed."""

    @abstractmethod
    def refusal(self, setup: Setup) -> str | None:
        """Why it cannot serve these arrays, or None if it can."""

    @abstractmethod
    def prefers_library(self, setup: Setup, arrays: Sequence[Array]) -> str | None:
        """Why the library's ``matmul`` should compute the sum, or None if it should not."""

    @abstractmethod
    def run(
        self,
        setup: Setup,
        contraction: Contraction,
        arrays: Sequence[Array],
        outs: Sequence[Array] | None,
    ) -> list[Array]:
        """Return the results, which are `outs` if those are given."""

    @abstractmethod
    def describe(
        self,
        setup: Setup,
        contraction: Contraction,
        arrays: Sequence[Array],
        outs: Sequence[Array] | None,
    ) -> str:
        """Say what `run` would do."""
