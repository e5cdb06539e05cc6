"""The trials of a kernel's derivatives."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..._model._dtypes import epsilon
from ..._model._typing import Array, Arrays
from .._arrays import on_host
from .._gradients._claims import Claimant
from .._gradients._differences import Differences, in_doubles, in_mpmath, widened
from .._gradients._subject import GradientSubject, gradient_runs
from .._signs import without_signs
from .._trial import Runs, Trial, quietly
from ._case import Case
from ._reference import Reference, leaves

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
        ordinary = case.ordinary.part(slice(8 if _elements(case) <= 4 * _SMALL else 2))
        subject = GradientSubject(
            claimant, _differences(case), names, reference.tolerance, case.ordinary.inputs, seed
        )
        for aspect, judge, trial in gradient_runs(subject, ordinary, case.tied):
            yield aspect, case, judge, replace(trial, name=trial.layout * (trial.layout != "dense"))


def _elements(case: Case) -> int:
    cells = [x for i, x in enumerate(case.ordinary.inputs) if i not in case.ordinary.whole]
    return max(math.prod(x.shape[1:]) for x in cells)


def _viewed(function: Callable[..., Any], reference: Reference) -> Callable[[Arrays], list[Array]]:
    """The function with a list of results, in which no free sign shows."""

    def viewed(arrays: Arrays) -> list[Array]:
        results = leaves(function(*arrays), reference.signature.outputs)
        return (
            without_signs(results, reference.ranks, reference.signs) if reference.signs else results
        )

    return viewed


def _differences(case: Case) -> Differences:
    reference, one = case.reference, case.ordinary.part(slice(1))
    if case.arbiter.is_faithful:
        viewed, shapes = _viewed(reference.function, reference), [x.shape for x in one.inputs]
        exactly = in_mpmath(viewed, reference.home, shapes, one.whole)
        with suppress(Exception):  # With a signature the tracer refuses more than without.
            exactly.along([*map(widened, one.inputs)], [])
            return exactly
    if not reference.home.has("float64"):
        raise ValueError(
            "gradients needs float64, or else a reference that cw.fuse can trace and whose signs "
            "are either its own or named in free_signs"
        )

    def plainly(inputs: Arrays) -> list[Array]:
        results = reference(Trial(inputs, whole=one.whole))
        with quietly():
            return [*map(on_host, without_signs(results, reference.ranks, reference.signs))]

    return in_doubles(plainly)
