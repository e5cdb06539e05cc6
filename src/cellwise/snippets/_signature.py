"""What a native function asks of a signature beyond the grammar: names fit for C++, and limits."""

import keyword

from .._model._dtypes import ITEM_BYTES
from .._model._signature import Argument, Signature, identifier

MAX_PARAMETERS = 16
RETURNED = "ret"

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


def parse(text: str) -> Signature:
    """Raises ValueError."""
    inputs, outputs = Signature.parse(text, ("real", *ITEM_BYTES))
    for name in filter(None, [x.name for x in inputs + outputs] + size_names(inputs + outputs)):
        check_name(name)
    outputs = tuple(x._replace(name=x.name or RETURNED) for x in outputs)
    everything = inputs + outputs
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
    return Signature(inputs, outputs)


def size_names(parameters: tuple[Argument, ...]) -> list[str]:
    return list(dict.fromkeys(a for x in parameters for a in x.axes if isinstance(a, str)))


def check_name(name: str) -> None:
    """Raise ValueError unless a name is safe to paste into C++."""
    prefixed = identifier(name).startswith(("adj_", "cw_", "CW_")) or "__" in name
    if prefixed or name in _RESERVED or keyword.iskeyword(name):
        raise ValueError(f"the name {name} is reserved, by C++, Python or cellwise; choose another")
