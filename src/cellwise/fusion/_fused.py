"""The decorator, and the function that it makes."""

import functools
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .._engine._call import job_for
from .._engine._explain import amending
from .._model._explanation import Explanation
from .._model._pickling import reduced
from .._model._typing import Arrays, OnError
from ..frameworks._opaque import FUNCTIONS, in_dynamo
from ..frameworks._subclasses import all_plain, on_plain
from ._arguments import Options, Parameters, parse
from ._problem import FusedProblem
from ._specialised import Specialisations, Specialised

_NO_OPTIONS = Options((), {})


def fuse(signature: str) -> Callable[[Callable[..., Any]], "FusedFunction"]:
    """Make one kernel of a function that is written for a batch of cells in plain array code.

    Parameters
    ----------
    signature : str
        The cell of each array argument, as in ``"x(4,3), mu() -> energy(), force(4,3)"``. A size is
        a number or a name. The axes before a cell are the batch, and broadcast. An argument in
        square brackets, such as ``points[m,3]``, has no batch. The part from ``->`` on is optional.

    Returns
    -------
    callable
        A decorator, which makes a `FusedFunction`.

    Examples
    --------
    >>> @cw.fuse("points(n,3) -> normal(3), flatness()")
    ... def plane(points):
    ...     centred = points - points.mean(axis=-2, keepdims=True)
    ...     values, vectors = np.linalg.eigh(centred.mT @ centred)
    ...     return abs(vectors[..., 0]), values[..., 0] / values.sum(-1)
    >>> square = [[0.0, 0, 5], [1, 0, 5], [1, 1, 5], [0, 1, 5]]
    >>> plane(np.array([square, square])).normal
    array([[0., 0., 1.],
           [0., 0., 1.]])
    """
    parse(signature)

    def decorate(function: Callable[..., Any]) -> FusedFunction:
        if not callable(function):
            raise TypeError(f"cw.fuse decorates a function, not {type(function).__name__}")
        made = FusedFunction(getattr(function, "__name__", "fused"), function, signature)
        functools.update_wrapper(made, function, updated=())
        return made

    return decorate


class FusedFunction:
    """A function made by `cw.fuse`.

    A call takes the arguments of the plain function, and ``on_error=`` and ``out=`` as the
    functions of `cellwise.linalg` do.

    Attributes
    ----------
    reference : callable
        The plain function.
    """

    __cellwise_watched__ = ("reference",)

    def __init__(self, name: str, function: Callable[..., Any], signature: str) -> None:
        self.__name__: str = name
        self.__qualname__: str = name
        self.reference, self._text, self._signature = function, signature, parse(signature)
        self._names = [x.name for x in self._signature.inputs]
        self._parameters = Parameters(name, function, self._names)
        self._traces = Specialisations(name, function, self._signature, self._parameters)
        self._usual_count = len(self._names) if self._parameters.lead else -1
        self._graph_name = f"fused {id(self)}"
        FUNCTIONS[self._graph_name] = self

    def __call__(
        self, /, *args: Any, on_error: OnError = None, out: Any = None, **named: Any
    ) -> Any:
        if in_dynamo():
            from ..frameworks._torch_dynamo import graph_node

            return graph_node(self._graph_name, *args, on_error=on_error, out=out, **named)
        inputs: Sequence[Any] = args
        options = _NO_OPTIONS
        if named or len(args) != self._usual_count:
            inputs, options = self._parameters.sort(args, named)
        if all_plain(inputs) and (out is None or all_plain(out if type(out) is tuple else [out])):
            return self._run(options, on_error, inputs, out)
        run = functools.partial(self._run, options, on_error)
        return on_plain(self.__name__, self._names, inputs, run, out)

    def _find(self, inputs: Arrays, options: Options) -> tuple[Specialised, Arrays]:
        return self._traces.find(inputs, options, None if options is _NO_OPTIONS else options.key())

    def _run(self, options: Options, on_error: OnError, inputs: Arrays, out: Any) -> Any:
        found, operands = self._find(inputs, options)
        if found.retraced is None:
            return found.run(operands, on_error, out)
        with amending(functools.partial(_traced_again, found.retraced)):
            return found.run(operands, on_error, out)

    def check(self, /, *args: Any, **named: Any) -> None:
        """Test the kernel against the plain function, on these arguments.

        Raises
        ------
        AssertionError
            If they disagree by more than rounding explains. The message says where.

        Examples
        --------
        >>> cw.fuse("x(3)")(lambda x: np.sin(x).sum(-1)).check(np.ones((5, 3)))
        """
        from ._check import check

        check(self, *self._parameters.sort(args, named))

    def source(self, /, *args: Any, **named: Any) -> str:
        """Return the graph that is traced for these arguments, and the code that is made of it.

        Examples
        --------
        >>> "sin(" in cw.fuse("x(3)")(lambda x: np.sin(x).sum(-1)).source(np.ones((5, 3)))
        True
        """
        found, operands = self._find(*self._parameters.sort(args, named))
        plan = job_for(found.operation, operands)[0].plan
        assert isinstance(plan.problem, FusedProblem)
        graph = "".join(f"// {line}\n" for line in str(found.operation.graph).splitlines())
        return graph + plan.problem.source(plan.backend)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """As a method it takes the instance first, which is then one of its options."""
        return self if instance is None else functools.partial(self, instance)

    def __repr__(self) -> str:
        return f"<fused function {self.__name__}: {self._text}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        return reduced(self, self.reference, _unpickled, [self._text])


def _unpickled(name: str, function: bytes, signature: str) -> FusedFunction:
    return FusedFunction(name, pickle.loads(function), signature)


def _traced_again(reason: str, told: Explanation) -> Explanation:
    return replace(told, details=f"{told.details}\ntraced again at every call, because {reason}")
