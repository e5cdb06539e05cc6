"""A call of a contraction, and how each backend computes it."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from .._engine._call import call
from .._engine._dispatch import DEVICES
from .._engine._plan import Callee
from .._model._dtypes import FLOATING, ITEM_BYTES, check_supported
from .._model._errors import named_errors
from .._model._explanation import Explanation
from .._model._memory import dense_strides
from .._model._promotion import SumTypes, sum_types
from .._model._settings import changed
from .._model._shapes import (
    LONGEST_SHORT_AXIS,
    Labels,
    Shapes,
    broadcasts_to,
    hint,
    is_unknown,
    size_classes,
)
from .._model._typing import Array, Arrays, Outcome, Shape
from .._runtime._extension import core
from ..backends._problem import Fit, FitOnDevice, FitOnHost, Problem, Request, Runner
from ..frameworks._adapter import Adapter, HostLaunch
from ..frameworks._chunked import ChunkedAdapter
from ..frameworks._cuda import device_for
from ._contraction import Contraction
from ._cpu._blas import MatrixProduct, as_matrix_product
from ._portable import ByMatmul, in_wide_dtype
from ._schedules import Schedules
from ._subscripts import MAX_LABELS, MAX_OPERANDS, Subscripts, extents

_SHORT_OR_NONE = size_classes(LONGEST_SHORT_AXIS).get
_NUMBERED = tuple(f"operand {i}" for i in range(MAX_OPERANDS))


@dataclass(frozen=True, eq=False)
class Function(Callee):
    """How a public function's arguments make a contraction.

    The options of a call are the function's own and the name of the requested dtype. Or they are a
    `Contraction` without its constants, which are then the call's values.
    """

    function: str = ""
    label: Callable[[Any, tuple[int, ...]], Subscripts] = lambda subscripts, ranks: subscripts
    """Labels the operands' axes, given the function's own options and the operands' ranks."""
    names: tuple[str, ...] = _NUMBERED
    exact: bool = True
    """False if summed axes broadcast, as in einsum."""
    conjugate: bool = False
    has_epilogue: bool = False
    aux: int = 0
    """How many of the last arguments are for the epilogue."""
    reference: Callable[..., Array] | None = None
    """Its definition, if it has one of its own. That takes `xp`, the operands and any option."""

    def plan_key(self, shapes: Sequence[Shape], values: Any) -> Hashable:
        key: list[Any] = []
        for shape in shapes:
            key += map(_SHORT_OR_NONE, shape)
            key.append("")  # It marks the end of a shape.
        return tuple(key)

    def problem(self, request: Request) -> "ContractionProblem":
        with named_errors(self.function):
            return ContractionProblem(self, request)


