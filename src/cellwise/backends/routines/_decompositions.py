"""The library's decompositions, as solvers for the references.

The reference still scales the cells, screens NaN and applies the conventions, so those are the
same at every size.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._model._typing import Array, Namespace, Routine
from ...reference._cells import adjoint
from ...reference._eig import by_shifted_qr
from ...reference._svd import Mode
from ...reference._vectors import as_complex
from .._library import Library
from ._tall import is_tall, reduced_qr


def through(reference: Routine, solver: Callable[..., Any]) -> Routine:
    """The library routine that runs `reference` on a solver such as those below."""

    def routine(library: Library, *arrays: Array, **options: Any) -> tuple[Array, ...]:
        try:
            return reference(library.xp, *arrays, **options, solver=partial(solver, library))
        except Exception as error:
            if not type(error).__name__.endswith("LinAlgError"):  # Each library has its own.
                raise
        # LAPACK has failed on some cell, and has dropped the whole batch.
        return reference(library.xp, *arrays, **options)

    return routine


def _converged(xp: Namespace, values: Array) -> Array:
    return xp.all(xp.isfinite(values), axis=-1)


def eigh(
    library: Library, xp: Namespace, a: Array, with_vectors: bool
) -> tuple[Array, Array, Array]:
    found = library.routine("eigh" if with_vectors else "eigvalsh")(a)
    values, vectors = found if with_vectors else (found, None)
    return values[..., None, :], vectors, _converged(xp, values)


def svd(library: Library, xp: Namespace, a: Array, mode: Mode) -> tuple[Array, Array, Array, Array]:
    if mode != "full" and is_tall(library, a.mT):
        v, values, u, converged = svd(library, xp, adjoint(xp, a), mode)
        return u, values, v, converged
    if mode != "full" and is_tall(library, a):
        q, r = reduced_qr(library, a, with_q=mode != "values")
        u, values, v, converged = svd(library, xp, r, mode)
        return None if u is None else q @ u, values, v, converged
    if mode == "values":
        values = library.routine("svdvals")(a)
        return None, values[..., None, :], None, _converged(xp, values)
    u, values, vh = library.routine("svd")(a, full_matrices=mode == "full")
    return u, values[..., None, :], adjoint(xp, vh), _converged(xp, values)


def qr(library: Library, xp: Namespace, a: Array, columns: int) -> tuple[Array, Array]:
    if columns <= a.shape[-1]:
        q, r = reduced_qr(library, a)
    else:
        q, r = library.routine("qr")(a, mode="complete")
    # Equal complex columns leave ever smaller remainders, and MKL gives NaN for a subnormal one.
    if library.can_read(q) and not xp.all(xp.isfinite(q)):
        raise np.linalg.LinAlgError
    return q, r


def eig(
    library: Library, xp: Namespace, a: Array, with_vectors: bool
) -> tuple[Array, Array, Array]:
    if not library.has("eig"):
        return by_shifted_qr(xp, a, with_vectors)
    found = library.routine("eig" if with_vectors else "eigvals")(a)
    # NumPy returns real arrays if all the eigenvalues of a batch are real.
    values, vectors = (found[0], as_complex(xp, found[1])) if with_vectors else (found, None)
    return as_complex(xp, values)[..., None, :], vectors, _converged(xp, values)
