"""Functions of a Hermitian matrix, by divided differences (Daleckii and Krein)."""

from collections.abc import Sequence
from dataclasses import dataclass

from .. import linalg
from .._primitive import Labels, Primitive
from .._problem import Form
from .._typing import Array, Namespace
from ..contraction._functions import einsum
from ..frameworks import adapter_for
from ..reference._cells import conj
from ..reference._hermitian_functions import is_negative
from ._change import Change, product
from ._differences import ScalarFunction, power_log
from ._operator import Operator, in_eigenbasis
from ._rule import apply, rule


def _spectrum(
    xp: Namespace, function: ScalarFunction, a: Array, p: Array
) -> tuple[Array, Array, Array]:
    values, vectors = linalg.eigh(a)
    p = xp.astype(p, values.dtype)
    # As in powmh, a value that is negative only by rounding counts as zero.
    if function.logs:
        values = xp.where((values < 0) & ~is_negative(xp, values), 0.0, values)
    elif function.kind == "pow":
        values = xp.where((values < 0) & (p != xp.floor(p))[..., None], 0.0, values)
    return values, vectors, p


@dataclass(frozen=True)
class Slope(Operator):
    """The derivative of f(A) in the direction E. The last input is the power, if f is one."""

    function: ScalarFunction
    scalars = 1

    def compute(self, xp: Namespace, a: Array, e: Array, /, *scalars: Array) -> Array:
        values, vectors, p = _spectrum(xp, self.function, a, scalars[0])
        pair = values[..., :, None], values[..., None, :]
        weights = self.function.first_difference(xp, *pair, p[..., None, None])
        return in_eigenbasis(xp, vectors, e, weights)

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        (a, e, p), (da, de, dp) = inputs, changes
        change = self.of(a, de, p)
        if da:
            values, v, typed = _spectrum(xp, self.function, a, p)
            weights = self.function.second_differences(xp, values, typed)
            fixed = einsum("...ki,...kl,...lj->...ij", conj(xp, v), e, v)
            moved = product("ki,kl,lj->ij", conj(xp, v), da.hermitian, v)
            both = product("ikj,ik,kj->ij", weights, fixed, moved) + product(
                "ikj,ik,kj->ij", weights, moved, fixed
            )
            change = change + product("ik,kl,jl->ij", v, both, conj(xp, v))
        if dp:
            mixed = apply(Slope(ScalarFunction("pow", self.function.logs + 1)), a, e, p)
            change = change + product(",ij->ij", dp, mixed)
        return (change,)


@dataclass(frozen=True)
class PowerLog(Primitive):
    """Aᵖ·log(A)^logs. Unlike the logarithm alone, it is finite for a singular A."""

    logs: int

    @property
    def name(self) -> str:
        return "PowerLog"

    @property
    def cells(self) -> Labels:
        return Labels((("n", "n"), ()), (("n", "n"),))

    @property
    def composite(self) -> bool:
        return True

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        shape = (*self.batch([form.shape for form in inputs]), *inputs[0].shape[-2:])
        return (Form(shape, inputs[0].dtype),)

    def evaluate(self, arrays: Sequence[Array]) -> Sequence[Array]:
        xp = adapter_for(self.name, "", arrays[0]).xp
        values, v, p = _spectrum(xp, ScalarFunction("pow", self.logs), *arrays)
        weights = power_log(xp, values, p[..., None], self.logs)
        return (einsum("...ik,...k,...jk->...ij", v, weights, conj(xp, v)),)

    def linearise(
        self,
        xp: Namespace,
        inputs: Sequence[Array],
        results: Sequence[Array],
        changes: Sequence[Change],
    ) -> Sequence[Change]:
        (a, p), (da, dp) = inputs, changes
        return (_power_change(self.logs, a, p, da, dp),)


def _power_change(logs: int, a: Array, p: Array, da: Change, dp: Change) -> Change:
    change = Slope(ScalarFunction("pow", logs)).of(a, da.hermitian, p)
    return change + product(",ij->ij", dp, apply(PowerLog(logs + 1), a, p)) if dp else change


def _slope(xp: Namespace, function: ScalarFunction, a: Array, da: Change) -> Change:
    no_power = xp.zeros_like(xp.real(a[..., 0, 0]))
    return Slope(function).of(a, da.hermitian, no_power)


@rule("expmh")
def expmh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _slope(xp, ScalarFunction("exp"), a, da)


@rule("logmh")
def logmh(xp: Namespace, a: Array, _: Array, da: Change) -> Change:
    return _slope(xp, ScalarFunction("log"), a, da)


@rule("powmh")
def powmh(xp: Namespace, a: Array, p: Array, _: Array, da: Change, dp: Change) -> Change:
    return _power_change(0, a, p, da, dp)
