import pytest
from hypothesis import HealthCheck, settings

from cellwise._runtime._extension import core
from tests.support.routes import taking

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(params=list(core.isas))
def isa(request):
    """Run on the core, with each instruction set that the machine has."""
    with taking(request.param):
        yield request.param


@pytest.fixture(params=[*core.isas, "reference", "library"])
def route(request):
    """Run on each backend."""
    with taking(request.param):
        yield request.param
