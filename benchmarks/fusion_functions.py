"""Per-cell functions from applications, in plain Array API code that takes any batch shape.

No result depends on the sign of an eigenvector or a singular vector, so any two libraries agree.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from . import fusion_inputs

Arrays = tuple[Any, ...]

BLUR = 0.3
"""The variance, in square pixels, that is added to a splat so that it covers at least a pixel."""


def _times(matrix: Any, vector: Any) -> Any:
    return (matrix @ vector[..., None])[..., 0]


def _scaled(factor: Any, matrix: Any) -> Any:
    return factor[..., None, None] * matrix


def _from_rows(xp: Any, *rows: Sequence[Any]) -> Any:
    return xp.stack([xp.stack(row, axis=-1) for row in rows], axis=-2)


def _cross_matrix(xp: Any, v: Any) -> Any:
    x, y, z = v[..., 0], v[..., 1], v[..., 2]
    zero = xp.zeros_like(x)
    return _from_rows(xp, (zero, -z, y), (z, zero, -x), (-y, x, zero))


def _rotation(xp: Any, quaternion: Any) -> Any:
    """The rotation matrix of a quaternion (w, x, y, z) of any length."""
    w, x, y, z = (quaternion[..., i] for i in range(4))
    s = 2 / xp.sum(quaternion * quaternion, axis=-1)
    return _from_rows(
        xp,
        (1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)),
        (s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)),
        (s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)),
    )


def splat(centre: Any, quaternion: Any, log_size: Any, camera: Any, focal: Any) -> Arrays:
    """Project a 3-D Gaussian: its pixel, its inverse covariance there, and its radius of 3σ."""
    xp = array_namespace(centre, quaternion, log_size, camera, focal)
    turn = camera[..., :3]
    seen = _times(turn, centre) + camera[..., 3]
    slope, zoom = seen[..., :2] / seen[..., 2:], focal / seen[..., 2]
    jacobian = _scaled(zoom, turn[..., :2, :] - slope[..., None] * turn[..., 2:, :])
    axes = jacobian @ (_rotation(xp, quaternion) * xp.exp(log_size)[..., None, :])
    covariance = axes @ axes.mT + BLUR * xp.eye(2, dtype=centre.dtype)
    radius = 3 * xp.sqrt(xp.linalg.eigvalsh(covariance)[..., -1])
    return focal[..., None] * slope, xp.linalg.inv(covariance), radius


def neo_hookean(nodes: Any, rest_inv: Any, volume: Any, mu: Any, lam: Any) -> Arrays:
    """The elastic energy of a linear tetrahedron, and the force on each of its nodes."""
    xp = array_namespace(nodes, rest_inv, volume, mu, lam)
    f = (nodes[..., :3, :] - nodes[..., 3:, :]).mT @ rest_inv
    dilation = xp.log(xp.linalg.det(f))
    stretch = xp.sum(f**2, axis=(-2, -1)) - 3
    density = mu * (stretch / 2 - dilation) + lam / 2 * dilation**2
    piola_transposed = _scaled(mu, f.mT) - _scaled(mu - lam * dilation, xp.linalg.inv(f))
    gradient = _scaled(volume, rest_inv @ piola_transposed)
    forces = xp.concat([-gradient, xp.sum(gradient, axis=-2, keepdims=True)], axis=-2)
    return volume * density, forces


def snow(elastic: Any, velocity_gradient: Any, compaction: Any, dt: Any) -> Arrays:
    """A particle's step in the material point method: strain past the yield limits turns plastic.

    It returns the elastic deformation, the plastic volume ratio and the Kirchhoff stress.
    """
    xp = array_namespace(elastic, velocity_gradient, compaction, dt)
    u, trial, vh = xp.linalg.svd(elastic + _scaled(dt, velocity_gradient @ elastic))
    stretches = xp.clip(trial, 0.975, 1.0075)
    volume = xp.prod(stretches, axis=-1)
    compaction = xp.clip(compaction * xp.prod(trial, axis=-1) / volume, 0.5, 10.0)
    stiffness = 1.4e5 * xp.exp(10 - 10 * compaction)
    mu, lam = stiffness / 2.4, stiffness / 3.6  # Lamé's constants at a Poisson ratio of 0.2.
    elastic = u @ (stretches[..., None] * vh)
    pressure = _scaled(lam * volume * (volume - 1), xp.eye(3, dtype=elastic.dtype))
    return elastic, compaction, _scaled(2 * mu, (elastic - u @ vh) @ elastic.mT) + pressure


def kalman(x: Any, p: Any, z: Any, agility: Any, f: Any, q: Any, h: Any, r: Any) -> Arrays:
    """Predict, and update in Joseph's form. A track whose `z` is NaN is only predicted.

    It returns the state, its covariance and the log-likelihood of `z`, up to a constant.
    """
    xp = array_namespace(x, p, z, agility, f, q, h, r)
    x, p = _times(f, x), f @ p @ f.mT + _scaled(agility, q)
    missing = xp.any(xp.isnan(z), axis=-1)
    innovation = xp.where(missing[..., None], 0.0, z - _times(h, x))
    cross = h @ p
    s = cross @ h.mT + r
    gain = xp.where(missing[..., None, None], 0.0, xp.linalg.solve(s, cross).mT)
    distance = xp.vecdot(innovation, xp.linalg.solve(s, innovation[..., None])[..., 0])
    likelihood = xp.where(missing, 0.0, -(distance + xp.log(xp.linalg.det(s))) / 2)
    kept = xp.eye(6, dtype=p.dtype) - gain @ h
    return x + _times(gain, innovation), kept @ p @ kept.mT + gain @ r @ gain.mT, likelihood


def diffusion(signal: Any, design: Any) -> Arrays:
    """Fit a voxel's diffusion tensor by least squares, weighted by an unweighted fit's signal.

    It returns the eigenvalues, the fractional anisotropy, and the colour of the main direction,
    which fades to black where that direction is not unique.
    """
    xp = array_namespace(signal, design)
    logs = xp.log(xp.maximum(signal, 1.0))
    weights = xp.exp(2 * _times(design, _times(xp.linalg.pinv(design), logs)))
    weighted = design.mT * weights[..., None, :]
    fit = xp.linalg.solve(weighted @ design, weighted @ logs[..., None])
    xx, yy, zz, xy, xz, yz = (fit[..., i, 0] for i in range(6))
    values, vectors = xp.linalg.eigh(_from_rows(xp, (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)))
    values = xp.maximum(values, 1e-3)
    deviation = xp.linalg.vector_norm(values - xp.mean(values, axis=-1, keepdims=True), axis=-1)
    anisotropy = 1.5**0.5 * deviation / xp.linalg.vector_norm(values, axis=-1)
    gap = values[..., 2] - values[..., 1]
    return values, anisotropy, gap[..., None] * xp.abs(vectors[..., -1])


def mimo(channel: Any, received: Any, noise: Any) -> Arrays:
    """Detect four streams by least mean square error: unbiased symbols, and each stream's SINR."""
    xp = array_namespace(channel, received, noise)
    matched = xp.conj(channel).mT
    inverse = xp.linalg.inv(matched @ channel + _scaled(noise, xp.eye(4, dtype=noise.dtype)))
    error = xp.real(xp.linalg.diagonal(inverse)) * noise[..., None]
    bias = 1 - error
    return _times(inverse, _times(matched, received)) / bias, bias / error


