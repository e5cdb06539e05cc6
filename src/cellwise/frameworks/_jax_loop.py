"""Array code on one piece of a batch at a time, as a loop that XLA compiles once.

Written out, the pieces would each be compiled, and XLA could hold all their temporaries at once.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from .._model._typing import Array, Arrays, Shape
from ._jax_sharding import varying_alike


def loop_over_pieces(
    compute: Callable[..., Arrays], arrays: Arrays, ranks: Sequence[int], batch: Shape, piece: Shape
) -> list[Array]:
    """All pieces have one shape, so the last along an axis may overlap its neighbour."""
    counts = [math.ceil(size / step) for size, step in zip(batch, piece, strict=True)]
    compiled = jax.jit(lambda *parts: list(compute(*parts)))

    def corner(number: Any) -> list[Array]:
        places = zip(jnp.unravel_index(number, counts), batch, piece, strict=True)
        return [jnp.minimum(place.astype(int) * step, size - step) for place, size, step in places]

    def part(x: Array, rank: int, starts: Arrays) -> Array:
        for axis in range(-1, rank - x.ndim - 1, -1):
            if x.shape[axis - rank] != 1:
                x = jax.lax.dynamic_slice_in_dim(x, starts[axis], piece[axis], x.ndim + axis - rank)
        return x

    def results_at(starts: Arrays) -> list[Array]:
        return list(compiled(*(part(x, n, starts) for x, n in zip(arrays, ranks, strict=True))))

    def step(number: Array, wholes: list[Array]) -> list[Array]:
        starts = corner(number)
        zero = jnp.zeros_like(starts[0])
        return [
            jax.lax.dynamic_update_slice(whole, x, [*starts, *[zero] * (x.ndim - len(batch))])
            for whole, x in zip(wholes, results_at(starts), strict=True)
        ]

    forms = jax.eval_shape(lambda: results_at(corner(0)))
    blanks = [jnp.zeros((*batch, *x.shape[len(batch) :]), x.dtype) for x in forms]
    blanks = list(varying_alike([*arrays, *blanks])[len(arrays) :])
    return list(jax.lax.fori_loop(0, math.prod(counts), step, blanks))
