"""The CUDA tests run only when CELLWISE_TEST_CUDA says on what: "emulator" or "gpu".

A test runs on both unless it takes the `machine` fixture, which is the emulator's, or lies in
`gpu/`. To run one file: ``CELLWISE_TEST_CUDA=emulator pytest --capture=sys FILE``.

With "gpu" and CELLWISE_TEST_REHEARSAL=1 the tests do as on a GPU, and the emulator plays its part.
"""

import os
from pathlib import Path

import pytest

from tests.cuda.files import KERNELS, TOOLS

MODE = os.environ.get("CELLWISE_TEST_CUDA")
REHEARSAL = MODE == "gpu" and bool(os.environ.get("CELLWISE_TEST_REHEARSAL"))

if MODE is None:
    collect_ignore_glob = ["*"]
elif MODE == "gpu":
    collect_ignore = ["emulator", *(path.name for path in TOOLS)]
elif MODE == "emulator":
    collect_ignore = ["gpu"]
else:
    raise pytest.UsageError(f'CELLWISE_TEST_CUDA must be "emulator" or "gpu", not {MODE!r}')

if MODE == "emulator" or REHEARSAL:
    os.environ.setdefault("CELLWISE_CACHE_DIR", str(Path(__file__).parents[2] / "build/cuda-cache"))

    from tests.cuda.emulator.machine import Machine

    MACHINE = Machine()
    MACHINE.streams.lazy = REHEARSAL
    MACHINE.install()

if MODE == "emulator" or os.environ.get("CELLWISE_TEST_NO_POOL"):
    import cupy

    cupy.cuda.set_allocator(None)  # The pool rounds sizes up, which hides overruns from sanitizers.


@pytest.hookimpl(trylast=True)  # After -k.
def pytest_collection_modifyitems(items):
    if MODE == "gpu":
        items[:] = [item for item in items if "machine" not in getattr(item, "fixturenames", ())]
    if REHEARSAL:
        items[:] = _sample(items)


def _sample(items):
    """The first of each kind of test in `gpu/`, and of each other file, which emulation covers."""

    def kind(item):
        if item.path.parent.name != "gpu":
            return item.path
        values = item.callspec.params if hasattr(item, "callspec") else {}
        values = values.get("labels", values)
        return item.originalname, *map(values.get, ["library", "tool", "group", "op"])

    firsts = {}
    for item in items:
        firsts.setdefault(kind(item), item)
    return [*firsts.values()]


@pytest.fixture
def machine():
    """The emulated machine, with an empty log of calls. What it loads is compiled in full."""
    MACHINE.calls.clear()
    MACHINE.real_cubins = True
    yield MACHINE
    MACHINE.backwards = MACHINE.real_cubins = False
    MACHINE.runs_kernels = True


@pytest.fixture(autouse=True)
def _stand_ins(request, monkeypatch):
    if REHEARSAL and request.path not in KERNELS:
        from tests.cuda.emulator import libraries

        libraries.stand_in_for_compiled_routines(monkeypatch)
        libraries.disguise_torch(monkeypatch)
        libraries.disguise_jax(monkeypatch)


@pytest.fixture(autouse=True)
def _nonzero_on_the_host(monkeypatch):
    """Wording an error takes several of CuPy's own kernels, which would each need compiling."""
    if MODE == "emulator":
        import array_api_compat.cupy

        def nonzero(x):
            assert x.device == cupy.cuda.Device()
            return x.get().nonzero()

        monkeypatch.setattr(array_api_compat.cupy, "nonzero", nonzero)
