"""left·diag(f(λ))·rightᴴ for any f, by divided differences (Daleckii and Krein).

The vectors have no derivative where values repeat, but the product has. So its rule ignores their
changes, and starts from that of the matrix.
"""

from .._model._change import ZERO, Change, Changes
from .._model._typing import Array, Arrays, Namespace
from ..contraction._changes import product
from ..contraction._functions import einsum
from ..reference._cells import conj
from ..reference._spectral_functions import recomposed
from ..reference._vectors import epsilon
from ._doubt import first_order_only
from ._operator import Composite
from ._spectrum import Hermitian, Singular, Spectrum, off_diagonal, pairs, where_crowded


def _differences(xp: Namespace, values: Array, images: Array, slopes: Array, sign: int) -> Array:
    """(fⱼ + s·fᵢ) / (λⱼ + s·λᵢ), for the s of `_spectrum`.

    Where the mean of the two slopes explains the numerator to rounding, it is the more accurate.
    That test needs no scale on which f varies, and sees a kink between the values.
    """
    eps, gaps, rises = epsilon(xp, values), pairs(values, sign), pairs(images, sign)
    means = pairs(slopes, 1) / 2 if sign else pairs(slopes, 0)
    misses = xp.abs(rises - means * gaps)
    explained = misses <= 4 * eps * pairs(xp.abs(images), abs(sign))
    # f may round worse than that, as exp(x) - 1 does near 0.
    straight = xp.abs(pairs(slopes, -1) if sign else 0 * means) <= eps**0.5 * xp.abs(means)
    close = xp.abs(gaps) <= eps**0.5 * xp.abs(pairs(values, 0))
    explained = explained | (straight & (close | (misses <= 16 * eps * xp.abs(means))))
    weights = xp.where(explained, means, rises / xp.where(explained, 1.0, gaps))
    return xp.where(xp.isnan(pairs(images, 0)), 0.0, weights)  # A failed cell passes nothing back.


class Recomposed(Composite):
    """Takes a `Spectrum`, and then f′ and f at its values."""

    of_singular_values: bool
    subscripts = "mk,k,nk,mn,k,k->mn"

    def compute(self, xp: Namespace, /, *arrays: Array) -> Array:
        of, images = Spectrum(*arrays[:4]), arrays[5]
        return recomposed(xp, of.left, images, of.right, einsum, not self.of_singular_values)

    def change(self, xp: Namespace, inputs: Arrays, result: Array, changes: Changes) -> Change:
        of, (slopes, images) = Spectrum(*inputs[:4]), inputs[4:]
        family, right = Singular() if self.of_singular_values else Hermitian(), conj(xp, of.right)
        total = product("ik,k,jk->ij", of.left, changes[5], right)
        if not changes[3]:
            return total
        inner, da = ZERO, first_order_only(changes[3], of.a, where_crowded, family)
        for sign, part in family.parts(xp, of, da).items():
            weights = _differences(xp, of.values, images, slopes, sign)
            if sign < 0:  # The diagonal is in the change of the images.
                inner = inner + part * xp.where(off_diagonal(xp, weights), weights, 0.0)
            elif sign > 0:
                inner = inner + part * weights
            elif of.a.shape[-2] > of.a.shape[-1]:
                total = total + product("ik,jk->ij", part * weights, right)
            else:
                total = total + product("ik,kj->ij", of.left * weights, part.H)
        return total + product("ik,kl,jl->ij", of.left, inner, right)
