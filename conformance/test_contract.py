"""The oracle, on every operation, route and library.

By default the slow combinations take turns with the dtypes, and use few sizes. With
``CELLWISE_CONFORMANCE=full`` each gets every dtype, layout and aspect, and more sizes.
"""

import itertools

import pytest

import cellwise as cw
from cellwise._runtime._extension import core
from cellwise.testing._arrays import DTYPES
from cellwise.testing._table import DEFINITIONS
from conformance import matrix
from conformance.matrix import FULL
from tests.support.operations import OPERATIONS
from tests.support.routes import taking

NEWEST = list(core.isas)[-1]


def _is_run(name, route, library):
    if (route, library) == ("library", "dask"):
        return False  # It has no batched linalg.
    if FULL or library == "numpy":
        return True
    if route in core.isas:
        return route == NEWEST  # An adapter hands every instruction set the same pointers.
    # JAX compiles each step for each shape, and Dask's chunks are NumPy's.
    return library not in ("jax", "dask") or name in ("solve", "matmul")


def _effort(name, route, library):
    native = route in core.isas
    # Outside the core the order of a sum is the library's choice, and may depend on the layout.
    skip = [] if native else ["determinism"]
    if FULL:
        every_size = [*range(1, 10), (2, 3), (5, 3), (3, 7), 12, 16, 17, (33, 6)]
        return {"skip": skip, "sizes": every_size if native and library == "numpy" else [3, (5, 2)]}
    if library == "numpy":
        return {"skip": skip, "sizes": [3, (5, 2), 9] if route == NEWEST else [4]}
    if native and library in ("torch", "strict"):
        return {"sizes": [3]}
    turn = matrix.NAMES.index(name) + matrix.ROUTES.index(route) + len(library)
    dtypes = DTYPES[:2] if name == "nearest_rotation" else DTYPES
    if library in ("jax", "dask"):
        skip = ["layouts", "determinism", *([] if native else ["scales", "failure"])]
    return {"skip": skip, "sizes": [2], "dtypes": [dtypes[turn % len(dtypes)]]}


COMBINATIONS = itertools.product(matrix.NAMES, matrix.ROUTES, matrix.LIBRARIES)


@pytest.mark.parametrize(("name", "route", "library"), [c for c in COMBINATIONS if _is_run(*c)])
def test_the_contract(name, route, library):
    home, effort = matrix.home_of(library), _effort(name, route, library)
    with taking(route):
        cw.testing.check(name, matrix.function_of(name), xp=home.xp, device=home.device, **effort)


def test_the_oracle_reaches_the_whole_operation_table():
    assert sorted(DEFINITIONS) == matrix.NAMES
    reached = {matrix.operation_of(d) for definitions in DEFINITIONS.values() for d in definitions}
    assert [name for name, operation in OPERATIONS.items() if operation not in reached] == []
