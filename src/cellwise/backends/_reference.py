"""The reference, which serves any array that follows the standard."""

from collections.abc import Sequence

from .._problem import Problem
from ..frameworks._adapter import Adapter, Spec
from ._array_code import routine_runner
from ._backend import Backend, Runner


class ReferenceBackend(Backend):
    name = "reference"

    def refusal(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> str | None:
        return None

    def prepare(self, problem: Problem, adapter: Adapter, specs: Sequence[Spec]) -> Runner:
        return routine_runner(problem.operation.reference, adapter.xp, problem, adapter, specs)

    def copies(self, specs: Sequence[Spec]) -> int:
        return len(specs)  # Array code makes temporaries of every input.
