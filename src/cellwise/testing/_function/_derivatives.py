"""The trials of a kernel's derivatives."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._model._dtypes import epsilon
from ..._model._typing import Array, Arrays
from .._agreement import by_cell
from .._arrays import on_host
from .._gradients._claims import Claimant
from .._gradients._differences import Differences, in_doubles, in_mpmath
from .._gradients._subject import GradientSubject, gradient_runs
from .._signs import without_signs
from .._trial import Runs, Trial, quietly
from ._case import Case
from ._reference import Reference
from ._results import leaves

_SMALL = 25  # Elements of a cell. mpmath takes a microsecond or more for each operation.


def gradient_trials(
    function: Callable[..., Any],
    cases: Sequence[Case],
    modes: bool | str,
    every_size: bool,
    seed: int,
) -> Iterator[tuple[str, Case, Runs, Trial]]:
    most = max(_SMALL, min(map(_elements, cases)))
    for case in (x for x in cases if every_size or _elements(x) <= most):
        reference = case.reference
        if not all(
            any(epsilon(x.dtype) for x in side) for side in (reference.inputs, reference.results)
        ):
            raise ValueError("gradients needs a floating input and a floating result")
        claimant = Claimant(_viewed(function, reference), reference.inputs, reference.home, modes)
        names = [x.name for x in reference.results]
        ordinary = _some_cells(case, seed)
        subject = GradientSubject(
            claimant, _differences(case), names, reference.tolerance, case.ordinary.inputs, seed
        )
        for aspect, judge, trial in gradient_runs(subject, ordinary, case.tied):
            yield aspect, case, judge, trial


def _some_cells(case: Case, seed: int) -> Trial:
    """Distinct ordinary ones: many if they are tiny, so that each branch of the function is met."""
    trial, size = case.ordinary, _elements(case)
    rows = [by_cell(x) for i, x in enumerate(trial.inputs) if i not in trial.whole]
    distinct = np.unique(np.concatenate(rows, axis=-1), axis=0, return_index=True)[1]
    count = 2 if size > 4 * _SMALL else min(max(128 // size, 8), 64)
    # The first generated cells are of every kind, but a user's samples may be sorted.
    first, others = np.split(np.sort(distinct), [count // 2])
    return trial.part(
        np.concatenate([first, np.random.default_rng(seed).permutation(others)])[:count]
    )


def _elements(case: Case) -> int:
    cells = [x for i, x in enumerate(case.ordinary.inputs) if i not in case.ordinary.whole]
    return max(math.prod(x.shape[1:]) for x in cells)


def _viewed(function: Callable[..., Any], reference: Reference) -> Callable[..., Arrays]:
    """The function with a list of results, in which no free sign shows.

    It is a partial, since the tracer rebinds the names in a partial's arguments, such as ``jnp``.
    """
    return functools.partial(_signless_results, function, reference)


def _signless_results(function: Callable[..., Any], reference: Reference, *arrays: Array) -> Arrays:
    results = leaves(function(*arrays), reference.signature.outputs)
    return without_signs(results, reference.ranks, reference.signs)


def _differences(case: Case) -> Differences:
    reference, one = case.reference, case.ordinary.part(slice(1))
    if case.arbiter.is_faithful:
        viewed, shapes = _viewed(reference.function, reference), [x.shape for x in one.inputs]
        exactly = in_mpmath(viewed, reference.home, shapes, one.whole)
        with suppress(Exception):  # With a signature the tracer refuses more than without.
            exactly.along(one.inputs, [])
            return exactly
    if not reference.home.has("float64"):
        raise ValueError(
            "gradients needs float64, as with JAX_ENABLE_X64=1; or else a reference that cw.fuse "
            "can trace, with any eigenvectors or the like named in free_signs"
        )

    def plainly(inputs: Arrays) -> list[Array]:
        results = reference(Trial(inputs, whole=one.whole))
        with quietly():
            return [*map(on_host, without_signs(results, reference.ranks, reference.signs))]

    return in_doubles(plainly)