def _se3_exp(xp: Any, twist: Any) -> Arrays:
    """Rodrigues' formula, with Taylor series where its quotients would cancel."""
    squared = xp.sum(twist[..., :3] ** 2, axis=-1)
    small = squared < 1e-4
    angle = xp.sqrt(xp.where(small, 1.0, squared))
    a = xp.where(small, 1 - squared / 6 * (1 - squared / 20), xp.sin(angle) / angle)
    b = xp.where(small, 0.5 - squared / 24 * (1 - squared / 30), (1 - xp.cos(angle)) / angle**2)
    c = xp.where(small, 1 / 6 - squared / 120, (1 - a) / angle**2)
    k, eye = _cross_matrix(xp, twist[..., :3]), xp.eye(3, dtype=twist.dtype)
    kk = k @ k
    jacobian = eye + _scaled(b, k) + _scaled(c, kk)
    return eye + _scaled(a, k) + _scaled(b, kk), _times(jacobian, twist[..., 3:])


def _se3_log(xp: Any, rotation: Any, shift: Any) -> Any:
    """The inverse of `_se3_exp`, for angles that are not near π."""
    skew = (rotation - rotation.mT) / 2
    axis = xp.stack([skew[..., 2, 1], skew[..., 0, 2], skew[..., 1, 0]], axis=-1)
    sine, cosine = xp.linalg.vector_norm(axis, axis=-1), (xp.linalg.trace(rotation) - 1) / 2
    angle = xp.atan2(sine, cosine)
    squared = angle**2
    small = squared < 1e-4
    series = 1 + squared / 6 + 7 / 360 * squared**2
    ratio = xp.where(small, series, angle / xp.where(small, 1.0, sine))
    closed = (1 - ratio * (1 + cosine) / 2) / xp.where(small, 1.0, squared)
    d = xp.where(small, 1 / 12 + squared / 720, closed)
    spin = ratio[..., None] * axis
    once = xp.linalg.cross(spin, shift)
    velocity = shift - once / 2 + d[..., None] * xp.linalg.cross(spin, once)
    return xp.concat([spin, velocity], axis=-1)


