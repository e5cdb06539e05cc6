"""Judging a kernel's derivatives.

As with values, a claim may be off by as much as the true derivative drifts when the cell is nudged.
That also tells a kink, such as that of a maximum at a tie, where nearby cells have different slopes
and any slope among theirs is right. Where the function is smooth there is one answer, tie or not.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._model._dtypes import epsilon
from ..._model._typing import Array, Arrays
from .._agreement import Operand, Tolerance, random, sizes
from .._cells import adjoint
from .._layouts import layouts_of
from .._ties import is_hermitian
from .._trial import Trial, Violation
from ._account import Account, Slopes
from ._claims import Claimant
from ._differences import Differences, widened

# Few probes clear most cells. Many make sure that every side of a kink has been seen.
_FEW, _MANY = 4, 32
_FAR = 0.125  # A step that shows how steep the function usually is, if it is flat in a cell.


@dataclass(frozen=True)
class GradientSubject:
    claimant: Claimant
    differences: Differences
    results: Sequence[str]
    tolerance: Tolerance
    ordinary: Arrays
    """Cells that show the domain. If all are Hermitian, or triangular, so is every direction."""
    seed: int
    at_ties: bool = False
    allows_nan: bool = False

    @np.errstate(all="ignore")
    def run(self, trial: Trial) -> None:
        """Raise Violation unless both modes pass."""
        rng = np.random.default_rng([self.seed, trial.count])
        directions = self._directions(trial, rng)
        values, claims = self.claimant.claims(trial, directions, self.seed)
        if not claims:
            return
        finite = [*map(np.isfinite, values)]
        slopes = self._slopes(trial, directions, finite)
        accounts = [
            Account(claim, values, slopes, self._relative, self.tolerance) for claim in claims
        ]

        def probe(cells: Array, steps: Sequence[float]) -> None:
            rows, step = np.tile(cells, len(steps)), np.repeat(steps, len(cells))
            own = {i: d if i in trial.whole else d[rows] for i, d in directions.items()}
            moved = self._moved(trial.part(rows), step, rng)
            nearby = self._slopes(moved, own, [x[rows] for x in finite])
            for account in accounts:
                account.add(nearby[account.claim.place][0], rows, step, self._relative)

        def suspects() -> Array:
            return np.flatnonzero(np.any([*map(self._wrong, accounts)], axis=0))

        # NaN is right only at a kink, and it takes the usual slope to tell a kink from a flat spot.
        doubts = [self._wrong(x) | x.is_loud for x in accounts]
        if (cells := np.flatnonzero(np.any(doubts, axis=0))).size:
            probe(cells, [_FAR] + [0] * _FEW)
        for _ in range(0 if self.at_ties else 2 * _FEW):
            if suspects().size:
                moved = self._moved(trial, np.zeros(trial.count), rng)
                again = self.claimant.claims(moved, directions, self.seed)[1]
                for account, claim in zip(accounts, again, strict=True):
                    account.allow_noise(claim)
        for cell in suspects():
            if cell not in suspects():
                continue
            probe(np.arange(trial.count) if trial.whole else np.array([cell]), [0] * _MANY)
            for account in accounts:
                if self._wrong(account)[cell]:
                    raise self._violation(account, directions[account.claim.place], int(cell))

    @property
    def _relative(self) -> float:
        """A rule for ties may itself take a small step, which costs digits."""
        return max(
            self.tolerance.eps ** (1 / 3 if self.at_ties else 1 / 2), self.tolerance.rtol or 0
        )

    def _wrong(self, account: Account) -> Array:
        return account.wrong(2 if self.at_ties else self.tolerance.factor, self.allows_nan)

    def _directions(self, trial: Trial, rng: np.random.Generator) -> dict[int, Array]:
        """A random change of each floating input, of the size of its cell."""
        directions = {}
        for i, (x, own) in enumerate(zip(trial.inputs, self.claimant.inputs, strict=True)):
            if not epsilon(own.dtype):
                continue
            change = random(rng, x.shape, x.dtype.kind == "c")
            if own.rank >= 2:
                change = _like(change, self.ordinary[i])
            size = sizes(x, x.ndim if i in trial.whole else own.rank)
            directions[i] = self.claimant.home.rounded(change * np.where(size, size, 1), own.dtype)
        return directions

    def _slopes(self, trial: Trial, directions: dict[int, Array], finite: Arrays) -> Slopes:
        """They are 0 for the entries that are not `finite`, such as the fill of a mask."""
        places = range(len(trial.inputs))
        each = [[widened(d) if i == own else None for i in places] for own, d in directions.items()]
        found = self.differences.along(trial.inputs, each)
        return {
            i: tuple([*map(np.where, finite, side, itertools.repeat(0))] for side in sides)
            for i, sides in zip(directions, found, strict=True)
        }

    def _moved(self, trial: Trial, step: Array, rng: np.random.Generator) -> Trial:
        """Each cell moves by its step, or by a nudge if that is 0."""
        inputs = list(trial.inputs)
        for i, change in self._directions(trial, rng).items():
            if i in trial.whole:
                continue
            x, nudge = inputs[i], max(2 * self.tolerance.eps, self.tolerance.step)
            if self.at_ties:  # Far enough that rounding leaves no two values equal.
                nudge = max(nudge, self.differences.reach, 64 * float(np.finfo(x.dtype).eps))
            inputs[i] = (x + (change.T * np.where(step, step, nudge)).T).astype(x.dtype)
        return replace(trial, inputs=inputs)

    def _violation(self, account: Account, direction: Array, cell: int) -> Violation:
        claim, inputs = account.claim, self.claimant.inputs
        own, names = inputs[claim.place], " and ".join(self.results[k] for k in claim.weights)
        message = f"in {claim.mode} mode the derivative of {names} in {own.name} is wrong: "
        violation = Violation(message + account.told(direction, cell), cell)
        violation.arrays.append((own._replace(name=f"{own.name}_direction"), direction))
        for k, seed in claim.weights.items():
            if seed is None or claim.mode == "forward":
                continue
            name = f"{self.results[k].replace(' ', '')}_seed"
            violation.arrays.append((Operand(name, seed.dtype.name, seed.ndim - 1), seed))
        return violation


def gradient_runs(
    subject: GradientSubject, ordinary: Trial, tied: Trial | None
) -> Iterator[tuple[str, GradientSubject, Trial]]:
    """Each trial with its aspect and its judge. A backward kernel has strides to get wrong too."""
    yield "gradients", subject, ordinary
    if "fortran" in layouts_of(subject.claimant.home):
        yield "gradients", subject, replace(ordinary, layout="fortran", name="fortran")
    if tied is None:
        return
    # As many cells at a time as before, if another number would be compiled anew.
    count = ordinary.count if subject.claimant.home.compiles else tied.count
    for start in range(0, tied.count, count):
        cells = np.arange(start, start + count) % tied.count
        yield "ties", replace(subject, at_ties=True), tied.part(cells)


def _like(change: Array, cells: Array) -> Array:
    """The change, made Hermitian or triangular if the cells are. A function may read one half."""
    if is_hermitian(cells):
        return (change + adjoint(change)) / 2
    below, above = np.tril(cells, -1).any(), np.triu(cells, 1).any()
    return change if below == above else np.tril(change) if below else np.triu(change)
