"""What the package loads, and what it can do without."""

import ast
import sys
from pathlib import Path

import pytest

import cellwise as cw
from cellwise._runtime._extension import core
from tests.support.processes import run_python

REFERENCE = Path(cw.__file__).parent / "reference"
# The package's own file only hands out the public names.
REFERENCE_FILES = sorted({*REFERENCE.rglob("*.py")} - {REFERENCE / "__init__.py"})


def test_numpy_users_import_no_framework():
    code = """
        import contextlib, io, sys, cellwise as cw
        for backend in ("cpu", "reference", "library"):
            with cw.backend(backend):
                cw.linalg.inv([[2.0]])
        with contextlib.redirect_stdout(io.StringIO()):
            cw.show_config()
        print({"torch", "jax", "cupy", "dask", "scipy", "ml_dtypes"} & sys.modules.keys())
    """
    assert run_python(code) == "set()"


@pytest.mark.parametrize("path", REFERENCE_FILES, ids=lambda x: str(x.relative_to(REFERENCE)))
def test_the_reference_stands_alone(path):
    allowed = {"array_api_compat", *sys.stdlib_module_names}
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            assert {alias.name.partition(".")[0] for alias in node.names} <= allowed
        elif isinstance(node, ast.ImportFrom):
            assert node.level <= len(path.relative_to(REFERENCE).parts)
            assert node.level or node.module.partition(".")[0] in allowed
        elif isinstance(node, ast.Attribute):
            assert node.attr != "linalg"


def test_without_the_extension_the_reference_runs_and_says_so_once():
    code = """
        import sys, warnings
        sys.modules["cellwise._core"] = sys.modules["threadpoolctl"] = None
        import cellwise as cw

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(cw.linalg.inv([[2.0]]), cw.linalg.det([[2.0, 0], [0, 3]]))
            print(cw.explain(cw.linalg.inv, [[2.0]]))
        print(len(caught), caught[0].message)
        cw.set_num_threads(2)
        cw.show_config()
    """
    printed = run_python(code)
    assert printed.startswith("[[0.5]] 6.0")
    assert "backend: reference (the compiled core is missing)" in printed
    assert "\n1 cellwise's compiled core did not load" in printed
    assert "core             missing" in printed


def test_the_newest_instruction_set_is_the_default_and_any_can_be_forced():
    code = "from cellwise._runtime._extension import core; print(core.current_isa())"
    oldest, newest = min(core.isas, key=core.isas.get), max(core.isas, key=core.isas.get)
    assert run_python(code, CELLWISE_ISA=None) == newest
    assert run_python(code, CELLWISE_ISA=oldest) == oldest


def test_an_unknown_instruction_set_is_refused():
    code = """
        try:
            import cellwise
        except ValueError as error:
            print(error)
    """
    assert "(CELLWISE_ISA) must be one of" in run_python(code, CELLWISE_ISA="mmx")
