"""The trials of an operation's derivatives, for `check`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import array_api_compat
import numpy as np

from ... import contraction, linalg
from ..._model._dtypes import epsilon
from ..._model._typing import Array, Arrays
from .._agreement import Operand, Tolerance
from .._arrays import Home, parts
from .._definition import Definition
from .._signs import FreeSigns, conj, without_signs
from .._subject import Subject
from .._ties import dense_tie, diagonal_ties, is_hermitian
from .._trial import Trial
from ._claims import Claimant
from ._differences import in_mpmath
from ._subject import GradientSubject, gradient_runs

View = Callable[..., Sequence[Array]]


def _signless(ranks: Sequence[int], *free: int | None) -> View:
    return lambda *results: without_signs(results, ranks, [FreeSigns(*free)])


def _cubes(values: Array) -> Array:
    """It is smooth, and the same in any order."""
    return array_api_compat.array_namespace(values).sum(values * values * values, axis=-1)


def _projector(vectors: Array) -> Array:
    return vectors @ conj(vectors.mT)


def _lowest_pair(u: Array, values: Array, vh: Array) -> list[Array]:
    k = values.shape[-1]
    return [_cubes(values), _projector(u[..., max(k - 2, 0) : k])]


# Two correct implementations agree only on what depends on no sign, order or basis. These give
# that for each operation: first at ordinary cells, and then where the two lowest values are equal.
_VIEWS: dict[str, tuple[View, View]] = {
    "eigh": (_signless((1, 2), 1), lambda w, v: [_cubes(w), _projector(v[..., :2])]),
    "eigvalsh": (lambda w: [w], lambda w: [_cubes(w)]),
    "svd": (_signless((2, 1, 2), 0, 2), _lowest_pair),
    "svdvals": (lambda s: [s], lambda s: [_cubes(s)]),
    "qr": (_signless((2, 2), 0, 1),) * 2,
    "eigvals": (lambda w: [_cubes(w) + _cubes(w * conj(w))], lambda w: [_cubes(w)]),
    "eig": (
        lambda w, v: [_cubes(w), (v * w[..., None, :]) @ conj(v.mT)],
        lambda w, v: [_cubes(w)],
    ),
}
# Near a tie, as in any cell that is not diagonal, rounding decides the derivative of a vector.
_HAVE_VECTORS = ("eigh", "svd")


def gradient_trials(
    given: Subject,
    ordinary: Arrays,
    modes: bool | str,
    allows_nan: bool,
    seed: int,
) -> Iterator[tuple[str, GradientSubject, Trial]]:
    definition, function, home = given.definition, given.function, given.home
    if _has_spare_vectors(definition, ordinary):
        return
    name, arguments = definition.name, definition.signature.inputs
    own = getattr(linalg, name, None) or getattr(contraction, name)
    ordinary = [x[: 2 if definition.batched else 1] for x in ordinary]
    inputs = [
        Operand(x.name, array.dtype.name, len(x.axes))
        for x, array in zip(arguments, ordinary, strict=True)
    ]
    names = [x.name for x in definition.signature.outputs]
    tolerance = Tolerance(epsilon(inputs[0].dtype))

    def subject(view: View) -> GradientSubject:
        claimant = Claimant(_viewed(definition, function, view), inputs, home, modes)
        shapes = [x.shape for x in ordinary] if definition.batched else None
        differences = in_mpmath(_viewed(definition, own, view), Home(np), shapes)
        return GradientSubject(claimant, differences, names, tolerance, ordinary, seed)

    usual, tied = _VIEWS.get(name, (lambda *results: results,) * 2)
    yield from gradient_runs(subject(usual), Trial(ordinary), None)
    if (ties := _ties(definition, ordinary)) is not None:
        yield "ties", replace(subject(tied), at_ties=True, allows_nan=allows_nan), Trial(ties)


def _has_spare_vectors(definition: Definition, inputs: Arrays) -> bool:
    """The vectors that only complete a basis have no derivative, so libraries refuse the call."""
    shapes = definition.result_shapes(inputs)
    k: int = min(inputs[0].shape[-2:])
    if definition.name == "svd":
        return max(shapes[0][-1], shapes[2][-2]) > k
    return definition.name == "qr" and shapes[0][-1] > k


def _viewed(
    definition: Definition, function: Callable[..., Any], view: View
) -> Callable[..., list[Array]]:
    def on_batch(*arrays: Array) -> list[Array]:
        return list(view(*parts(definition.invoke(function, *arrays, **definition.options))))

    def on_each(*arrays: Array) -> list[Array]:
        each = [on_batch(*(x[i, ...] for x in arrays)) for i in range(arrays[0].shape[0])]
        return [*map(array_api_compat.array_namespace(*arrays).stack, zip(*each, strict=True))]

    return on_batch if definition.batched else on_each


def _ties(definition: Definition, ordinary: Arrays) -> list[Array] | None:
    """The first input has repeated values. Every operation on matrices takes these cells."""
    first = ordinary[0]
    if first.ndim != 3 or not definition.batched:
        return None
    m, n = first.shape[1:]
    batches = [diagonal_ties(m, n)]
    if definition.name not in _HAVE_VECTORS:
        is_triangular = definition.triangle is not None and not is_hermitian(first)
        batches += [] if is_triangular else [dense_tie(m, n)]
    if definition.name == "det":  # It is smooth at any rank, where det · inv is not.
        batches += [dense_tie(m, n) * (np.arange(m) > 0)[:, None], np.zeros((1, m, n))]
    cells = np.concatenate(batches).astype(first.dtype)
    others = [np.resize(x, (len(cells), *x.shape[1:])) for x in ordinary[1:]]
    if definition.second_domain is not None:
        others[0] = np.zeros_like(others[0]) + np.eye(n, dtype=first.dtype)
    return [cells, *others]
