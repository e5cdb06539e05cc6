"""The ``out`` argument: checking it, and getting the results into it."""

from collections.abc import Sequence
from typing import Any

from .._model._memory import safe_to_write
from .._model._settings import current
from .._model._shapes import Form
from .._model._typing import Array, Arrays, Outcome
from ..frameworks import adapter_for
from ..frameworks._adapter import Adapter, Spec
from ._plan import Job


def check_outs(job: Job, out: Any) -> Arrays:
    """Return `out` as an array for each result, or raise."""
    problem = job.plan.problem
    forms = [*map(Form, job.shapes.results, problem.dtypes)]
    wanted = forms if problem.pack else forms[0]
    return _checked(problem.name, out, wanted, problem.adapter, problem.specs)


def writes_directly(job: Job, arrays: Arrays, outs: Arrays) -> bool:
    """Whether the runner can write `outs` itself while it reads the arrays."""
    problem, specs = job.plan.problem, map(job.plan.problem.adapter.specify, outs)
    if job.runner.run_into is None or any(x.obstacle is not None or x.needs_copy for x in specs):
        return False
    if all(problem.adapter.is_apart(x, (*arrays, *outs[:i])) for i, x in enumerate(outs)):
        return True
    in_place = problem.in_place(job.plan.backend, job.shapes)
    regions = [*map(problem.adapter.region, (*arrays, *outs))]
    places = range(len(arrays), len(regions))
    return all(safe_to_write(regions[i], regions[:i], in_place=in_place) for i in places)


def run_into(job: Job, arrays: Arrays, report: bool, outs: Arrays) -> Outcome:
    if job.runner.run_into and writes_directly(job, arrays, outs):
        return job.runner.run_into(arrays, report, outs)
    results, failed = job.runner.run(arrays, report)
    return _assigned(job.plan.problem.adapter, outs, results), failed


def deliver(name: str, adapter: Adapter, inputs: Sequence[Spec], value: Any, out: Any) -> Any:
    """Return an array or a tuple that array code has computed, or else `out` with a copy of it."""
    if out is None:
        return value
    several = isinstance(value, tuple)
    results = value if several else (value,)
    forms = [adapter.specify(x).form for x in results]
    outs = _checked(name, out, forms if several else forms[0], adapter, inputs)
    if not current.get().explaining:  # With no kernel to stop it, `explain` comes this far.
        _assigned(adapter, outs, results)
    return out


def _assigned(adapter: Adapter, outs: Arrays, results: Arrays) -> Arrays:
    for out, result in zip(outs, results, strict=True):
        adapter.assign(out, result)
    return outs


def _checked(
    name: str, out: Any, forms: Form | list[Form], adapter: Adapter, inputs: Sequence[Spec]
) -> Arrays:
    """With a list of forms, `out` must be a tuple."""
    outs, forms = (out, forms) if isinstance(forms, list) else ((out,), [forms])
    if not isinstance(outs, tuple) or len(outs) != len(forms):
        given = f"a tuple of {len(out)}" if isinstance(out, tuple) else type(out).__name__
        raise TypeError(
            f"{name}: the call returns {len(forms)} arrays, so out must be a tuple of as many, "
            f"not {given}"
        )
    for x, form in zip(outs, forms, strict=True):
        _check_one(name, x, form, adapter, inputs)
    return outs


def _check_one(name: str, out: Array, form: Form, adapter: Adapter, inputs: Sequence[Spec]) -> None:
    """Raise unless `out` can take a result of this form."""
    if adapter_for(name, "out", out) is not adapter or not adapter.is_array(out):
        raise TypeError(
            f"{name}: out must be a {adapter.library} array too, not {type(out).__name__}"
        )
    spec = adapter.specify(out)
    if spec.shape != form.shape:
        raise ValueError(f"{name}: out must have shape {form.shape}, not {spec.shape}")
    if spec.dtype != form.dtype:
        raise TypeError(f"{name}: out must have dtype {form.dtype}, not {spec.dtype}")
    if inputs and spec.device != inputs[0].device:
        raise ValueError(f"{name}: out must be on device {inputs[0].device}, not {spec.device}")
    if any(other.differentiated for other in (spec, *inputs)):
        raise ValueError(
            f"{name}: out cannot be used with an array that needs a gradient, since autograd would "
            "not see the write; use the returned array"
        )
    if (reason := adapter.why_read_only(out)) is not None:
        raise ValueError(f"{name}: out is read-only: {reason}")
