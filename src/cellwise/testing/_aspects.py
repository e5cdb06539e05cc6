"""The trials of each part of the contract."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._model._typing import Array
from ._definition import is_ours
from ._layouts import layouts_of
from ._subject import Subject
from ._trial import Trial

# LAPACK's SVD may never return from a cell that holds inf, and nothing could interrupt it.
_NEED_SINGULAR_VECTORS = ("svd", "pinv", "lstsq", "polar", "nearest_rotation", "funsv")


class Cells(NamedTuple):
    """The inputs for one dtype and size."""

    ordinary: list[Array]
    mixed: list[Array]
    """Ordinary, ill-conditioned and degenerate."""


def accuracy(subject: Subject, cells: Cells) -> Iterator[Trial]:
    yield Trial(cells.mixed)


def layouts(subject: Subject, cells: Cells) -> Iterator[Trial]:
    inputs = cells.ordinary
    for layout in layouts_of(subject.home)[1:]:
        yield Trial(inputs, layout)
    if not subject.definition.batched:
        return

    def repeated(position: int, x: Array) -> Array:
        return np.broadcast_to(x[:1], x.shape) if position == 0 else x

    def crossed(position: int, x: Array) -> Array:
        return x[:, None] if position == 0 else x

    yield Trial(inputs, note="with the first input at stride 0", arrange=repeated)
    yield Trial(inputs, "fortran", "with two batch axes, which broadcast", crossed)
    yield Trial(inputs, note="without a batch axis", arrange=lambda _, x: x[0])
    yield Trial(inputs, note="on an empty batch", arrange=lambda _, x: x[:0])


def scales(subject: Subject, cells: Cells) -> Iterator[Trial]:
    """As in LAPACK's tests, up to 1 / eps from the ends, so that no answer is subnormal."""
    definition, inputs = subject.definition, cells.ordinary
    info = np.finfo(inputs[0].dtype)
    # The measures multiply two inputs, and long double is not wider on every platform.
    limit = min(info.maxexp - info.nmant - 8, np.finfo(np.longdouble).maxexp // 2 - 64)
    reach = definition.reach or [1] * len(inputs)
    if definition.name == "det":
        reach = [1 / (inputs[0].shape[-1] + 1)]
    scaled = []
    for x, share in zip(inputs, reach, strict=True):
        exponents = np.trunc(np.resize([1, -1, 0.6, -0.6], len(x)) * share * limit)
        scaled.append((x.T * 2.0**exponents).T.astype(x.dtype))
    if any(reach):
        yield Trial(scaled)


def failure(subject: Subject, cells: Cells) -> Iterator[Trial]:
    definition, (first, *others) = subject.definition, cells.ordinary
    if not definition.batched:
        return
    odd = np.arange(len(first)) % 2 == 1
    if definition.spoil is not None:
        spoilt, at = list(cells.ordinary), int(definition.second_domain is not None)
        spoilt[at] = np.where(odd[:, None, None], definition.spoil(spoilt[at]), spoilt[at])
        yield Trial(spoilt, failed=odd)
    may_hang = definition.name in _NEED_SINGULAR_VECTORS and not is_ours(subject.function)
    for value in [np.nan] if may_hang else [np.nan, np.inf]:
        masked = first.copy()
        masked.reshape(len(first), -1)[odd, 0] = value
        yield Trial([masked, *others], failed=np.zeros_like(odd))


def conventions(subject: Subject, cells: Cells) -> Iterator[Trial]:
    definition = subject.definition
    if definition.conventions is not None:
        yield Trial(cells.mixed, conventions=True)
    if definition.triangle is not None:
        lower = np.tri(cells.ordinary[0].shape[-1], dtype=bool)
        read = lower if definition.triangle == "lower" else lower.T
        note = f"with NaN outside the {definition.triangle} triangle"
        yield Trial(cells.ordinary, note=note, disguise=lambda x: np.where(read, x, np.nan))


def determinism(subject: Subject, cells: Cells) -> Iterator[Trial]:
    yield Trial(cells.mixed, compared=True)


ASPECTS: dict[str, Callable[[Subject, Cells], Iterator[Trial]]] = {
    aspect.__name__: aspect
    for aspect in (accuracy, layouts, scales, failure, conventions, determinism)
}
