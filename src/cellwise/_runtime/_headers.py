"""The C++ headers that ship with the package, pasted into the sources that include them.

A source that holds its headers needs no include path, and is by itself a sound cache key.
"""

import functools
import re
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*"((?:cellwise|cuda)(?:/\w+)+\.hpp)"')
_DIRECTIVE = re.compile(r"\s*#\s*(if|endif|pragma once)")
_LINE = re.compile(r'\s*#\s*line\s+(\d+)\s+"([^"]*)"')


@functools.cache
def read(name: str) -> str | None:
    """Return the text of a header such as ``cellwise/lu.hpp``, or None if there is none."""
    # An editable install also has copies, but those are only as new as the last build.
    checkout = Path(__file__).parents[3] / "cpp"
    if (checkout / "include/cellwise").is_dir():
        roots = [checkout / "include", checkout]
    else:
        roots = [Path(__file__).parents[1] / "include"]
    path = next((root / name for root in roots if (root / name).is_file()), None)
    return path.read_text(encoding="utf-8") if path else None


def inline(source: str) -> str:
    """Replace each include of a package header with its text. Errors keep their file and line."""
    return "\n".join(_expand(source, "generated", set())) + "\n"


def _expand(source: str, name: str, included: set[str]) -> list[str]:
    lines = [f'#line 1 "{name}"']
    number = depth = 0
    for line in source.split("\n"):
        number += 1
        if directive := _DIRECTIVE.match(line):
            depth += {"if": 1, "endif": -1}.get(directive[1], 0)
            lines.append("" if directive[1] == "pragma once" else line)
        elif moved := _LINE.match(line):
            number, name = int(moved[1]) - 1, moved[2]
            lines.append(line)
        elif (include := _INCLUDE.match(line)) and (text := read(include[1])) is not None:
            if include[1] not in included:
                # What is included under a condition may turn out not to be, and be needed again.
                known = included if depth == 0 else set(included)
                known.add(include[1])
                guard = "CW_INLINED_" + re.sub(r"\W", "_", include[1])
                lines += [f"#ifndef {guard}", f"#define {guard}"]
                lines += [*_expand(text, include[1], known), "#endif"]
            lines.append(f'#line {number + 1} "{name}"')
        else:
            lines.append(line)
    return lines
