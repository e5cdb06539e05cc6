"""What holds the layers together, beyond the imports that `make lint` checks."""

import ast
import re
from pathlib import Path

import pytest

import cellwise as cw
from cellwise._model._signature import Signature
from cellwise._runtime._headers import read
from tests.support.operations import OPERATIONS
from tests.support.processes import run_python

ROOT = Path(cw.__file__).parent
LIBRARIES = {"numpy", "torch", "jax", "cupy", "dask"}
KERNELS = [x for x in OPERATIONS.values() if x.kernel]


def asks_for_library(source):
    """The lines that compare something with a library's name or adapter, or call a test for one."""

    def names_one(node):
        name = getattr(node, "value", None) or getattr(node, "id", None)
        return getattr(node, "attr", "") == "library" or str(name).lower() in LIBRARIES

    for node in ast.walk(ast.parse(source)):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
        if any(names_one(x) and "operation" not in ast.unparse(x) for x in sides):
            yield node.lineno
        name = getattr(node, "id", None) or getattr(node, "attr", "")
        if re.fullmatch(f"is_({'|'.join(LIBRARIES)})_(array|namespace)", name):
            yield node.lineno


def test_only_frameworks_asks_which_library_an_array_is_from():
    outside = [x for x in ROOT.rglob("*.py") if x.parent.name != "frameworks"]
    found = {x.name: [*asks_for_library(x.read_text())] for x in outside}
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "line",
    ["adapter is NUMPY", "adapter.library == name", "'torch' in x.__module__", "is_jax_array(x)"],
)
def test_such_a_question_would_be_noticed(line):
    assert [*asks_for_library(line)] == [1]


def test_the_root_holds_public_modules_and_those_that_pickles_name():
    pickled = {"_config", "_errors", "_explain", "_namespace", "_settings", "_threads"}
    assert {x.stem for x in ROOT.glob("*.py")} - set(cw.__all__) == {
        "__init__",
        "__main__",
        *pickled,
    }


def test_the_declared_team_forms_are_those_of_the_headers():
    for kernel in (x.kernel for x in KERNELS):
        header = read(f"cuda/{kernel.family}.hpp") or ""
        assert kernel.has_team_form == (f"struct Cooperative<{kernel.name}>" in header), kernel


def test_the_declared_stages_are_those_of_the_headers():
    for kernel in (x.kernel for x in KERNELS):
        opening = f"struct {kernel.name} {{\n  static constexpr bool kTwoStage = true;"
        assert kernel.has_two_stages == (opening in read(f"cellwise/{kernel.family}.hpp")), kernel


def test_the_declared_names_in_snippets_are_those_of_the_headers():
    for family in {x.kernel.family for x in KERNELS}:
        header = read(f"cellwise/snippet/linalg/{family}.hpp") or ""
        declared = {x.in_snippets for x in KERNELS if x.kernel.family == family} - {None}
        assert set(re.findall(r"(?m)^CW_FN .* (\w+)\(const", header)) == declared


def test_snippets_can_reach_every_kernel():
    """They have a `cross` of their own, which also takes integers."""
    named = {x.kernel.name for x in KERNELS if x.in_snippets}
    assert {x.kernel.name for x in KERNELS} - named == {"Cross"}


@pytest.mark.parametrize(
    "text",
    [
        *("a(n,n), b[n] -> x(n):rael", "a(n) b(n) -> x(n)", "a(n) -> x(n) y", "a(n -> x(n)"),
        *("a(n,) -> x(n)", "a(n] -> x(n)", "a(n) -> x(n) -> y(n)", "a(-1) -> x()", "a -> x(n)"),
    ],
)
def test_the_parser_refuses_what_it_cannot_read(text):
    with pytest.raises(ValueError, match=r"\w"):
        Signature.parse(text)


def test_importing_loads_no_function_until_it_is_used():
    code = """
        import sys, cellwise as cw
        def loaded():
            return [x for x in ("linalg", "snippets", "testing") if f"cellwise.{x}" in sys.modules]
        print(loaded(), cw.einsum and loaded(), "einsum" in vars(cw))
    """
    assert run_python(code) == "[] ['linalg'] True"


def test_threads_may_use_different_names_first():
    code = """
        import sys, cellwise as cw
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(len(cw.__all__)) as pool:
            print(all(pool.map(lambda name: getattr(cw, name), cw.__all__)))
    """
    assert run_python(code) == "True"


def test_the_first_use_may_be_inside_torch_compile():
    code = """
        import torch, cellwise as cw
        def job(x):
            y = cw.einsum("ij,jk->ik", cw.linalg.inv(x), x, epilogue=cw.epilogues.relu)
            return cw.array_namespace(y).linalg.det(y)
        print(torch.compile(job, fullgraph=True, backend="eager")(2 * torch.eye(2)).item())
    """
    assert run_python(code) == "1.0"
