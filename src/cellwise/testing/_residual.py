"""``residual``: the error of one result, in the identities that define its operation."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._model._typing import Array
from ._arrays import parts, to_numpy
from ._table import definitions_of


def residual(name: str, inputs: Any, result: Any, /, **options: Any) -> Array:
    """Measure how far a result is from the identities that define its operation.

    Parameters
    ----------
    name : str
        As for `check`, but not ``"einsum"``.
    inputs : array, or tuple of arrays
        Finite, floating and of any library. A Hermitian input must hold both triangles.
    result : array, or tuple of arrays
    **options
        Those of the call, by name, such as ``upper=True``.

    Returns
    -------
    NumPy array, with the shape of the batch
        The worst error of each cell, in units of ``n * eps``. A stable method stays below 30.

    Examples
    --------
    >>> a = np.array([[[2.0, 1.0], [1.0, 3.0]]] * 2)
    >>> x = cw.linalg.inv(a)
    >>> x[1] += 1e-9
    >>> cw.testing.residual("inv", a, x) < 30
    array([ True, False])
    """
    given, results = ([to_numpy(x) for x in parts(y)] for y in (inputs, result))
    usable = any(x.dtype.kind in "fc" and x.size for x in given[:2])
    if not usable or not all(np.isfinite(x).all() for x in given):
        raise ValueError("inputs must be floating arrays that are finite and not empty")
    shapes = [x.shape for x in results]
    for definition in definitions_of(name) if name != "einsum" else ():
        try:
            own = [given[place] for place in definition.places or range(len(given))]
            fits = definition.result_shapes(own) == shapes
        except (ValueError, IndexError):
            continue
        if fits:
            errors = replace(definition, options=options).errors(own, results)
            with np.errstate(over="ignore"):
                return np.max([error for _, error in errors], axis=0).astype(float)
    raise ValueError(
        f"residual knows no form of {name} that gives the shapes {shapes} from "
        f"{[x.shape for x in given]}; it knows {definitions_of(name)[0].shapes}"
    )
