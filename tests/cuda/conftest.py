"""The CUDA tests run only when CELLWISE_TEST_CUDA says on what: "emulator" or "gpu".

A test runs on both unless it takes the `machine` fixture, which is the emulator's, or lies in
`gpu/`. To run one file: ``CELLWISE_TEST_CUDA=emulator pytest --capture=sys FILE``.
"""

import os
from pathlib import Path

import pytest

MODE = os.environ.get("CELLWISE_TEST_CUDA")
ONLY_OFFLINE = ["emulator", "test_barriers.py", "test_emulator.py", "test_nvrtc.py"]

if MODE is None:
    collect_ignore_glob = ["*"]
elif MODE == "gpu":
    collect_ignore = ONLY_OFFLINE
elif MODE == "emulator":
    collect_ignore = ["gpu"]
    os.environ.setdefault("CELLWISE_CACHE_DIR", str(Path(__file__).parents[2] / "build/cuda-cache"))

    from tests.cuda.emulator.machine import Machine

    MACHINE = Machine()
    MACHINE.install()

    import cupy

    cupy.cuda.set_allocator(None)  # The pool rounds sizes up, which would hide overruns from ASan.
else:
    raise pytest.UsageError(f'CELLWISE_TEST_CUDA must be "emulator" or "gpu", not {MODE!r}')


def pytest_collection_modifyitems(items):
    if MODE == "gpu":
        items[:] = [item for item in items if "machine" not in getattr(item, "fixturenames", ())]


@pytest.fixture
def machine():
    """The emulated machine, with an empty log of calls. What it loads is compiled in full."""
    MACHINE.calls.clear()
    MACHINE.real_cubins = True
    yield MACHINE
    MACHINE.backwards = MACHINE.real_cubins = False


@pytest.fixture(autouse=True)
def _nonzero_on_the_host(monkeypatch):
    """Wording an error takes one of CuPy's own kernels, which the emulator cannot run."""
    if MODE == "emulator":
        import array_api_compat.cupy

        def nonzero(x):
            assert x.device == cupy.cuda.Device()
            return x.get().nonzero()

        monkeypatch.setattr(array_api_compat.cupy, "nonzero", nonzero)
