"""``python -m conformance.support`` writes the table in docs/support.md."""

import inspect
import re
from pathlib import Path

from cellwise.testing._table import DEFINITIONS
from conformance import matrix
from tests.support.operations import OPERATIONS

PAGE = Path(__file__).parents[1] / "docs" / "support.md"
_OTHER_FAILURES = {
    "matrix_power": "singular",
    **dict.fromkeys(["funmh", "funsv"], "outside the domain of `f`"),
}
_TABLE = re.compile(r"\| Function \|.*?\n(?=\n)", re.S)


def _largest_native(definition):
    """The largest square cell that dispatch gives to the core."""
    if matrix.backend_of(definition, 3, 3) != "cpu":
        return "no"
    operation = matrix.operation_of(definition)
    limit = operation.kernel.cpu_limit if operation else matrix.BEYOND_EVERY_LIMIT
    if (
        limit >= matrix.BEYOND_EVERY_LIMIT
        or matrix.backend_of(definition, limit + 1, limit + 1) == "cpu"
    ):
        return "yes"
    assert matrix.backend_of(definition, limit, limit) == "cpu"
    return f"n ≤ {limit}"


def _row(name):
    definition = DEFINITIONS[name][0]
    keywords = inspect.signature(matrix.function_of(name)).parameters
    related = [
        op
        for key, op in OPERATIONS.items()
        if key in (name, f"{name}_weighted", f"generalised_{name}")
    ]
    failure = next((op.failure for op in related if op.failure), _OTHER_FAILURES.get(name, ""))
    assert bool(failure) == ("on_error" in keywords)
    cells = [
        f"`{name}`",
        "yes" if definition.takes("complex64", 3, 3) else "no",
        _largest_native(definition),
        failure,
        "yes" if "out" in keywords else "no",
    ]
    return f"| {' | '.join(cells)} |"


def updated_page():
    head = [
        "| Function | Complex | CPU kernel | A cell fails if it is | `out=` |",
        "|---" * 5 + "|",
    ]
    table = "\n".join([*head, *map(_row, matrix.NAMES), ""])
    page, count = _TABLE.subn(lambda _: table, PAGE.read_text(encoding="utf-8"))
    assert count == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8")
