"""The ``out`` argument: checking it, and getting the results into it."""

from collections.abc import Sequence
from typing import Any

from .._model._memory import clashes
from .._model._number import Number
from .._model._settings import current
from .._model._shapes import Form
from .._model._typing import Array, Arrays
from ..frameworks import adapter_for
from ..frameworks._adapter import Adapter
from ..frameworks._spec import Spec
from ._plan import Job, keep

_UNKNOWN = object()


def check_outs(job: Job, arrays: Arrays, out: Any) -> tuple[Arrays, bool]:
    """Return `out` as an array for each result, or raise.

    Also tell whether the runner can write them itself while it reads the arrays.
    """
    problem = job.plan.problem
    adapter, outs = problem.adapter, out if problem.pack and isinstance(out, tuple) else (out,)
    key: tuple[Any, ...] = (outs is out,)
    for x in outs:  # Only a class that has passed can be asked for a key.
        key += type(x), type(x) in job.out_classes and adapter.key(x)
    # With the same key, it passes the same checks, but for that of being writeable.
    plain = job.memo.get(key)
    if plain is None or any(map(adapter.why_read_only, outs)):
        forms = [*map(Form, job.shapes.results, problem.dtypes)]
        _checked(problem.name, out, forms if problem.pack else forms[0], adapter, problem.specs)
        plain = all(x.obstacle is None and not x.needs_copy for x in map(adapter.specify, outs))
        plain = plain and job.runner.run_into is not None
        if all(key[2::2]):
            keep(job.memo, key, plain)
        job.out_classes.update(map(type, outs))
    return outs, plain and _is_safe_to_write(job, arrays, outs)


def _is_safe_to_write(job: Job, arrays: Arrays, outs: Arrays) -> bool:
    problem = job.plan.problem
    adapter, apart, every = problem.adapter, problem.adapter.is_apart, (*arrays, *outs)
    if apart and all(apart(x, (*arrays, *outs[:i])) for i, x in enumerate(outs)):
        return True
    layout, address = adapter.layout, adapter.address
    key: tuple[Any, ...] = ("layouts",)
    for x in every:  # For so few, a loop is quicker than a comprehension.
        key += (None if type(x) is Number else layout(x),)
    if (found := job.memo.get(key, _UNKNOWN)) is _UNKNOWN:
        regions = {i: adapter.region(x) for i, x in enumerate(every) if type(x) is not Number}
        found = clashes(regions, len(arrays), problem.in_place(job.plan.backend, job.shapes))
        keep(job.memo, key, found)
    for first, second, low, high, may_coincide in found or ():
        distance = address(every[first]) - address(every[second])
        if low < distance < high and not (may_coincide and distance == 0):
            return False
    return found is not None


def deliver(name: str, adapter: Adapter, inputs: Sequence[Spec], value: Any, out: Any) -> Any:
    """Return an array or a tuple that array code has computed, or else `out` with a copy of it."""
    if out is None:
        return value
    several = isinstance(value, tuple)
    results = value if several else (value,)
    forms = [adapter.specify(x).form for x in results]
    outs = _checked(name, out, forms if several else forms[0], adapter, inputs)
    if not current.get().explaining:  # With no kernel to stop it, `explain` comes this far.
        assigned(adapter, outs, results)
    return out


def assigned(adapter: Adapter, outs: Arrays, results: Arrays) -> Arrays:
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
