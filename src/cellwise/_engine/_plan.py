"""Plans, and the cache of them.

A `Plan` holds all that is slow to work out, and serves every batch size. Fitting it to the shapes
of a call gives a `Job`, which takes microseconds. Recent jobs are kept too, for repeated calls.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from .._model._explanation import Explanation
from .._model._shapes import LONGEST_SHORT_AXIS, OPEN, Resizer, Shapes
from .._model._typing import Arrays, Outcome, Shape
from ..backends import _array_code, _cpu
from ..backends._problem import Fit, Problem, Request, Runner
from ..backends.cuda import _backend as cuda
from ..frameworks import check_one_device, key_of, spec_of
from ..frameworks._adapter import Adapter
from ..frameworks._spec import placed_together
from ._dispatch import DEVICES, choose

# For each callee. A cache that is full is emptied, which unlike any finer rule needs no lock.
_MOST_ENTRIES = 512
_callees: "WeakSet[Callee]" = WeakSet()


class Callee(ABC):
    """What the engine can call: an operation, a contraction, or a pass of a native function.

    A call has `options`, on which its plan depends, and `values`, on which only its job does.
    Both are hashable. A callee holds its own plans, so that they go when it does.
    """

    function: str
    """The public name, for messages."""
    names: Sequence[str]
    """Of the array arguments, for messages."""

    @abstractmethod
    def plan_key(self, shapes: Sequence[Shape], values: Any) -> Hashable:
        """All that a plan depends on in the shapes: at least ranks, and which sizes are 0 or 1."""

    @abstractmethod
    def problem(self, request: Request) -> Problem:
        """Check a call, or raise an error that says what is wrong with it."""

    def check(self, options: Any, values: Any, adapter: Adapter, arrays: Arrays) -> Problem:
        specs = placed_together([spec_of(adapter, x) for x in arrays])
        check_one_device(self.function, self.names, specs)
        defaults = adapter.default_dtypes(arrays[0] if arrays else None)
        return self.problem(Request(options, values, adapter, specs, defaults))

    @functools.cached_property
    def plans(self) -> dict[Hashable, "Plan"]:
        _callees.add(self)
        return {}

    @functools.cached_property
    def jobs(self) -> dict[Hashable, "Job"]:
        return {}


@dataclass(slots=True)
class Job:
    """All that a call needs but its arrays."""

    plan: "Plan"
    shapes: Shapes
    runner: Runner
    memo: dict[Hashable, Any] = field(default_factory=dict)
    """What has been found out about the kinds of ``out``, and the epilogues, that it was given."""
    out_classes: set[type] = field(default_factory=set)


class Plan:
    """A problem, and the backend that has been prepared for it."""

    def __init__(self, problem: Problem, forced: str | None) -> None:
        self.problem, self.forced, self.pack = problem, forced, problem.pack
        self.backend, self.reason = choose(problem, forced)
        self.traced = any(spec.traced for spec in problem.specs)
        self.reports = problem.failure is not None and problem.raises and not self.traced
        """Whether to look for failed cells if the caller gives no ``on_error``."""
        self.converts = [i for i, spec in enumerate(problem.specs) if spec.is_number]
        """The places of the numbers of which the job needs arrays."""
        self.fit = problem.around(prepared := self._prepare(), self.backend, forced)
        plain = self.fit is prepared and self.backend == "cpu" and not problem.is_empty("cpu")
        self.may_leave_open = plain and problem.launch_finds_batch

    def _prepare(self) -> Fit:
        problem, backend = self.problem, self.backend
        if problem.is_empty(backend):
            return _array_code.prepare_empty(problem)
        if (through_framework := problem.as_primitive(backend, self.forced)) is not None:
            return through_framework
        if backend not in DEVICES:
            return problem.in_array_code(backend)
        if backend == "cuda":
            self.converts = [i for i in self.converts if not problem.takes_number(i)]
        fit = (_cpu if backend == "cpu" else cuda).prepare(problem)
        return _resolving(fit, problem) if any(x.needs_copy for x in problem.specs) else fit

    @functools.cached_property
    def _resizer(self) -> Resizer:
        problem, (inputs, results, batch) = self.problem, self.problem.shapes
        sized_by = problem.sized_by(inputs, problem.request.values)
        return Resizer(problem.labels, sized_by, [*results, batch])

    def shapes_for(self, inputs: Sequence[Shape], values: Any) -> Shapes | None:
        """None if the inputs' sizes do not agree with each other."""
        found = self._resizer(self.problem.sized_by(inputs, values))
        return None if found is None else Shapes(inputs, found[:-1], found[-1])

    def converted(self, arrays: Arrays) -> Arrays:
        scalar, places = self.problem.adapter.scalar, self.converts
        pairs = enumerate(arrays)
        return [scalar(x.rounded(), x.dtype, x.like) if i in places else x for i, x in pairs]

    def explanation(self, arrays: Arrays, outs: Arrays) -> Explanation:
        # LAPACK works on a copy, and array code makes temporaries of every input.
        copies = sum(spec.needs_copy or self.backend not in DEVICES for spec in self.problem.specs)
        plain = Explanation(self.backend, self.reason, copies)
        return self.problem.describe(plain, self.forced, arrays, outs)


def _resolving(fit: Fit, problem: Problem) -> Fit:
    """Hand the kernels a copy of each input whose memory does not hold its values as they are."""

    def resolving(run: Callable[..., Outcome]) -> Callable[..., Outcome]:
        def run_on_copies(arrays: Arrays, *rest: Any) -> Outcome:
            pairs = zip(arrays, problem.specs, strict=True)
            return run([problem.adapter.resolve(x) if s.needs_copy else x for x, s in pairs], *rest)

        return run_on_copies

    return lambda shapes, values: fit(shapes, values).wrapped(resolving)


def make_job(
    callee: Callee, key: tuple[Any, ...], adapter: Adapter, arrays: Arrays, exact: bool
) -> Job:
    """Fit a cached plan or a new one. The job is kept under `key`, which starts as below.

    Unless it must be `exact`, it may be one with an `OPEN` size, which fits without any work.
    """
    options, values, forced, _ = key
    open_key = options, values, forced, adapter.open_key(arrays)
    if not exact and (job := callee.jobs.get(open_key)) is not None:
        return job
    keys = [key_of(adapter, x) for x in arrays]
    inputs = [x[0] for x in keys]
    of_shapes = callee.plan_key(inputs, values)
    plan_key = options, forced, adapter, of_shapes, *[x[1:] for x in keys]
    plan = callee.plans.get(plan_key)
    if plan is None or (shapes := plan.shapes_for(inputs, values)) is None:
        plan = Plan(callee.check(options, values, adapter, arrays), forced)
        shapes = plan.problem.shapes
        keep(callee.plans, plan_key, plan)
    if not exact and open_key[-1] is not None and plan.may_leave_open:
        blank = [tuple(OPEN if n > LONGEST_SHORT_AXIS else n for n in x) for x in inputs]
        opened = plan.shapes_for(blank, values)
        if opened and callee.plan_key(blank, values) == of_shapes:  # Or the long size is a cell's.
            keep(callee.jobs, open_key, Job(plan, opened, plan.fit(opened, values)))
    job = Job(plan, shapes, plan.fit(shapes, values))
    keep(callee.jobs, key, job)
    return job


def keep(cache: dict[Hashable, Any], key: Hashable, entry: Any) -> None:
    if len(cache) >= _MOST_ENTRIES:
        cache.clear()
    cache[key] = entry


def forget_plans() -> None:
    """For tests that change what plans are made from."""
    for callee in list(_callees):
        callee.plans.clear()
        callee.jobs.clear()
