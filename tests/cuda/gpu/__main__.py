"""Everything that needs a GPU: build, test, then benchmark. It uses no network.

Each phase has a time limit, which add up to under 8 minutes, and runs whatever became of the last.
"""

import os
import subprocess
import sys
from pathlib import Path

from tests.cuda.stages import PYTEST, finish, run_stages

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parents[1]
SITE = ROOT / "build/gpu/site"

ENVIRONMENT = os.environ | {
    "CELLWISE_TEST_CUDA": "gpu",
    "CELLWISE_CACHE_DIR": str(ROOT / "build/gpu/cache"),
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # Several processes share the device.
    # The kernels need no compiled core, so the sources serve if the build fails.
    "PYTHONPATH": os.pathsep.join([str(SITE), str(ROOT / "src")]),
}

BUILD = [
    *[sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", f"--target={SITE}", ROOT],
    *["--no-index", "--no-deps", "--no-build-isolation", "-Ccmake.define.CELLWISE_ISAS=baseline"],
]

PROBE = """
import cupy, jax, torch
assert torch.cuda.is_available(), "torch sees no GPU"
assert jax.default_backend() == "gpu", "JAX sees no GPU"
print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
"""


def tests():
    pytest = [*PYTEST, f"--confcutdir={TESTS}", "-p", "no:cacheprovider"]
    offline = [TESTS / f"test_{name}.py" for name in ["barriers", "emulator", "nvrtc", "launcher"]]
    files = sorted({*TESTS.glob("**/test_*.py")} - {*offline})
    commands = {str(file.relative_to(ROOT)): [*pytest, file] for file in files}
    for tool in ["memcheck", "racecheck", "synccheck"]:
        sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
        commands[f"compute-sanitizer {tool}"] = [*sanitizer, *pytest, TESTS / "test_contract.py"]
    return {name: (command, ENVIRONMENT) for name, command in commands.items()}


if __name__ == "__main__":
    if subprocess.run([sys.executable, "-c", PROBE], env=ENVIRONMENT).returncode:
        sys.exit("these checks need CuPy, torch and JAX, each with a CUDA device")
    benchmark = [sys.executable, "-m", "benchmarks", "gpu", f"--json={ROOT}/build/gpu/timings.json"]
    finish(
        run_stages({"build": (BUILD, os.environ)}, at_once=1, timeout=80)
        + run_stages(tests(), at_once=len(tests()), timeout=190)
        + run_stages({"benchmark": (benchmark, ENVIRONMENT)}, at_once=1, timeout=190)
    )
