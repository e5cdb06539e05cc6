import pytest

import cellwise as cw
from cellwise.fusion import _specialised
from tests.fusion.calls import SIGNATURE, plain


@pytest.fixture
def interpreted(monkeypatch):
    """Compiling takes most of a second for each function."""
    monkeypatch.setenv("CELLWISE_COMPILE", "0")


@pytest.fixture(params=["interpreted", "compiled"])
def fused(request, interpreted, monkeypatch):
    if request.param == "compiled":
        monkeypatch.delenv("CELLWISE_COMPILE")
    return cw.fuse(SIGNATURE)(plain)


@pytest.fixture
def traces(monkeypatch):
    """The name of the function, for each trace that is made."""
    made, trace = [], _specialised.trace
    monkeypatch.setattr(_specialised, "trace", lambda x: made.append(x.name) or trace(x))
    return made
