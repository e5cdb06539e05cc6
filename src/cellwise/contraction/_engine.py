"""What a native backend offers to a contraction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from .._typing import Array
from ..backends._cpu import can_write_directly
from ._contraction import Contraction
from ._setup import Setup


class Engine(ABC):
    """Its methods take the operands and the epilogue's other inputs as `arrays`."""

    @abstractmethod
    def refusal(self, setup: Setup) -> str | None:
        """Why it cannot serve these arrays, or None if it can."""

    def prefers_library(self, setup: Setup) -> str | None:
        """Why the library's ``matmul`` should compute the sum, leaving it the epilogue, or None."""
        return None

    def check(self, setup: Setup, contraction: Contraction) -> None:
        """Raise Untraceable if it cannot fuse the epilogue."""
        contraction.program()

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

    @staticmethod
    def writable(
        setup: Setup, outs: Sequence[Array] | None, inputs: Sequence[Array]
    ) -> Sequence[Array]:
        """Return `outs` if a kernel may write them all while it reads the inputs, or else none."""
        safe = outs is not None and all(
            can_write_directly(setup.adapter, out, [*inputs, *outs[:i]], in_place=False)
            for i, out in enumerate(outs)
        )
        return outs if outs is not None and safe else ()

    @staticmethod
    def deliver(setup: Setup, results: list[Array], outs: Sequence[Array] | None) -> list[Array]:
        """Return the results, copied into `outs` if those are given."""
        if outs is None:
            return results
        for out, result in zip(outs, results, strict=True):
            setup.adapter.assign(out, result)
        return list(outs)
