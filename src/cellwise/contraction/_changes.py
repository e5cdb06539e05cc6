"""Products in which one factor is a `Change`. Derivative rules are mostly made of these."""

from collections.abc import Sequence
from typing import Any

from .._model._change import ZERO, Change, batch_of
from .._model._shapes import joint_batch
from .._model._typing import Array, Arrays, Namespace, Shape, Term
from ..frameworks import adapter_for
from ..reference._cells import adjoint, conj, identity, is_complex
from ._call import contract_cells as contract


def product(subscripts: str, *factors: Any) -> Change:
    """An einsum over cell axes, of which exactly one factor is a change."""
    inputs, output = subscripts.split("->")
    return labelled_product([tuple(term) for term in inputs.split(",")], tuple(output), factors)


def times(left: Array | Change, right: Array | Change) -> Change:
    return product("ij,jk->ik", left, right)


def labelled_product(terms: Sequence[Term], output: Term, factors: Sequence[Any]) -> Change:
    at = next(i for i, factor in enumerate(factors) if isinstance(factor, Change))
    change: Change = factors[at]
    if not change:
        return ZERO
    constants = (batch_of(x, len(terms[i])) for i, x in enumerate(factors) if i != at)
    xp, own, whole = change.xp, change.batch, joint_batch(change.batch, *constants)

    def forward(x: Array) -> Array:
        return contract(terms, output, [*factors[:at], x, *factors[at + 1 :]])

    def backward(x: Array) -> Array:
        arrays = [x if i == at else conj(xp, factor) for i, factor in enumerate(factors)]
        given = [*terms[:at], output, *terms[at + 1 :]]
        if own == whole:
            return contract(given, terms[at], arrays)
        return _contract_to(xp, own, given, terms[at], arrays)

    return Change(xp, whole, len(output), [(change, forward, backward)])


def _contract_to(
    xp: Namespace, batch: Shape, terms: Sequence[Term], output: Term, arrays: Arrays
) -> Array:
    """Also sum the batch axes that `batch` lacks, so that no result is made for each cell."""

    def labels(shape: Shape) -> Term:
        return tuple(f"batch{len(shape) - axis}" for axis, n in enumerate(shape) if n != 1)

    batches = [batch_of(x, len(term)) for x, term in zip(arrays, terms, strict=True)]
    squeezed = [
        xp.reshape(x, (*(n for n in own if n != 1), *x.shape[len(own) :])) if 1 in own else x
        for x, own in zip(arrays, batches, strict=True)
    ]
    whole_terms = [(*labels(own), *term) for own, term in zip(batches, terms, strict=True)]
    total = contract(whole_terms, (*labels(batch), *output), squeezed)
    return xp.reshape(total, (*batch, *total.shape[total.ndim - len(output) :]))


def hermitian(change: Change) -> Change:
    """(x + xᴴ) / 2."""
    return change.self_adjoint(lambda x: _mean_with_adjoint(change.xp, x, 1))


def skew(change: Change) -> Change:
    """(x - xᴴ) / 2."""
    return change.self_adjoint(lambda x: _mean_with_adjoint(change.xp, x, -1))


def _mean_with_adjoint(xp: Namespace, x: Array, sign: int) -> Array:
    """(x ± xᴴ) / 2. On tiny cells one product is several times faster than adding a transpose."""
    if x.shape[-1] > 4 or is_complex(xp, x) or adapter_for("", "", x).records:
        return (x + adjoint(xp, x) if sign > 0 else x - adjoint(xp, x)) * 0.5
    eye = identity(xp, x)
    same = eye[:, None, :, None] * eye[None, :, None, :]
    return contract([tuple("ij"), tuple("ijkl")], tuple("kl"), [x, (same + sign * same.mT) / 2])
