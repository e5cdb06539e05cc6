"""The decorator, and the function that it makes."""

import functools
import hashlib
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from .._engine._call import call, job_for
from .._model._options import flag
from .._model._pickling import reduced
from .._model._settings import changed, current
from .._model._shapes import Shapes
from .._model._typing import Array, Arrays, OnError, Shape
from ..frameworks import adapt
from ..frameworks._adapter import Adapter
from ..frameworks._opaque import FUNCTIONS, in_dynamo
from ..frameworks._subclasses import all_plain, on_plain
from . import _cpu_source, _cuda, _fusing
from ._arguments import as_arrays, in_order
from ._binding import input_adjoints, launch_shape
from ._definition import Code, Text, define
from ._mutable import snapshot
from ._passes import backward_program
from ._primitive import Forward
from ._problem import Pass, PassProblem
from ._reference import check_arity, reference_of
from ._subclasses import vjp_on_any

if TYPE_CHECKING:
    from ..fusion._fused import FusedFunction

Dim = int | Shape | None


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
        A decorator. What it returns is called with arrays, and has `vjp`, `jvp`, `check` and
        `source`.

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
    ``checked=True`` to turn an index out of range into an IndexError. Unless an input has the
    name, it also takes ``out=``, and ``on_error="raise"`` to raise `cellwise.LinAlgError` for the
    cells in which a factorisation fails.
    """

    __cellwise_watched__ = ("_definition.reference",)

    def __init__(self, name: str, reference: Callable[..., Any] | None, *recipe: Any) -> None:
        signature, *texts, uses, header, block_dim = self._recipe = recipe
        used = tuple(dict.fromkeys(function._definition for function in uses))
        fields = dict(zip(Code._fields, texts, strict=True))
        self._definition = define(name, signature, fields, used, header, block_dim, reference)
        self.__name__: str = name
        self.__qualname__: str = name
        self._forward = Pass(self, None)
        self._fused_reference: FusedFunction | None = None
        self._backward = {kept: Pass(self, kept) for kept in (0, len(self._definition.outputs))}
        # The same in every process, for the caches of the frameworks' compilers.
        described = (name, signature, *texts, header, block_dim, [used._digest for used in uses])
        self._digest: str = hashlib.sha256(repr(described).encode()).hexdigest()
        self._graph_name = f"native {id(self)}"
        FUNCTIONS[self._graph_name] = self
        # A node of a graph is pure, so only a reference can write in one.
        self._breaks_graph = self._definition.mutates and reference is None

    def __call__(
        self, /, *arguments: Any, dim: Dim = None, checked: bool = False, **named: Any
    ) -> Any:
        if in_dynamo():
            from ..frameworks._torch_dynamo import graph_node, outside_graph

            if self._breaks_graph:
                return outside_graph(self, *arguments, dim=dim, checked=checked, **named)
            return graph_node(self._graph_name, *arguments, dim=dim, checked=checked, **named)
        on_error = out = None
        values: Sequence[Any] = arguments
        if named:
            on_error, out = self._option(named, "on_error"), self._option(named, "out")
            values = (*arguments, *named.values(), *(out if type(out) is tuple else (out,)))
        if not all_plain(values):
            run = functools.partial(self._run_on_plain, dim, checked, on_error)
            values = in_order(self._definition, arguments, named)
            return on_plain(self.__name__, self._definition.names, values, run, out)
        adapter, arrays = self._adapted(arguments, named, True)
        if adapter.records:
            self._check_traceable(arrays, dim)
            return self._fused()(*arrays, on_error=on_error or "nan", out=out)
        return self._run(arrays, dim, checked, on_error, out)

    def _run_on_plain(
        self, dim: Dim, checked: bool, on_error: OnError, plain: Any, out: Any
    ) -> Any:
        return self._run(self._arrays(plain, {}), dim, checked, on_error, out)

    @vjp_on_any
    def vjp(
        self, /, *arguments: Any, dim: Dim = None, checked: bool = False, **named: Any
    ) -> tuple[Any, Callable[..., tuple[Array, ...]]]:
        """Call the function, and return its result and its pullback.

        The pullback takes an adjoint for each floating result, and returns a tuple with one for
        each floating input that is not ``mut``. It keeps copies of the inputs and results that it
        needs, so they may be overwritten. It reads ``mut`` arguments as they are by then.

        Unless an input has the name, ``wrt=`` lists the inputs whose adjoints the pullback is to
        return, and ``on_error=`` is as in a call.

        Examples
        --------
        >>> @cw.native("x() -> y()", "y = x * x;", "adj_x += 2 * x * adj_y;")
        ... def square(x): ...
        >>> y, pullback = square.vjp(np.array([1.0, 3.0]))
        >>> pullback(np.ones(2))
        (array([2., 6.]),)
        """
        definition, name = self._definition, self.__name__
        on_error, chosen = self._option(named, "on_error"), self._chosen(self._option(named, "wrt"))
        adapter, given = self._adapted(arguments, named)
        if adapter.records:
            wrt = [definition.differentiable[i] for i in chosen]
            self._check_traceable(given, dim)
            return _fusing.vjp(self, adapter, given, wrt, on_error)
        problem = self._differentiable(given, dim, checked)
        adapter, seeded = problem.adapter, definition.seeded
        arrays = [
            array if x.mutable else snapshot(adapter, array, spec)
            for x, array, spec in zip(definition.inputs, given, problem.specs, strict=True)
        ]
        result = self._run(arrays, dim, checked, on_error)
        results = self._unpacked(result) if definition.is_given_results else ()
        kept = [snapshot(adapter, x, adapter.specify(x)) for x in results]
        forced = current.get().backend

        def pullback(*seeds: Any) -> tuple[Array, ...]:
            if len(seeds) != len(seeded):
                raise TypeError(
                    f"{name}: the pullback takes an adjoint for each floating result "
                    f"({', '.join(x.name for x in seeded)}), but got {len(seeds)}"
                )
            names = [definition.names[0], *(x.name for x in seeded)]
            _, (_, *adapted) = adapt(name, names, [arrays[0], *seeds])
            with changed(backend=forced):
                adjoints = self._pull_back(arrays, kept, adapted, dim, checked)
            return tuple(adjoints[i] for i in chosen)

        return result, pullback

    def jvp(
        self, /, primals: Sequence[Any], tangents: Sequence[Any], *, on_error: OnError = None
    ) -> tuple[Any, Any]:
        """Return the result, and its change along the tangents. Both come from the reference.

        Parameters
        ----------
        primals : tuple of arrays
            The inputs.
        tangents : tuple of arrays or None
            A change for each input, or None for one that is held fixed.
        on_error : {"raise", "nan"}, optional
            As in a call.

        Examples
        --------
        >>> @cw.native("x() -> y()", "y = x * x;")
        ... def square(x):
        ...     return x * x
        >>> square.jvp((np.array([1.0, 3.0]),), (np.ones(2),))
        (array([1., 9.]), array([2., 6.]))
        """
        return self._fused().jvp(primals, tangents, on_error=on_error or "nan")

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
        from ._check import check

        check(self, self._arrays(arguments, named), launch_shape(self.__name__, dim))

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
        definition, arrays = self._definition, self._arrays(arguments, named)
        problem = self._problem(arrays, launch_shape(self.__name__, dim), flag("checked", checked))
        device = "cuda" if definition.why_missing("cpu", False) else problem.device
        if (reason := definition.why_missing(device, False)) is not None:
            raise RuntimeError(f"{self.__name__}: {reason}")
        binding, (inputs, results, batch) = problem.binding, problem.shapes
        passes = {"forward": (problem.program(device), problem.shapes)}
        if definition.why_missing(device, True) is None:
            seeds = [form for x, form in binding.operands[len(inputs) :] if x.has_adjoint]
            dtypes = [x.dtype for x in seeds]
            program = backward_program(definition, binding, device, checked, dtypes)
            given = [*inputs, *results[: len(results) * definition.is_given_results]]
            adjoints = [x.shape for x in input_adjoints(binding)]
            passes["backward"] = program, Shapes(given + [x.shape for x in seeds], adjoints, batch)
        return "\n".join(
            f"// The {name} pass on {device}.\n"
            + (_cuda.source(program, shapes) if device == "cuda" else _cpu_source.source(program))
            for name, (program, shapes) in passes.items()
        )

    def _option(self, named: dict[str, Any], name: str) -> Any:
        """Take a keyword out of `named`, unless it names an input."""
        return None if name in self._definition.names else named.pop(name, None)

    def _chosen(self, wrt: Any) -> Sequence[int]:
        """The places of these inputs among those that have adjoints."""
        floating = [x.name for x in self._definition.inputs if x.has_adjoint]
        names = floating if wrt is None else wrt if isinstance(wrt, tuple | list) else [wrt]
        if not all(isinstance(name, str) and name in floating for name in names):
            raise ValueError(f"{self.__name__}: wrt must name some of {floating}, not {wrt!r}")
        return [*map(floating.index, names)]

    def _adapted(
        self, arguments: Sequence[Any], named: dict[str, Any], to_call: bool = False
    ) -> tuple[Adapter, Arrays]:
        if named or len(arguments) != len(self._definition.inputs):
            arguments = in_order(self._definition, arguments, named)
        return as_arrays(self._definition, arguments, to_call)

    def _arrays(self, arguments: Sequence[Any], named: dict[str, Any]) -> Arrays:
        """The arguments as arrays, for a method that needs the snippet and so cannot be traced."""
        adapter, arrays = self._adapted(arguments, named)
        if adapter.records:
            raise arrays[0].recorder.refuse(f"it needs the snippet of {self.__name__}")
        return arrays

    def _fused(self) -> "FusedFunction":
        """The reference as a fused function, with this one's dtypes. Raises RuntimeError."""
        if self._fused_reference is None:
            self._fused_reference = _fusing.fuse_reference(self)
        return self._fused_reference

    def _check_traceable(self, arrays: Arrays, dim: Dim) -> None:
        """A fused function cannot see into a snippet, so it traces the reference."""
        reason = _fusing.why_not_fused(self._definition)
        if reason is None and dim is not None:
            reason = "a cell cannot state dim, the size of the batch"
        if reason is not None:
            raise arrays[0].recorder.refuse(
                f"it calls the native function {self.__name__}, whose reference would be traced, "
                f"but {reason}"
            )

    def _run(
        self, arrays: Arrays, dim: Dim, checked: bool, on_error: OnError, out: Any = None
    ) -> Any:
        shape = None if dim is None else launch_shape(self.__name__, dim)
        checked = checked is not False and flag("checked", checked)
        if on_error != "nan":
            return call(self._forward, arrays, checked, on_error, out, shape)
        with changed(failures=()):  # For the calls that a reference makes.
            return call(self._forward, arrays, checked, on_error, out, shape)

    def _unpacked(self, result: Any) -> Arrays:
        return (result,) if len(self._definition.outputs) == 1 else result or ()

    def _problem(self, arrays: Arrays, dim: Shape | None, checked: bool) -> PassProblem:
        """The checked call, whether or not any backend could run it."""
        adapter, arrays = adapt(self.__name__, self._definition.names, arrays)
        return cast(PassProblem, self._forward.check(checked, dim, adapter, arrays))

    def _differentiable(self, arrays: Arrays, dim: Dim, checked: bool) -> PassProblem:
        """The forward pass of a call. Raises now if the backward pass could not run."""
        shape, checked = launch_shape(self.__name__, dim), flag("checked", checked)
        plan = job_for(self._forward, arrays, checked, shape)[0].plan
        assert isinstance(plan.problem, PassProblem)
        plan.problem.check_differentiable(plan.forced)
        return plan.problem

    def _pull_back(
        self, inputs: Arrays, kept: Arrays, seeds: Arrays, dim: Dim, checked: bool
    ) -> Arrays:
        callee, shape = self._backward[len(kept)], launch_shape(self.__name__, dim)
        adjoints: Arrays = call(callee, [*inputs, *kept, *seeds], bool(checked), values=shape)
        return adjoints

    def _primitive(
        self, dim: Shape | None, checked: bool, forced: str | None, default_float: str
    ) -> Forward:
        return Forward(self, self._digest, dim, checked, forced, default_float)

    def __repr__(self) -> str:
        return f"<native function {self.__name__}: {self._recipe[0]}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        return reduced(self, self._definition.reference, _unpickled, self._recipe)


def _unpickled(name: str, reference: bytes, *recipe: Any) -> NativeFunction:
    return NativeFunction(name, pickle.loads(reference), *recipe)