def se3(first: Any, second: Any) -> Arrays:
    """Compose two rigid motions given as twists (rotation, then translation): pose and twist."""
    xp = array_namespace(first, second)
    (r1, t1), (r2, t2) = _se3_exp(xp, first), _se3_exp(xp, second)
    rotation, shift = r1 @ r2, _times(r1, t2) + t1
    return xp.concat([rotation, shift[..., None]], axis=-1), _se3_log(xp, rotation, shift)


def normals(neighbours: Any, scanner: Any) -> Arrays:
    """The normal of a patch of a point cloud, turned to face the scanner, and its curvature."""
    xp = array_namespace(neighbours, scanner)
    centre = xp.mean(neighbours, axis=-2)
    offsets = neighbours - centre[..., None, :]
    values, vectors = xp.linalg.eigh(offsets.mT @ offsets)
    normal = vectors[..., 0]
    away = xp.vecdot(normal, scanner - centre) < 0
    return xp.where(away[..., None], -normal, normal), values[..., 0] / xp.sum(values, axis=-1)


def kabsch(source: Any, target: Any) -> Arrays:
    """The rotation and shift that best take one set of points to another, and the RMS miss."""
    xp = array_namespace(source, target)
    start, end = xp.mean(source, axis=-2), xp.mean(target, axis=-2)
    a, b = source - start[..., None, :], target - end[..., None, :]
    u, _, vh = xp.linalg.svd(b.mT @ a)
    last = _scaled(xp.sign(xp.linalg.det(u @ vh)), u[..., 2:])
    rotation = xp.concat([u[..., :2], last], axis=-1) @ vh
    misses = xp.sum((a @ rotation.mT - b) ** 2, axis=-1)
    return rotation, end - _times(rotation, start), xp.sqrt(xp.mean(misses, axis=-1))


def ogden(f: Any, moduli: Any, exponents: Any, bulk: Any) -> Arrays:
    """Ogden's law for rubber, with a logarithmic volume term: energy and Kirchhoff stress."""
    xp = array_namespace(f, moduli, exponents, bulk)
    squares, directions = xp.linalg.eigh(f @ f.mT)
    dilation = xp.log(xp.prod(squares, axis=-1)) / 2
    stretches = xp.sqrt(squares) * xp.exp(-dilation / 3)[..., None]
    powers = stretches[..., :, None] ** exponents[..., None, :]
    energy = xp.vecdot(moduli / exponents, xp.sum(powers, axis=-2) - 3) + bulk / 2 * dilation**2
    principal = _times(powers, moduli)
    pressure = bulk * dilation - xp.mean(principal, axis=-1)
    return energy, (directions * (principal + pressure[..., None])[..., None, :]) @ directions.mT


def slerp(start: Any, end: Any, t: Any) -> Arrays:
    """Interpolate unit quaternions along the shorter arc: the quaternion and its matrix."""
    xp = array_namespace(start, end, t)
    cosine = xp.vecdot(start, end)
    close = xp.abs(cosine) > 0.9999
    angle = xp.acos(xp.where(close, 0.0, xp.abs(cosine)))
    a = xp.where(close, 1 - t, xp.sin((1 - t) * angle) / xp.sin(angle))
    b = xp.where(close, t, xp.sin(t * angle) / xp.sin(angle))
    between = a[..., None] * start + xp.where(cosine < 0, -b, b)[..., None] * end
    between = between / xp.linalg.vector_norm(between, axis=-1, keepdims=True)
    return between, _rotation(xp, between)


def check_results(tolerance: float, wanted: Arrays, results: Arrays) -> None:
    """Raise unless the results have the shapes, dtypes and finite values of those wanted."""
    for got, right in zip(results, wanted, strict=True):
        assert np.isfinite(right).all()
        allowed = tolerance * np.abs(right).max(initial=0)
        np.testing.assert_allclose(np.asarray(got), right, rtol=0, atol=allowed, strict=True)


