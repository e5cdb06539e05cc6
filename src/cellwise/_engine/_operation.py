"""The operation table. An operation is data; everything else is derived from it."""

import functools
import pkgutil
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Concatenate, ParamSpec

from .._model._binding import bind
from .._model._errors import named_errors
from .._model._kernel import Kernel
from .._model._shapes import Form
from .._model._signature import Signature
from .._model._typing import Array, Routine, Shape
from ..backends._problem import Request
from ._cell_problem import CellProblem
from ._plan import Callee


@dataclass(frozen=True, eq=False, repr=False)
class Operation(Callee):
    name: str
    signature: Signature
    reference: Routine
    derivative: str
    """Its `Rule`, as ``module:name`` within ``derivatives``. Rules call the public functions and
    only gradients need them, so they are imported on first use."""
    kernel: Kernel | None = None
    library: Routine | None = None
    """Like `reference`, but its first argument is a `backends._library.Library`."""
    attempt: str | None = None
    """What the library backend tries first, as ``module:name`` within ``backends.attempts``."""
    in_snippets: str | None = None
    """Its name in a snippet, if ``cellwise/snippet/linalg/<family>.hpp`` defines one."""
    options: tuple[str, ...] = ()
    """The names of its keyword arguments. Kernels get their values as numbers."""
    failure: str | None = None
    """What a failed cell is, such as "singular"; None if no cell can fail."""
    real_failure: str | None = None
    """Takes its place for real cells, if they have more ways to fail."""
    result: Callable[..., Any] | None = None
    """The named tuple for several results."""
    derive: Callable[[Mapping[str, int]], Mapping[str, int]] | None = None
    """Gives the sizes that only results have, from those of the inputs."""
    parameters: tuple[str, ...] = ()
    """The inputs, such as a tolerance, whose dtype has no say in that of the result."""
    vector_form: "Operation | None" = None
    """The operation that runs in its place when the second input is 1-D."""
    on_vectors: bool = False
    """Whether its second input and its result lack the last axis that its rule expects."""
    for_vectors: str | None = None
    """For messages: what to do with a batch of vectors, if there is a function for that."""
    library_streams: bool = False
    """Whether `library` takes a long cell in chunks, so that a piece may hold many such cells."""
    public_name: str | None = None
    """For messages, if the public function has another name."""

    def __post_init__(self) -> None:
        names = [argument.name for argument in self.signature.inputs]
        vars(self).update(function=self.public_name or self.name, names=names)

    @functools.cached_property
    def rule(self) -> Any:
        return find_derivative(self.derivative)

    @functools.cached_property
    def attempt_routine(self) -> Routine | None:
        if self.attempt is None:
            return None
        found: Routine = pkgutil.resolve_name(f"cellwise.backends.attempts.{self.attempt}")
        return functools.partial(_on_vectors, found) if self.on_vectors else found

    def plan_key(self, shapes: Sequence[Shape], values: None) -> Hashable:
        return self.signature.plan_key(shapes)

    def problem(self, request: Request) -> CellProblem:
        forms = [x.form for x in request.specs]
        if self.vector_form is not None and len(forms[1].shape) == 1:
            return self.vector_form.problem(request)
        with named_errors(self.function):
            try:
                bound = bind(self.signature, forms, request.defaults, self.derive, self.parameters)
            except ValueError as error:
                raise type(error)(f"{error}{self._vectors_hint(forms)}") from None
        return CellProblem(self, request, bound)

    def _vectors_hint(self, inputs: Sequence[Form]) -> str:
        """Advice for a right-hand side that does not fit, but would as a batch of vectors."""
        if self.vector_form is None:
            return ""
        try:
            self.vector_form.signature.bind([form.shape for form in inputs])
        except ValueError:
            return ""
        name = self.names[1]
        way = self.for_vectors or f"pass {name}[..., None]"
        return f"; {name} is a vector only if it is 1-D, so for a batch of vectors {way}"

    def register(self) -> "Operation":
        """Enter it in the table. A solver gets a form for a right-hand side that is 1-D."""
        solves = self.kernel is not None and self.kernel.columns is not None
        whole = replace(self, vector_form=self.on_one_column().register()) if solves else self
        if _TABLE.setdefault(self.name, whole) is not whole:
            raise ValueError(f"two operations are named {self.name}")
        return whole

    def on_one_column(self) -> "Operation":
        """A solver ``a, b(..., k) -> x(..., k)``, without the k."""
        kernel = self.kernel
        assert kernel is not None
        sides = (
            tuple(x._replace(axes=tuple(a for a in x.axes if a != kernel.columns)) for x in side)
            for side in self.signature
        )
        sizes = tuple(1 if size == kernel.columns else size for size in kernel.sizes)
        return replace(
            self,
            name=f"{self.name}_1d",
            public_name=self.function,
            signature=Signature(*sides),
            reference=functools.partial(_on_vectors, self.reference),
            library=self.library and functools.partial(_on_vectors, self.library),
            kernel=replace(kernel, sizes=sizes, columns=None),
            in_snippets=None,
            vector_form=None,
            on_vectors=True,
        )

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _lookup, (self.name,)


_TABLE: dict[str, Operation] = {}
_Rest = ParamSpec("_Rest")


def _declaring(
    make: Callable[Concatenate[str, Signature, _Rest], Operation],
) -> Callable[Concatenate[str, _Rest], Operation]:
    def declare(heading: str, /, *fields: _Rest.args, **named: _Rest.kwargs) -> Operation:
        """Register an operation, given ``"name: signature"`` and its other fields."""
        name, _, signature = heading.partition(": ")
        return make(name, Signature.parse(signature, one_less=True), *fields, **named).register()

    return declare


declare = _declaring(Operation)


def _on_vectors(routine: Routine, xp: Any, a: Array, b: Array, *rest: Array, **options: Any) -> Any:
    x, *others = routine(xp, a, b[..., None], *rest, **options)
    return x[..., 0], *others


def operations() -> dict[str, Operation]:
    """The table, by name. Importing `cellwise.linalg` fills it, which may not have happened yet."""
    import_module("cellwise.linalg")
    return _TABLE


def _lookup(name: str) -> Operation:
    return operations()[name]


def find_derivative(name: str) -> Any:
    return pkgutil.resolve_name(f"cellwise.derivatives.{name}")
