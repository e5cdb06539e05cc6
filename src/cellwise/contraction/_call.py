"""The path of every contraction: adapt, set up, trace, choose a backend, run."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._explain import Explained, Explanation
from .._out import check_out
from .._problem import Form
from .._settings import current
from .._symbolic import Untraceable
from .._typing import Array
from ..frameworks import adapt
from ..frameworks._adapter import as_kernels_see, is_intercepted
from . import _portable, _primitive
from ._contraction import Contraction
from ._cpu import CpuEngine, suits_blas
from ._cuda import CudaEngine
from ._engine import Engine
from ._setup import Epilogue, Function, Setup, arguments, make_setup
from ._types import dtype_name

ENGINES: dict[str, Engine] = {"cpu": CpuEngine(), "cuda": CudaEngine()}

_MOST_SETUPS = 1024


class Route(NamedTuple):
    setup: Setup
    backend: str
    reason: str
    engine: Engine | None
    copies: int
    suits_blas: bool = False
    """If the arrays turn out to be contiguous."""
    intercepted: bool = False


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
        if len(_routes) >= _MOST_SETUPS:
            _routes.clear()
        route = _routes[key] = _choose(setup, forced)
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
        raise Explained(_explain_unfused(route, arrays, epilogue, unfused))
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


def _choose(setup: Setup, forced: str | None) -> Route:
    def in_array_code(backend: str, reason: str, engine: Engine | None = None) -> Route:
        return Route(setup, backend, reason, engine, setup.operands)

    if is_intercepted(setup.specs):
        inner = _choose(replace(setup, specs=tuple(as_kernels_see(setup.specs))), forced)
        how = f"{setup.adapter.library} takes the sum as one step, and then the epilogue"
        return Route(setup, inner.backend, how, None, inner.copies, intercepted=True)
    chosen = "chosen with cw.backend"
    if forced in ("reference", "library"):
        return in_array_code(forced, chosen)
    name = forced or setup.specs[0].device_type
    engine = ENGINES.get(name)
    refusal = engine.refusal(setup) if engine else f"there are no kernels for a {name} device"
    if engine is None or refusal is not None:
        if forced is not None:
            raise RuntimeError(f"{setup.name}: the {forced} backend cannot serve: {refusal}")
        return in_array_code("reference", str(refusal))
    if forced is None and (reason := engine.prefers_library(setup)) is not None:
        return in_array_code("library", reason, engine)
    reason = chosen if forced else "compiled kernels read the arrays where they are"
    copies = sum(spec.needs_copy for spec in setup.specs)
    return Route(setup, name, reason, engine, copies, forced is None and suits_blas(setup))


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
        fused = "" if expression is None else f"epilogue, fused: {expression}"
        plan = (
            _by_matmul(setup)
            if route.backend == "library"
            else engine.describe(setup, contraction, arrays, outs)
        )
        raise Explained(_explanation(route, route.reason, plan, fused))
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


def _by_matmul(setup: Setup) -> str:
    pairs = ", ".join(f"{left} with {right}" for left, right in _portable.path(setup))
    return f"the library's matmul, on {pairs}" if pairs else ""


def _explain_unfused(
    route: Route, arrays: Sequence[Array], epilogue: Epilogue | None, why: str | None
) -> Explanation:
    setup, engine = route.setup, route.engine
    if engine is None or route.backend == "library":
        plan = _by_matmul(setup)
    else:
        plan = engine.describe(setup, setup.sum, arrays[: setup.operands], None)
    reason = (
        route.reason if why is None else f"{route.reason}; the epilogue is unfused, because {why}"
    )
    return _explanation(
        route, reason, plan, "" if epilogue is None else "epilogue: called on the whole sum"
    )


def _explanation(route: Route, reason: str, *lines: str) -> Explanation:
    setup = route.setup
    heading = f"{setup.name}: {setup.sum.labels}, result {setup.shape}, summed in {setup.sum.dtype}"
    return Explanation(
        route.backend, reason, route.copies, "\n".join(filter(None, (heading, *lines)))
    )
