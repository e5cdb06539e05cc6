"""A second opinion on a disagreement, since the plain function may be the one that is off.

A plain ``1 - cos(x)`` is 0 for a small x, and no nudge shows that. A kernel that knows better must
not fail for it. So a disputed cell is evaluated exactly, and the reference's own error is allowed.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._model._typing import Array, Arrays
from .._agreement import Disagreement, by_cell, distance, sizes
from .._exact import exact
from .._trial import Trial, quietly
from ._reference import Reference
from ._results import leaves

_MOST_CELLS = 500
_ROUNDINGS = 128  # A tiny result may err by this many roundings of a usual one.
_EASY = 4096  # The most that a well-conditioned cell drifts, in roundings of its result.
_SAMPLE = 12  # Signs that follow another convention agree in so many cells by one chance in 4096.


class Arbiter:
    """It evaluates nothing until it is asked."""

    def __init__(self, reference: Reference, ordinary: Trial) -> None:
        self._reference, self._ordinary = reference, ordinary
        self._known: dict[bytes, list[Array]] = {}
        self._refused = False

    @cached_property
    def is_faithful(self) -> bool:
        """Whether exact evaluation is of the same function. It is not if that cannot be traced, nor
        if it passes on signs or an order that its library chooses in another way than cellwise."""
        sample = self._ordinary.part(slice(_SAMPLE))
        wanted = [y[:_SAMPLE] for y in self._reference(self._ordinary)]
        for cell in range(_SAMPLE):
            own = [y[cell : cell + 1] for y in wanted]
            if (true := self._exact(sample.part([cell]), own)) is None:
                return False
            for x, y, rank in zip(true, own, self._reference.ranks, strict=True):
                if np.any(distance(x, y) > sizes(x, rank) / 8):
                    return False
        return True

    def upheld(
        self, trial: Trial, wanted: Arrays, found: Sequence[Disagreement], *, traces: bool
    ) -> Disagreement | None:
        """One of the disagreements that the reference's error does not explain."""
        factor, floor = self._reference.tolerance.factor, self._reference.floor
        for each in found:
            place = self._reference.results.index(each.result)
            wrong = each.wrong & ~self._is_tail(each, place)
            for cell in np.flatnonzero(by_cell(wrong).any(axis=-1)):
                own = slice(cell, cell + 1)
                got, y, allowed = each.got[own], each.wanted[own], each.allowed[own]
                true = self._exact(trial.part(own), [x[own] for x in wanted]) if traces else None
                if true is None:
                    return each._replace(wrong=wrong)
                if np.all(
                    distance(got, true[place]) <= np.maximum(allowed, floor(true[place], place))
                ):
                    wrong[own] = False
                elif self.is_faithful:  # A kernel may be about as inaccurate as the reference.
                    error = sizes(distance(true[place], y), each.result.rank)
                    wrong[own] = distance(got, y) > allowed + factor * error
                if wrong[own].any():
                    return each._replace(wrong=wrong)
        return None

    def _is_tail(self, found: Disagreement, place: int) -> Array:
        """Where a tiny result errs only by some roundings of a usual one, as 1 + erf(x) does in its
        tail. In an ill-conditioned cell that is no excuse: it is how an unstable method shows."""
        reference, tolerance = self._reference, self._reference.tolerance
        drift = (found.allowed - reference.floor(found.wanted, place)) / tolerance.factor
        size = sizes(found.wanted, found.result.rank) + tolerance.smallest / tolerance.eps
        least = min(_ROUNDINGS * tolerance.eps, tolerance.relative) * min(reference.usual[place], 1)
        return (distance(found.got, found.wanted) <= least) & (
            drift <= _EASY * tolerance.eps * size
        )

    def _exact(self, cell: Trial, wanted: Arrays) -> list[Array] | None:
        """The results for one cell, with the free signs of `wanted`. None if they cannot be had."""
        reference = self._reference
        key = b"".join(x.tobytes() for i, x in enumerate(cell.inputs) if i not in cell.whole)
        if key not in self._known:
            if self._refused or (true := self._evaluated(cell, wanted)) is None:
                return None
            self._known[key] = true
        if len(self._known) > _MOST_CELLS:
            raise ValueError(
                f"the reference is less accurate than the kernel in over {_MOST_CELLS} cells; "
                "write it more stably, or pass rtol="
            )
        return reference.aligned(self._known[key], wanted)

    def _evaluated(self, cell: Trial, wanted: Arrays) -> list[Array] | None:
        reference = self._reference
        try:
            with quietly():
                result = exact(reference.function, *map(reference.home.put, cell.inputs))
        except Exception as error:  # The function has run on arrays, so the limit is `exact`'s.
            self._refused = not isinstance(error, np.linalg.LinAlgError | ArithmeticError)
            return None
        pairs = zip(leaves(result, reference.signature.outputs), wanted, strict=True)
        return [np.broadcast_to(x, y.shape) for x, y in pairs]
