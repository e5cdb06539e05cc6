"""The operation table. An operation is data; everything else is derived from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ._signature import Argument, Signature
from ._typing import Array

# Called with a namespace, the inputs in the computing dtype, and the options by name. It returns
# the results and then, if the operation can fail, the mask of the failed cells.
Routine = Callable[..., tuple[Array, ...]]

# For elimination and substitution. On a batch their kernels beat LAPACK beyond this size too, but
# a lone cell, which fills one lane, is by then slower, and a thread's scratch is several megabytes.
SOLVER_CPU_LIMIT = 128


@dataclass(frozen=True)
class Kernel:
    """A struct in ``cellwise/<family>.hpp``, as ``cellwise/cell.hpp`` describes."""

    family: str
    name: str
    sizes: tuple[str | int, ...] = ("n",)
    """The kernel's size arguments: names from the signature, or constants."""
    columns: str | None = None
    """The size, if any, that counts independent right-hand sides on the last axis."""
    cpu_limit: int = 64
    """Beyond this size, other than of `columns`, the array's library is faster."""
    cuda_limit: int | None = None
    """The same on CUDA, if that comes before a cell outgrows a thread's memory."""
    effort: float = 1.0
    """The time per cell, relative to an inverse. It decides when to use threads."""
    measure: Callable[[Mapping[str, int]], int] | None = None
    """Gives the `extent` of a cell that need not be square."""

    def extent(self, sizes: Mapping[str, int]) -> int:
        """The size that limits apply to."""
        if self.measure is not None:
            return self.measure(sizes)
        named = (s for s in self.sizes if isinstance(s, str) and s != self.columns)
        return max((sizes[name] for name in named), default=1)


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    signature: Signature
    reference: Routine
    kernel: Kernel | None = None
    library: Routine | None = None
    """Like `reference`, but its first argument is a `backends._library.Library`."""
    options: tuple[str, ...] = ()
    """The names of its keyword arguments. Kernels get their values as numbers."""
    failure: str | None = None
    """What a failed cell is, such as "singular"; None if no cell can fail."""
    result: Callable[..., Any] | None = None
    """The named tuple for several results."""
    derive: Callable[[Mapping[str, int]], Mapping[str, int]] | None = None
    """Gives the sizes that only results have, from those of the inputs."""
    parameters: tuple[str, ...] = ()
    """The inputs, such as a tolerance, whose dtype has no say in that of the result."""
    vector_form: "Operation | None" = field(default=None, repr=False)
    """Takes over when the second input is 1-D."""

    for_vectors: str | None = None
    """For messages: what to do with a batch of vectors, if there is a function for that."""
    library_streams: bool = False
    """Whether `library` takes a long cell in chunks, so that a piece may hold many such cells."""
    public_name: str | None = None
    """For messages, if the public function has another name."""

    @cached_property
    def function(self) -> str:
        return self.public_name or self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _lookup, (self.name,)


OPERATIONS: dict[str, Operation] = {}


def _lookup(name: str) -> Operation:
    return OPERATIONS[name]


def register(operation: Operation) -> Operation:
    if OPERATIONS.setdefault(operation.name, operation) is not operation:
        raise ValueError(f"two operations are named {operation.name}")
    return operation


def register_solver(operation: Operation) -> Operation:
    """Register an operation ``a, b(..., k) -> x(..., k)``, and ``<name>_1d`` without the k."""
    kernel = operation.kernel
    assert kernel is not None

    def without_columns(arguments: tuple[Argument, ...]) -> tuple[Argument, ...]:
        return tuple(
            replace(a, axes=tuple(s for s in a.axes if s != kernel.columns)) for a in arguments
        )

    def on_vectors(routine: Routine) -> Routine:
        def run(xp: Any, a: Array, b: Array, *rest: Array, **options: Any) -> tuple[Array, ...]:
            x, *others = routine(xp, a, b[..., None], *rest, **options)
            return x[..., 0], *others

        return run

    signature = operation.signature
    vector_form = replace(
        operation,
        name=f"{operation.name}_1d",
        public_name=operation.function,
        signature=Signature(without_columns(signature.inputs), without_columns(signature.outputs)),
        reference=on_vectors(operation.reference),
        library=operation.library and on_vectors(operation.library),
        kernel=replace(
            kernel, sizes=tuple(1 if s == kernel.columns else s for s in kernel.sizes), columns=None
        ),
    )
    return register(replace(operation, vector_form=register(vector_form)))
