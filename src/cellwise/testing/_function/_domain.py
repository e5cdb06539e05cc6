"""Which cells are within the reference's domain, and whether it treats each by itself."""

import itertools
import math

import numpy as np

from ..._model._dtypes import epsilon
from ..._model._typing import Array, Arrays
from .._agreement import FEW_PROBES, HUGE, by_cell, distance, finite_size
from .._trial import Trial
from ._reference import Reference

_LARGEST_HALF = 65504.0


def _largest(x: Array) -> Array:
    return by_cell(finite_size(x)).max(axis=-1, initial=0)


def _length(x: Array) -> Array:
    return np.hypot.reduce(by_cell(finite_size(x)).astype(float), axis=-1, initial=0)


def _further(reference: Reference, trial: Trial, wanted: Arrays) -> list[Array]:
    """The results for inputs of which half the digits have changed."""
    return next(reference.nearby(trial, wanted, reference.tolerance.eps**0.5))


def learn_scales(reference: Reference, ordinary: Trial) -> None:
    """Set its fills and its usual sizes.

    A fill, such as the -inf of a mask, is in many ordinary cells and does not move with them.
    """
    wanted, reference.fills, reference.usual = reference(ordinary), [], []
    for y, far in zip(wanted, _further(reference, ordinary, wanted), strict=True):
        floating = np.where(y.dtype.kind in "fc", y, 0)
        constant = by_cell((y == far) & (np.abs(floating) >= HUGE))
        values = np.unique(by_cell(y)[constant])
        reference.fills.append(values if constant.any(axis=-1).mean() > 1 / 8 else values[:0])
        sizes = _largest(np.where(np.isin(y, reference.fills[-1]), 0, floating))
        reference.usual.append(float(np.median(sizes[sizes > 0])) if sizes.any() else 0)


@np.errstate(all="ignore")
def within_domain(reference: Reference, trial: Trial, max_condition: float) -> Array:
    """For each cell, whether a correct kernel must give it a result like the reference's.

    Not so at the edge of the domain, as for a matrix that is singular but for rounding. There one
    kernel raises, one gives inf and one a huge number, and all are right.
    """
    wanted, tolerance = reference(trial), reference.tolerance
    if not (kept := reference.is_defined(wanted)).any():
        return kept
    # To find the cells for which the reference raises takes many calls, so others stand in.
    cells = np.where(kept, np.arange(trial.count), np.argmax(kept))
    trial, wanted = trial.part(cells), [y[cells] for y in wanted]
    drifts = [np.zeros(trial.count) for _ in wanted]
    for results in itertools.islice(reference.nearby(trial, wanted), FEW_PROBES):
        kept &= reference.is_defined(results)
        for y, first, drift in zip(results, wanted, drifts, strict=True):
            drift[...] = np.maximum(drift, _largest(distance(y, first)))
    further, has_digits = _further(reference, trial, wanted), False
    for result, y, far, drift in zip(reference.results, wanted, further, drifts, strict=True):
        lost = tolerance.factor * drift > _largest(y)
        has_digits |= bool(np.any(kept & ~lost))
        if not epsilon(result.dtype):
            continue
        # Towards a pole even a logarithm doubles. A unit vector that only jumps keeps its length.
        kept &= ~(lost & (_length(y) > 1.5 * _length(far)))
        if max_condition < math.inf:
            kept &= drift <= max_condition * max(2 * tolerance.eps, tolerance.step) * _largest(y)
        if any(x.dtype == "float16" for x in reference.inputs):
            kept &= _largest(y) <= _LARGEST_HALF  # The reference ran in float32.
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
