"""A contraction as a value."""

from collections.abc import Sequence
from typing import NamedTuple

from .._model._typing import Shape
from .._symbolic import Expression, Node, Program, lower, machine_type
from ._subscripts import Subscripts


class Contraction(NamedTuple):
    """All that defines a contraction but its arrays. It is hashable and holds no shape.

    Its arrays are the operands, then the epilogue's other inputs, which broadcast against the
    result, then the results. An operand's axis of size 1 broadcasts.
    """

    labels: Subscripts
    dtype: str
    """The dtype of the sum, as the epilogue receives it. The operands are converted to it."""
    results: tuple[str, ...]
    """The dtype of each result."""
    epilogue: Expression | None = None
    conjugate: bool = False
    """Whether the first operand is conjugated."""

    @property
    def type(self) -> str:
        """The type in which native code sums. Booleans are counted."""
        if self.dtype == "bool":
            return "float32"
        return self.dtype if self.dtype.startswith("complex") else machine_type(self.dtype)

    @property
    def constants(self) -> bytes:
        return b"" if self.epilogue is None else self.epilogue.constants

    def without_constants(self) -> "Contraction":
        """Return the part on which a plan depends. The constants are a call's `values`."""
        if self.epilogue is None:
            return self
        return self._replace(epilogue=self.epilogue._replace(constants=b""))

    def after_sum(self) -> "Contraction":
        """Return what is left to do once the sum is at hand, as the only operand."""
        output = self.labels.output
        return self._replace(labels=Subscripts((output,), output), conjugate=False)

    def program(self) -> Program:
        """Return what takes the sum to the results. Raises Untraceable if native code cannot."""
        if self.epilogue is None:
            return conversion(self.dtype, self.results[0])
        return lower(self.epilogue.nodes, self.epilogue.outputs, self.results)


def conversion(dtype: str, result: str) -> Program:
    """Return the program that only stores a sum."""
    # Sums wrap around, so a uint64 has the bits of an int64.
    return lower((Node("input", "int64" if dtype == "uint64" else dtype),), (0,), (result,))


class Strided(NamedTuple):
    """An array, less its address."""

    shape: Shape
    strides: Shape
    """In bytes."""
    dtype: str


class LaidOut(NamedTuple):
    """A contraction with the layouts of its arrays, which is all that a schedule is made from."""

    contraction: Contraction
    arrays: Sequence[Strided]
    stand_ins: tuple[int, ...]
    """The sizes among theirs that stand for open axes: see `_schedules`."""
    vector_bytes: int
    """The width of a vector in the CPU's instruction set."""
