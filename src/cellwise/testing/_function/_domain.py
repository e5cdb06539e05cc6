"""Which cells are within the reference's domain, and whether it treats each by itself."""

import itertools
import math

import numpy as np

from ..._model._dtypes import FLOATING, epsilon
from ..._model._typing import Array, Arrays
from .._agreement import distance, finite_size
from .._trial import Trial
from ._reference import Reference

_LARGEST_HALF = 65504.0


def _by_cell(x: Array) -> Array:
    return x.reshape(len(x), -1)


def _largest(x: Array) -> Array:
    return _by_cell(finite_size(x)).max(axis=-1, initial=0)


def _length(x: Array) -> Array:
    return np.hypot.reduce(_by_cell(finite_size(x)).astype(float), axis=-1, initial=0)


@np.errstate(all="ignore")
def within_domain(reference: Reference, trial: Trial, max_condition: float) -> Array:
    """For each cell, whether a correct kernel must give it a result like the reference's.

    Not so at the edge of the domain, as for a matrix that is singular but for rounding. There one
    kernel raises, one gives inf and one a huge number, and all are right.
    """
    wanted, eps = reference(trial), reference.tolerance.eps
    # An infinity that every cell has in one place, such as a mask, is part of the answer.
    usual = [np.isinf(y).all(axis=0) for y in wanted]

    def is_defined(results: Arrays) -> Array:
        pairs = zip(results, usual, strict=True)
        defined = (np.isfinite(y) | (np.isinf(y) & infinite) for y, infinite in pairs)
        return np.all([_by_cell(x).all(axis=-1) for x in defined], axis=0)

    if not (kept := is_defined(wanted)).any():
        return kept
    # To find the cells for which the reference raises takes many calls, so others stand in.
    cells = np.where(kept, np.arange(trial.count), np.argmax(kept))
    trial, wanted = trial.part(cells), [y[cells] for y in wanted]
    drifts = [np.zeros(trial.count) for _ in wanted]
    for results in reference.nearby(trial, wanted):
        kept &= is_defined(results)
        for y, first, drift in zip(results, wanted, drifts, strict=True):
            drift[...] = np.maximum(drift, _largest(distance(y, first)))
    further = next(itertools.islice(reference.nearby(trial, wanted, eps**0.5), 1, None))
    step, has_digits = max(2 * eps, reference.tolerance.step), False
    for result, y, far, drift in zip(reference.results, wanted, further, drifts, strict=True):
        lost = reference.tolerance.factor * drift > _largest(y)
        has_digits |= bool(np.any(kept & ~lost))
        if not epsilon(result.dtype):
            continue
        is_pole = lost & (_length(y) > 1.5 * _length(far))
        kept &= ~is_pole
        if max_condition < math.inf:
            kept &= drift <= max_condition * step * _largest(y)
        if any(x.dtype == "float16" for x in reference.inputs) and result.dtype in FLOATING:
            kept &= _largest(y) < _LARGEST_HALF / 2  # The reference ran in float32.
    return kept & has_digits


def check_cellwise(reference: Reference, trial: Trial) -> None:
    """Each cell's results must stay as they are when the others change."""
    cells = np.arange(trial.count)[::-1] // 3
    before = [y[cells] for y in reference(trial)]
    if found := reference.disagreements(trial.part(cells), before)[0]:
        raise ValueError(
            f"the reference's {found[0].result.name} depends on the other cells of the batch, "
            "or on chance. Does it reduce over all axes, or does the signature lack an axis?"
        )
