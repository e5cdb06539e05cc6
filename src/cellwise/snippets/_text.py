"""Reading a user's C++, as far as that is possible without parsing it."""

import functools
import re

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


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
