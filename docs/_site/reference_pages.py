"""A MkDocs hook: the pages of `cellwise.reference`, made from its source without importing it.

A page names its modules in a line ``<!-- reference: _lu _textbook._elimination -->``. The line
becomes their public functions, their plain algorithms and then their guards. ``*`` stands for all
modules that no page names, so none can be left out. ``<!-- reference index -->`` is a table of the
functions.
"""

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "cellwise"
MODULES = re.compile(r"<!-- reference: (.*) -->")
INDEX = "<!-- reference index -->"


class Module(NamedTuple):
    name: str
    page: str
    tree: ast.Module
    lines: list[str]


@functools.cache
def signatures() -> dict[str, str]:
    """The arguments of each function of `cellwise.linalg`, without their annotations."""
    found = {}
    for path in (SOURCE / "linalg").glob("_*.py"):
        body = ast.parse(text := path.read_text("utf-8")).body
        listed = re.search(r"(?ms)^__all__ = (\[.*?\])", text)
        for node in body if listed else ():
            if isinstance(node, ast.FunctionDef) and node.name in ast.literal_eval(listed[1]):
                for argument in ast.walk(node.args):
                    argument.annotation = None
                found[node.name] = ast.unparse(node.args)
    return found


@functools.cache
def modules() -> dict[str, Module]:
    """Every module of the reference, in the order in which the pages name them."""
    pages = {
        name: page.name
        for page in sorted((ROOT / "docs" / "api").glob("reference*.md"))
        for names in MODULES.findall(page.read_text("utf-8"))
        for name in names.split()
    }
    package, rest = SOURCE / "reference", pages.pop("*")
    paths = {
        ".".join(path.relative_to(package).with_suffix("").parts): path
        for path in sorted(package.rglob("_[!_]*.py"))
    }
    texts = {name: paths[name].read_text("utf-8") for name in {**pages, **paths}}
    return {
        name: Module(name, pages.get(name, rest), ast.parse(text), text.splitlines())
        for name, text in texts.items()
    }


def is_definition(module: Module, node: ast.stmt) -> bool:
    """Whether it is the source of a public function. `_cells` has tools of like names."""
    is_tool = module.name == "_cells" or module.name.startswith("_textbook")
    return not is_tool and isinstance(node, ast.FunctionDef) and node.name in signatures()


def named(module: Module) -> list[ast.FunctionDef | ast.ClassDef]:
    return [x for x in module.tree.body if isinstance(x, ast.FunctionDef | ast.ClassDef)]


def prose(docstring: str) -> str:
    """A docstring as Markdown. Its indented formulas are code blocks as they stand."""
    paragraphs = docstring.replace("Examples\n--------\n", "").split("\n\n")
    for i, text in enumerate(paragraphs):
        if text.startswith(">>>"):
            paragraphs[i] = f"```pycon\n{text}\n```"
        elif not text.startswith("    "):
            paragraphs[i] = text.replace("**", r"\*\*")  # A power, not bold type.
    return "\n\n".join(paragraphs)


def links(module: Module, node: ast.stmt) -> str:
    """A line of links to the functions and classes of the reference that this one uses."""
    homes = {x.name: module for x in named(module)}
    for x in module.tree.body:
        if isinstance(x, ast.ImportFrom) and x.level and x.module:
            inside = x.level == 1 and module.name.startswith("_textbook")
            home = modules()["_textbook." * inside + x.module]
            homes |= {y.name: home for y in named(home) if y.name in [z.name for z in x.names]}
    uses = [x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)]
    names = dict.fromkeys(x.id for x in sorted(uses, key=lambda x: (x.lineno, x.col_offset)))
    found = [f"[`{x}`]({homes[x].page}#{homes[x].name}.{x})" for x in names if x in homes]
    return f"Uses {', '.join(found)}." if found else ""


def code(lines: list[str]) -> str:
    return "```python\n" + "\n".join(lines).strip("\n") + "\n```"


def anchor(module: Module, node: ast.FunctionDef | ast.ClassDef) -> str:
    return f'<div id="{module.name}.{node.name}"></div>'


def function(module: Module, node: ast.FunctionDef) -> Iterator[str]:
    """A public function: its signature, its docstring, and the rest of its definition."""
    name, docstring = node.name, node.body[0]
    yield anchor(module, node)
    yield f"### {name}"
    yield code([f"cw.reference.{name}({signatures()[name]})"])
    yield prose(ast.get_docstring(node))
    yield f"For the arguments, see [`cw.linalg.{name}`][cellwise.linalg.{name}]. The definition:"
    heading = module.lines[node.lineno - 1 : docstring.lineno - 1]
    yield code(heading + module.lines[docstring.end_lineno : node.end_lineno])
    yield links(module, node)


def helpers(module: Module) -> list[str]:
    """All of a module but its imports and public functions. Each name has a block of its own."""
    imports = [x for x in module.tree.body if isinstance(x, ast.Import | ast.ImportFrom)]
    parts, start = [], max(x.end_lineno for x in [module.tree.body[0], *imports])
    for node in named(module):
        if not is_definition(module, node):
            block = code(module.lines[start : node.end_lineno])
            parts += [anchor(module, node), block, links(module, node)]
        elif any(constants := module.lines[start : node.lineno - 1]):
            parts.append(code(constants))
        start = node.end_lineno
    title = module.name.replace(".", "/") + ".py"
    return [f"### `{title}`", prose(ast.get_docstring(module.tree)), *parts] if parts else []


def family(page: str) -> str:
    own = [x for x in modules().values() if x.page == page]
    plain = [x for x in own if x.name.startswith("_textbook")]
    public = [(x, node) for x in own for node in named(x) if is_definition(x, node)]
    sections = {
        "Functions": [part for pair in public for part in function(*pair)],
        "The plain algorithms": [part for x in plain for part in helpers(x)],
        "Scaling, guards and helpers": [part for x in own if x not in plain for part in helpers(x)],
    }
    return "\n\n".join(x for title, y in sections.items() if y for x in [f"## {title}", *y] if x)


def index() -> str:
    rows = [
        f"| [`{x.name}`]({module.page}#{x.name}) | {prose(ast.get_docstring(x).splitlines()[0])} |"
        for module in modules().values()
        for x in named(module)
        if is_definition(module, x)
    ]
    return "\n".join(["| Function | What it does |", "|---|---|", *sorted(rows)])


def filled(markdown: str, page: str) -> str:
    markdown = MODULES.sub(lambda _: family(page), markdown)
    return markdown.replace(INDEX, index()) if INDEX in markdown else markdown


def on_pre_build(**_: Any) -> None:
    """`mkdocs serve` builds again when a file changes."""
    signatures.cache_clear()
    modules.cache_clear()


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    return filled(markdown, Path(page.file.src_uri).name)
