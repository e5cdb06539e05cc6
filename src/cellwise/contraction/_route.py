"""Choosing the backend for a contraction, and telling that choice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._explain import Explanation
from .._typing import Array
from ..frameworks._adapter import as_kernels_see, is_intercepted
from . import _portable
from ._contraction import Contraction
from ._cpu import CpuEngine, suits_blas
from ._cuda import CudaEngine
from ._engine import Engine
from ._setup import Epilogue, Setup

ENGINES: dict[str, Engine] = {"cpu": CpuEngine(), "cuda": CudaEngine()}


class Route(NamedTuple):
    setup: Setup
    backend: str
    reason: str
    engine: Engine | None
    copies: int
    suits_blas: bool = False
    """If the arrays turn out to be contiguous."""
    intercepted: bool = False


def choose(setup: Setup, forced: str | None) -> Route:
    def in_array_code(backend: str, reason: str, engine: Engine | None = None) -> Route:
        return Route(setup, backend, reason, engine, setup.operands)

    if is_intercepted(setup.specs):
        inner = choose(replace(setup, specs=tuple(as_kernels_see(setup.specs))), forced)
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


def _by_matmul(setup: Setup) -> str:
    pairs = ", ".join(f"{left} with {right}" for left, right in _portable.path(setup))
    return f"the library's matmul, on {pairs}" if pairs else ""


def explain_fused(
    route: Route,
    engine: Engine,
    contraction: Contraction,
    arrays: Sequence[Array],
    outs: Sequence[Array] | None,
) -> Explanation:
    if route.backend == "library":
        plan = _by_matmul(route.setup)
    else:
        plan = engine.describe(route.setup, contraction, arrays, outs)
    fused = "" if contraction.epilogue is None else f"epilogue, fused: {contraction.epilogue}"
    return _explanation(route, route.reason, plan, fused)


def explain_unfused(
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
