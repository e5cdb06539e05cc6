"""The reference can be read: all of it is documented, and its pages hold all of its source."""

import ast
import inspect
import re
import runpy
from pathlib import Path

import pytest

import cellwise as cw

DOCS, PACKAGE = Path(__file__).parents[2] / "docs", Path(cw.reference.__file__).parent
FILES = sorted(PACKAGE.rglob("*.py"))
DOCUMENTED = ast.Module | ast.ClassDef | ast.FunctionDef
NAMES = [name for name in cw.linalg.__all__ if name != "LinAlgError"]


@pytest.fixture(scope="module")
def pages():
    """The Markdown that the site is built from."""
    filled = runpy.run_path(DOCS / "_site" / "reference_pages.py")["filled"]
    return {x.name: filled(x.read_text("utf-8"), x.name) for x in DOCS.glob("api/reference*.md")}


def test_everything_has_a_docstring():
    missing = [
        f"{path.name}: {getattr(node, 'name', '')}"
        for path in FILES
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, DOCUMENTED) and not ast.get_docstring(node)
    ]
    assert missing == []


def test_each_function_is_shown_once_with_its_arguments_and_its_docstring(pages):
    text = "\n".join(pages.values())
    for name in NAMES:
        (section,) = re.findall(rf"(?ms)^### {name}$(.*?)^##", text + "\n##")
        function = getattr(cw.reference, name)
        shown = re.search(rf"cw\.reference\.{name}\((.*)\)", section)[1]
        assert re.findall(r"(?:^|, )(\w+)", shown) == [*inspect.signature(function).parameters]
        assert function.__doc__.splitlines()[0] in section
        assert inspect.getsource(function).rpartition('\n    """\n')[2] in section
        assert f"| [`{name}`](" in pages["reference.md"]


def test_no_line_of_the_source_is_left_out(pages):
    shown = {line.strip() for page in pages.values() for line in page.splitlines()}
    for path in (x for x in FILES if x.name != "__init__.py"):
        text = path.read_text("utf-8")
        lines = dict(enumerate(text.splitlines(), 1))
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom | ast.Expr):  # Expr: docstrings.
                lines |= dict.fromkeys(range(node.lineno, node.end_lineno + 1), "")
        assert [x for x in lines.values() if x.strip() not in shown] == [], path.name
