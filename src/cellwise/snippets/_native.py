"""The decorator, and the function that it makes."""

import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from .._call import flag
from .._explain import Explained
from .._problem import Form
from .._settings import current
from .._typing import Array, Shape
from ..frameworks import adapt
from ..frameworks._opaque import FUNCTIONS, in_dynamo
from ..frameworks._subclasses import all_plain
from . import _check
from ._arguments import as_arrays, in_order
from ._definition import Code, Text, define
from ._passes import backward_pass, forward_pass
from ._plan import BACKENDS, Plan, device_of, problem_for
from ._primitive import Forward
from ._problem import launch_shape
from ._reference import check_arity, reference_of
from ._results import named_tuple
from ._subclasses import call_on_any, vjp_on_any

Dim = int | Shape | None

_MOST_PLANS = 256


def native(
    signature: str,
    snippet: Text,
    adj_snippet: Text | None = None,
    replay_snippet: Text | None = None,
    *,
    uses: Iterable["NativeFunction"] = (),
    header: str = "",
    block_dim: int | None = None,
) -> Callable[[Callable[..., Any]], "NativeFunction"]:
    """Make a function of arrays from the C++ for one cell. The snippets are trusted code.

    The decorated function is the reference, in Array API terms, or has the body ``...`` for none.

    Parameters
    ----------
    signature : str
        The inputs and results. ``x(n,m)`` is a cell of a batch, ``x[m]`` a whole array, ``:int32``
        pins a type, and ``mut`` makes an input writable.
    snippet : str or dict
        The body for one cell, or one body each for ``"cpu"`` and ``"cuda"``.
    adj_snippet : str or dict, optional
        Adds to ``adj_x`` for each floating input ``x``, given ``adj_y`` for each result ``y``.
    replay_snippet : str or dict, optional
        What the backward pass runs in place of `snippet`. ``""`` is nothing.
    uses : iterable of native functions
        Functions that the snippets call, as ``f`` and ``adj_f``.
    header : str
        C++ that goes before the snippets, outside any function.
    block_dim : int, optional
        The number of threads in a CUDA block.

    Returns
    -------
    callable
        A decorator. What it returns is called with arrays, and has `vjp`, `check` and `source`.

    Examples
    --------
    >>> @cw.native("v(n) -> ()", "return cw::vecdot(v, v);", "adj_v += 2 * adj_ret * v;")
    ... def squared_norm(v):
    ...     return (v * v).sum(-1)
    >>> y, pullback = squared_norm.vjp(np.array([[3.0, 4.0], [1.0, 0.0]]))
    >>> y
    array([25.,  1.])
    >>> pullback(np.ones(2))
    (array([[6., 8.],
           [2., 0.]]),)
    """
    listed = tuple(uses) if isinstance(uses, Iterable) else None
    if listed is None or not all(isinstance(used, NativeFunction) for used in listed):
        raise TypeError(f"uses must be a list of functions made by cw.native, not {uses!r}")
    recipe = (signature, snippet, adj_snippet, replay_snippet, listed, header, block_dim)

    def decorate(function: Callable[..., Any]) -> NativeFunction:
        if not callable(function):
            raise TypeError(f"cw.native decorates a function, not {type(function).__name__}")
        name = getattr(function, "__name__", "native")
        made = NativeFunction(name, reference_of(function), *recipe)
        check_arity(name, function, len(made._definition.inputs))
        functools.update_wrapper(made, function, updated=())
        return made

    return decorate


