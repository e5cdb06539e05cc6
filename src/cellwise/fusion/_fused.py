"""The decorator, and the function that it makes."""

import functools
import os
import pickle
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

from .._engine._call import job_for
from .._model._errors import LinAlgError
from .._model._pickling import reduced
from .._model._typing import Array, Arrays, OnError
from ..frameworks._opaque import FUNCTIONS, in_dynamo
from ..frameworks._subclasses import all_plain, on_plain
from . import _products
from ._arguments import NO_OPTIONS, Options, Parameters, parse
from ._problem import FusedProblem
from ._specialisations import Specialisations
from ._structure import BARE, Structure, restructured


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
        return FusedFunction(getattr(function, "__name__", "fused"), function, signature)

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
        functools.update_wrapper(self, function, updated=())
        self.reference, self._text, self._signature = function, signature, parse(signature)
        self._names = [x.name for x in self._signature.inputs]
        self._parameters = Parameters(name, function, self._names)
        self._traces = Specialisations(name, function, self._signature, self._parameters)
        self._usual_count = len(self._names) if self._parameters.lead else -1
        self._sites: list[Any] = []
        """Its calls in graphs of torch.compile, which hold only their names."""
        self._stays_outside_graphs = False
        self._rename()

    def _rename(self) -> None:
        """Dynamo tells fused functions apart by this name. An id would be used again."""
        self._graph_name = f"fused {os.urandom(12).hex()}"
        FUNCTIONS[self._graph_name] = self

    def __call__(
        self, /, *args: Any, on_error: OnError = None, out: Any = None, **named: Any
    ) -> Any:
        if in_dynamo():
            from ._compiled_call import call_in_graph  # Dynamo really runs an import.

            return call_in_graph(self, args, named, on_error, out)
        if named or len(args) != self._usual_count:
            return self._call(*self._parameters.sort(args, named), on_error, out)
        return self._call(args, NO_OPTIONS, on_error, out)

    def _call(
        self, inputs: Sequence[Any], options: Options, on_error: OnError, out: Any, find: Any = None
    ) -> Any:
        """`find` takes the place of `Specialisations.find`."""
        traces, outs = self._traces, out if isinstance(out, tuple) else (out,)
        if all_plain(inputs) and (out is None or all_plain(outs)):
            found, operands = find(inputs, options) if find else traces.find(inputs, options, True)
            return found.run(operands, on_error, out)

        structure: Structure = BARE

        def run(arrays: Arrays, out: Any) -> Any:
            nonlocal structure
            found, operands = (find or traces.find)(arrays, options)
            structure = found.structure
            return found.run_flat(operands, on_error, out)

        out = outs[0] if len(outs) == 1 else out
        try:  # Subclasses know how to wrap only an array or a tuple.
            flat = on_plain(self.__name__, self._names, inputs, run, out)
        except LinAlgError as error:
            error.result = restructured(structure, error.result)
            raise
        return restructured(structure, flat)

    def vjp(
        self, /, *args: Any, wrt: Any = None, on_error: OnError = None, **named: Any
    ) -> tuple[Any, Callable[..., tuple[Array, ...]]]:
        """Call the function, and return its result and its pullback.

        The pullback takes an adjoint for each floating result, or None for zeros. It returns a
        gradient for each name in ``wrt``, which by default has all the floating inputs. It keeps
        copies of the inputs, so they may be overwritten.

        Examples
        --------
        >>> scaled = cw.fuse("x(), k()")(lambda x, k: k * x * x)
        >>> y, pullback = scaled.vjp(np.array([1.0, 3.0]), 2.0)
        >>> pullback(np.ones(2))
        (array([ 4., 12.]), array(10.))
        """
        if "wrt" in self._names and wrt is not None:
            named, wrt = named | {"wrt": wrt}, None
        return _products.vjp(self, *self._parameters.sort(args, named), wrt, on_error)

    def jvp(
        self,
        args: Sequence[Any],
        tangents: Sequence[Any],
        /,
        *,
        on_error: OnError = None,
        **named: Any,
    ) -> tuple[Any, Any]:
        """Return the result for a tuple of arguments, and its change along the inputs' tangents.

        `tangents` has an array or None for each input of the signature.

        Examples
        --------
        >>> scaled = cw.fuse("x(), k()")(lambda x, k: k * x * x)
        >>> scaled.jvp((np.array([1.0, 3.0]), 2.0), (None, 1.0))
        (array([ 2., 18.]), array([1., 9.]))
        """
        if not isinstance(args, tuple | list):
            raise TypeError(f"{self.__name__}: jvp takes its arguments in a tuple, as in (x,)")
        return _products.jvp(self, *self._parameters.sort(args, named), tangents, on_error)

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
        found, operands = self._traces.find(*self._parameters.sort(args, named))
        plan = job_for(found.operation, operands)[0].plan
        assert isinstance(plan.problem, FusedProblem)
        graph = "".join(f"// {line}\n" for line in str(found.operation.graph).splitlines())
        return graph + plan.problem.source(plan.backend)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """As a method it takes the instance first, which is then one of its options."""
        return self if instance is None else BoundFunction(self, instance)

    def __repr__(self) -> str:
        return f"<fused function {self.__name__}: {self._text}>"

    def __copy__(self, memo: Any = None) -> "FusedFunction":
        """As for a plain function. A copy by way of a pickle would stop following its globals."""
        return self

    __deepcopy__ = __copy__

    def __reduce__(self) -> str | tuple[Any, ...]:
        return reduced(self, self.reference, _unpickled, [self._text])


class BoundFunction:
    """A fused method, and its instance."""

    __cellwise_watched__ = ("__func__", "__self__")

    def __init__(self, function: FusedFunction, instance: Any) -> None:
        self.__func__, self.__self__ = function, instance

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self.__func__(self.__self__, *args, **named)

    def vjp(self, /, *args: Any, **named: Any) -> tuple[Any, Callable[..., tuple[Array, ...]]]:
        return self.__func__.vjp(self.__self__, *args, **named)

    def jvp(self, args: Sequence[Any], tangents: Sequence[Any], /, **named: Any) -> tuple[Any, Any]:
        return self.__func__.jvp((self.__self__, *args), tangents, **named)

    def check(self, /, *args: Any, **named: Any) -> None:
        self.__func__.check(self.__self__, *args, **named)

    def source(self, /, *args: Any, **named: Any) -> str:
        return self.__func__.source(self.__self__, *args, **named)

    @property
    def reference(self) -> Callable[..., Any]:
        return MethodType(self.__func__.reference, self.__self__)

    def __repr__(self) -> str:
        return f"<{self.__func__!r} bound to {self.__self__!r}>"


def _unpickled(name: str, function: bytes, signature: str) -> FusedFunction:
    return FusedFunction(name, pickle.loads(function), signature)
