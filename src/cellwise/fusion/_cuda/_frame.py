"""The memory that loops work in. All other values are variables, and so can stay in registers."""

from typing import NamedTuple

from ..._model._dtypes import ITEM_BYTES

# Wide types come first, so that arrays which lie end to end are all aligned.
TYPES = {"float64": "double", "int64": "Integer", "float32": "float"}


class Place(NamedTuple):
    """One number of an array."""

    array: str
    at: int

    def __str__(self) -> str:
        return f"{self.array}[{self.at}]"


class _Span(NamedTuple):
    start: int
    end: int
    until: float


class Frame:
    """An array for each type. A span of it is used again once its last reader has run."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._spans: dict[str, list[_Span]] = {type: [] for type in TYPES}
        self._lengths = dict.fromkeys(TYPES, 0)

    def take(self, type: str, count: int, now: int, until: float) -> Place:
        """The first free span, which is kept from the instruction `now` through `until`."""
        live = sorted(span for span in self._spans[type] if span.until >= now)
        start = 0
        for span in live:
            if span.start - start >= count:
                break
            start = max(start, span.end)
        self._spans[type] = [*live, _Span(start, start + count, until)]
        self._lengths[type] = max(self._lengths[type], start + count, 1)
        return Place(f"{self._name}_{type}", start)

    @property
    def bytes(self) -> int:
        return sum(ITEM_BYTES[type] * length for type, length in self._lengths.items())

    @property
    def arrays(self) -> list[str]:
        return [f"{self._name}_{type}" for type, length in self._lengths.items() if length]

    def declared_locally(self) -> list[str]:
        return [f"{TYPES[t]} {self._name}_{t}[{n}];" for t, n in self._lengths.items() if n]

    def declared_at(self, address: str) -> list[str]:
        lines, offset = [], 0
        for type, length in self._lengths.items():
            start = f"reinterpret_cast<{TYPES[type]}*>({address} + {offset})"
            lines += [f"[[maybe_unused]] auto* const {self._name}_{type} = {start};"] * (length > 0)
            offset += ITEM_BYTES[type] * length
        return lines
