"""Names by which one function's C++ would change another's, since a kernel is one source file."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ._text import code_of, outline_of, words

_MACRO = re.compile(r"(?m)^[ \t]*#[ \t]*((?:define|undef)[ \t]+(\w+).*)")
_DIRECTIVE = re.compile(r"(?m)^[ \t]*#.*")
_FUNCTION = re.compile(r"\b(\w+)\s*(\((?:[^()]|\([^()]*\))*\))[^;@()]*@")

# For each name, all that some code says of it.
Meanings = Mapping[str, list[str]]


@dataclass(frozen=True, eq=False)
class Unit:
    """One function's code for one device."""

    name: str
    header: str
    bodies: Sequence[str]
    declared: frozenset[str]
    """The names that the generated code gives it."""
    callees: frozenset["Unit"]
    """The functions that it uses, directly or not."""


def why_clashing(units: Iterable[Unit]) -> str | None:
    for owner, other in itertools.permutations(units, 2):
        if (name := _leaking_macro(owner, other) or _leaking_function(owner, other)) is not None:
            return (
                f"{name} of {owner.name} would reach {other.name}, which has that name too; "
                "rename it, or define it alike in both"
            )
    return None


def _macros(texts: Iterable[str]) -> Meanings:
    found = defaultdict(list)
    for text in texts:
        for directive, name in _MACRO.findall(code_of(text)):
            found[name].append(" ".join(directive.split()))
    return found


def _lasting_macros(unit: Unit) -> set[str]:
    """All but those that a single text defines and then undefines."""
    return {
        name
        for text in (unit.header, *unit.bodies)
        for name, directives in _macros([text]).items()
        if not (directives[0].startswith("define") and directives[-1].startswith("undef"))
    }


def _leaking_macro(owner: Unit, other: Unit) -> str | None:
    texts = (other.header, *other.bodies)
    mentioned = other.declared.union(*map(words, texts))
    ours, theirs = _macros([owner.header, *owner.bodies]), _macros(texts)
    for name in sorted(_lasting_macros(owner) & mentioned):
        # A header that both have is pasted once, so a body's change to it would last.
        changed = name in _macros(owner.bodies) and len(set(ours[name])) > 1
        if changed or ours[name] != theirs.get(name):
            return f"the macro {name}"
    return None


def _functions(header: str) -> Meanings:
    found = defaultdict(list)
    for name, parameters in _FUNCTION.findall(outline_of(_DIRECTIVE.sub("", code_of(header)))):
        found[name].append("".join(parameters.split()))
    return found


def _leaking_function(owner: Unit, other: Unit) -> str | None:
    """An overload could be chosen in place of the other's own function, or of the API's."""
    code, theirs = code_of("\n".join([other.header, *other.bodies])), _functions(other.header)
    for name, overloads in _functions(owner.header).items():
        borrowed = owner in other.callees and name not in theirs
        called = name not in other.declared and re.search(rf"(?<![\w.]){name}\s*[(<]", code)
        if called and not borrowed and overloads != theirs.get(name):
            return f"the function {name}"
    return None