class NativeFunction:
    """A function made by `cw.native`.

    A call takes the inputs, ``dim=`` for the launch size where no cell argument gives it, and
    ``checked=True`` to turn an index out of range into an IndexError.
    """

    def __init__(self, name: str, reference: Callable[..., Any] | None, *recipe: Any) -> None:
        signature, *texts, uses, header, block_dim = self._recipe = recipe
        used = tuple(dict.fromkeys(function._definition for function in uses))
        fields = dict(zip(Code._fields, texts, strict=True))
        self._definition = define(name, signature, fields, used, header, block_dim, reference)
        self.__name__: str = name
        self.__qualname__: str = name
        self._plans: dict[Hashable, Plan] = {}
        # The same in every process, for the caches of the frameworks' compilers.
        described = (name, signature, *texts, header, block_dim, [used._digest for used in uses])
        self._digest: str = hashlib.sha256(repr(described).encode()).hexdigest()
        self._graph_name = f"native {id(self)}"
        FUNCTIONS[self._graph_name] = self
        # A step of a graph is pure, so only a reference can write in one.
        self._breaks_graph = self._definition.mutates and reference is None
        self._names = tuple(x.name for x in self._definition.outputs)

    def __call__(
        self, /, *arguments: Any, dim: Dim = None, checked: bool = False, **named: Any
    ) -> Any:
        if in_dynamo():
            if self._breaks_graph:
                from ._torch_dynamo import outside_graph

                return outside_graph(self, *arguments, dim=dim, checked=checked, **named)
            from ..frameworks._torch_dynamo import graph_node

            return graph_node(self._graph_name, *arguments, dim=dim, checked=checked, **named)
        if not all_plain((*arguments, *named.values()) if named else arguments):
            return call_on_any(self, arguments, named, dim=dim, checked=checked)
        plan, arrays = self._plan(arguments, named, dim, checked)
        return self._packed(plan.forward(arrays))

    @vjp_on_any
    def vjp(
        self, /, *arguments: Any, dim: Dim = None, checked: bool = False, **named: Any
    ) -> tuple[Any, Callable[..., tuple[Array, ...]]]:
        """Call the function, and return its result and its pullback.

        The pullback takes an adjoint for each floating result, and returns a tuple with one for
        each floating input that is not ``mut``. It keeps copies of the inputs and results that it
        needs, so they may be overwritten. It reads ``mut`` arguments as they are by then.

        Examples
        --------
        >>> @cw.native("x() -> y()", "y = x * x;", "adj_x += 2 * x * adj_y;")
        ... def square(x): ...
        >>> y, pullback = square.vjp(np.array([1.0, 3.0]))
        >>> pullback(np.ones(2))
        (array([2., 6.]),)
        """
        plan, arrays = self._plan(arguments, named, dim, checked)
        plan.check_differentiable()
        (results, arrays, kept), name = plan.forward_and_keep(arrays), self.__name__
        seeded = [x for x in self._definition.outputs if x.has_adjoint]

        def pullback(*seeds: Any) -> tuple[Array, ...]:
            if len(seeds) == 1 and isinstance(seeds[0], tuple) and len(seeded) > 1:
                seeds = seeds[0]
            if len(seeds) != len(seeded):
                raise TypeError(
                    f"{name}: the pullback takes an adjoint for each floating result "
                    f"({', '.join(x.name for x in seeded)}), but got {len(seeds)}"
                )
            _, adapted = adapt(name, [self._definition.inputs[0], *seeded], [arrays[0], *seeds])
            return tuple(plan.backward(arrays, kept, adapted[1:]))

        return self._packed(results), pullback

    def check(self, /, *arguments: Any, dim: Dim = None, **named: Any) -> None:
        """Test the snippet against the reference, and the adjoint against finite differences.

        Indices are checked too, and ``mut`` arguments are left as they are.

        Raises
        ------
        AssertionError
            If they disagree. The message says where, and by how much.

        Examples
        --------
        >>> @cw.native("x() -> y()", "y = x * x;", "adj_x += x * adj_y;")
        ... def square(x):
        ...     return x * x
        >>> square.check(np.array([1.0, 3.0]))  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        AssertionError: square: adj_x disagrees with finite differences...
        """
        adapter, arrays = as_arrays(self._definition, in_order(self._definition, arguments, named))
        _check.check(self._definition, adapter, arrays, launch_shape(self.__name__, dim))

    def source(
        self, /, *arguments: Any, dim: Dim = None, checked: bool = False, **named: Any
    ) -> str:
        """Return the code that is generated for these arguments: each pass that has a snippet.

        Examples
        --------
        >>> @cw.native("x() -> y()", "y = x * x;")
        ... def square(x): ...
        >>> "using T = float;" in square.source(np.ones(3, np.float32))
        True
        """
        definition = self._definition
        adapter, arrays = as_arrays(definition, in_order(definition, arguments, named))
        specs = [adapter.specify(x) for x in arrays]
        problem = problem_for(definition, adapter, specs, arrays, launch_shape(self.__name__, dim))
        device = "cuda" if definition.why_missing("cpu", False) else device_of(specs)
        if (reason := definition.why_missing(device, False)) is not None:
            raise RuntimeError(f"{self.__name__}: {reason}")
        passes = {"forward": forward_pass(problem, device, flag("checked", checked))}
        if definition.why_missing(device, True) is None:
            forms = zip(definition.outputs, problem.outputs, strict=True)
            seeds: list[Form] = [form for x, form in forms if x.has_adjoint]
            passes["backward"] = backward_pass(problem, device, checked, seeds)
        return "\n".join(
            f"// The {name} pass on {device}.\n{BACKENDS[device].source(work)}"
            for name, work in passes.items()
        )

    def _plan(
        self, arguments: Sequence[Any], named: dict[str, Any], dim: Dim, checked: bool
    ) -> tuple[Plan, Sequence[Array]]:
        definition = self._definition
        if named or len(arguments) != len(definition.inputs):
            arguments = in_order(definition, arguments, named)
        adapter, arrays = as_arrays(definition, arguments)
        shape = None if dim is None else launch_shape(definition.name, dim)
        checked = checked is not False and flag("checked", checked)
        forced, explaining = current.get()
        key = (adapter, shape, checked, forced, *map(adapter.key, arrays))
        plan = self._plans.get(key)
        if plan is None or (
            plan.default_float and plan.default_float != adapter.default_dtypes(arrays[0])[0]
        ):
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            step = functools.partial(Forward, self, self._digest, shape, checked, forced)
            plan = Plan(definition, adapter, arrays, shape, checked, forced, step)
            self._plans[key] = plan
        if explaining:
            raise Explained(plan.explanation())
        return plan, arrays

    def _packed(self, results: Sequence[Array]) -> Any:
        if len(results) == 1:
            return results[0]
        return named_tuple(self._names, *results) if results else None

    def __repr__(self) -> str:
        return f"<native function {self.__name__}: {self._recipe[0]}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if another process can import it, and otherwise by value."""
        found: Any = sys.modules.get(self.__module__)
        for part in self.__qualname__.split("."):
            found = getattr(found, part, None)
        if found is self and self.__module__ != "__main__":
            return str(self.__qualname__)
        reference = self._definition.reference
        try:
            import cloudpickle as pickler  # Unlike pickle, it takes a function without a name.
        except ImportError:
            if found is self and reference is not None:
                return str(self.__qualname__)
            pickler = pickle
        return _unpickled, (self.__name__, pickler.dumps(reference), *self._recipe)


def _unpickled(name: str, reference: bytes, *recipe: Any) -> NativeFunction:
    return NativeFunction(name, pickle.loads(reference), *recipe)
