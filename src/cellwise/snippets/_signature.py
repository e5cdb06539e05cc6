"""Signatures such as ``a(n,n), x[m], mut count[1]:int32 -> y(n)``."""

import keyword
import re
from dataclasses import dataclass

from .. import _dtypes
from .._signature import Argument

MAX_PARAMETERS = 16
MAX_RANK = 8
RETURNED = "ret"

_PARAMETER = re.compile(
    r"\s*(?P<mut>mut\s+(?=[^\s(\[]))?(?P<name>[^\s()\[\],:]*)\s*"
    r"(?:\((?P<cell>[^()\[\]]*)\)|\[(?P<whole>[^()\[\]]*)\])"
    r"\s*(?::\s*(?P<kind>[^\s,]*)\s*)?(?:,|\Z)"
)
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_CPP_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class compl concept const consteval constexpr constinit const_cast continue co_await
    co_return co_yield decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while
    xor xor_eq
"""
_TAKEN = {"T", "tid", "cw", "dim", "checked", RETURNED, "M_PI", "NAN", "INFINITY"}
_RESERVED = frozenset([*_CPP_KEYWORDS.split(), *_TAKEN])


@dataclass(frozen=True)
class Parameter(Argument):
    """An input or a result. `kind` may also be the name of a dtype, which pins it."""

    whole: bool = False
    mutable: bool = False

    @property
    def pinned(self) -> bool:
        return self.kind in _dtypes.ITEM_BYTES

    @property
    def has_adjoint(self) -> bool:
        return not self.mutable and (not self.pinned or self.kind in _dtypes.FLOATING)

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.axes))}]" if self.whole else super().__str__()


def parse(text: str) -> tuple[tuple[Parameter, ...], tuple[Parameter, ...]]:
    """Return the inputs and the results, or raise ValueError."""
    left, _, right = text.partition("->")
    inputs, outputs = _parameters(left), _parameters(right)
    if len(outputs) == 1 and not outputs[0].name and not outputs[0].whole:
        outputs = (Parameter(RETURNED, outputs[0].axes, outputs[0].kind),)
    everything = inputs + outputs
    if any(not x.name for x in everything):
        raise ValueError("only a single result that is a cell may go without a name")
    if any(x.mutable for x in outputs):
        raise ValueError("mut is for inputs; a result is always writable")
    if not outputs and not any(x.mutable for x in inputs):
        raise ValueError("it needs a result after ->, or a mut argument")
    if len(everything) > MAX_PARAMETERS:
        raise ValueError(
            f"it has {len(everything)} arguments and results; the limit is {MAX_PARAMETERS}"
        )

    sizes = size_names(inputs)
    names = [x.name for x in everything] + sizes
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{repeated[0]} names two things")
    if unknown := [name for name in size_names(outputs) if name not in sizes]:
        raise ValueError(f"no input gives the size {unknown[0]}; use one that does, or a number")
    return inputs, outputs


def size_names(parameters: tuple[Parameter, ...]) -> list[str]:
    return list(dict.fromkeys(a for x in parameters for a in x.axes if isinstance(a, str)))


def check_name(name: str) -> str:
    """Return a name that is safe to paste into C++, or raise ValueError."""
    if not _IDENTIFIER.fullmatch(name):
        raise ValueError(f"{name!r} is no identifier: use a letter, then letters, digits or _")
    prefixed = name.startswith(("adj_", "cw_", "CW_")) or "__" in name
    if prefixed or name in _RESERVED or keyword.iskeyword(name):
        raise ValueError(f"the name {name} is reserved, by C++, Python or cellwise; choose another")
    return name


def _parameters(text: str) -> tuple[Parameter, ...]:
    parameters, rest = [], text.strip()
    while rest:
        found = _PARAMETER.match(rest)
        if found is None:
            raise ValueError(f"cannot read {rest!r}: write a cell as x(n,m), a whole array as x[m]")
        parameters.append(_parameter(found))
        rest = rest[found.end() :].strip()
    return tuple(parameters)


def _parameter(found: re.Match[str]) -> Parameter:
    name = found["name"] and check_name(found["name"])
    whole = found["whole"] is not None
    listed = found["whole" if whole else "cell"].strip()
    words = [word.strip() for word in listed.split(",")] if listed else []
    axes = tuple(int(w) if re.fullmatch("[0-9]{1,18}", w) else check_name(w) for w in words)
    if whole and not axes:
        raise ValueError(f"the whole array {name} needs an axis, such as {name}[1]")
    if len(axes) > MAX_RANK:
        raise ValueError(f"{name} has {len(axes)} axes; the limit is {MAX_RANK}")
    kind = found["kind"]
    if kind is not None and kind != "real" and kind not in _dtypes.ITEM_BYTES:
        known = ", ".join(["real", *_dtypes.ITEM_BYTES])
        raise ValueError(f"the type of {name or 'the result'} must be one of {known}, not {kind!r}")
    return Parameter(name, axes, kind or "", whole, found["mut"] is not None)
