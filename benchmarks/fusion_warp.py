"""Two functions of fusion_functions.py for Warp's CPU, which runs a kernel on one thread.

Warp reads and writes the NumPy arrays in place, as arrays of its own vectors and matrices.
"""

from typing import Any

import numpy as np
import warp as wp

from .fusion_functions import BLUR, Arrays

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"enable_backward": False, "fast_math": True})


@wp.func
def splat_cell(
    centre: wp.vec3, q: wp.vec4, logs: wp.vec3, turn: wp.mat33, shift: wp.vec3, focal: float
) -> tuple[wp.vec2, wp.mat22, float]:
    seen = turn * centre + shift
    nearness = 1.0 / seen[2]
    slope, zoom = wp.vec2(seen[0], seen[1]) * nearness, focal * nearness
    rotation = wp.quat_to_matrix(wp.normalize(wp.quat(q[1], q[2], q[3], q[0])))
    size = zoom * wp.vec3(wp.exp(logs[0]), wp.exp(logs[1]), wp.exp(logs[2]))
    u = wp.cw_mul((turn[0] - slope[0] * turn[2]) * rotation, size)
    v = wp.cw_mul((turn[1] - slope[1] * turn[2]) * rotation, size)
    a, b, c = wp.dot(u, u) + BLUR, wp.dot(u, v), wp.dot(v, v) + BLUR
    conic = wp.mat22(c, -b, -b, a) * (1.0 / (a * c - b * b))
    radius = 3.0 * wp.sqrt(0.5 * (a + c) + wp.length(wp.vec2(0.5 * (a - c), b)))
    return focal * slope, conic, radius


@wp.func
def neo_hookean_cell(
    edges: wp.mat33d, rest_inv: wp.mat33d, volume: wp.float64, mu: wp.float64, lam: wp.float64
) -> tuple[wp.float64, wp.mat33d]:
    """The energy, and its gradient by the first three nodes."""
    f, half = edges * rest_inv, wp.float64(0.5)
    cofactors = wp.matrix_from_rows(
        wp.cross(f[1], f[2]), wp.cross(f[2], f[0]), wp.cross(f[0], f[1])
    )
    det = wp.dot(f[0], cofactors[0])
    dilation, stretch = wp.log(det), wp.ddot(f, f) - wp.float64(3)
    energy = volume * (mu * (half * stretch - dilation) + half * lam * dilation * dilation)
    piola = (volume * mu) * f - (volume * (mu - lam * dilation) / det) * cofactors
    return energy, rest_inv * wp.transpose(piola)


@wp.kernel
def _splat(
    centre: wp.array(dtype=wp.vec3),
    quaternion: wp.array(dtype=wp.vec4),
    log_size: wp.array(dtype=wp.vec3),
    turn: wp.mat33,
    shift: wp.vec3,
    focal: float,
    pixel: wp.array(dtype=wp.vec2),
    conic: wp.array(dtype=wp.mat22),
    radius: wp.array(dtype=float),
) -> None:
    i = wp.tid()
    p, c, r = splat_cell(centre[i], quaternion[i], log_size[i], turn, shift, focal)
    pixel[i] = p
    conic[i] = c
    radius[i] = r


@wp.kernel
def _neo_hookean(
    nodes: wp.array2d(dtype=wp.vec3d),
    rest_inv: wp.array(dtype=wp.mat33d),
    volume: wp.array(dtype=wp.float64),
    mu: wp.float64,
    lam: wp.float64,
    energy: wp.array(dtype=wp.float64),
    forces: wp.array2d(dtype=wp.vec3d),
) -> None:
    i = wp.tid()
    last = nodes[i, 3]
    edges = wp.matrix_from_cols(nodes[i, 0] - last, nodes[i, 1] - last, nodes[i, 2] - last)
    stored, gradient = neo_hookean_cell(edges, rest_inv[i], volume[i], mu, lam)
    energy[i] = stored
    for node in range(3):
        forces[i, node] = -gradient[node]
    forces[i, 3] = gradient[0] + gradient[1] + gradient[2]


def _launch(kernel: Any, inputs: Arrays, *cell_shapes: tuple[int, ...]) -> Arrays:
    cells = len(inputs[0])
    results = tuple(np.empty((cells, *shape), inputs[0].dtype) for shape in cell_shapes)
    wp.launch(kernel, cells, inputs, results, device="cpu")
    return results


def splat(centre: Any, quaternion: Any, log_size: Any, camera: Any, focal: Any) -> Arrays:
    shared = wp.mat33(camera[:, :3]), wp.vec3(camera[:, 3]), float(focal)
    return _launch(_splat, (centre, quaternion, log_size, *shared), (2,), (2, 2), ())


def neo_hookean(nodes: Any, rest_inv: Any, volume: Any, mu: Any, lam: Any) -> Arrays:
    return _launch(_neo_hookean, (nodes, rest_inv, volume, float(mu), float(lam)), (), (4, 3))
