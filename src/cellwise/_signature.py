"""Signatures such as ``a(n,n), b(n,k) -> x(n,k)``, and matching shapes against them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ._sizes import hint, is_unknown, same_size
from ._typing import Shape

MAX_BATCH_RANK = 32

_ARGUMENT = re.compile(r"(\w+)\(([\w,]*)\)(?::(\w+))?")


@dataclass(frozen=True)
class Argument:
    """An input or a result.

    `kind` is "" for the operation's promoted dtype, "real" or "complex" for its counterpart of the
    same precision, or "index" for the library's default integer.
    """

    name: str
    axes: tuple[str | int, ...]
    kind: str = ""

    def cell_shape(self, sizes: Mapping[str, int]) -> Shape:
        return tuple(axis if isinstance(axis, int) else sizes[axis] for axis in self.axes)

    def __str__(self) -> str:
        return f"({', '.join(['...', *map(str, self.axes)])})"


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """Read the signature of a built-in operation."""
        inputs, outputs = (
            tuple(
                Argument(
                    name, tuple(int(a) if a.isdigit() else a for a in axes.split(",") if a), kind
                )
                for name, axes, kind in _ARGUMENT.findall(side)
            )
            for side in text.replace(" ", "").split("->")
        )
        return cls(inputs, outputs)

    def bind(self, shapes: Sequence[Shape]) -> tuple[Shape, dict[str, int]]:
        """Return the batch shape and the named sizes, or raise ValueError."""
        sizes: dict[str, int] = {}
        sources: dict[str, tuple[Argument, Shape]] = {}
        batches = {}
        for argument, shape in zip(self.inputs, shapes, strict=True):
            split = len(shape) - len(argument.axes)
            if split < 0:
                raise np.linalg.LinAlgError(
                    f"{argument.name} has too few axes: its shape {shape} must be {argument}"
                )
            batches[argument.name] = shape[:split]
            for axis, size in zip(argument.axes, shape[split:], strict=True):
                if is_unknown(size):
                    raise ValueError(
                        f"the cells of {argument.name} must be of known size, not {shape}"
                        + hint(shape)
                    )
                if isinstance(axis, int):
                    if axis != size:
                        raise ValueError(f"{argument.name} must have shape {argument}, not {shape}")
                elif sizes.setdefault(axis, size) != size:
                    # As in NumPy, for a matrix that is not square. It is a ValueError too.
                    kind = np.linalg.LinAlgError if sources[axis][0] is argument else ValueError
                    raise kind(_disagreement(argument, shape, axis, sizes[axis], *sources[axis]))
                else:
                    sources.setdefault(axis, (argument, shape))
        return broadcast_batches(batches), sizes


def _disagreement(
    argument: Argument, shape: Shape, axis: str, size: int, source: Argument, source_shape: Shape
) -> str:
    if source is argument:
        return f"{argument.name} must be square, with shape {argument}, not {shape}"
    return (
        f"{argument.name} must have shape {argument} with {axis} = {size}, to match {source.name} "
        f"of shape {source_shape}, but has shape {shape}"
    )


def broadcast_batches(batches: Mapping[str, Shape]) -> Shape:
    """Broadcast the batch shapes of the named arguments, or raise ValueError."""
    for name, batch in batches.items():
        if len(batch) > MAX_BATCH_RANK:
            raise ValueError(f"{name} has {len(batch)} batch axes; the limit is {MAX_BATCH_RANK}")
    rank = max(map(len, batches.values()), default=0)
    result = [1] * rank
    for batch in batches.values():
        for axis, extent in enumerate(batch, rank - len(batch)):
            if result[axis] == 1:
                result[axis] = extent
            elif extent != 1 and not same_size(extent, result[axis]):
                listed = " and ".join(f"{shape} of {name}" for name, shape in batches.items())
                raise ValueError(
                    f"the batch shapes {listed} do not broadcast{hint(*batches.values())}"
                )
    return tuple(result)