@dataclass(frozen=True)
class Job:
    function: Callable[..., Arrays]
    signature: str
    draw: Callable[[np.random.Generator, int], Arrays]
    cells: int
    tolerance: float
    """The error allowed in a result, as a part of that result's largest magnitude."""

    def inputs(self, cells: int | None = None) -> Arrays:
        """Seeded NumPy arrays. Those that all cells share have no batch axis."""
        return self.draw(np.random.default_rng(0), self.cells if cells is None else cells)

    def check(self, wanted: Arrays, results: Arrays) -> None:
        check_results(self.tolerance, wanted, results)


def generated(operations: int) -> Job:
    """A seeded program of about this many scalar operations, none of them unused or repeated.

    Each step of six operations turns two of 16 values by a fixed angle. Rotations keep lengths, so
    rounding errors do not grow, and a mistake in the first step still shows after the last.
    """
    rng = np.random.default_rng(0)
    steps = [
        (step % 16, (step + int(rng.integers(1, 16))) % 16, math.cos(angle), math.sin(angle))
        for step, angle in enumerate(rng.uniform(0, 2 * math.pi, operations // 6))
    ]

    def program(x: Any) -> Arrays:
        v = [x[..., i] for i in range(16)]
        for i, j, cosine, sine in steps:
            v[i], v[j] = cosine * v[i] - sine * v[j], sine * v[i] + cosine * v[j]
        return (array_namespace(x).stack(v, axis=-1),)

    return Job(program, "x(16) -> y(16)", fusion_inputs.generated, 100_000, 1e-11)


MAIN = {
    "splat": Job(
        splat,
        "centre(3), quaternion(4), log_size(3), camera(3,4), focal() "
        "-> pixel(2), conic(2,2), radius()",
        fusion_inputs.splat,
        cells=250_000,
        tolerance=1e-4,
    ),
    "neo_hookean": Job(
        neo_hookean,
        "nodes(4,3), rest_inv(3,3), volume(), mu(), lam() -> energy(), forces(4,3)",
        fusion_inputs.neo_hookean,
        cells=150_000,
        tolerance=1e-11,
    ),
    "snow": Job(
        snow,
        "elastic(3,3), velocity_gradient(3,3), compaction(), dt() "
        "-> next_elastic(3,3), next_compaction(), stress(3,3)",
        fusion_inputs.snow,
        cells=200_000,
        tolerance=3e-4,
    ),
    "kalman": Job(
        kalman,
        "x(6), p(6,6), z(2), agility(), f(6,6), q(6,6), h(2,6), r(2,2) "
        "-> next_x(6), next_p(6,6), likelihood()",
        fusion_inputs.kalman,
        cells=150_000,
        tolerance=1e-11,
    ),
    "diffusion": Job(
        diffusion,
        "signal(m), design(m,7) -> values(3), anisotropy(), colour(3)",
        fusion_inputs.diffusion,
        cells=100_000,
        tolerance=1e-9,
    ),
    "mimo": Job(
        mimo,
        "channel(4,4), received(4), noise() -> symbols(4), sinr(4)",
        fusion_inputs.mimo,
        cells=200_000,
        tolerance=1e-3,
    ),
}
OTHERS = {
    "se3": Job(
        se3,
        "first(6), second(6) -> pose(3,4), twist(6)",
        fusion_inputs.se3,
        cells=200_000,
        tolerance=1e-11,
    ),
    "normals": Job(
        normals,
        "neighbours(16,3), scanner(3) -> normal(3), curvature()",
        fusion_inputs.normals,
        cells=200_000,
        tolerance=2e-4,
    ),
    "kabsch": Job(
        kabsch,
        "source(8,3), target(8,3) -> rotation(3,3), shift(3), miss()",
        fusion_inputs.kabsch,
        cells=100_000,
        tolerance=1e-10,
    ),
    "ogden": Job(
        ogden,
        "f(3,3), moduli(3), exponents(3), bulk() -> energy(), stress(3,3)",
        fusion_inputs.ogden,
        cells=200_000,
        tolerance=1e-11,
    ),
    "slerp": Job(
        slerp,
        "start(4), end(4), t() -> quaternion(4), matrix(3,3)",
        fusion_inputs.slerp,
        cells=400_000,
        tolerance=2e-5,
    ),
}
JOBS = MAIN | OTHERS
