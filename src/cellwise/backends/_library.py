"""The array library's own routines, for cells too large for a kernel to win."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._model._typing import Array, Arrays, Namespace
from ..frameworks._adapter import Adapter
from ..frameworks._spec import Spec
from ..reference._cells import place
from . import _vendor


class Library:
    """A library's routines, made to give NaN for a failed cell where they would raise."""

    def __init__(self, adapter: Adapter, specs: Sequence[Spec]) -> None:
        self.xp = adapter.xp
        self._adapter = adapter
        self.on_host = all(spec.device_type == "cpu" for spec in specs)
        self._on_cuda = any(spec.device_type == "cuda" for spec in specs)
        self._eager = self.on_host and not any(spec.traced for spec in specs)

    def has(self, name: str) -> bool:
        return self._adapter.routine(name) is not None

    def routine(self, name: str) -> Callable[..., Any]:
        routine = self._adapter.routine(name)
        assert routine is not None
        return _vendor.in_pieces(self._adapter, name, routine) if self._on_cuda else routine

    def run(self, name: str, *arrays: Array, **keywords: Any) -> Any:
        """Call a routine. If one cell can make it raise, its result has the last array's shape."""
        routine = self.routine(name)
        try:
            return routine(*arrays, **keywords)
        except np.linalg.LinAlgError:
            return self._cell_by_cell(lambda *cells: routine(*cells, **keywords), arrays)

    def _cell_by_cell(self, routine: Callable[..., Array], arrays: Arrays) -> Array:
        xp, shape = self.xp, arrays[-1].shape
        results = []
        for index in np.ndindex(shape[:-2]):
            cells = [array[(*index, ...)] for array in arrays]
            try:
                results.append(routine(*cells))
            except np.linalg.LinAlgError:
                results.append(xp.full_like(cells[-1], math.nan))
        return xp.reshape(xp.stack(results), shape)

    def is_traced(self, x: Array) -> bool:
        """Under jax.jit, even what is computed from a constant is."""
        return self._adapter.specify(x).traced

    def can_read(self, x: Array) -> bool:
        """Whether its values can be seen, without waiting for a device."""
        return self._eager and not self.is_traced(x)

    def may_hold(self, mask: Array) -> bool:
        """False if it can be seen that no element is true."""
        return not self.can_read(mask) or bool(self.xp.any(mask))

    def in_double(self, x: Array) -> Array:
        """`x` in double precision, on a host that has it. A GPU may be far slower in it."""
        xp = self.xp
        name = "complex128" if xp.isdtype(x.dtype, "complex floating") else "float64"
        if self.on_host and name in xp.__array_namespace_info__().dtypes(device=place(x)):
            return xp.astype(x, getattr(xp, name), copy=False)
        return x

    def where(self, mask: Array, value: Any, x: Array) -> Array:
        """``xp.where``, without the pass over `x` if the mask is empty."""
        return self.xp.where(mask, value, x) if self.may_hold(mask) else x

    def nan_where(self, mask: Array, x: Array) -> Array:
        complex_result = self.xp.isdtype(x.dtype, "complex floating")
        return self.where(mask, complex(math.nan, math.nan) if complex_result else math.nan, x)

    def solve(self, name: str, a: Array, b: Array, **keywords: Any) -> Array:
        return with_shared_matrix(self.xp, partial(self.run, name, **keywords), a, b)


def with_shared_matrix(xp: Namespace, solver: Callable[..., Array], a: Array, b: Array) -> Array:
    """Call a solver, with the batch axes along which `a` is shared folded into the columns."""
    if a.shape[:-2] == b.shape[:-2]:
        return solver(a, b)
    batch = np.broadcast_shapes(tuple(a.shape[:-2]), tuple(b.shape[:-2]))
    rank, (m, n) = len(batch), a.shape[-2:]
    own_shape = (1,) * (rank + 2 - a.ndim) + tuple(a.shape[:-2])
    own = [axis for axis in range(rank) if own_shape[axis] != 1]
    order = (*own, rank, *(axis for axis in range(rank) if axis not in own), rank + 1)
    own_batch = tuple(batch[axis] for axis in own)

    spread = xp.permute_dims(xp.broadcast_to(b, (*batch, *b.shape[-2:])), order)
    x = solver(xp.reshape(a, (*own_batch, m, n)), xp.reshape(spread, (*own_batch, m, -1)))
    x = xp.reshape(x, (*own_batch, n, *spread.shape[len(own) + 1 :]))
    return xp.permute_dims(x, tuple(map(order.index, range(rank + 2))))
