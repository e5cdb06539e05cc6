"""The manual's page and the demo run as written."""

import re
import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page():
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "linalg.md").read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_the_demo(capsys):
    demo = runpy.run_path(str(DOCS / "examples" / "demo.py"))
    demo["invert_a_volume"]()
    demo["fail_in_one_cell"]()
    demo["compare_with_numpy"](elements=2000)
    printed = capsys.readouterr().out
    assert "input copies: 0" in printed
    assert ".failed: [False  True False]" in printed
    assert len(re.findall(r" ms +[\d.]+x$", printed, re.MULTILINE)) == 20
