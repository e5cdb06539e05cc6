"""Values and backward passes of the benchmark's functions, and telling whether they are right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

import cellwise as cw
from cellwise._model._signature import Signature

from .fusion import jitted
from .fusion_functions import Arrays, Job, check_results
from .harness import Run, parts


class Tolerance(NamedTuple):
    cell: float
    """The error allowed in a cell's gradient, as a part of its size plus the median size."""
    outliers: float
    """The share of the cells that may miss that."""
    shared: float
    """The error allowed in the gradient of a shared input, as a part of its size."""


# Where values repeat, as in a tenth of ogden's cells, a fused gradient has about half its digits.
# In float32 a few cells round to the other side of a kink, such as snow's yield limit, or divide by
# a small gap between singular values. They also disturb the sums, whose terms mostly cancel.
TOLERANCES = {"float64": Tolerance(1e-7, 0, 1e-7), "float32": Tolerance(1e-3, 1e-3, 2e-2)}


def check_gradient(got: Any, right: Any, cells: int, tolerance: Tolerance) -> None:
    """`right` is JAX's, which is NaN in the cells where eigenvalues or singular values repeat."""
    got, is_shared = np.asarray(got), right.shape[:1] != (cells,)
    assert got.shape == right.shape
    got, right = (x.reshape(1 if is_shared else cells, -1) for x in (got, right))
    known = np.isfinite(right).all(axis=1)
    assert known.mean() > 0.8
    errors, sizes = (np.abs(x[known]).max(axis=1) for x in (got - right, right))
    allowed = tolerance.shared * sizes if is_shared else tolerance.cell * (sizes + np.median(sizes))
    wrong = np.mean(~(errors <= allowed))
    assert wrong <= tolerance.outliers, f"{wrong:.2%} of a gradient's cells are wrong"


@dataclass
class Backward:
    """Each contender gives the results, and the gradients of the inputs that `wrt` names."""

    job: Job
    wrt: Sequence[str] = ()
    """By default, all."""

    def __post_init__(self) -> None:
        names = [x.name for x in Signature.parse(self.job.signature).inputs]
        self.wrt = tuple(self.wrt or names)
        self._places = [*map(names.index, self.wrt)]
        self.inputs, rng = self.job.inputs(), np.random.default_rng(1)
        self._results = self.job.function(*self.inputs)
        self.seeds = tuple(rng.normal(size=y.shape).astype(y.dtype) for y in self._results)
        self.tolerance = TOLERANCES[self.seeds[0].dtype.name]
        self.jax = jitted(self._by_jax, *self.inputs, *self.seeds)
        exact = self.jax
        if self.seeds[0].dtype != np.float64:
            exact = jitted(self._by_jax, *map(np.float64, (*self.inputs, *self.seeds)))
        self._gradients = [*map(np.asarray, exact()[1])]

    def _by_jax(self, *arrays: Any) -> tuple[Arrays, Arrays]:
        inputs, seeds = arrays[: len(self.inputs)], arrays[len(self.inputs) :]

        def restricted(*varied: Any) -> Arrays:
            replaced = dict(zip(self._places, varied, strict=True))
            return self.job.function(*(replaced.get(i, x) for i, x in enumerate(inputs)))

        results, pullback = jax.vjp(restricted, *(inputs[i] for i in self._places))
        return results, pullback(seeds)

    def fused(self) -> Run:
        function = cw.fuse(self.job.signature)(self.job.function)

        def run() -> tuple[Arrays, Arrays]:
            results, pullback = function.vjp(*self.inputs, wrt=self.wrt)
            return parts(results), pullback(*self.seeds)

        return run

    def check_peer(self, found: tuple[Arrays, Arrays], tolerance: float | None = None) -> None:
        """`tolerance` is for the results, in place of the job's own."""
        results, gradients = found
        check_results(tolerance or self.job.tolerance, self._results, results)
        for got, right in zip(gradients, self._gradients, strict=True):
            check_gradient(got, right, self.job.cells, self.tolerance)

    def check(self, found: tuple[Arrays, Arrays]) -> None:
        """Ours must also be finite where JAX's are not."""
        self.check_peer(found)
        assert all(np.isfinite(gradient).all() for gradient in found[1])
