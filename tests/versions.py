"""``python -m tests.versions [STACK ...] [-- PYTEST_ARGUMENTS]``: test the supported range's ends.

The "oldest" stack is the floors that pyproject.toml declares, and the "newest" is whatever PyPI has
today. Each is built in build/versions/, with a Python from conda-forge.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FRAMEWORKS = ("torch", "jax", "dask")

# All that involves a framework, and a sample of the rest.
TESTS = [
    "tests/frameworks",
    "tests/acceleration",
    "tests/test_namespace.py",
    "tests/test_out.py",
    "tests/test_bad_input.py",
    "tests/test_dispatch.py",
    "tests/test_epilogues.py",
    "tests/derivatives/test_memory.py",
    "tests/derivatives/test_special_cells.py",
    "tests/linalg/test_compositions.py",
    "tests/linalg/test_large_cells.py",
    "tests/linalg/test_lu.py",
    "tests/linalg/test_least_squares.py",
    "tests/linalg/test_norms.py",
    "tests/linalg/test_solver_dtypes.py",
    "tests/contraction/test_contract.py",
    "tests/contraction/test_types.py",
    "tests/symbolic/test_trace.py",
    "tests/snippets/test_adjoints.py",
    "tests/snippets/test_mutable.py",
    "tests/fusion/test_derivatives.py",
    "tests/fusion/test_extensions.py",
    "tests/fusion/test_frameworks.py",
    "tests/fusion/test_torch_compile.py",
]


class Stack(NamedTuple):
    conda: list[str]
    pypi: list[str]


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement).group()


def stacks():
    project, groups = PYPROJECT["project"], PYPROJECT["dependency-groups"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *(x for name in FRAMEWORKS for x in extras[name])]
    floors = {name_of(x): x.replace(">=", "==") for x in declared}
    # Only the benchmarks use pytblis, which has wheels for few Pythons.
    tools = [x.partition("==")[0] for x in groups["test"] if x != "pytblis"]
    # PyPI's torch for Linux brings gigabytes of CUDA. conda-forge's does not, but is never as new.
    torch = floors.pop("torch").replace("torch==", "pytorch-cpu=")
    # Its last patch: 2.0.0 rounds a complex product otherwise if the result lies next to a factor.
    floors["numpy"] += ".*"
    oldest_python = project["requires-python"].removeprefix(">=")
    newest_python = re.findall(r"cp3(\d+)", PYPROJECT["tool"]["cibuildwheel"]["build"])[-1]
    return {
        "oldest": Stack(
            [f"python={oldest_python}", torch, floors["numpy"].replace("==", " ")],
            # The first array-api-strict whose `where` takes scalars as the standard of 2024 says.
            [*floors.values(), "array-api-strict==2.3.1", *(x for x in tools if x != "torch")],
        ),
        "newest": Stack([f"python=3.{newest_python}"], [*declared, *tools]),
    }


async def install_from_conda(specs, prefix):
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


def build(name, stack):
    """Make a stack anew, with cellwise in it, and return its Python. Downloads are cached."""
    folder = ROOT / "build" / "versions" / name
    shutil.rmtree(folder / "env", ignore_errors=True)
    asyncio.run(install_from_conda(stack.conda, folder / "env"))
    python = folder / "env" / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python]
    subprocess.run([*uv, *stack.pypi, *PYPROJECT["dependency-groups"]["build"]], check=True)
    # The stacks differ in Python code, so the instruction set that is quickest to build will do.
    options = ["-Ccmake.define.CELLWISE_ISAS=baseline", f"-Cbuild-dir={folder / 'core'}"]
    command = [*uv, "--no-build-isolation", "--no-deps", "--editable", ROOT, *options]
    subprocess.run(command, check=True, env=environment_of(python))
    return python


def environment_of(python):
    return {**os.environ, "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}


def run_tests(python, arguments):
    """Show pytest's output as it comes, and return its status and its last line."""
    options = {"cwd": ROOT, "env": environment_of(python), "text": True}
    subprocess.run([python, "-c", "import cellwise; cellwise.show_config()"], check=True, **options)
    command, line = [python, "-m", "pytest", "-q", *arguments], ""
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
    return process.returncode, line.strip()


def main(words):
    split = words.index("--") if "--" in words else len(words)
    known = stacks()
    names, arguments = words[:split] or list(known), words[split + 1 :]
    if unknown := set(names) - set(known):
        sys.exit(f"there is no stack {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    outcomes = {}
    for name in names:
        print(f"== the {name} stack", flush=True)
        python = build(name, known[name])
        outcomes[name] = run_tests(python, arguments or ["-n", "auto", "--dist=worksteal", *TESTS])
    print(*(f"{name}: {summary}" for name, (_, summary) in outcomes.items()), sep="\n")
    return int(any(status for status, _ in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
