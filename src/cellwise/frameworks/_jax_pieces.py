"""Forward mode for JAX, a piece of the batch at a time if the rule needs that.

JAX transposes the loop for reverse mode, and then sums the adjoint of a shared input as it goes.
"""

import functools

import jax
import jax.numpy as jnp

from .._model import _modes
from .._model._cut import Cut
from .._model._primitive import Primitive
from .._model._typing import Array, Arrays
from . import _autodiff
from ._jax import ADAPTER


def jvp(primitive: Primitive, inputs: Arrays, results: Arrays, tangents: Arrays) -> list[Array]:
    if (cut := primitive.cut(inputs, results)) is None:
        return _modes.jvp(primitive, jnp, inputs, results, tangents)
    given = {i: x for i, x in enumerate(tangents) if x is not None}
    return list(_in_a_loop(primitive, cut, [*inputs, *results], given))


@functools.partial(jax.jit, static_argnums=(0, 1))  # Or each eager call would compile the loop.
def _in_a_loop(
    primitive: Primitive, cut: Cut, arrays: list[Array], tangents: dict[int, Array]
) -> list[Array]:
    """`arrays` are the inputs and the one result, and `tangents` are keyed by place among them.

    JAX 0.8 can transpose a loop only if it differentiated that loop itself. So this one merely
    copies the result, by a function that has the primitive's rule as its derivative.
    """
    axes = [*map(cut.axis_of, arrays, [*primitive.cells.inputs, *primitive.cells.outputs])]

    def rule(piece: Arrays, changes: Arrays) -> tuple[Array, Array]:
        *inputs, result = piece
        given = [changes[i] if i in tangents else None for i in range(len(inputs))]
        (change,) = _modes.jvp(primitive, jnp, inputs, [result], given)
        return result, jnp.zeros_like(result) if change is None else change

    result_of = jax.custom_jvp(lambda *piece: piece[-1])
    result_of.defjvp(rule)

    def copy(whole: Arrays) -> list[Array]:
        def of_row(row: dict[int, Array]) -> Array:
            piece = (
                jnp.expand_dims(row[i], axes[i]) if i in row else x for i, x in enumerate(whole)
            )
            return jnp.squeeze(result_of(*piece), axes[-1])

        rows = {i: jnp.moveaxis(whole[i], at, 0) for i, at in enumerate(axes) if at is not None}
        # Without the checkpoint, reverse mode would keep the temporaries of every piece.
        found = jax.lax.map(jax.checkpoint(of_row), rows, batch_size=cut.size)
        return [jnp.moveaxis(found, 0, axes[-1])]

    return _autodiff.jvp(ADAPTER, copy, arrays, [*tangents], [*tangents.values()])
