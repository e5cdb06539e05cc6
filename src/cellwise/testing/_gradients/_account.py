"""A claim beside the truth, and how far apart they may be."""

from collections.abc import Sequence

import numpy as np

from ..._model._typing import Array, Arrays
from .._agreement import HUGE, Tolerance, distance, finite_size
from ._claims import Claim

Slopes = dict[int, Sequence[Arrays]]  # By input: each result's quotients ahead, and those behind.

_JUMP = 2.0**30  # Quotients so many times a result's size come from a jump, not a slope.


class Account:
    """Each of its arrays has a row for each cell."""

    def __init__(
        self, claim: Claim, values: Arrays, slopes: Slopes, relative: float, tolerance: Tolerance
    ) -> None:
        ahead, behind = slopes[claim.place]
        one, other = claim.of(ahead), claim.of(behind)
        self.claim, self._true = claim, (one + other) / 2

        every = [own for own, _ in slopes.values()]
        moves = [np.any(each, axis=0) for each in zip(*every, strict=True)]
        pairs = zip(map(finite_size, values), moves, strict=True)
        size = claim.size([np.where(moving | (y < HUGE), y, 0) for y, moving in pairs])
        # A small derivative may be a difference of terms as large as the result, as its derivative
        # in another input, or as that in other cells.
        usual = np.max([size, *(finite_size(claim.size(x)) for x in every)], axis=0)
        usual = np.maximum(usual, np.quantile(usual, 0.5, method="lower"))
        self._floor = relative * claim.size(ahead) + tolerance.atol
        self._floor += tolerance._replace(rtol=None).relative * usual

        self._noise, self._most_noise = np.zeros(len(claim.value)), tolerance.eps**0.25 * usual

        gap = claim.size([*map(np.subtract, ahead, behind)])
        is_smooth = np.isfinite(self._true).all(axis=-1) & (gap < np.maximum(_JUMP * size, 1))
        self._drift = np.where(
            is_smooth | (size == 0), distance(one, other).max(axis=-1) / 2, np.inf
        )

    def add(self, ahead: Arrays, rows: Array, step: Array, relative: float) -> None:
        """Take in the slopes near the cells of these rows: a nudge away, or else a whole `step`."""
        weights = self.claim.weights.items()
        chosen = {k: w if w is None or len(w) == 1 else w[rows] for k, w in weights}
        claim = self.claim._replace(weights=chosen)
        drift = distance(claim.of(ahead), self._true[rows]).max(axis=-1)
        np.maximum.at(self._drift, rows, np.where(step, 0, drift))
        np.add.at(self._floor, rows, np.where(step, relative * finite_size(claim.size(ahead)), 0))

    def allow_noise(self, nearby: Claim) -> None:
        """Allow for the kernel's own rounding, as its claim for nudged inputs shows it.

        Where the terms of a derivative all but cancel, as in a layer norm of two numbers, nothing
        else tells how large they are. A wrong formula is not noisy, and gains nothing.
        """
        noise = 8 * finite_size(nearby.value - self.claim.value).max(axis=-1)
        most = self._most_noise.reshape(len(noise), -1).max(axis=-1)
        self._noise = np.maximum(self._noise, np.minimum(noise, most))

    @property
    def is_loud(self) -> Array:
        return ~np.isfinite(self.claim.value).all(axis=-1)

    def _as_claimed(self) -> tuple[Array, Array, Array]:
        """The truth, the floor and the drift. The gradient of a whole input is a sum over cells."""
        if len(self.claim.value) == len(self._true):
            return self._true, self._floor, self._drift
        true, drift = (x.sum(axis=0, keepdims=True) for x in (self._true, self._drift))
        return true, np.hypot.reduce(self._floor, keepdims=True), drift

    def wrong(self, factor: float, allows_nan: bool) -> Array:
        true, floor, drift = self._as_claimed()
        is_far = (
            distance(self.claim.value, true).max(axis=-1) > floor + self._noise + factor * drift
        )
        wrong = np.where(self.is_loud, (drift <= floor) & (not allows_nan), is_far)
        return np.broadcast_to(wrong & np.isfinite(true).all(axis=-1), self._floor.shape)

    def told(self, direction: Array, cell: int) -> str:
        claim, (true, floor, _) = self.claim, self._as_claimed()
        row = min(cell, len(true) - 1)
        got, at = claim.value[row], np.argmax(distance(claim.value[row], true[row]))
        words = (
            f"along a direction it gives {got[at]:.12g}, and differences give {true[row, at]:.12g}"
        )
        if not got.any() and claim.mode == "forward":
            return f'{words}. That is a silent zero; gradients="reverse" leaves this mode out'
        if not got.any():
            return f"{words}. Its derivative is a silent zero"
        if claim.gradient is not None and len(claim.gradient) == len(true) == len(self._true):
            for name, guess in _mistakes(claim.gradient[row]).items():
                if (
                    abs(np.sum(np.real(np.conj(guess) * direction[row])) - true[row, 0])
                    <= floor[row]
                ):
                    return f"{words}. The {name} of its gradient would be right"
        return words


def _mistakes(gradient: Array) -> dict[str, Array]:
    """The usual ones, undone."""
    guesses = {"conjugate": np.conj(gradient), "negative": -gradient}
    if gradient.ndim >= 2 and gradient.shape[-1] == gradient.shape[-2]:
        guesses["transpose"] = gradient.mT
    return guesses
