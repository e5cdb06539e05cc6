"""Forward mode for JAX, a piece of the batch at a time if the rule needs that.

JAX transposes the loop for reverse mode, and then sums the adjoint of a shared input as it goes.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from .._primitive import Primitive
from .._typing import Array
from ..derivatives import _modes
from ..derivatives._pieces import Cut, cut_for


def jvp(
    step: Primitive,
    inputs: Sequence[Array],
    results: Sequence[Array],
    tangents: Sequence[Array | None],
) -> list[Array | None]:
    if (cut := cut_for(step, inputs, results)) is None:
        return _modes.jvp(step, jnp, inputs, results, tangents)
    return [_in_a_loop(step, cut, [*inputs, *tangents, *results])]


@functools.partial(jax.jit, static_argnums=(0, 1))  # Or each eager call would compile the loop.
def _in_a_loop(step: Primitive, cut: Cut, arrays: list[Array | None]) -> Array | None:
    given, (cell,) = step.cells
    axes = [*map(cut.axis_of, arrays, [*given, *given, cell])]
    rows = {i: jnp.moveaxis(arrays[i], axis, 0) for i, axis in enumerate(axes) if axis is not None}

    def of_row(row: dict[int, Array]) -> Array | None:
        *piece, result = (
            jnp.expand_dims(row[i], axes[i]) if i in row else x for i, x in enumerate(arrays)
        )
        (tangent,) = _modes.jvp(step, jnp, piece[: len(given)], [result], piece[len(given) :])
        return None if tangent is None else jnp.squeeze(tangent, axes[-1])

    # Without the checkpoint, reverse mode would keep the temporaries of every piece.
    found = jax.lax.map(jax.checkpoint(of_row), rows, batch_size=cut.size)
    return None if found is None else jnp.moveaxis(found, 0, axes[-1])
