"""Signatures such as ``a(n,n), x[m], mut count[1]:int32 -> y(n)``: their grammar, and binding."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._dtypes import FLOATING, ITEM_BYTES
from ._shapes import Labels, broadcast_batches, hint, is_unknown, size_classes
from ._typing import Shape

MAX_RANK = 8

_ARGUMENT = (
    r"\s*(?P<mut>mut\s+(?=[^\s(\[]))?(?P<name>[^\s()\[\],:]*)\s*"
    r"(?:\((?P<cell>[^()\[\]]*)\)|\[(?P<whole>[^()\[\]]*)\])"
    r"\s*(?::\s*(?P<kind>[^\s,]*)\s*)?(?:,|\Z)"
)
_KINDS = ("real", "complex", "index", *ITEM_BYTES)
_EMPTY_ONE_OR_MORE = size_classes(1).get
_ONE_LESS = "-1"  # As in n-1, which is 0 if n is.


def _size_of(axis: str | int, sizes: Mapping[str, int]) -> int:
    if isinstance(axis, int):
        return axis
    return max(sizes[axis.removesuffix(_ONE_LESS)] - 1, 0) if _is_one_less(axis) else sizes[axis]


def _is_one_less(axis: str) -> bool:
    return axis.endswith(_ONE_LESS)


class Argument(NamedTuple):
    """An input or a result."""

    name: str
    axes: tuple[str | int, ...]
    kind: str = ""
    """Its dtype: "" for the one that the inputs promote to, "real" or "complex" for the counterpart
    of that, "index" for the library's default integer, or the name of a dtype, which pins it."""
    whole: bool = False
    """Whether it is one array that all cells see, and so has no batch."""
    mutable: bool = False

    @property
    def pinned(self) -> bool:
        return self.kind in ITEM_BYTES

    @property
    def has_adjoint(self) -> bool:
        return not self.mutable and (not self.pinned or self.kind in FLOATING)

    def cell_shape(self, sizes: Mapping[str, int]) -> Shape:
        return tuple(_size_of(axis, sizes) for axis in self.axes)

    def __str__(self) -> str:
        axes = [*map(str, self.axes)]
        return f"[{', '.join(axes)}]" if self.whole else f"({', '.join(['...', *axes])})"


class Signature(NamedTuple):
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]

    @classmethod
    def parse(
        cls, text: str, kinds: Collection[str] = _KINDS, *, one_less: bool = False
    ) -> "Signature":
        """Read all of a signature, or raise ValueError. `kinds` may follow a colon.

        With `one_less`, a size such as n-1 may follow an argument that has n.
        """
        left, _, right = text.partition("->")
        inputs, outputs = (_arguments(side, kinds, one_less) for side in (left, right))
        may_be_unnamed = len(outputs) == 1 and not outputs[0].whole
        if any(not x.name for x in (inputs if may_be_unnamed else inputs + outputs)):
            raise ValueError("only a single result that is a cell may go without a name")
        if any(x.mutable for x in outputs):
            raise ValueError("mut is for inputs; a result is always writable")
        return cls(inputs, outputs)

    def check_pure(self, why: str) -> None:
        """Raise ValueError unless it is that of a plain function of cells. `why` is against mut."""
        for names in ([x.name for x in side] for side in self):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"the signature has {repeated[0]} twice")
        if written := [x.name for x in self.inputs if x.mutable]:
            raise ValueError(f"{written[0]} is mut, but {why}")
        if whole := [x.name for x in self.outputs if x.whole]:
            raise ValueError(f"the result {whole[0]} must be a cell, in round brackets")

    @property
    def cells(self) -> Labels:
        return Labels(*(tuple(tuple(map(str, x.axes)) for x in side) for side in self))

    def plan_key(self, shapes: Sequence[Shape]) -> Hashable:
        """What a plan may know of the inputs' shapes: the cells, and of an axis of the batch or a
        named axis of a whole array only whether its size is 0, 1 or more."""
        key = []
        for argument, shape in zip(self.inputs, shapes, strict=True):
            split = -len(argument.axes) or len(shape)
            cell: tuple[Any, ...] = shape[split:]
            if argument.whole:
                pairs = zip(argument.axes, cell, strict=False)
                cell = tuple(n if isinstance(a, int) else _EMPTY_ONE_OR_MORE(n) for a, n in pairs)
            key.append((cell, *map(_EMPTY_ONE_OR_MORE, shape[:split])))
        return tuple(key)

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
                elif _is_one_less(axis):
                    if size != _size_of(axis, sizes):
                        name = axis.removesuffix(_ONE_LESS)
                        raise ValueError(
                            _disagreement(argument, shape, name, sizes[name], *sources[name])
                        )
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


def identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} is no identifier: use a letter, then letters, digits or _")
    return name


def _arguments(text: str, kinds: Collection[str], one_less: bool) -> tuple[Argument, ...]:
    arguments, rest = [], text.strip()
    while rest:
        found = re.match(_ARGUMENT, rest)
        if found is None:
            raise ValueError(f"cannot read {rest!r}: write a cell as x(n,m), a whole array as x[m]")
        arguments.append(_argument(found, kinds, one_less))
        rest = rest[found.end() :].strip()
    return tuple(arguments)


def _axis(word: str, one_less: bool) -> str | int:
    if re.fullmatch("[0-9]{1,18}", word):
        return int(word)
    identifier(word.removesuffix(_ONE_LESS) if one_less else word)
    return word


def _argument(found: re.Match[str], kinds: Collection[str], one_less: bool) -> Argument:
    name, kind = found["name"] and identifier(found["name"]), found["kind"]
    whole = found["whole"] is not None
    listed = found["whole" if whole else "cell"].strip()
    words = [word.strip() for word in listed.split(",")] if listed else []
    axes = tuple(_axis(word, one_less) for word in words)
    if whole and not axes:
        raise ValueError(f"the whole array {name} needs an axis, such as {name}[1]")
    if len(axes) > MAX_RANK:
        raise ValueError(f"{name} has {len(axes)} axes; the limit is {MAX_RANK}")
    if kind is not None and kind not in kinds:
        known = ", ".join(kinds)
        raise ValueError(f"the type of {name or 'the result'} must be one of {known}, not {kind!r}")
    return Argument(name, axes, kind or "", whole, found["mut"] is not None)
