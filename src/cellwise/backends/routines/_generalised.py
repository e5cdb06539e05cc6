"""The generalised Hermitian problem, with each step done by the library."""

from functools import partial

from ..._model._typing import Array, Routine
from ...reference._generalised import Steps
from .._library import Library
from . import _decompositions as decompositions
from ._cholesky import cholesky
from ._lu_factors import solve_triangle


def through(reference: Routine) -> Routine:
    def routine(library: Library, a: Array, b: Array) -> tuple[Array, ...]:
        steps = Steps(
            lambda xp, x, upper: cholesky(library, x, upper=upper), partial(solve_triangle, library)
        )
        own = decompositions.through(partial(reference, steps=steps), decompositions.eigh)
        return own(library, a, b)

    return routine
