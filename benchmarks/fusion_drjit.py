"""Two functions of fusion_functions.py for Dr.Jit's LLVM backend, with closed forms.

Each is one kernel, which gathers cells from NumPy's layout and scatters the results into it, a
packet at a time. It is frozen, so that a later call skips the tracing. Shared values are literals.
So is the number of cells: a frozen function would otherwise keep its first results' sizes.
"""

from collections.abc import Sequence
from typing import Any

import drjit as dr
from drjit import llvm

from .fusion_functions import BLUR, Arrays


def _load(flat: Any, size: int, cells: int) -> list[Any]:
    """The elements of a cell, each as an array over the batch."""
    kind = llvm.ArrayXf if isinstance(flat, llvm.Float) else llvm.ArrayXf64
    return [*dr.gather(kind, flat, dr.arange(llvm.UInt32, cells), shape=(size, cells))]


def _store(elements: Sequence[Any], cells: int) -> Any:
    kind = llvm.ArrayXf if isinstance(elements[0], llvm.Float) else llvm.ArrayXf64
    flat = dr.empty(type(elements[0]), len(elements) * cells)
    dr.scatter(flat, kind(*elements), dr.arange(llvm.UInt32, cells), mode=dr.ReduceMode.Permute)
    return flat


@dr.freeze
def _splat(
    cells: int, centre: Any, quaternion: Any, log_size: Any, camera: Any, focal: float
) -> Arrays:
    right, down, ahead = (llvm.Array3f(row[:3]) for row in camera)
    point = llvm.Array3f(_load(centre, 3, cells))
    nearness = 1 / (dr.dot(ahead, point) + camera[2][3])
    slope_x = (dr.dot(right, point) + camera[0][3]) * nearness
    slope_y = (dr.dot(down, point) + camera[1][3]) * nearness
    w, x, y, z = _load(quaternion, 4, cells)
    # The conjugate quaternion gives the transposed rotation.
    back = dr.quat_to_matrix(llvm.Matrix3f, dr.normalize(llvm.Quaternion4f(-x, -y, -z, w)))
    size = focal * nearness * dr.exp(llvm.Array3f(_load(log_size, 3, cells)))
    u, v = size * (back @ (right - slope_x * ahead)), size * (back @ (down - slope_y * ahead))
    a, b, c = dr.dot(u, u) + BLUR, dr.dot(u, v), dr.dot(v, v) + BLUR
    scale, gap = 1 / (a * c - b * b), 0.5 * (a - c)
    return (
        _store([focal * slope_x, focal * slope_y], cells),
        _store([c * scale, -b * scale, -b * scale, a * scale], cells),
        3 * dr.sqrt(0.5 * (a + c) + dr.sqrt(gap * gap + b * b)),
    )


@dr.freeze
def _neo_hookean(
    cells: int, nodes: Any, rest_inv: Any, volume: Any, mu: float, lam: float
) -> Arrays:
    coordinates, entries = _load(nodes, 12, cells), _load(rest_inv, 9, cells)
    *corners, last = (llvm.Array3f64(coordinates[i : i + 3]) for i in (0, 3, 6, 9))
    rest = llvm.Matrix3f64(*entries)
    # The rows are the columns of the deformation gradient, and likewise below.
    f = rest.T @ llvm.Matrix3f64(*(corner - last for corner in corners))
    cofactors = [dr.cross(f[1], f[2]), dr.cross(f[2], f[0]), dr.cross(f[0], f[1])]
    det = dr.dot(f[0], cofactors[0])
    dilation, stretch = dr.log(det), sum(dr.squared_norm(f[i]) for i in range(3)) - 3
    s, t = -volume * mu, volume * (mu - lam * dilation) / det
    g = rest @ llvm.Matrix3f64(*(s * f[i] + t * cofactors[i] for i in range(3)))
    return (
        volume * (mu * (0.5 * stretch - dilation) + 0.5 * lam * dilation * dilation),
        _store([*g[0], *g[1], *g[2], *-(g[0] + g[1] + g[2])], cells),
    )


def splat(centre: Any, quaternion: Any, log_size: Any, camera: Any, focal: Any) -> Arrays:
    flat = (llvm.Float(x.reshape(-1)) for x in (centre, quaternion, log_size))
    pixel, conic, radius = _splat(len(centre), *flat, camera.tolist(), float(focal))
    return pixel.numpy().reshape(-1, 2), conic.numpy().reshape(-1, 2, 2), radius.numpy()


def neo_hookean(nodes: Any, rest_inv: Any, volume: Any, mu: Any, lam: Any) -> Arrays:
    flat = (llvm.Float64(x.reshape(-1)) for x in (nodes, rest_inv, volume))
    energy, forces = _neo_hookean(len(nodes), *flat, float(mu), float(lam))
    return energy.numpy(), forces.numpy().reshape(-1, 4, 3)
