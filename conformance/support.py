"""``python -m conformance.support`` writes the table in docs/support.md."""

import inspect
import re
from pathlib import Path

from cellwise.testing._table import DEFINITIONS
from conformance import matrix
from tests.support.operations import OPERATIONS

PAGE = Path(__file__).parents[1] / "docs" / "support.md"
_TABLE = re.compile(r"\| Function \|.*?\n(?=\n)", re.S)


def _largest_native(definition):
    """The largest square cell that dispatch gives to the core."""

    def is_native(n):
        return matrix.explained(definition, matrix.example(definition, n=n)).backend == "cpu"

    if not is_native(3):
        return "no"
    operation = matrix.operation_of(definition)
    if operation is None or is_native(operation.kernel.cpu_limit + 1):
        return "yes"
    assert is_native(operation.kernel.cpu_limit)
    return f"n ≤ {operation.kernel.cpu_limit}"


def _row(name):
    definition = DEFINITIONS[name][0]
    keywords = inspect.signature(matrix.function_of(name)).parameters
    related = [op for key, op in OPERATIONS.items() if key in (name, f"{name}_weighted")]
    failure = next((op.failure for op in related if op.failure), None)
    cells = [
        f"`{name}`",
        "yes" if definition.takes("complex64", 3, 3) else "no",
        _largest_native(definition),
        failure or ("singular" if "on_error" in keywords else ""),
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
