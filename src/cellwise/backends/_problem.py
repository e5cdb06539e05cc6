"""What the backends and the engine need to know of a call, whichever function was called."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from .._model._errors import LinAlgError
from .._model._explanation import Explanation
from .._model._promotion import Defaults
from .._model._shapes import Form, Labels, Shapes
from .._model._typing import Arrays, Outcome, Shape
from ..frameworks._adapter import Adapter, HostLaunch
from ..frameworks._numpy import ADAPTER as NUMPY
from ..frameworks._spec import Spec, is_intercepted

if TYPE_CHECKING:
    from .cuda._backend import Enqueuer


class Runner(NamedTuple):
    """Runs a problem on arrays of given shapes. It is shared between threads."""

    run: Callable[[Arrays, bool], Outcome]
    """Takes the inputs, and whether to report failed cells. If not, it waits for no device."""
    run_into: Callable[[Arrays, bool, Arrays], Outcome] | None = None
    """Like `run`, but it writes into given arrays, which share no memory with the inputs."""

    def wrapped(self, wrap: Callable[[Callable[..., Outcome]], Callable[..., Outcome]]) -> "Runner":
        return Runner(wrap(self.run), self.run_into and wrap(self.run_into))


# Each of these takes a call's shapes and its `values`, and is quick. The slow work came before.
Fit = Callable[[Shapes, Any], Runner]
FitOnHost = Callable[[Shapes, Any], HostLaunch]
# What it returns takes the inputs followed by any given results, and whether to report.
FitOnDevice = Callable[[Shapes, Any], Callable[[Arrays, bool], "Enqueuer"]]


class Request(NamedTuple):
    """A call before it is checked, and without its arrays. `Callee` describes the first two."""

    options: Any
    values: Any
    adapter: Adapter
    specs: Sequence[Spec]
    defaults: Defaults

    @classmethod
    def on_host(cls, options: Any, values: Any, inputs: Sequence[Form], defaults: Defaults) -> Self:
        """As it is for NumPy views of a framework's arrays."""
        return cls(options, values, NUMPY, [Spec(*x, "cpu", "cpu") for x in inputs], defaults)


class Problem(ABC):
    """A call that has been checked. A subclass says how each backend would compute it.

    It is made from one call and serves all with the same `Callee.plan_key`. So nothing that it
    builds may depend on the batch size in `shapes` or `specs`: that arrives later, in a `Fit`.
    """

    shapes: Shapes
    dtypes: Sequence[str]
    """The dtype of each result."""

    failure: str | None = None
    """What a failed cell is, such as "singular"; None if no cell can fail."""
    error: type[LinAlgError] = LinAlgError
    pack: Callable[..., Any] | None = None
    """Makes the return value from the results. With None it is the only result."""
    kernel_reason = "a compiled kernel reads the arrays where they are"
    falls_back_to_library = False
    launch_finds_batch = False
    """Whether the launch from `on_host` takes the batch size from its arrays."""

    def __init__(self, name: str, request: Request) -> None:
        self.name, self.request = name, request
        self.adapter, self.specs = request.adapter, request.specs
        self.intercepted = is_intercepted(self.specs)
        """Whether the arrays' framework must see the call, as a primitive."""
        self.raises = self.adapter.raises
        """Whether a failed cell is an error for a caller who gives no ``on_error``."""

    @property
    def elsewhere(self) -> set[str]:
        """Other types of device that the call may run on, if its framework has yet to place it.

        The backend is then chosen again on the real device, and only that choice warns or refuses.
        """
        return {x for spec in self.specs for x in spec.elsewhere} if self.intercepted else set()

    @property
    @abstractmethod
    def labels(self) -> Labels:
        """A label for each axis of `sized_by`, and of the results followed by the batch."""

    def sized_by(self, inputs: Sequence[Shape], values: Any) -> Sequence[Shape]:
        """The shapes from which those of the results follow."""
        return inputs

    def is_empty(self, backend: str) -> bool:
        """Whether there is nothing to compute, so that the results are zeros."""
        return False

    def in_place(self, backend: str, shapes: Shapes) -> bool:
        """Whether `Runner.run_into` may be given an input itself as the place for the result."""
        return False

    def takes_number(self, place: int) -> bool:
        """Whether on CUDA this input may be a `Number`, which becomes an argument of the kernel."""
        return False

    @abstractmethod
    def why_not(self, backend: str) -> str | None:
        """Why it has no code for a backend, or None if it has."""

    def why_library_wins(self) -> str | None:
        """Why not to choose a CPU kernel that could serve."""
        return None

    def accept(self, backend: str, reason: str) -> None:  # noqa: B027
        """Called with the chosen backend, so that a subclass can refuse it or warn."""

    @abstractmethod
    def on_host(self) -> FitOnHost: ...

    @abstractmethod
    def on_device(self) -> FitOnDevice: ...

    @abstractmethod
    def in_array_code(self, backend: str) -> Fit:
        """Prepare the backend "library" or "reference"."""

    @abstractmethod
    def as_primitive(self, backend: str, forced: str | None) -> Fit | None:
        """The call as a node of the arrays' framework, or None if it needs none."""

    def around(self, fit: Fit, backend: str, forced: str | None) -> Fit:
        """Wrap the work of any backend in what this kind of call needs before and after it."""
        return fit

    @abstractmethod
    def describe(
        self, plain: Explanation, forced: str | None, arrays: Arrays, outs: Arrays
    ) -> Explanation:
        """Add the details. `outs` are the results, if the runner would write them itself."""
