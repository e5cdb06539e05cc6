"""The trials of `check_function`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..._model._typing import Array
from .._layouts import LAYOUTS, layouts_of
from .._trial import Trial
from ._case import Case
from ._subject import flattened

# A lone cell, whole blocks of any kernel, and more than the largest block with a remainder.
_LENGTHS = (1, 256, 2053)
_DISTINCT = 7  # Cells in those batches. They repeat, so that a failing batch is short to write.
_MOST_ELEMENTS = 2**22
BATCH_FORMS = ("empty", "unbatched", "two axes", "stride 0", "shared", "crossed")
TRIAL_NAMES = (*list(LAYOUTS)[1:], *BATCH_FORMS)


def accuracy(case: Case) -> Iterator[Trial]:
    yield case.mixed
    if case.tied is not None:
        yield case.tied.padded(case.mixed.count)


def batches(case: Case) -> Iterator[Trial]:
    largest = max(x.size for x in case.ordinary.inputs) // case.ordinary.count
    for length in _LENGTHS:
        if length * largest <= _MOST_ELEMENTS:
            yield case.ordinary.part(np.arange(length) % _DISTINCT)


def layouts(case: Case) -> Iterator[Trial]:
    for layout in layouts_of(case.reference.home)[1:]:
        yield replace(case.ordinary, layout=layout, name=layout)
    yield from (trial for trial in _batch_forms(case) if _reference_takes(case, trial))


def _batch_forms(case: Case) -> Iterator[Trial]:
    six = case.ordinary.part(slice(6))
    cells = [i for i in range(len(six.inputs)) if i not in six.whole]

    def form(name: str, note: str, arrange: Callable[[int, Array], Array]) -> Trial:
        return replace(six, name=name, note=note, arrange=arrange)

    def folded(_: int, x: Array) -> Array:
        rows = 1 + (len(x) > 1)
        return np.resize(x, (rows, max(len(x) // rows, 1), *x.shape[1:]))

    def repeated(place: int, x: Array) -> Array:
        return np.broadcast_to(x[:1], x.shape) if place == cells[0] else x

    def crossed(place: int, x: Array) -> Array:
        return x[:2, None] if place == cells[0] else x[:3]

    yield form("empty", "on an empty batch", lambda _, x: x[:0])
    yield form("unbatched", "without a batch axis", lambda _, x: x[0, ...])
    yield form("two axes", "with two batch axes", folded)
    yield form("stride 0", f"with {case.reference.inputs[cells[0]].name} at stride 0", repeated)
    if len(cells) == 1:
        return
    for own in cells:

        def shared(place: int, x: Array, own: int = own) -> Array:
            return x[0, ...] if place == own else x

        yield form("shared", f"with one {case.reference.inputs[own].name} for all cells", shared)
    yield form("crossed", "with two batch axes, which broadcast", crossed)


def _reference_takes(case: Case, trial: Trial) -> bool:
    """A kernel need not take a form of batch that the reference does not, as with ``x[:, 0]``."""
    reference = case.reference
    flat, batch = flattened(reference, trial)
    try:
        got = reference.on_batch(trial.arranged(), batch)
    except Exception:
        return False
    if not flat.count:
        return True
    found, wanted = reference.disagreements(flat, got)
    # Samples that belong together may be out of the domain in other pairs.
    return not found and bool(reference.is_defined(wanted).all())


ASPECTS = {aspect.__name__: aspect for aspect in (accuracy, batches, layouts)}
