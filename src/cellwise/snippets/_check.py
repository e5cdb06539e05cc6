"""Testing a snippet against its reference, and its adjoint against finite differences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._model._binding import Binding
from .._model._dtypes import COMPLEX, epsilon
from .._model._promotion import promote_floating
from .._model._settings import changed
from .._model._typing import Array, Arrays, Shape
from ..frameworks import adapter_for
from ..frameworks._adapter import Adapter
from ..frameworks._numpy import ADAPTER as NUMPY
from ..testing._agreement import first_place, random, sizes
from ..testing._arrays import on_host
from ..testing._given import Given, from_host, operand

if TYPE_CHECKING:
    from ._native import NativeFunction

Host = Any  # A NumPy array. It holds the 16-bit types as float32.


class Trial(NamedTuple):
    """Runs one backend in checked mode, on fresh copies of host arrays."""

    native: "NativeFunction"
    adapter: Adapter
    like: Array
    dim: Shape | None
    backend: str

    def from_host(self, x: Host, dtype: str) -> Array:
        return from_host(self.adapter, x, dtype, self.like)

    def forward(self, arrays: Arrays) -> list[Array]:
        with changed(backend=self.backend):
            return [*self.native._unpacked(self.native._run(arrays, self.dim, True, None))]

    def backward(self, arrays: Arrays, results: Arrays, seeds: Arrays) -> Arrays:
        kept = results if self.native._definition.is_given_results else ()
        with changed(backend=self.backend):
            return self.native._pull_back(arrays, kept, seeds, self.dim, True)

    def run(self, inputs: Sequence[Host], dtypes: Sequence[str]) -> list[Host]:
        """The results, and then the ``mut`` arguments."""
        arrays = [*map(self.from_host, inputs, dtypes)]
        written = [arrays[i] for i, x in enumerate(self.native._definition.inputs) if x.mutable]
        return [on_host(x) for x in self.forward(arrays) + written]


def check(native: "NativeFunction", arrays: Arrays, dim: Shape | None) -> None:
    definition, arrays = native._definition, [adapter_for("", "", x).computed(x) for x in arrays]
    problem = native._problem(arrays, dim, True)  # It refuses what cannot be copied.
    adapter, device, binding = problem.adapter, problem.device, problem.binding
    if any(spec.traced for spec in problem.specs):
        raise TypeError(f"{definition.name}: check needs arrays that have values, not traced ones")
    has_adjoint = definition.code[device].adj_snippet is not None
    if definition.reference is None and not has_adjoint:
        raise ValueError(f"{definition.name} has neither a reference nor an adj_snippet to check")
    like = arrays[0] if arrays else None
    snippet = Trial(native, adapter, like, dim, device)
    inputs = [*map(on_host, arrays)]
    with np.errstate(all="ignore"):
        if definition.reference is not None:
            _compare(snippet, Trial(native, adapter, like, dim, "reference"), inputs, binding)
        if has_adjoint:
            # NumPy has float64 where JAX may not.
            wide = snippet if device == "cuda" else Trial(native, NUMPY, None, dim, device)
            _differentiate(wide, inputs, binding)


def _compare(snippet: Trial, reference: Trial, inputs: list[Host], binding: Binding) -> None:
    definition, dtypes = snippet.native._definition, [form.dtype for form in binding.inputs]
    written = [operand(x, t) for x, t in zip(definition.inputs, dtypes, strict=True) if x.mutable]
    results = [*map(operand, definition.outputs, (form.dtype for form in binding.outputs))]
    is_cellwise = (
        snippet.dim is None and not written and not any(x.whole for x in definition.outputs)
    )
    given = Given(
        definition.name,
        definition.inputs,
        dtypes,
        inputs,
        lambda nearby: reference.run(nearby, dtypes),
        ("the snippet", "the reference"),
        binding.batch if is_cellwise else None,
    )
    given.judge(results + written, snippet.run(inputs, dtypes), eps=epsilon(binding.dtype))


def _differentiate(trial: Trial, inputs: list[Host], given: Binding) -> None:
    """Compare the adjoint with central differences along a random direction of each input.

    Both are computed in double precision where the signature allows. A cell passes if it agrees at
    any of several steps, since a long one may cross a kink and a short one drowns in rounding.
    """
    definition, rng = trial.native._definition, np.random.default_rng(0)
    widened = [
        given.computing_type_of(x) if x.pinned else promote_floating([form.dtype, "float64"])
        for x, form in zip(definition.inputs, given.inputs, strict=True)
    ]
    arrays = [*map(trial.from_host, inputs, widened)]
    with changed(backend=trial.backend):
        trial.native._differentiable(arrays, trial.dim, True)
    binding, results = trial.native._problem(arrays, trial.dim, True).binding, trial.forward(arrays)
    seeded = [(n, x, binding.outputs[n]) for n, x in enumerate(definition.outputs) if x.has_adjoint]
    values = [on_host(results[n]) for n, _, _ in seeded]
    if not any(np.isfinite(y).any() for y in values):
        raise ValueError(f"{definition.name}: these inputs give no finite result to differentiate")
    seeds = [
        trial.from_host(random(rng, form.shape, form.dtype in COMPLEX), form.dtype)
        for _, _, form in seeded
    ]
    weights = [np.conj(on_host(seed)) for seed in seeds]
    adjoints = iter(map(on_host, trial.backward(arrays, results, seeds)))

    eps = max(epsilon(form.dtype) for form in binding.inputs + binding.outputs)
    steps = (1e-5, 1e-8, 1e-3) if eps < 1e-10 else (eps ** (1 / 3), eps ** (1 / 2))
    tolerance = max(eps, epsilon(given.computing_type)) ** (1 / 3)
    for i, x in enumerate(definition.inputs):
        if not x.has_adjoint:
            continue
        # Each cell is judged by itself, unless the input serves several.
        wholes = x.whole or any(y.whole for _, y, _ in seeded)
        rank = 0 if wholes or inputs[i].shape != binding.full_shape(x) else len(binding.batch)

        def total(terms: Host, rank: int = rank) -> Host:
            return np.sum(terms, axis=tuple(range(rank, np.ndim(terms))))

        size = sizes(inputs[i], operand(x, "").rank)
        direction = random(rng, inputs[i].shape, widened[i] in COMPLEX) * np.where(
            size > 0, size, 1
        )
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
                trial.run([*inputs[:i], inputs[i] + h * direction, *inputs[i + 1 :]], widened)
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
            at = first_place(~agree)
            where = f" in {np.sum(~agree)} of {agree.size} cells, first at {at}" if rank else ""
            raise AssertionError(
                f"{definition.name}: adj_{x.name} disagrees with finite differences{where}: along "
                f"a random direction it gives {claimed[at]:.8g}, and they give "
                f"{estimates[0][at]:.8g}"
            )
