"""``inputs=``: the user's own cells, given as they are or by a Hypothesis strategy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._model._dtypes import FLOATING, ITEM_BYTES
from ..._model._signature import Argument, Signature
from ..._model._typing import Array, Shape
from .._arrays import dtype_of, on_host

_DRAWS = 60
_MOST_DRAWN = 48  # Cells of one shape.


class Samples(NamedTuple):
    cells: dict[Shape, Array]
    """By the shape of a cell, with one batch axis."""
    dtype: str
    """Lists and Python numbers count as double precision, even if they are whole."""


def samples_of(signature: Signature, inputs: Any, seed: int) -> dict[str, Samples]:
    arguments = {x.name: x for x in signature.inputs}
    if not isinstance(inputs, Mapping | None):
        raise TypeError(
            f"inputs must map names to cells or strategies, as in {{{next(iter(arguments))!r}: "
            f"cells}}, but is a {type(inputs).__name__}"
        )
    if unknown := [name for name in inputs or () if name not in arguments]:
        raise ValueError(
            f"inputs names {unknown[0]!r}, but the signature has {', '.join(arguments)}"
        )
    return {
        name: _samples(arguments[name], given, seed + place)
        for place, (name, given) in enumerate((inputs or {}).items())
    }


def sizes_in(argument: Argument, cell: Shape) -> dict[str, int] | None:
    """The named sizes of a cell, or None if it does not fit the argument."""
    sizes: dict[str, int] = {}
    has_rank = len(cell) == len(argument.axes) and 0 not in cell
    return sizes if has_rank and fits(argument, cell, sizes) else None


def fits(argument: Argument, cell: Shape, sizes: dict[str, int]) -> bool:
    """Whether a cell of the right rank has the argument's sizes. New names are added to `sizes`."""
    return all(
        size == (axis if isinstance(axis, int) else sizes.setdefault(axis, size))
        for axis, size in zip(argument.axes, cell, strict=True)
    )


def _samples(argument: Argument, given: Any, seed: int) -> Samples:
    is_strategy = type(given).__module__.partition(".")[0] == "hypothesis"
    items = _drawn(given, seed) if is_strategy else given if _is_ragged(given) else [given]
    rank, groups, dtypes = len(argument.axes), dict[Shape, list[Array]](), []
    for item in items:
        x, dtype = _read(argument, item)
        cell = x.shape[max(x.ndim - rank, 0) :]
        if sizes_in(argument, cell) is not None and x.size:
            groups.setdefault(cell, []).append(x.reshape(-1, *cell))
            dtypes.append(dtype)
        elif not is_strategy:
            raise ValueError(
                f"inputs gives {argument.name} the shape {x.shape}, but the signature needs at "
                f"least one cell of {argument}"
            )
    if not groups:
        raise ValueError(
            f"the strategy for {argument.name} gave no array of shape {argument} in {len(items)} "
            "draws; fix its size, as with n=3"
        )
    cells = {cell: np.concatenate(x) for cell, x in sorted(groups.items())}
    if is_strategy:  # Hypothesis starts with its plainest examples.
        cells = {cell: x[::-1][:_MOST_DRAWN] for cell, x in cells.items()}
    widest = max(dtypes, key=lambda x: ("complex" in x, x in FLOATING, ITEM_BYTES[x]))
    return Samples(cells, widest)


def _is_ragged(given: Any) -> bool:
    """A list of arrays may hold cells of several sizes."""
    return (
        isinstance(given, list | tuple) and bool(given) and all(hasattr(x, "shape") for x in given)
    )


def _read(argument: Argument, item: Any) -> tuple[Array, str]:
    try:
        x, dtype = on_host(item), dtype_of(item)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"inputs must give {argument.name} an array, a list of cells or a Hypothesis strategy "
            f"({str(error).removeprefix('check: ')})"
        ) from None
    if dtype not in ITEM_BYTES:
        raise TypeError(f"inputs gives {argument.name} the unsupported dtype {dtype}")
    if x.dtype.kind == "c" and argument.kind not in ("", "complex", "complex64", "complex128"):
        raise ValueError(f"inputs gives {argument.name} complex cells, but it is {argument.kind}")
    return x, "float64" if x.dtype.kind == "i" and not hasattr(item, "dtype") else dtype


def _drawn(strategy: Any, seed: int) -> list[Any]:
    import hypothesis

    examples: list[Any] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_DRAWS,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(example: Any) -> None:
        examples.append(example)

    collect()
    return examples
