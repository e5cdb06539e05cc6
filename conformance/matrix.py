"""What the contract is checked on: operations, routes, libraries and dtypes."""

import functools
import os
from importlib import import_module
from unittest import mock

import numpy as np

import cellwise as cw
from cellwise._engine._operation import Operation
from cellwise._engine._plan import Plan
from cellwise._runtime._extension import core
from cellwise.testing._arrays import Home
from cellwise.testing._table import DEFINITIONS

FULL = os.environ.get("CELLWISE_CONFORMANCE") == "full"
NAMES = sorted({*cw.linalg.__all__, "contract", "einsum"} - {"LinAlgError"})
BEYOND_EVERY_LIMIT = 5000
ROUTES = [*core.isas, "library", "reference"]
LIBRARIES = {
    "numpy": "numpy",
    "torch": "torch",
    "jax": "jax.numpy",
    "strict": "array_api_strict",
    "dask": "dask.array",
}


def function_of(name):
    return getattr(cw.linalg if name in cw.linalg.__all__ else cw, name)


@functools.cache
def home_of(library):
    """It imports the library only now, so that the sanitizers can do without the large ones."""
    xp = import_module(LIBRARIES[library])
    if library == "jax":
        import_module("jax").config.update("jax_enable_x64", True)
    return Home(xp, xp.Device("device1") if library == "strict" else None)


def run(definition, arrays, **more):
    function = functools.partial(function_of(definition.name), **more)
    return definition.invoke(function, *arrays, **definition.options)


def example(definition, dtype="float64", n=3):
    """Ordinary inputs for one call."""
    inputs = definition.inputs(dtype, n, n, seed=0)
    return inputs if definition.batched else [x[0] for x in inputs]


def explained(definition, arrays, **more):
    function = functools.partial(cw.explain, function_of(definition.name), **more)
    return definition.invoke(function, *arrays, **definition.options)


def filled(argument, shape):
    """Ones, or for pivots what swaps nothing. It takes no memory."""
    return np.broadcast_to(np.arange(shape[-1]) if argument.kind == "index" else 1.0, shape)


def backend_of(definition, m, n):
    sizes, batch = {"m": m, "n": n, "k": 2}, (1,) * definition.batched
    inputs = [filled(x, batch + x.cell_shape(sizes)) for x in definition.signature.inputs]
    return explained(definition, inputs).backend


def operation_of(definition):
    """The entry of the operation table that a call reaches first, if any."""
    # An explanation has only the public name, which several entries may share.
    with mock.patch.object(
        Plan, "explanation", lambda plan, *_: getattr(plan.problem, "operation", None)
    ):
        found = explained(definition, example(definition))
    return found if isinstance(found, Operation) else None


def has_kernel(name):
    definition = DEFINITIONS[name][0]
    return explained(definition, example(definition)).backend == "cpu"
