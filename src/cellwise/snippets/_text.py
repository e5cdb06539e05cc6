"""Reading a user's C++, as far as that is possible without parsing it."""

import functools
import re

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_NOT_BRACKETS = re.compile(
    rf"{_NOT_CODE.pattern}|'(?:\\.|[^'\\\n])'|^[ \t]*#(?:\\\n|[^\n])*", re.DOTALL | re.MULTILINE
)
# In an outline: braces that hold a value or a type's members, and not a block.
_ENDS_IN_VALUE = re.compile(r"(?:=|\breturn|\b(?:struct|class|enum)\s+\w+)\s*@$")


def code_of(text: str) -> str:
    """Join continued lines, and blank out comments and string literals."""
    return _NOT_CODE.sub(" ", text.replace("\\\n", ""))


@functools.lru_cache(maxsize=1024)
def words(text: str | None) -> frozenset[str]:
    """The identifiers of some C++, and ``?`` if it has a conditional expression."""
    return frozenset(re.findall(r"[A-Za-z_]\w*|\?", code_of(text or "")))


def outline_of(code: str) -> str:
    """Cut each block to ``@``."""
    changes = 1
    while changes:
        code, changes = re.subn(r"\{[^{}]*\}", "@", code)
    return code


def left_open(text: str) -> tuple[int, str] | None:
    """The number of a line with an unmatched bracket or no last ``;``, and which of those it is.

    Directives are passed over, so a macro or an ``#if`` may mislead it: ask only after an error.
    """
    code = _NOT_BRACKETS.sub(lambda found: "\n" * found[0].count("\n"), text).rstrip()
    opened: list[tuple[int, str]] = []
    for number, line in enumerate(code.split("\n"), 1):
        if "/*" in line:
            return number, "starts a comment that never ends"
        for bracket in re.findall(r"[][(){}]", line):
            if bracket in "([{":
                opened.append((number, bracket))
            elif not opened:
                return number, f"has an unbalanced {bracket}"
            elif opened[-1][1] + bracket not in ("()", "[]", "{}"):
                return opened[-1][0], f"has an unbalanced {opened[-1][1]}"
            else:
                opened.pop()
    if opened:
        return opened[-1][0], f"has an unbalanced {opened[-1][1]}"
    if code and (code[-1] not in ";}" or _ENDS_IN_VALUE.search(outline_of(code))):
        return code.count("\n") + 1, "lacks its last ;"
    return None
