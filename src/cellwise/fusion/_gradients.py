"""`cw.grad`, `cw.jacobian` and `cw.hessian`."""

import inspect
from contextlib import nullcontext
from typing import Any

from .._engine._call import call
from .._model._dtypes import COMPLEX, FLOATING
from .._model._settings import changed
from ..snippets._native import NativeFunction
from ._derivatives._transforms import Jacobian
from ._fused import BoundFunction, FusedFunction
from ._products import place_of, traced_for
from ._specialised import Specialised
from ._structure import Container
from ._tracer._state import active

Differentiable = FusedFunction | BoundFunction | NativeFunction


def grad(function: Differentiable, wrt: str, *, of: str | int | None = None) -> Any:
    """Make the gradient of a scalar result in one input, for each cell.

    Parameters
    ----------
    function : FusedFunction
        Or a native function that has a reference.
    wrt : str
        The name of the input. It must not be passed whole.
    of : str or int, optional
        The name or the number of the result. By default it is the first.

    Returns
    -------
    FusedFunction
        It takes the same arguments. A cell of its result has the shape of a cell of `wrt`.

    Examples
    --------
    >>> length = cw.fuse("v(2)")(lambda v: np.linalg.norm(v, axis=-1))
    >>> cw.grad(length, "v")(np.array([[3.0, 4.0], [0.0, 2.0]]))
    array([[0.6, 0.8],
           [0. , 1. ]])
    """
    return _made("grad", function, wrt, of)


def jacobian(function: Differentiable, wrt: str, *, of: str | int | None = None) -> Any:
    """Make the Jacobian of a result in one input, for each cell.

    The arguments are those of `grad`. A cell of the result has the axes of `of`, and then those of
    `wrt`. Both must be real.

    Examples
    --------
    >>> polar = cw.fuse("p(2)")(lambda p: p[..., :1] * np.cos(p[..., 1:] - [0, np.pi / 2]))
    >>> cw.jacobian(polar, "p")(np.array([2.0, 0.0])).round(6) + 0
    array([[1., 0.],
           [0., 2.]])
    """
    return _made("jacobian", function, wrt, of)


def hessian(function: Differentiable, wrt: str, *, of: str | int | None = None) -> Any:
    """Make the Hessian of a scalar result in one real input, for each cell.

    The arguments are those of `grad`. A cell of the result has the axes of `wrt` twice, and is
    exactly symmetric.

    Examples
    --------
    >>> energy = cw.fuse("a(2,2)")(lambda a: np.log(np.linalg.eigvalsh(a)).sum(-1))
    >>> float(cw.hessian(energy, "a")(np.eye(2))[0, 1].sum().round(4))
    -1.0
    """
    return _made("hessian", function, wrt, of)


def _made(kind: str, function: Any, wrt: str, of: str | int | None) -> Any:
    if isinstance(function, BoundFunction):
        return BoundFunction(_made(kind, function.__func__, wrt, of), function.__self__)
    fused = function._fused() if isinstance(function, NativeFunction) else function
    if not isinstance(fused, FusedFunction):
        raise TypeError(
            f"cw.{kind} takes a function that cw.fuse has made, not {function!r}; give it a "
            'signature, as in cw.fuse("x(3)")(function)'
        )
    derivative = _Derivative(kind, fused, wrt, of)
    return FusedFunction(derivative.__name__, derivative, fused._text.partition("->")[0].strip())


class _Derivative:
    """The plain function of a derivative. On arrays it runs that graph step by step."""

    __cellwise_watched__ = ("_fused",)

    def __init__(self, kind: str, fused: FusedFunction, wrt: str, of: str | int | None) -> None:
        self._kind, self._fused, self._wrt = kind, fused, place_of(fused, wrt)
        self.__name__ = f"{kind}({fused.__name__}, {wrt})"
        self.__doc__ = f"The {kind} of {fused.__name__} in {wrt}, for each cell."
        inputs, outputs = fused._signature
        if inputs[self._wrt].whole:
            raise ValueError(
                f"cw.{kind}: {wrt} is passed whole, so it has no derivative for each cell; use "
                f"{fused.__name__}.vjp, or pass each cell its own part"
            )
        if isinstance(of, bool) or not isinstance(of, str | int | None):
            raise TypeError(f"cw.{kind}: of must be the name or the number of a result, not {of!r}")
        self._of = 0 if of is None else of
        if outputs:
            self._of = self._result([x.name for x in outputs])
            self._check_scalar(outputs[self._of].axes)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._fused.reference)

    def _result(self, names: list[Any]) -> int:
        if isinstance(self._of, str) and self._of in names:
            return names.index(self._of)
        if isinstance(self._of, int) and -len(names) <= self._of < len(names):
            return self._of % len(names)
        known = [name or i for i, name in enumerate(names)]
        raise ValueError(
            f"cw.{self._kind}: {self._of!r} is no result of {self._fused.__name__}: {known}"
        )

    def _check_scalar(self, cell: tuple[Any, ...]) -> None:
        if cell and self._kind != "jacobian":
            raise ValueError(
                f"cw.{self._kind} needs a result that is a scalar, but that of "
                f"{self._fused.__name__} has cells of shape {cell}; sum it, or use cw.jacobian"
            )

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        found, operands = traced_for(
            self._fused, *self._fused._parameters.sort(args, named), [self._wrt]
        )
        graph, of = found.operation.graph, self._result(_result_names(found))
        self._check_scalar(graph.results[of].shape)
        given, made = graph.inputs[self._wrt].dtype, graph.results[of].dtype
        if made not in FLOATING or made in COMPLEX or (given in COMPLEX and self._kind != "grad"):
            raise TypeError(
                f"cw.{self._kind} cannot take a {made} result in a {given} input; use real and "
                "imaginary parts, or .vjp and .jvp"
            )
        operation = found.operation.derived(Jacobian(self._wrt, of))
        if self._kind == "hessian":
            operation = operation.derived(Jacobian(self._wrt, 0, symmetric=True))
        with nullcontext() if active.get(None) else changed(backend="reference"):
            return call(operation, operands)


def _result_names(found: Specialised) -> list[Any]:
    structure, count = found.structure, len(found.operation.graph.outputs)
    names: tuple[Any, ...] = ()
    if isinstance(structure, Container):
        names = structure.keys or getattr(structure.kind, "_fields", ())
    return [*names] if len(names) == count else [""] * count
