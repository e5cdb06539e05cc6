"""Testing a snippet against its reference, and its adjoint against finite differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dtypes
from .._dtypes import epsilon
from .._typing import Array, Shape
from ..frameworks._adapter import Adapter
from ..frameworks._numpy import ADAPTER as NUMPY
from ._arguments import as_arrays
from ._definition import Definition
from ._plan import Plan, device_of, problem_for
from ._signature import Parameter

Host = Any  # A NumPy array. It holds the 16-bit types as float32.


class Runner:
    """Runs one backend on fresh copies of host arrays."""

    def __init__(
        self, definition: Definition, adapter: Adapter, like: Array, dim: Shape | None, backend: str
    ) -> None:
        self.definition, self.adapter, self.like = definition, adapter, like
        self.dim, self.backend = dim, backend

    def to_host(self, x: Array) -> Host:
        adapter = self.adapter
        if adapter.specify(x).dtype in _dtypes.HALF:
            x = adapter.xp.astype(x, adapter.dtype("float32"))
        if adapter.library == "torch":
            return x.numpy(force=True).copy()
        if adapter.library == "CuPy":
            return x.get()
        return np.array(adapter.read(adapter.resolve(x) if adapter.specify(x).needs_copy else x))

    def from_host(self, x: Host, dtype: str) -> Array:
        adapter = self.adapter
        with adapter.placed(self.like):
            array = adapter.from_numpy(np.array(x, _dtypes.computing_type(dtype)), self.like)
            return (
                adapter.xp.astype(array, adapter.dtype(dtype)) if dtype in _dtypes.HALF else array
            )

    def start(self, inputs: Sequence[Host], dtypes: Sequence[str]) -> tuple[Plan, list[Array]]:
        arrays = [self.from_host(x, dtype) for x, dtype in zip(inputs, dtypes, strict=True)]
        return Plan(self.definition, self.adapter, arrays, self.dim, True, self.backend), arrays

    def run(self, inputs: Sequence[Host], dtypes: Sequence[str]) -> list[Host]:
        """The results, and then the ``mut`` arguments."""
        plan, arrays = self.start(inputs, dtypes)
        written = [a for x, a in zip(self.definition.inputs, arrays, strict=True) if x.mutable]
        return [self.to_host(x) for x in plan.forward(arrays) + written]


def check(
    definition: Definition, adapter: Adapter, arrays: Sequence[Array], dim: Shape | None
) -> None:
    if adapter.library == "Dask":
        adapter, arrays = as_arrays(definition, [x.compute() for x in arrays])
    specs = [adapter.specify(x) for x in arrays]
    problem_for(definition, adapter, specs, arrays, dim)  # Refuses what cannot be copied.
    if any(spec.traced for spec in specs):
        raise TypeError(f"{definition.name}: check needs arrays that have values, not traced ones")
    device = device_of(specs)
    has_adjoint = definition.code[device].adj_snippet is not None
    if definition.reference is None and not has_adjoint:
        raise ValueError(f"{definition.name} has neither a reference nor an adj_snippet to check")
    like = arrays[0] if arrays else None
    snippet = Runner(definition, adapter, like, dim, device)
    inputs, dtypes = [snippet.to_host(x) for x in arrays], [spec.dtype for spec in specs]
    with np.errstate(all="ignore"):
        if definition.reference is not None:
            _compare(snippet, Runner(definition, adapter, like, dim, "reference"), inputs, dtypes)
        if has_adjoint:
            # NumPy has float64 where JAX may not.
            wide = snippet if device == "cuda" else Runner(definition, NUMPY, None, dim, device)
            _differentiate(wide, inputs, dtypes, snippet.start(inputs, dtypes)[0])


def _cell_axes(x: Parameter) -> tuple[int, ...]:
    return tuple(range(-len(x.axes), 0)) if not x.whole else ()


def _finite_size(values: Host) -> Host:
    return np.where(np.isfinite(values), np.abs(values), 0)


def _sizes(x: Parameter, values: Host) -> Host:
    """The largest magnitude in each cell."""
    return np.max(_finite_size(values), axis=_cell_axes(x), keepdims=True, initial=0)


def _random(rng: np.random.Generator, shape: Shape, dtype: str) -> Host:
    """Far from zero, so that no element goes untested."""
    values = rng.uniform(0.5, 1.5, shape) * rng.choice([-1.0, 1.0], shape)
    return values + 1j * _random(rng, shape, "float64") if dtype in _dtypes.COMPLEX else values


def _first(wrong: Host) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(wrong), np.shape(wrong))))


def _compare(snippet: Runner, reference: Runner, inputs: list[Host], dtypes: list[str]) -> None:
    """Two thirds of the digits must agree, less those that rounding the inputs would change."""
    definition, rng = snippet.definition, np.random.default_rng(0)
    got, wanted = snippet.run(inputs, dtypes), reference.run(inputs, dtypes)
    nearby = []
    for _ in range(3):
        pairs = zip(inputs, dtypes, strict=True)
        nudged = [
            x * (1 + 2 * epsilon(t) * _random(rng, x.shape, "")) if epsilon(t) else x
            for x, t in pairs
        ]
        nearby.append(reference.run(nudged, dtypes))

    problem = snippet.start(inputs, dtypes)[0].problem
    written = [(x, t) for x, t in zip(definition.inputs, dtypes, strict=True) if x.mutable]
    results = zip(definition.outputs, (form.dtype for form in problem.outputs), strict=True)
    for number, (x, dtype) in enumerate([*results, *written]):
        ours, theirs = got[number], wanted[number]
        agree = ours == theirs
        if epsilon(dtype) and ours.size:
            scale = np.maximum(_sizes(x, theirs), np.median(_finite_size(theirs)))
            drift = np.max([_sizes(x, other[number] - theirs) for other in nearby], axis=0)
            allowed = max(epsilon(dtype), epsilon(problem.dtype)) ** (2 / 3) * scale + 30 * drift
            agree |= (np.abs(ours - theirs) <= allowed) | (np.isnan(ours) & np.isnan(theirs))
        if not np.all(agree):
            at = _first(~agree)
            raise AssertionError(
                f"{definition.name}: {x.name} disagrees with the reference in {np.sum(~agree)} of "
                f"{ours.size} elements; at {at} the snippet gives {ours[at]} and the reference "
                f"{theirs[at]}"
            )


def _differentiate(runner: Runner, inputs: list[Host], dtypes: list[str], given: Plan) -> None:
    """Compare the adjoint with central differences along a random direction of each input.

    Both are computed in double precision where the signature allows. A cell passes if it agrees at
    any of several steps, since a long one may cross a kink and a short one drowns in rounding.
    """
    definition, rng = runner.definition, np.random.default_rng(0)
    widened = [
        given.problem.computing_type_of(x)
        if x.pinned
        else "complex128"
        if t in _dtypes.COMPLEX
        else "float64"
        for x, t in zip(definition.inputs, dtypes, strict=True)
    ]
    plan, arrays = runner.start(inputs, widened)
    plan.check_differentiable()
    problem, results = plan.problem, plan.forward(arrays)
    seeded = [(n, x, problem.outputs[n]) for n, x in enumerate(definition.outputs) if x.has_adjoint]
    values = [runner.to_host(results[n]) for n, _, _ in seeded]
    if not any(np.isfinite(y).any() for y in values):
        raise ValueError(f"{definition.name}: these inputs give no finite result to differentiate")
    seeds = [runner.from_host(_random(rng, *form), form.dtype) for _, _, form in seeded]
    weights = [np.conj(runner.to_host(seed)) for seed in seeds]
    adjoints = iter(map(runner.to_host, plan.backward(arrays, results, seeds)))

    eps = max(epsilon(form.dtype) for form in problem.inputs + problem.outputs)
    steps = (1e-5, 1e-8, 1e-3) if eps < 1e-10 else (eps ** (1 / 3), eps ** (1 / 2))
    tolerance = max(eps, epsilon(given.problem.computing_type)) ** (1 / 3)
    for i, x in enumerate(definition.inputs):
        if not x.has_adjoint:
            continue
        # Each cell is judged by itself, unless the input serves several.
        wholes = x.whole or any(y.whole for _, y, _ in seeded)
        rank = 0 if wholes or inputs[i].shape != problem.full_shape(x) else len(problem.batch)

        def total(terms: Host, rank: int = rank) -> Host:
            return np.sum(terms, axis=tuple(range(rank, np.ndim(terms))))

        size = _sizes(x, inputs[i])
        direction = _random(rng, inputs[i].shape, widened[i]) * np.where(size > 0, size, 1)
        terms = np.real(np.conj(next(adjoints)) * direction)
        claimed, scale = total(terms), np.sqrt(total(terms**2))
        judged = sum(total(~np.isfinite(y)) for y in values) == 0
        if rank == 0 and not judged:
            raise ValueError(
                f"{definition.name}: adj_{x.name} can be checked only on finite results"
            )
        noise = 4 * eps * np.sqrt(sum(total(np.abs(y) ** 2) for y in values))
        agree: Host = ~judged
        estimates: list[Host] = []
        for step in steps:
            ahead, behind = (
                runner.run([*inputs[:i], inputs[i] + h * direction, *inputs[i + 1 :]], widened)
                for h in (step, -step)
            )
            changes = (
                w * (ahead[n] - behind[n]) for w, (n, _, _) in zip(weights, seeded, strict=True)
            )
            estimates.append(sum(total(np.real(change)) for change in changes) / (2 * step))
            agree = agree | (np.abs(estimates[-1] - claimed) <= tolerance * scale + noise / step)
            if np.all(agree):
                break
        else:
            at = _first(~agree)
            where = f" in {np.sum(~agree)} of {agree.size} cells, first at {at}" if rank else ""
            raise AssertionError(
                f"{definition.name}: adj_{x.name} disagrees with finite differences{where}: along "
                f"a random direction it gives {claimed[at]:.8g}, and they give "
                f"{estimates[0][at]:.8g}"
            )
