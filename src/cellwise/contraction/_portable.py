"""A contraction in array code, for the reference and library backends and for unfused epilogues."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._typing import Array
from ..frameworks._chunked import ChunkedAdapter
from ..reference import _products as reference
from ._paths import Pair, find_path
from ._setup import Epilogue, Setup, check_broadcast


def _terms(setup: Setup) -> list[list[str]]:
    return [
        [label for label, size in zip(term, spec.shape, strict=True) if size != 1]
        for term, spec in zip(setup.sum.labels.inputs, setup.specs, strict=False)
    ]


@functools.lru_cache(maxsize=256)
def path(setup: Setup) -> tuple[Pair, ...]:
    return find_path(_terms(setup), setup.sum.labels.output, setup.extents)


def matrix_products(setup: Setup) -> Iterator[tuple[int, ...]]:
    """Yield the sizes G, M, N and K of each product in `total`."""
    live = dict(enumerate(map(set, _terms(setup))))
    for number, pair in enumerate(path(setup) or [(0, -1)], len(live)):
        a, b = (live.pop(i, set()) for i in pair)
        live[number] = kept = (a | b) & set(setup.sum.labels.output).union(*live.values())
        groups = (a & b & kept, kept - b, kept - a, (a | b) - kept)
        yield tuple(math.prod(setup.extents[label] for label in group) for group in groups)


def total(setup: Setup, operands: Sequence[Array]) -> Array:
    """Return the sum, in its wide dtype, by the library's ``matmul``."""
    adapter, xp = setup.adapter, setup.adapter.xp
    # NaN and inf are ordinary values here, and NumPy would warn of each.
    with np.errstate(all="ignore"), adapter.placed(operands[0]), adapter.full_precision():
        wide = [xp.astype(x, adapter.dtype(setup.sum.dtype), copy=False) for x in operands]
        if setup.sum.conjugate:
            wide[0] = xp.conj(wide[0])
        result = reference.contract(xp, wide, *setup.sum.labels, setup.extents, path(setup))
        result = np.asarray(result) if isinstance(result, np.generic) else result
        return xp.astype(result, result.dtype, copy=True) if len(operands) == 1 else result


def finish(setup: Setup, c: Array, aux: Sequence[Array], epilogue: Epilogue | None) -> Any:
    """Call the epilogue on the sum, and convert what it returns."""
    adapter, xp = setup.adapter, setup.adapter.xp

    def convert(x: Any) -> Array:
        x = np.asarray(x) if isinstance(x, np.generic) else x
        if not adapter.is_array(x):
            raise TypeError(
                f"{setup.name}: the epilogue must return a {adapter.library} array or a tuple of "
                f"them, not {type(x).__name__}"
            )
        check_broadcast(f"{setup.name}: the epilogue's result", tuple(x.shape), setup.shape)
        dtype = setup.result_dtype(adapter.specify(x).dtype)
        # What an epilogue returns may be an input, or the same array twice.
        whole = x if tuple(x.shape) == setup.shape else xp.broadcast_to(x, setup.shape)
        return xp.astype(whole, adapter.dtype(dtype), copy=epilogue is not None)

    with np.errstate(all="ignore"), adapter.placed(c):
        if epilogue is None:
            return convert(c)
        if isinstance(adapter, ChunkedAdapter):
            c, *aux = adapter.aligned(setup.name, c, *aux)
        dtypes = map(adapter.dtype, setup.types.arguments[1:])
        value = epilogue(
            c, *(xp.astype(x, t, copy=False) for x, t in zip(aux, dtypes, strict=True))
        )
        return tuple(map(convert, value)) if isinstance(value, tuple) and value else convert(value)
