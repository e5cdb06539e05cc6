"""The manual's code blocks and example programs run as written.

A page's ``python`` blocks run in order, in one fresh interpreter. A block whose first line is
``# Needs a GPU.`` is only compiled.
"""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "docs" / "examples"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = sorted(set(EXAMPLES.glob("*.py")) - {EXAMPLES / "demo.py"})
FENCE = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


def program_of(text):
    """The blocks that run here, each line at its place in the page so that tracebacks match."""
    program = ""
    for fence in FENCE.finditer(text):
        indent, language, code = fence.groups()
        if not language.lower().startswith("py"):
            continue
        assert language == "python", f"a block marked {language!r} would not be run"
        code = re.sub(f"(?m)^{indent}", "", code)
        line = text.count("\n", 0, fence.start(3))
        compile("\n" * line + code, "the page", "exec")
        if not code.startswith("# Needs a GPU.\n"):
            program += "\n" * (line - program.count("\n")) + code
    return program


def run(script, *arguments, folder):
    command = [sys.executable, "-W", "error", script, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```py" in page.read_text("utf-8").lower()],
    ids=lambda page: page.name,
)
def test_page(page, tmp_path):
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text(program_of(page.read_text("utf-8")), "utf-8")
    run(script, folder=tmp_path)


def test_blocks_keep_their_lines_and_those_for_a_gpu_are_only_compiled():
    blocks = ["```python\na\n```", "```sh\nb\n```", "  ```python\n  c\n  ```"]
    gpu = "```python\n# Needs a GPU.\n{}\n```"
    assert program_of("\n".join([*blocks, gpu.format("d")])) == "\na\n\n\n\n\n\nc\n"
    with pytest.raises(SyntaxError):
        program_of(gpu.format("d ="))
    with pytest.raises(AssertionError, match="would not be run"):
        program_of("```py\na\n```")


def test_links_lead_to_files():
    """The site's build checks anchors too, but does not see the pages at the root."""
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[#)]", FENCE.sub("", page.read_text("utf-8")))
        if not (page.parent / target).exists()
    ]
    assert not broken


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_example(program, tmp_path):
    """Each program checks its own numbers."""
    picture = tmp_path / "picture.png"
    run(program, picture, folder=tmp_path)
    assert imread(picture)[..., :3].std() > 0.1
    assert f"images/{program.stem}.png" in (ROOT / "docs" / "examples.md").read_text("utf-8")


def test_the_demo(capsys):
    demo = runpy.run_path(str(EXAMPLES / "demo.py"))
    demo["invert_a_volume"]()
    demo["fail_in_one_cell"]()
    demo["time_single_calls"](elements=2000)
    demo["run_a_job_three_ways"](count=2000)
    printed = capsys.readouterr().out
    assert "input copies: 0" in printed
    assert ".failed: [False  True False]" in printed
    assert len(re.findall(r" ms +[\d.]+x$", printed, re.MULTILINE)) == 9
    assert re.findall(r"^(\d)\. .* ms +[\d.]+x  \de-1\d$", printed, re.MULTILINE) == [*"123"]
