"""The path of every contraction: adapt, set up, trace, choose a backend, run."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from .._explain import Explained
from .._out import check_out
from .._problem import Form
from .._settings import current
from .._symbolic import Untraceable
from .._typing import Array
from ..frameworks import adapt
from . import _portable, _primitive
from ._contraction import Contraction
from ._engine import Engine
from ._route import Route, choose, explain_fused, explain_unfused
from ._setup import Epilogue, Function, Setup, arguments, make_setup
from ._types import dtype_name

_MOST_ROUTES = 1024


_routes: dict[Hashable, Route] = {}


def call(
    function: Function,
    options: Hashable,
    operands: tuple[Any, ...],
    aux: tuple[Any, ...] = (),
    epilogue: Epilogue | None = None,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Run a contraction on a public function's arguments."""
    if aux or epilogue is not None:
        aux, epilogue = _bind_scalars(function.name, aux, epilogue)
    count = len(operands)
    adapter, arrays = adapt(function.name, arguments(function, count, len(aux)), operands + aux)
    requested = None if dtype is None else dtype_name(function.name, dtype)
    forced, explaining = current.get()
    key = (
        function,
        options,
        count,
        requested,
        epilogue is None,
        forced,
        adapter,
        *map(adapter.key, arrays),
    )
    route = _routes.get(key)
    if route is None or (
        (known := route.setup.defaults) and known != adapter.default_dtypes(arrays[0])
    ):
        setup = make_setup(
            function, options, adapter, arrays, count, requested, epilogue is not None
        )
        if len(_routes) >= _MOST_ROUTES:
            _routes.clear()
        route = _routes[key] = choose(setup, forced)
    if route.suits_blas and out is None and all(x.flags.aligned and x.flags.forc for x in arrays):
        route = Route(route.setup, "library", "NumPy's BLAS is faster on this product", None, 0)
    setup, engine = route.setup, route.engine

    unfused = None
    if engine is not None:
        try:
            contraction = setup.contraction(epilogue)
            engine.check(setup, contraction)
        except Untraceable as error:
            unfused = str(error)
        else:
            return _run_fused(route, engine, contraction, arrays, out, explaining)
    if epilogue is None:
        _check_outs(setup, out, setup.contraction(None).results, False)
    if explaining:
        raise Explained(explain_unfused(route, arrays, epilogue, unfused))
    if route.intercepted:
        total = _primitive.total(setup, arrays[:count], forced)
    elif engine is None or route.backend == "library":
        total = _portable.total(setup, arrays[:count])
    else:
        (total,) = engine.run(setup, setup.sum, arrays[:count], None)
    return _deliver(setup, _portable.finish(setup, total, arrays[count:], epilogue), out)


def _bind_scalars(
    name: str, aux: tuple[Any, ...], epilogue: Any
) -> tuple[tuple[Any, ...], Epilogue]:
    """Check the epilogue, and hand it Python scalars among the aux as they are."""
    if epilogue is None:
        raise TypeError(f"{name}: aux is given but no epilogue, the function that would receive it")
    if not callable(epilogue):
        raise TypeError(
            f"{name}: epilogue must be a function or None, not {type(epilogue).__name__}"
        )
    is_scalar = [type(x) in (bool, int, float, complex) for x in aux]
    if not any(is_scalar):
        return aux, epilogue

    def bound(c: Array, *arrays: Array) -> Any:
        rest = iter(arrays)
        return epilogue(
            c, *(x if scalar else next(rest) for x, scalar in zip(aux, is_scalar, strict=True))
        )

    return tuple(x for x, scalar in zip(aux, is_scalar, strict=True) if not scalar), bound


def _run_fused(
    route: Route,
    engine: Engine,
    contraction: Contraction,
    arrays: Sequence[Array],
    out: Any,
    explaining: bool,
) -> Any:
    setup, expression = route.setup, contraction.epilogue
    several = expression is not None and expression.returns_tuple
    outs = None if out is None else _check_outs(setup, out, contraction.results, several)
    if explaining:
        raise Explained(explain_fused(route, engine, contraction, arrays, outs))
    if route.backend == "library":
        arrays = [_portable.total(setup, arrays[: setup.operands]), *arrays[setup.operands :]]
        if contraction == setup.sum and out is None:
            return arrays[0]
        specs = (setup.adapter.specify(arrays[0]), *setup.specs[setup.operands :])
        setup, contraction = replace(setup, specs=specs), contraction.after_sum()
    results = engine.run(setup, contraction, arrays, outs)
    return tuple(results) if several else results[0]


def _check_outs(setup: Setup, out: Any, dtypes: Sequence[str], several: bool) -> Sequence[Array]:
    if out is None:
        return ()
    if several and not (isinstance(out, tuple) and len(out) == len(dtypes)):
        given = f"a tuple of {len(out)}" if isinstance(out, tuple) else type(out).__name__
        raise TypeError(
            f"{setup.name}: the epilogue returns {len(dtypes)} arrays, so out must be a tuple of "
            f"as many, not {given}"
        )
    outs = out if several else (out,)
    for x, dtype in zip(outs, dtypes, strict=True):
        check_out(setup.name, x, Form(setup.shape, dtype), setup.adapter, setup.specs)
    return outs


def _deliver(setup: Setup, value: Any, out: Any) -> Any:
    if out is None:
        return value
    several = isinstance(value, tuple)
    results = value if several else (value,)
    outs = _check_outs(setup, out, [setup.adapter.specify(x).dtype for x in results], several)
    for target, result in zip(outs, results, strict=True):
        setup.adapter.assign(target, result)
    return out
