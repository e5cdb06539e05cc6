"""The path of every call: adapt, plan, run, report."""

from collections.abc import Hashable, Sequence
from typing import Any

from . import _dtypes
from ._dispatch import Plan, make_plan
from ._errors import failure
from ._explain import Explained
from ._operation import Operation
from ._out import check_out
from ._problem import Form, make_problem
from ._settings import current
from ._typing import Array, OnError
from .frameworks import adapt, check_one_device
from .frameworks._adapter import Adapter

_MOST_PLANS = 1024
_plans: dict[Hashable, Plan] = {}


def call(
    operation: Operation,
    arguments: tuple[Any, ...],
    options: tuple[Any, ...] = (),
    on_error: OnError = None,
    out: Array | None = None,
) -> Any:
    """Run an operation on the public function's arguments. Options must be hashable."""
    adapter, arrays = adapt(operation.function, operation.signature.inputs, arguments)
    forced, explaining = current.get()
    # For one array, `map` would take longer than the key itself.
    keys = adapter.key(arrays[0]) if len(arrays) == 1 else tuple(map(adapter.key, arrays))
    key = (operation, options, forced, adapter, keys)
    plan = _plans.get(key) or _plan(key, operation, options, forced, adapter, arrays)

    if on_error is None:
        raises = adapter.raises and not plan.traced
    else:
        raises = must_raise(operation.function, on_error, plan.traced)
    if out is not None:
        check_out(operation.function, out, plan.problem.outputs[0], adapter, plan.specs)
    if explaining:
        raise Explained(plan.explanation())

    results, failed = plan.run(arrays, out, raises)
    result = results[0] if operation.result is None else operation.result(*results)
    if failed is not None:
        assert operation.failure is not None
        with adapter.placed(failed):
            raise failure(operation.function, operation.failure, adapter.xp, failed, result)
    return result


def flag(name: str, value: Any) -> bool:
    """Check a boolean option."""
    if value is True or value is False:
        return value
    if getattr(value, "shape", None) == () and str(value.dtype) == "bool":
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def must_raise(name: str, on_error: OnError, traced: bool) -> bool:
    if on_error not in ("raise", "nan"):
        raise ValueError(f'{name}: on_error must be "raise", "nan" or None, not {on_error!r}')
    if on_error == "raise" and traced:
        raise ValueError(
            f'{name}: on_error="raise" needs values, and a traced or lazy array has none yet; '
            'use on_error="nan" and test the result'
        )
    return on_error == "raise"


def _plan(
    key: Hashable,
    operation: Operation,
    options: tuple[Any, ...],
    forced: str | None,
    adapter: Adapter,
    arrays: Sequence[Array],
) -> Plan:
    specs = [adapter.specify(array) for array in arrays]
    check_one_device(operation.function, operation.signature.inputs, specs)
    forms = [Form(spec.shape, spec.dtype) for spec in specs]
    problem = make_problem(operation, options, forms, *adapter.default_dtypes(arrays[0]))
    plan = make_plan(problem, adapter, specs, forced)
    # A library's default dtypes can change at any time, and are not part of the key.
    if all(form.dtype in _dtypes.FLOATING for form in (*problem.inputs, *problem.outputs)):
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        _plans[key] = plan
    return plan
