"""A case on a GPU together with its backward pass, and telling whether its gradients are right."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .devices import VJPS
from .gpu_timing import Arrays, DeviceCase
from .harness import parts

# The error allowed in a cell's gradient, as a part of its size plus the median size. In float64 it
# is that of the differences.
TOLERANCES = {"float32": 1e-3, "float64": 1e-5}
_STEP = 1e-6  # As a part of an input's largest entry.


def differences(
    function: Callable[..., Any], inputs: Arrays, shared: Collection[int], seeds: Arrays
) -> list[Any]:
    """Each cell's gradient of each input, by central differences in float64.

    They share no code with any contender's derivatives, and hold where eigenvalues repeat.
    """
    inputs, cells = [x.astype("float64") for x in inputs], len(seeds[0])

    def loss(place: int, change: Any) -> Any:
        results = parts(function(*(x + change if i == place else x for i, x in enumerate(inputs))))
        pairs = zip(results, seeds, strict=True)
        return sum((y * seed).reshape(cells, -1).sum(axis=1) for y, seed in pairs)

    gradients = []
    for place, x in enumerate(inputs):
        cell, step = x.shape if place in shared else x.shape[1:], _STEP * np.nanmax(np.abs(x))
        changes = step * np.eye(int(np.prod(cell))).reshape(-1, *cell)
        slopes = [(loss(place, change) - loss(place, -change)) / (2 * step) for change in changes]
        gradients.append(np.stack(slopes, axis=1).reshape(cells, *cell))
    return gradients


def _error(found: Any, of_cells: Any, is_shared: bool) -> float:
    right = of_cells.sum(axis=0) if is_shared else of_cells
    assert found.shape == right.shape
    if is_shared:  # The terms mostly cancel, and their errors add up as a random walk does.
        return np.abs(found - right).max() / np.linalg.norm(of_cells, axis=0).max()
    errors, sizes = (np.abs(x).reshape(len(x), -1).max(axis=1) for x in (found - right, right))
    return np.max(errors / (sizes + np.median(sizes)))


def with_backward(case: DeviceCase) -> DeviceCase:
    """Its arrays are the inputs and an adjoint for each result. It gives the results, and then the
    gradient of every input."""
    count, plain = len(case.sample), partial(case.theirs, np)
    rng = np.random.default_rng(1)
    seeds = [rng.normal(size=y.shape).astype(y.dtype) for y in parts(plain(*case.sample))]

    def ours(*arrays: Any) -> Any:
        results, pullback = case.ours.vjp(*arrays[:count])
        return *parts(results), *pullback(*arrays[count:])

    def theirs(xp: Any, *arrays: Any) -> Any:
        vjp = VJPS[xp.__name__]
        return vjp(lambda *x: parts(case.theirs(xp, *x)), arrays[:count], arrays[count:])

    def error(arrays: Arrays, found: Arrays) -> float:
        inputs, results, gradients = arrays[:count], found[: len(seeds)], found[len(seeds) :]
        right = differences(plain, inputs, case.shared, arrays[count:])
        triples = zip(range(count), gradients, right, strict=True)
        errors = [_error(x, y, i in case.shared) for i, x, y in triples if x is not None]
        tolerance = TOLERANCES[seeds[0].dtype.name]
        return np.max([case.error(inputs, results), np.max(errors) / tolerance])

    return replace(
        case,
        sample=[*case.sample, *seeds],
        ours=ours,
        theirs=theirs,
        error=error,
        summed={len(seeds) + i for i in case.shared},
        peers=("torch", "jax"),  # CuPy has no gradients.
    )
