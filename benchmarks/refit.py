"""Fit the contraction's cost model to this machine: ``python -m benchmarks.refit``.

It times every way to run each of a seeded sample of contractions, on one thread. It fits the
constants to half of the sample, by least squares on the logarithms, and judges the old and the new
ones on the other half. Copy the new ones into ``contraction/_cpu/_rates.py`` if they choose better.
"""

import argparse
import math
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.optimize

import cellwise as cw
from cellwise._engine._plan import forget_plans
from cellwise.contraction._cpu import _rates, _schedule
from cellwise.contraction._steps import Step

NAMES = [name for name, value in vars(_rates).items() if isinstance(value, float)]

_SUBSCRIPTS = ("gmk,gkn->gmn", "gmk,gnk->gmn", "gkm,gkn->gmn", "mkg,kng->mng", "gmk,gk->gm")
_SUBSCRIPTS += ("mk,gk->gm", "gk,gk->g", "gm,gn->gmn", "gmk,kn->gnm", "mgk,kgn->gmn")
_SUBSCRIPTS += ("gmk,gkn->gmn", "gmk,gnk->gmn", "gk,km->gm", "gk,k->g", "gk,gkn->gn", "gm,g->gm")
_DTYPES = ("float32", "float64", "float32", "float64", "complex64", "complex128")
_SIDES = (2, 3, 3, 4, 4, 5, 6, 8, 12, 16, 32, 100)
# Holds a constant near its present value where the sample says little about it.
_PRIOR_WEIGHT = 0.3


class Timed(NamedTuple):
    step: Step
    vector_bytes: int
    nanoseconds: Sequence[float]
    """The measured time of each of the step's candidates."""

    def estimates(self) -> list[float]:
        return [x.nanoseconds for x in _schedule.candidates(self.step, self.vector_bytes)]


def _contractions(count: int) -> Iterator[Callable[..., Any]]:
    rng = np.random.default_rng(0)
    for _ in range(count):
        subscripts, first = str(rng.choice(_SUBSCRIPTS)), rng.choice(_DTYPES)
        dtypes = first, "float32" if rng.random() < 0.1 else first
        epilogue = (lambda c: 2 * c * c + 1) if rng.random() < 0.1 else None
        sizes = dict(zip("mnk", rng.choice(_SIDES, 3).tolist(), strict=True))
        work = math.prod(n for label, n in sizes.items() if label in subscripts)
        # A size just below the end of its class is close to the stand-in that it is scheduled as.
        sizes["g"] = min((2**9, 2**14, 2**17), key=lambda g: abs(math.log(g * work / 2e6)))
        terms = subscripts.partition("->")[0].split(",")
        operands = map(np.ones, ([sizes[x] for x in term] for term in terms), dtypes)
        yield partial(cw.einsum, subscripts, *operands, epilogue=epilogue)


def time_each_way(contraction: Callable[..., Any]) -> Timed:
    candidates = _schedule.candidates
    with mock.patch.object(_schedule, "candidates", wraps=candidates) as seen:
        forget_plans()
        out = contraction()
    times = []
    for way in candidates(*seen.call_args.args):
        with mock.patch.object(_schedule, "candidates", return_value=[way]):
            forget_plans()
            runs = timeit.repeat(lambda: contraction(out=out), number=1, repeat=4)
        times.append(1e9 * min(runs))
    forget_plans()
    return Timed(*seen.call_args.args, times)


def _using(values: Sequence[float]) -> Any:
    return mock.patch.multiple(_rates, **dict(zip(NAMES, values, strict=True)))


def fit(sample: Sequence[Timed]) -> list[float]:
    """The constants, in the order of `NAMES`."""
    present = np.array([getattr(_rates, name) for name in NAMES])
    measured = np.log([time for x in sample for time in x.nanoseconds])

    def errors(logarithms: Any) -> Any:
        with _using(present * np.exp(logarithms)):
            estimated = np.log([time for x in sample for time in x.estimates()])
        return np.concatenate([estimated - measured, _PRIOR_WEIGHT * logarithms])

    found = scipy.optimize.least_squares(errors, np.zeros(len(NAMES)), loss="soft_l1", max_nfev=8)
    return list(present * np.exp(found.x))


def regret(sample: Sequence[Timed]) -> str:
    """How much slower the ways that the model chooses are than the fastest."""
    ratios = [x.nanoseconds[np.argmin(x.estimates())] / min(x.nanoseconds) for x in sample]
    return f"{np.exp(np.mean(np.log(ratios))):.2f} as a geometric mean, {max(ratios):.2f} at worst"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="how many contractions to time")
    count = parser.parse_args().count
    cw.set_num_threads(1)
    sample = [*map(time_each_way, _contractions(count))]
    values, unseen = fit(sample[::2]), sample[1::2]
    for name, value in zip(NAMES, values, strict=True):
        print(f"{name} = {value:.3g}  # now {getattr(_rates, name)}")
    print(f"chosen over fastest, now: {regret(unseen)}")
    with _using(values):
        print(f"chosen over fastest, refitted: {regret(unseen)}")


if __name__ == "__main__":
    main()
