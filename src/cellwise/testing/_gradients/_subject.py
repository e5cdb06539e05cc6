"""Judging a kernel's derivatives.

As with values, a claim may be off by as much as the true derivative drifts when the cell is nudged.
That also tells a kink, such as that of a maximum at a tie, where nearby cells have different slopes
and any slope among theirs is right. Where the function is smooth there is one answer, tie or not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._model._dtypes import epsilon
from ..._model._typing import Array, Arrays
from .._agreement import Tolerance, distance, finite_size, random, sizes
from .._cells import adjoint
from .._layouts import layouts_of
from .._ties import is_hermitian
from .._trial import Trial, Violation
from ._claims import Claim, Claimant
from ._differences import Differences, widened

# Few probes clear most cells. Many make sure that every side of a kink has been seen.
_FEW, _MANY = 4, 32
_FAR = 0.125  # A step that shows how steep the function usually is, if it is flat in a cell.

Slopes = dict[int, tuple[Arrays, Arrays]]  # By input: each result's quotients ahead and behind.


@dataclass
class _Account:
    """A claim beside the truth. Each array has a row for each cell."""

    claim: Claim
    true: Array
    floor: Array
    drift: Array

    @property
    def is_loud(self) -> Array:
        return ~np.isfinite(self.claim.value).all(axis=-1)

    def wrong(self, factor: float, allows_nan: bool) -> Array:
        true, floor, drift = self.true, self.floor, self.drift
        drift = np.where(np.isfinite(true).all(axis=-1), drift, np.inf)
        if len(self.claim.value) < len(true):
            true, floor, drift = (x.sum(axis=0, keepdims=True) for x in (true, floor, drift))
        error = distance(self.claim.value, true).max(axis=-1)
        wrong = np.where(
            self.is_loud, (drift <= floor) & (not allows_nan), error > floor + factor * drift
        )
        return np.broadcast_to(wrong, self.floor.shape)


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
        values, claims = self.claimant.claims(trial, directions, rng)
        if not claims:
            return
        slopes = self._slopes(trial, directions)
        accounts = [self._account(claim, values, slopes) for claim in claims]

        def suspects() -> Array:
            return np.flatnonzero(np.any([*map(self._wrong, accounts)], axis=0))

        # NaN is right only at a kink, and it takes the usual slope to tell a kink from a flat spot.
        doubts = [self._wrong(x) | x.is_loud for x in accounts]
        if (cells := np.flatnonzero(np.any(doubts, axis=0))).size:
            self._probe(trial, directions, accounts, cells, [_FAR] + [0] * _FEW, rng)
        for cell in suspects():
            if cell not in suspects():
                continue
            cells = np.arange(trial.count) if trial.whole else np.array([cell])
            self._probe(trial, directions, accounts, cells, [0] * _MANY, rng)
            for account in accounts:
                if self._wrong(account)[cell]:
                    raise Violation(self._told(account, directions, cell), int(cell))

    @property
    def _relative(self) -> float:
        """A rule for ties may itself take a small step, which costs digits."""
        return max(
            self.tolerance.eps ** (1 / 3 if self.at_ties else 1 / 2), self.tolerance.rtol or 0
        )

    def _wrong(self, account: _Account) -> Array:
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

    def _slopes(self, trial: Trial, directions: dict[int, Array]) -> Slopes:
        places = range(len(trial.inputs))
        inputs = [widened(x) for x in trial.inputs]
        each = [[widened(d) if i == own else None for i in places] for own, d in directions.items()]
        return dict(zip(directions, self.differences.along(inputs, each), strict=True))

    def _account(self, claim: Claim, values: Arrays, slopes: Slopes) -> _Account:
        ahead, behind = slopes[claim.place]
        # A derivative that is zero may be a difference of terms as large as these.
        terms = [values, *(own for own, _ in slopes.values())]
        usual = np.max([finite_size(claim.size(x)) for x in terms], axis=0)
        floor = self._relative * claim.size(ahead) + self.tolerance.atol
        floor += self.tolerance._replace(rtol=None).relative * usual
        one, other = claim.of(ahead), claim.of(behind)
        return _Account(claim, (one + other) / 2, floor, distance(one, other).max(axis=-1) / 2)

    def _probe(
        self,
        trial: Trial,
        directions: dict[int, Array],
        accounts: Sequence[_Account],
        cells: Array,
        steps: Sequence[float],
        rng: np.random.Generator,
    ) -> None:
        """Take the slopes again near these cells. A step of 0 is a nudge."""
        rows = np.tile(cells, len(steps))
        nudge = max(2 * self.tolerance.eps, self.tolerance.step)
        nudge = max(nudge, self.differences.reach) if self.at_ties else nudge
        step, part = np.repeat(steps, len(cells)), trial.part(rows)
        inputs = [widened(x) for x in part.inputs]
        for i, change in self._directions(part, rng).items():
            if i not in trial.whole:
                inputs[i] = inputs[i] + (widened(change).T * np.where(step, step, nudge)).T
        own = {i: d if i in trial.whole else d[rows] for i, d in directions.items()}
        slopes = self._slopes(replace(part, inputs=inputs), own)
        for account in accounts:
            weights = account.claim.weights.items()
            chosen = {k: w if w is None or len(w) == 1 else w[rows] for k, w in weights}
            claim, (ahead, _) = account.claim._replace(weights=chosen), slopes[account.claim.place]
            drift = distance(claim.of(ahead), account.true[rows]).max(axis=-1)
            np.maximum.at(account.drift, rows, np.where(step, 0, drift))
            usual = finite_size(claim.size(ahead))
            np.add.at(account.floor, rows, np.where(step, self._relative * usual, 0))

    def _told(self, account: _Account, directions: dict[int, Array], cell: int) -> str:
        claim, direction = account.claim, directions[account.claim.place]
        is_total = len(claim.value) < len(account.true)
        got = claim.value[0 if is_total else cell]
        true = account.true.sum(axis=0) if is_total else account.true[cell]
        at = np.argmax(distance(got, true))
        names = " and ".join(self.results[k] for k in claim.weights)
        hint = ""
        if not got.any():
            hint = ". Its derivative is a silent zero"
        elif claim.gradient is not None and not is_total and claim.gradient.ndim == direction.ndim:
            hint = _likeness(claim.gradient[cell], direction[cell], true[0], account.floor[cell])
        return (
            f"in {claim.mode} mode the derivative of {names} in "
            f"{self.claimant.inputs[claim.place].name} is wrong: along a random direction it gives "
            f"{got[at]:.12g}, and differences give {true[at]:.12g}{hint}"
        )


def gradient_runs(
    subject: GradientSubject, ordinary: Trial, tied: Trial | None
) -> Iterator[tuple[str, GradientSubject, Trial]]:
    """Each trial with its aspect and its judge. A backward kernel has strides to get wrong too."""
    yield "gradients", subject, ordinary
    if "fortran" in layouts_of(subject.claimant.home):
        yield "gradients", subject, replace(ordinary, layout="fortran")
    for start in range(0, 0 if tied is None else tied.count, ordinary.count):
        assert tied is not None
        # As many cells as before, so that nothing is compiled again.
        cells = np.arange(start, start + ordinary.count) % tied.count
        yield "ties", replace(subject, at_ties=True), tied.part(cells)


def _like(change: Array, cells: Array) -> Array:
    """The change, made Hermitian or triangular if the cells are. A function may read one half."""
    if is_hermitian(cells):
        return (change + adjoint(change)) / 2
    below, above = np.tril(cells, -1).any(), np.triu(cells, 1).any()
    return change if below == above else np.tril(change) if below else np.triu(change)


def _likeness(gradient: Array, direction: Array, true: float, allowed: float) -> str:
    """Names the usual mistake that would explain a wrong gradient of one cell."""
    guesses = {"conjugate": np.conj(gradient), "negative": -gradient}
    if gradient.ndim >= 2 and gradient.shape[-1] == gradient.shape[-2]:
        guesses["transpose"] = gradient.mT
    for name, guess in guesses.items():
        if abs(np.sum(np.real(np.conj(guess) * direction)) - true) <= allowed:
            return f". The {name} of its gradient would be right"
    return ""
