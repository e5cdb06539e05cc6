"""The ``einsum`` of ``cw.array_namespace``, which keeps its host's views and labels."""

from typing import Any

from .._model._dtypes import FLOATING
from .._model._typing import Array, Namespace
from ..contraction import einsum as _einsum
from ..contraction._subscripts import LETTERS, from_sublists
from ..frameworks import library_of
from ..frameworks._opaque import in_dynamo
from ._fallback import Fallback

_OWN_KEYWORDS = ("optimize", "epilogue", "aux", "dtype", "out")


def einsum(subscripts: str, *operands: Array, optimize: Any = None, **keywords: Any) -> Any:
    """`cellwise.einsum`, which always chooses the order itself, and so ignores `optimize`."""
    if not in_dynamo() and isinstance(subscripts, str) and not subscripts.isascii():
        subscripts = _in_letters(subscripts, operands)
    return _einsum(subscripts, *operands, **keywords)


def _in_letters(subscripts: str, operands: tuple[Array, ...]) -> str:
    """Only where the host takes such labels, and the dtype of the sum is the same as the host's."""
    for x in operands:
        adapter = library_of(x)
        if (
            adapter is None
            or not adapter.takes_any_labels
            or adapter.specify(x).dtype not in FLOATING
        ):
            return subscripts
    labels = sorted({*subscripts} - {*",->. "})  # An implicit result has them in this order.
    if len(labels) > len(LETTERS):
        return subscripts
    return subscripts.translate(dict(zip(map(ord, labels), LETTERS, strict=False)))


def _package(xp: Namespace) -> str:
    return str(xp.__name__).removeprefix("array_api_compat.")


def _sums_nothing(subscripts: str, rank: int) -> bool:
    given, arrow, kept = subscripts.replace(" ", "").partition("->")
    letters = given.replace("...", "")
    if not arrow:
        return len(set(letters)) == len(letters)
    return all(x in kept for x in letters) and ("..." in kept or rank == len(letters))


class Einsum(Fallback):
    def __init__(self, base: Namespace, *details: Any) -> None:
        super().__init__(einsum, *details)
        self._package = _package(base)
        self._most_positional, self._keywords = 2**30, _OWN_KEYWORDS

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if 2 <= len(args) <= 3 and self._known_hosts and self._is_for_host(args, kwargs):
            return (self._known_hosts if in_dynamo() else self._hosts())[0](*args)
        return super().__call__(*args, **kwargs)

    def _is_for_host(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the host would give a view, or its operands are in one list."""
        if any(name != "optimize" and x is not None for name, x in kwargs.items()):
            return False
        if isinstance(args[0], str):
            subscripts, operands = args[0], args[1:]
        else:
            try:
                subscripts, operands = from_sublists(args)
            except (TypeError, ValueError):
                return False
        if len(operands) > 1:
            return False
        if isinstance(operands[0], (tuple, list)):
            return "," in subscripts
        if not in_dynamo():
            adapter = library_of(operands[0])
            if adapter is None or adapter.records or not adapter.has_views:
                return False
            if _package(adapter.xp) != self._package:  # The namespace is another library's.
                return False
        rank = getattr(operands[0], "ndim", 0)
        return rank > 0 and _sums_nothing(subscripts, rank)
