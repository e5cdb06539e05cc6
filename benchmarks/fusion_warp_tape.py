"""Three functions of fusion_functions.py, differentiated by Warp's tape on its CPU.

A shared input is an array of one element here, since Warp gives gradients only to arrays.
"""

from typing import Any

import numpy as np
import warp as wp

from .fusion_functions import Arrays
from .fusion_warp import neo_hookean_cell, splat_cell

wp.set_module_options({"fast_math": True})

TOLERANCES = {"snow": 3e-3}
"""``wp.svd3`` is approximate, and leaves a few of snow's stresses wrong by 0.1% of the largest."""


@wp.kernel
def _splat(
    centre: wp.array(dtype=wp.vec3),
    quaternion: wp.array(dtype=wp.vec4),
    log_size: wp.array(dtype=wp.vec3),
    turn: wp.array(dtype=wp.mat33),
    shift: wp.array(dtype=wp.vec3),
    focal: wp.array(dtype=float),
    pixel: wp.array(dtype=wp.vec2),
    conic: wp.array(dtype=wp.mat22),
    radius: wp.array(dtype=float),
) -> None:
    i = wp.tid()
    p, c, r = splat_cell(centre[i], quaternion[i], log_size[i], turn[0], shift[0], focal[0])
    pixel[i] = p
    conic[i] = c
    radius[i] = r


@wp.kernel
def _neo_hookean(
    nodes: wp.array2d(dtype=wp.vec3d),
    rest_inv: wp.array(dtype=wp.mat33d),
    volume: wp.array(dtype=wp.float64),
    mu: wp.array(dtype=wp.float64),
    lam: wp.array(dtype=wp.float64),
    energy: wp.array(dtype=wp.float64),
    forces: wp.array2d(dtype=wp.vec3d),
) -> None:
    i = wp.tid()
    last = nodes[i, 3]
    edges = wp.matrix_from_cols(nodes[i, 0] - last, nodes[i, 1] - last, nodes[i, 2] - last)
    stored, gradient = neo_hookean_cell(edges, rest_inv[i], volume[i], mu[0], lam[0])
    energy[i] = stored
    for node in range(3):
        forces[i, node] = -gradient[node]
    forces[i, 3] = gradient[0] + gradient[1] + gradient[2]


@wp.func
def _elastic_part(stretch: float) -> float:
    return wp.clamp(stretch, 0.975, 1.0075)


@wp.kernel
def _snow(
    elastic: wp.array(dtype=wp.mat33),
    velocity_gradient: wp.array(dtype=wp.mat33),
    compaction: wp.array(dtype=float),
    dt: wp.array(dtype=float),
    next_elastic: wp.array(dtype=wp.mat33),
    next_compaction: wp.array(dtype=float),
    stress: wp.array(dtype=wp.mat33),
) -> None:
    i = wp.tid()
    u, trial, v = wp.svd3(elastic[i] + dt[0] * velocity_gradient[i] * elastic[i])
    stretches = wp.vec3(_elastic_part(trial[0]), _elastic_part(trial[1]), _elastic_part(trial[2]))
    volume = stretches[0] * stretches[1] * stretches[2]
    ratio = wp.clamp(compaction[i] * trial[0] * trial[1] * trial[2] / volume, 0.5, 10.0)
    stiffness = 1.4e5 * wp.exp(10.0 - 10.0 * ratio)
    f = u * wp.diag(stretches) * wp.transpose(v)
    pressure = wp.diag(wp.vec3(stiffness / 3.6 * volume * (volume - 1.0)))
    next_elastic[i] = f
    next_compaction[i] = ratio
    stress[i] = stiffness / 1.2 * (f - u * wp.transpose(v)) * wp.transpose(f) + pressure


def _value_and_gradients(kernel: Any, inputs: Arrays, seeds: Arrays) -> tuple[Arrays, Arrays]:
    """Warp reads the inputs and writes the results in place, and allocates the gradients."""
    kinds = [argument.type.dtype for argument in kernel.adj.args]
    results = tuple(map(np.empty_like, seeds))
    arrays = [
        wp.array(x, dtype=kind, device="cpu", copy=False, requires_grad=True)
        for x, kind in zip((*inputs, *results), kinds, strict=True)
    ]
    given, made = arrays[: len(inputs)], arrays[len(inputs) :]
    with wp.Tape() as tape:
        wp.launch(kernel, len(inputs[0]), given, made, device="cpu")
    pairs = zip(made, seeds, strict=True)
    tape.backward(grads={y: wp.array(x, dtype=y.dtype, device="cpu", copy=False) for y, x in pairs})
    return results, tuple(x.grad.numpy() for x in given)


def splat(inputs: Arrays, seeds: Arrays) -> tuple[Arrays, Arrays]:
    *cells, camera, focal = inputs
    shared = camera[None, :, :3].copy(), camera[None, :, 3].copy(), focal[None]
    results, (*own, turn, shift, focal) = _value_and_gradients(_splat, (*cells, *shared), seeds)
    return results, (*own, np.column_stack([turn[0], shift[0]]), focal[0])


def neo_hookean(inputs: Arrays, seeds: Arrays) -> tuple[Arrays, Arrays]:
    *cells, mu, lam = inputs
    given = *cells, mu[None], lam[None]
    results, (*own, mu, lam) = _value_and_gradients(_neo_hookean, given, seeds)
    return results, (*own, mu[0], lam[0])


def snow(inputs: Arrays, seeds: Arrays) -> tuple[Arrays, Arrays]:
    *cells, dt = inputs
    results, (*own, dt) = _value_and_gradients(_snow, (*cells, dt[None]), seeds)
    return results, (*own, dt[0])
