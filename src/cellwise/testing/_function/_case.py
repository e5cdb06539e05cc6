"""The cells for one set of sizes and one dtype: those on which the reference has an answer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._model._dtypes import epsilon
from ..._model._signature import Signature
from ..._model._typing import Array
from .._agreement import Tolerance
from .._arrays import Home
from .._ties import is_hermitian, ties, ties_like
from .._trial import Trial, quietly, told
from . import _generated as generated
from ._arbiter import Arbiter
from ._domain import check_cellwise, learn_scales, within_domain
from ._forms import Sizes, operand_of
from ._reference import Reference
from ._results import Undefined, forms_in, free_signs_of
from ._samples import Samples

_ORDINARY = 32

Change = dict[int, Array]  # Special cells for some inputs, by their places.


class Request(NamedTuple):
    """What the user has said, checked."""

    reference: Callable[..., Any]
    signature: Signature
    home: Home
    samples: Mapping[str, Samples]
    rtol: float | None
    atol: float
    max_condition: float
    free_signs: list[Any]
    seed: int


class Case(NamedTuple):
    """Repeats pad `ordinary` and `mixed` to one length, since JAX compiles for each shape."""

    reference: Reference
    ordinary: Trial
    mixed: Trial
    """Ordinary, ill-conditioned, degenerate and scaled."""
    tied: Trial | None
    arbiter: Arbiter


def case_for(request: Request, sizes: Sizes, dtype: str) -> Case:
    """Raises Undefined if the reference has no answer for any cell."""
    maker = _Maker(request, sizes, dtype)
    hard = _changes(maker.hard())
    count = max([_ORDINARY, *map(len, maker.sampled.values())]) + _length(*hard)
    count += 1 - count % 2  # So that no block of a kernel divides it.
    candidates = maker.candidates(count)
    reference = _learnt(request, maker, candidates)

    def usable(trial: Trial) -> Array:
        """The cells that are within the domain, and within the bound on the condition number."""
        padded, bound = trial.padded(count), request.max_condition
        tame = [generated.within_condition(padded.inputs[i], bound) for i in maker.free]
        kept = np.all([within_domain(reference, padded, bound), *tame], axis=0)
        return np.flatnonzero(kept[: trial.count])

    if not (kept := usable(candidates)).size:
        raise Undefined(
            f"the reference gives no result to compare with, at the sizes {sizes} in {dtype}: in "
            f"every cell it is NaN, lost to rounding, or beyond max_condition. {_advice(request)}"
        )
    ordinary = mixed = candidates.part(kept).padded(count)
    check_cellwise(reference, ordinary)
    if hard:
        special = maker.changed(ordinary, hard)
        mixed = _joined(ordinary.part(slice(count - special.count)), special)
        mixed = mixed.part(usable(mixed)).padded(count)
    tied = maker.changed(ordinary, tying) if (tying := _changes(maker.ties(ordinary))) else None
    if tied is not None:
        tied = tied.part(kept) if (kept := usable(tied)).size else None
    return Case(reference, ordinary, mixed, tied, Arbiter(reference, ordinary))


class _Maker:
    """Makes the inputs, with the values that their dtypes can hold."""

    def __init__(self, request: Request, sizes: Sizes, dtype: str) -> None:
        arguments, samples = request.signature.inputs, request.samples
        self._request, self.sizes = request, sizes
        self.operands = [operand_of(request.home, x, dtype, samples.get(x.name)) for x in arguments]
        self._cells = [x.cell_shape(sizes) for x in arguments]
        self._whole = [i for i, x in enumerate(arguments) if x.whole]
        self.sampled = {
            i: samples[x.name].cells[self._cells[i]]
            for i, x in enumerate(arguments)
            if x.name in samples
        }
        self.free = [i for i in range(len(arguments)) if i not in (*self.sampled, *self._whole)]
        """The inputs that get special cells."""
        self._seeds = np.random.default_rng(request.seed).integers(2**32, size=len(arguments))

    def _rounded(self, place: int, x: Array) -> Array:
        return self._request.home.rounded(x, self.operands[place].dtype)

    def candidates(self, count: int) -> Trial:
        """Sample k of one input goes with sample k of the others."""
        pairs = zip(self._cells, self.operands, strict=True)
        bound = min((n for cell, x in pairs if epsilon(x.dtype) for n in cell), default=4)
        inputs = []
        for i, (cell, operand) in enumerate(zip(self._cells, self.operands, strict=True)):
            shape = (1 if i in self._whole else count, *cell)
            if i in self.sampled:
                x = np.resize(self.sampled[i], shape)
            else:
                x = generated.ordinary(shape, operand.dtype, int(self._seeds[i]), bound)
            inputs.append(self._rounded(i, x[0] if i in self._whole else x))
        return Trial(inputs, whole=self._whole)

    def hard(self) -> Change:
        change, lengths = {}, sorted({self._cells[i][0] for i in self._whole})
        for i in self.free:
            cell, dtype, seed = self._cells[i], self.operands[i].dtype, int(self._seeds[i])
            if epsilon(dtype):
                change[i] = generated.hard(cell, dtype, seed, self._request.max_condition)
            elif lengths and dtype != "bool":  # It may be an index of a whole array's rows.
                indices = (generated.ordinary((16, *cell), dtype, seed, n) for n in lengths)
                change[i] = np.concatenate([*indices])
        return change

    def ties(self, ordinary: Trial) -> Change:
        """Of the user's cells only Hermitian ones are tied, since their domain is not known."""
        own = (i for i in self.sampled if i not in self._whole and is_hermitian(ordinary.inputs[i]))
        change = {i: ties(self._cells[i]) for i in self.free if epsilon(self.operands[i].dtype)}
        return change | {i: ties_like(ordinary.inputs[i]) for i in own}

    def changed(self, ordinary: Trial, changes: list[Change]) -> Trial:
        """The cells of each change in turn, beside ordinary ones in the other inputs."""
        trial, start = ordinary.part(np.arange(_length(*changes)) % ordinary.count), 0
        for change in changes:
            for i, x in change.items():
                trial.inputs[i][start : start + len(x)] = self._rounded(i, x)
            start += _length(change)
        return trial


