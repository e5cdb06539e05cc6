"""A contraction in array code, for the reference and library backends and for unfused epilogues."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._model._shapes import is_unknown
from .._model._typing import Array, Arrays, Namespace, Shape
from ..frameworks._adapter import Adapter
from ..reference._textbook._contraction import contract
from ._contraction import Contraction
from ._paths import find_path
from ._subscripts import extents

_ASSUMED_EXTENT = 1000  # For estimates of cost, where a lazy array does not know a size yet.


class ByMatmul:
    """The sum of operands of given shapes, as a sequence of the library's matrix products."""

    def __init__(self, contraction: Contraction, shapes: Sequence[Shape]) -> None:
        self._contraction, (inputs, output) = contraction, contraction.labels
        sizes = extents(contraction.labels, shapes[: len(inputs)])
        self.extents = {x: _ASSUMED_EXTENT if is_unknown(n) else n for x, n in sizes.items()}
        self._terms = [
            [label for label, size in zip(term, shape, strict=True) if size != 1]
            for term, shape in zip(inputs, shapes, strict=False)
        ]
        self._path = find_path(self._terms, output, self.extents)

    def __str__(self) -> str:
        pairs = ", ".join(f"{left} with {right}" for left, right in self._path)
        return f"the library's matmul, on {pairs}" if pairs else ""

    def products(self) -> Iterator[tuple[int, ...]]:
        """Yield the sizes G, M, N and K of each product."""
        live, output = dict(enumerate(map(set, self._terms))), self._contraction.labels.output
        for number, pair in enumerate(self._path or [(0, -1)], len(live)):
            a, b = (live.pop(i, set()) for i in pair)
            live[number] = kept = (a | b) & set(output).union(*live.values())
            groups = (a & b & kept, kept - b, kept - a, (a | b) - kept)
            yield tuple(math.prod(self.extents[label] for label in group) for group in groups)

    def total(self, adapter: Adapter, operands: Arrays) -> Array:
        """Return the sum, in its wide dtype."""
        return in_wide_dtype(self._contraction.dtype, self._contract, adapter, operands)

    def _contract(self, xp: Namespace, operands: Arrays) -> Array:
        if self._contraction.conjugate:
            operands = [xp.conj(operands[0]), *operands[1:]]
        return contract(xp, operands, *self._contraction.labels, self.extents, self._path)


def in_wide_dtype(
    dtype: str, total: Callable[[Namespace, Arrays], Array], adapter: Adapter, operands: Arrays
) -> Array:
    """Run array code on the operands, converted to the dtype of their sum."""
    xp = adapter.xp
    # NaN and inf are ordinary values here, and NumPy would warn of each.
    with np.errstate(all="ignore"), adapter.placed(operands[0]), adapter.full_precision():
        result = total(xp, [xp.astype(x, adapter.dtype(dtype), copy=False) for x in operands])
        result = np.asarray(result) if isinstance(result, np.generic) else result
        return xp.astype(result, result.dtype, copy=True) if len(operands) == 1 else result
