"""Two functions of fusion_functions.py for numba, as parallel loops with closed forms.

Vectors are tuples, which stay in registers, and arrays are flat, so that strides are constants.
"""

import math
from typing import Any

import numba
import numpy as np

from .fusion_functions import BLUR, Arrays

Vector = tuple[float, float, float]

_kernel = numba.njit(parallel=True, fastmath=True, error_model="numpy")
_helper = numba.njit(forceinline=True, fastmath=True)
# Python's literals would promote single precision to double.
_HALF, _ONE, _TWO, _THREE, _BLUR = np.float32([0.5, 1, 2, 3, BLUR])


@_helper
def _load(array: Any, at: int) -> Vector:
    return array[at], array[at + 1], array[at + 2]


@_helper
def _store(array: Any, at: int, v: Vector) -> None:
    array[at], array[at + 1], array[at + 2] = v


@_helper
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_helper
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@_helper
def _mix(s: float, a: Vector, t: float, b: Vector) -> Vector:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@_helper
def _combine(weights: Vector, a: Vector, b: Vector, c: Vector) -> Vector:
    """A row vector times the matrix whose rows are a, b and c."""
    return _mix(_ONE, _mix(weights[0], a, weights[1], b), weights[2], c)


@_kernel
def _splat(
    centre: Any,
    quaternion: Any,
    log_size: Any,
    camera: Any,
    focal: float,
    pixel: Any,
    conic: Any,
    radius: Any,
) -> None:
    for cell in numba.prange(len(radius)):
        i = np.int64(cell)
        right, down, ahead = _load(camera, 0), _load(camera, 4), _load(camera, 8)
        point = _load(centre, 3 * i)
        nearness = _ONE / (_dot(ahead, point) + camera[11])
        slope_x = (_dot(right, point) + camera[3]) * nearness
        slope_y = (_dot(down, point) + camera[7]) * nearness
        w, (x, y, z) = quaternion[4 * i], _load(quaternion, 4 * i + 1)
        s = _TWO / (w * w + x * x + y * y + z * z)
        r0 = _ONE - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)
        r1 = s * (x * y + z * w), _ONE - s * (x * x + z * z), s * (y * z - x * w)
        r2 = s * (x * z - y * w), s * (y * z + x * w), _ONE - s * (x * x + y * y)
        zoom, logs = focal * nearness, _load(log_size, 3 * i)
        size = math.exp(logs[0]), math.exp(logs[1]), math.exp(logs[2])
        u = _combine(_mix(zoom, right, -zoom * slope_x, ahead), r0, r1, r2)
        v = _combine(_mix(zoom, down, -zoom * slope_y, ahead), r0, r1, r2)
        u = u[0] * size[0], u[1] * size[1], u[2] * size[2]
        v = v[0] * size[0], v[1] * size[1], v[2] * size[2]
        a, b, c = _dot(u, u) + _BLUR, _dot(u, v), _dot(v, v) + _BLUR
        scale, gap = _ONE / (a * c - b * b), _HALF * (a - c)
        pixel[2 * i], pixel[2 * i + 1] = focal * slope_x, focal * slope_y
        conic[4 * i], conic[4 * i + 3] = c * scale, a * scale
        conic[4 * i + 1] = conic[4 * i + 2] = -b * scale
        radius[i] = _THREE * math.sqrt(_HALF * (a + c) + math.sqrt(gap * gap + b * b))


@_kernel
def _neo_hookean(
    nodes: Any, rest_inv: Any, volume: Any, mu: float, lam: float, energy: Any, forces: Any
) -> None:
    for cell in numba.prange(len(volume)):
        i = np.int64(cell)
        last = _load(nodes, 12 * i + 9)
        e0 = _mix(1.0, _load(nodes, 12 * i), -1.0, last)
        e1 = _mix(1.0, _load(nodes, 12 * i + 3), -1.0, last)
        e2 = _mix(1.0, _load(nodes, 12 * i + 6), -1.0, last)
        r0, r1, r2 = _load(rest_inv, 9 * i), _load(rest_inv, 9 * i + 3), _load(rest_inv, 9 * i + 6)
        # The columns of the deformation gradient, of its cofactors, and of -volume × Piola stress.
        f0 = _combine((r0[0], r1[0], r2[0]), e0, e1, e2)
        f1 = _combine((r0[1], r1[1], r2[1]), e0, e1, e2)
        f2 = _combine((r0[2], r1[2], r2[2]), e0, e1, e2)
        c0, c1, c2 = _cross(f1, f2), _cross(f2, f0), _cross(f0, f1)
        det = _dot(f0, c0)
        dilation, stretch = math.log(det), _dot(f0, f0) + _dot(f1, f1) + _dot(f2, f2) - 3
        s, t = -volume[i] * mu, volume[i] * (mu - lam * dilation) / det
        p0, p1, p2 = _mix(s, f0, t, c0), _mix(s, f1, t, c1), _mix(s, f2, t, c2)
        g0, g1, g2 = _combine(r0, p0, p1, p2), _combine(r1, p0, p1, p2), _combine(r2, p0, p1, p2)
        energy[i] = volume[i] * (mu * (0.5 * stretch - dilation) + 0.5 * lam * dilation * dilation)
        _store(forces, 12 * i, g0)
        _store(forces, 12 * i + 3, g1)
        _store(forces, 12 * i + 6, g2)
        _store(forces, 12 * i + 9, _combine((-1.0, -1.0, -1.0), g0, g1, g2))


def _launch(kernel: Any, inputs: Arrays, *cell_shapes: tuple[int, ...]) -> Arrays:
    results = tuple(np.empty((len(inputs[0]), *shape), inputs[0].dtype) for shape in cell_shapes)
    kernel(*(x.reshape(-1) if x.ndim else x[()] for x in (*inputs, *results)))
    return results


def splat(*inputs: Any) -> Arrays:
    return _launch(_splat, inputs, (2,), (2, 2), ())


def neo_hookean(*inputs: Any) -> Arrays:
    return _launch(_neo_hookean, inputs, (), (4, 3))