def _advice(request: Request) -> str:
    unsampled = [x.name for x in request.signature.inputs if x.name not in request.samples]
    if not unsampled:
        return "Do the signature, the dtypes and the inputs fit it?"
    return (
        "Do the signature and the dtypes fit it? If it takes only some cells, give them, as in "
        f"inputs={{{unsampled[0]!r}: cells}}."
    )


def _learnt(request: Request, maker: _Maker, candidates: Trial) -> Reference:
    """The reference, with what a first call tells of its results."""
    function, signature, home = request.reference, request.signature, request.home
    inputs = maker.operands
    pairs = zip(inputs, candidates.inputs, strict=True)
    given = ", ".join(f"{x.name} of shape {array.shape} in {x.dtype}" for x, array in pairs)
    try:
        with quietly():
            result = function(*map(home.put, candidates.inputs))
    except Exception as error:
        raise Undefined(
            f"the reference {told(error)}\nIt was given {given}; the kernel is not at fault. "
            + _advice(request)
        ) from error
    results, cells = forms_in(result, signature.outputs, candidates.count, maker.sizes, given)
    eps = max(epsilon(x.dtype) for x in (*inputs, *results))
    signs = free_signs_of(request.free_signs, results)
    tolerance = Tolerance(eps, request.rtol, request.atol)
    reference = Reference(function, signature, home, inputs, results, cells, signs, tolerance)
    learn_scales(reference, candidates)
    return reference


def _length(*changes: Change) -> int:
    return sum(max(map(len, change.values())) for change in changes)


def _changes(special: Change) -> list[Change]:
    """Each input's special cells by themselves, and then those of all at once."""
    changes = [{i: x} for i, x in special.items()]
    if len(special) > 1:
        count = _length(special)
        changes.append({i: np.resize(x, (count, *x.shape[1:])) for i, x in special.items()})
    return changes


def _joined(first: Trial, second: Trial) -> Trial:
    pairs = enumerate(zip(first.inputs, second.inputs, strict=True))
    return replace(
        first, inputs=[x[0] if i in first.whole else np.concatenate(x) for i, x in pairs]
    )
