"""The path of every call: adapt the arguments, find the job, run it, and report failed cells."""

from collections.abc import Sequence
from typing import Any

from .._model._settings import current
from .._model._typing import Arrays, OnError
from ..frameworks import identified, identify, numpy_key
from ..frameworks._numpy import ADAPTER as NUMPY
from ._explain import Explained
from ._out import assigned, check_outs
from ._plan import Callee, Job, Plan, make_job
from ._report import failure, must_raise


def call(
    callee: Callee,
    arguments: Sequence[Any],
    options: Any = (),
    on_error: OnError = None,
    out: Any = None,
    values: Any = None,
) -> Any:
    """Make a call on a public function's arguments. `Callee` describes `options` and `values`."""
    adapter, arrays, kinds = NUMPY, arguments, numpy_key(arguments)
    if kinds is None:
        adapter, arrays, kinds = identify(callee.function, callee.names, arguments)
        if adapter.records:
            return adapter.record(callee, arrays, options, on_error, out)
    settings = current.get()
    key, failures = (options, values, settings.backend, kinds), settings.failures
    job = callee.jobs.get(key) or make_job(callee, key, adapter, arrays, out is not None)

    plan = job.plan
    if plan.converts:
        arrays = plan.converted(arrays)
    report = plan.reports
    if on_error is not None or failures is not None:
        asked = "nan" if failures == () or plan.traced else "raise"
        asked = asked if on_error is None else on_error
        report = must_raise(callee.function, asked, plan.traced) and bool(plan.problem.failure)
    outs, direct = ((), False) if out is None else check_outs(job, arrays, out)
    if settings.explaining:
        exact = Plan(callee.check(options, values, adapter, arrays), plan.forced)
        raise Explained(exact.explanation(arrays, outs if direct else ()))

    if out is None:
        results, failed = job.runner.run(arrays, report)
    elif direct and job.runner.run_into:
        results, failed = job.runner.run_into(arrays, report, outs)
    else:
        results, failed = job.runner.run(arrays, report)
        results = assigned(adapter, outs, results)
    result = results[0] if plan.pack is None else plan.pack(*results)
    if failed is None:
        return result
    if on_error is None and isinstance(failures, list):
        failures.append(failed)
        return result
    problem = plan.problem
    raise failure(callee.function, str(problem.failure), adapter, failed, result, problem.error)


def job_for(
    callee: Callee, arguments: Sequence[Any], options: Any = (), values: Any = None
) -> tuple[Job, Arrays]:
    """The job that `call` would run, and the arguments as arrays, for a `call` made at once."""
    adapter, arrays, kinds = identify(callee.function, callee.names, arguments)
    key = options, values, current.get().backend, kinds
    job = callee.jobs.get(key) or make_job(callee, key, adapter, arrays, True)
    return job, identified(adapter, arrays, kinds)
