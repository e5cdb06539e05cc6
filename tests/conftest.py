import contextlib

import pytest
from hypothesis import HealthCheck, settings

import cellwise as cw
from cellwise._extension import core, instruction_set

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@contextlib.contextmanager
def _route(name):
    if name in core.isas:
        with instruction_set(name), cw.backend("cpu"):
            yield name
    else:
        with cw.backend(name):
            yield name


@pytest.fixture(params=list(core.isas))
def isa(request):
    """Run on the core, with each instruction set that the machine has."""
    with _route(request.param) as name:
        yield name


@pytest.fixture(params=[*core.isas, "reference"])
def exact_route(request):
    """Run on each backend that keeps the whole contract."""
    with _route(request.param) as name:
        yield name


@pytest.fixture(params=[*core.isas, "reference", "library"])
def route(request):
    """Run on each backend."""
    with _route(request.param) as name:
        yield name


@pytest.fixture
def threads():
    """Set the thread count for one test."""
    before = cw.get_num_threads()
    yield cw.set_num_threads
    cw.set_num_threads(before)