class ContractionProblem(Problem):
    kernel_reason = "compiled kernels read the arrays where they are"
    launch_finds_batch = True
    types: SumTypes
    """Not set if the call has stated its `Contraction`."""

    def __init__(self, callee: Function, request: Request) -> None:
        super().__init__(callee.function, request)
        options, _, adapter, specs, self.defaults = request
        self.callee, self.operands = callee, len(specs) - callee.aux
        for name, (shape, dtype, *_) in zip(callee.names, specs, strict=False):
            check_supported(name, dtype)
            if any(map(is_unknown, shape)) and not isinstance(adapter, ChunkedAdapter):
                raise ValueError(f"{name} has the shape {shape}; all its sizes must be known")
        shapes, stated = [spec.shape for spec in specs], isinstance(options, Contraction)
        own = shapes[: self.operands]
        labels = options.labels if stated else callee.label(options[0], tuple(map(len, own)))
        sizes = extents(labels, own, callee.names[: len(own)], exact=callee.exact)
        if len(sizes) > MAX_LABELS:
            raise ValueError(
                f"the operands have {len(sizes)} distinct axes; the limit is {MAX_LABELS}"
            )
        self.axes, shape = len(sizes), tuple(sizes[label] for label in labels.output)
        for i in range(len(own), len(specs)):
            check_broadcast(callee.names[i], shapes[i], shape)

        self.contraction: Contraction = options if stated else self._plain(labels, options[1])
        self._definition: Callable[..., Array] | None = None
        if not stated and (reference := callee.reference) is not None:
            option = () if options[0] is None else (options[0],)
            self._definition = lambda xp, operands: reference(xp, *operands, *option)
        epilogue, self.dtypes = self.contraction.epilogue, self.contraction.results
        self.shapes = Shapes(shapes, [shape] * len(self.dtypes), shape)
        if epilogue is not None and epilogue.returns_tuple:
            self.pack = lambda *results: results

    def _plain(self, labels: Subscripts, requested: str | None) -> Contraction:
        """The contraction up to any epilogue, for which it keeps the sum wide."""
        adapter, device, dtypes = self.adapter, self.specs[0].device, [x.dtype for x in self.specs]
        if requested is not None and (lack := adapter.why_lacking(requested, device)) is not None:
            raise TypeError(f"dtype is {requested}, which {lack}")
        self.types = sum_types(
            dtypes[: self.operands],
            dtypes[self.operands :],
            requested,
            adapter.result_type,
            lambda dtype: adapter.why_lacking(dtype, device) is None,
        )
        wide, conjugate = self.types.arguments[0], self.callee.conjugate and "complex" in dtypes[0]
        result = wide if self.callee.has_epilogue else self.types.result(wide)
        return Contraction(labels, wide, (result,), None, conjugate)

    @property
    def labels(self) -> Labels:
        own = self.contraction.labels
        return Labels(own.terms_of(self.shapes.inputs), (own.output,) * (len(self.dtypes) + 1))

    def why_not(self, backend: str) -> str | None:
        return None

    def _schedules(self, device: str, **options: bool) -> Schedules[Any]:
        package = import_module(f"._{device}._schedule", __package__)
        shapes = [*self.shapes.inputs, *self.shapes.results]
        dtypes = [*(spec.dtype for spec in self.specs), *self.dtypes]
        return Schedules(
            self.contraction, shapes, dtypes, functools.partial(package.Schedule, **options)
        )

    def on_host(self) -> FitOnHost:
        from ._cpu._compiled import LEAST_ELEMENTS

        finder = functools.cache(lambda large: self._schedules("cpu", compiling=large).find)
        both = core.Dtypes([spec.dtype for spec in self.specs], self.dtypes)
        has_epilogue = self.contraction.epilogue is not None

        def fit(shapes: Shapes, constants: bytes | None) -> HostLaunch:
            find = finder(has_epilogue and math.prod(shapes.batch) >= LEAST_ELEMENTS)
            return core.Contraction(both, find, constants or b"").run

        return fit

    def _strides(self, device: str, arrays: Arrays, shapes: Shapes) -> tuple[Shape, ...]:
        """The strides of the inputs and any given results. The other results will be dense."""
        dtypes, side = [*(x.dtype for x in self.specs), *self.dtypes], device_for(self.adapter)
        given = (
            side.strides(x, dtype) if side and device == "cuda" else self.adapter.region(x).strides
            for x, dtype in zip(arrays, dtypes, strict=False)
        )
        return *given, *(dense_strides(shapes.batch, ITEM_BYTES[t]) for t in dtypes[len(arrays) :])

    def on_device(self) -> FitOnDevice:
        from ._cuda._schedule import StepsEnqueuer

        schedules = self._schedules("cuda")

        def fit(shapes: Shapes, constants: bytes | None) -> Callable[..., StepsEnqueuer]:
            def enqueuer(arrays: Arrays, report: bool) -> StepsEnqueuer:
                found = schedules.find(shapes.inputs, self._strides("cuda", arrays, shapes), 0)
                return StepsEnqueuer(*found, constants or b"")

            return enqueuer

        return fit

    def _converting(self, total: Callable[[Adapter, Arrays], Array]) -> Runner:
        adapter, dtype = self.adapter, self.adapter.dtype(self.dtypes[0])

        def run(arrays: Arrays, report: bool) -> Outcome:
            wide = adapter.with_enough_stack(lambda: total(adapter, arrays))
            with np.errstate(all="ignore"), adapter.placed(wide):
                wide = np.asarray(wide) if isinstance(wide, np.generic) else wide
                return [adapter.xp.astype(wide, dtype, copy=False)], None

        return Runner(run)

    def in_array_code(self, backend: str) -> Fit:
        if backend == "reference" and self._definition is not None:
            total = functools.partial(in_wide_dtype, self.contraction.dtype, self._definition)
            return lambda shapes, _: self._converting(total)
        return lambda shapes, _: self._converting(ByMatmul(self.contraction, shapes.inputs).total)

    def as_primitive(self, backend: str, forced: str | None) -> Fit | None:
        if not self.intercepted:
            return None
        from ._primitive import total  # It makes calls of contractions, and so imports this module.

        runner = self._converting(functools.partial(total, self.contraction, forced))
        return lambda shapes, values: runner

    def around(self, fit: Fit, backend: str, forced: str | None) -> Fit:
        """Large products go to the library's ``matmul``."""
        if not self._may_hand_over(backend, forced):
            return fit
        if backend == "cpu":
            product = self._matrix_product
            if product is None:
                return fit
            return lambda shapes, constants: product.before(fit(shapes, constants), shapes)

        def fit_or_hand_over(shapes: Shapes, constants: bytes | None) -> Runner:
            own, order = fit(shapes, constants), ByMatmul(self.contraction, shapes.inputs)
            if _why_cublas_is_faster(order) is None:
                return own
            run = functools.partial(self._finish_on_cuda, order, constants)
            return Runner(run, run)

        return fit_or_hand_over

    def _may_hand_over(self, backend: str, forced: str | None) -> bool:
        """Whether the library's ``matmul`` could serve. BLAS has no product of wide integers."""
        is_free = not forced and not self.intercepted
        return is_free and backend in DEVICES and self.contraction.dtype in FLOATING

    @property
    def _matrix_product(self) -> MatrixProduct | None:
        """On the CPU only a plain product of matrices is handed over."""
        labels, dtype, results, epilogue, conjugate = self.contraction
        if conjugate or any(spec.needs_copy for spec in self.specs):
            return None
        if epilogue is not None or {dtype} != {*results, *(spec.dtype for spec in self.specs)}:
            return None
        return as_matrix_product(self.adapter, dtype, labels, self.shapes.inputs)

    def _finish_on_cuda(
        self, order: ByMatmul, values: Any, arrays: Arrays, report: bool, outs: Arrays = ()
    ) -> Outcome:
        """Have the library compute the sum, and one kernel the epilogue and the conversion."""
        total = order.total(self.adapter, arrays[: self.operands])
        rest = self.contraction.after_sum()
        if rest.epilogue is None and rest.results == (rest.dtype,) and not outs:
            return [total], None
        out = None if not outs else tuple(outs) if self.pack else outs[0]
        with changed(backend="cuda"):
            value = call(self.callee, [total, *arrays[self.operands :]], rest, None, out, values)
        return value if self.pack else [value], None

    def describe(
        self, plain: Explanation, forced: str | None, arrays: Arrays, outs: Arrays
    ) -> Explanation:
        contraction, backend = self.contraction, plain.backend
        order = ByMatmul(contraction, self.shapes.inputs)
        if self._may_hand_over(backend, forced):
            if backend == "cuda" and (why := _why_cublas_is_faster(order)):
                plain = Explanation("library", why, self.operands)
            elif backend == "cpu" and (product := self._matrix_product):
                why = product.why_faster(arrays, outs)
                plain = plain if why is None else Explanation("library", why, 0)
        how = str(order)
        if self.intercepted:
            reason = f"{self.adapter.library} takes the sum as one operation, and then the epilogue"
            plain = replace(plain, reason=reason)
        elif plain.backend in DEVICES:
            pairs = zip(arrays, self.specs, strict=True)
            read = [self.adapter.resolve(x) if spec.needs_copy else x for x, spec in pairs]
            strides = self._strides(backend, [*read, *outs], self.shapes)
            width = core.vector_bytes() if backend == "cpu" else 0
            schedule, scale = self._schedules(backend).find(self.shapes.inputs, strides, width)
            how = schedule.steps.describe(schedule.ways, scale.real)
        heading = f"{self.name}: {contraction.labels}, result {self.shapes.batch}, "
        heading += f"summed in {contraction.dtype}"
        return replace(plain, details="\n".join(filter(None, (heading, how))))


def _why_cublas_is_faster(order: ByMatmul) -> str | None:
    for g, m, n, k in order.products():
        if min(m, n, k) >= 32 and g * m * n * k >= 1 << 24:
            return "the product is large, and only the library uses the matrix units"
        if g * m * n <= 256 and k >= 1 << 18:
            return "the sum is long, and only the library spreads it over the device"
    return None


def check_broadcast(name: str, own: Shape, shape: Shape) -> None:
    if not broadcasts_to(own, shape):
        raise ValueError(
            f"{name} has the shape {own}, which does not broadcast to the result's, {shape}; "
            "counting from the right, each of its sizes must be the result's or 1"
            + hint(own, shape)
        )
