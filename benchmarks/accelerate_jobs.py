"""Whole jobs as a NumPy user writes them, with synthetic inputs. They know nothing of cellwise.

The operands are left as such code has them: strided, transposed or broadcast. No result depends on
the sign of an eigenvector or a singular vector.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from . import fusion_inputs
from .fusion_functions import Arrays, Job

# Where each entry of a symmetric 3×3 matrix is in the order xx, yy, zz, xy, xz, yz.
VOIGT = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


def _scan(rng: Generator, cells: int) -> Arrays:
    """A cube of voxels, as an image file holds it: 16-bit integers, in Fortran's order."""
    side = round(cells ** (1 / 3))
    signal, design = fusion_inputs.diffusion(rng, side**3)
    return np.asfortranarray(signal.reshape(side, side, side, -1), np.int16), design


def tensor_fit(volume: Any, design: Any) -> Arrays:
    """Diffusion tensors by weighted least squares: eigenvalues, anisotropy and logarithm."""
    logs = np.log(volume.clip(1).astype(float))
    hat = design @ np.linalg.pinv(design)
    weights = np.exp(logs @ hat.T) ** 2
    gram = np.einsum("...m,mp,mq->...pq", weights, design, design)
    moments = np.einsum("...m,...m,mp->...p", weights, logs, design)
    fit = np.linalg.solve(gram, moments[..., None])
    values, axes = np.linalg.eigh(fit[..., VOIGT, 0])
    values = values.clip(1e-3)
    anisotropy = values.std(axis=-1) * np.sqrt(1.5 / np.mean(values**2, axis=-1))
    return values, anisotropy, np.einsum("...pe,...qe,...e->...pq", axes, axes, np.log(values))


def _solid(rng: Generator, cells: int) -> Arrays:
    corners, points, *_, mu, lam = fusion_inputs.mesh(rng, cells)
    normal = np.repeat([1.0, 0.0], 3)
    return points[corners], lam * np.outer(normal, normal) + mu * np.diag(1 + normal)


def stiffness(nodes: Any, elasticity: Any) -> Arrays:
    """Each linear tetrahedron's volume, and its 12×12 stiffness V Bᵀ C B."""
    edges = nodes[:, :3] - nodes[:, 3:]
    volumes = abs(np.linalg.det(edges)) / 6
    slopes = np.linalg.inv(edges) @ (np.eye(3, 4) - np.eye(4)[3])
    strain = np.zeros((len(nodes), 6, 12))
    for (moved, along), component in np.ndenumerate(VOIGT):
        strain[:, component, moved::3] = slopes[:, along]
    return volumes, volumes[:, None, None] * (strain.mT @ (elasticity @ strain))


def _twisted(rng: Generator, cells: int) -> Arrays:
    """A block that is at rest at the bottom, and ever more twisted and shaken toward the top."""
    corners, rest, *_ = fusion_inputs.mesh(rng, cells)
    x, y, z = rest.T
    height = (z / z.max() - 0.1).clip(0)
    turned = (x + 1j * y) * np.exp(1j * height)
    moved = rng.normal(np.column_stack([turned.real, turned.imag, z]), 0.3 * height[:, None])
    return rest[corners], moved[corners]


def corotated(rest: Any, moved: Any) -> Arrays:
    """Each tetrahedron's rotation, its energy ‖F - R‖², and the forces on three of its nodes."""
    before, after = (rest[:, :3] - rest[:, 3:]).mT, (moved[:, :3] - moved[:, 3:]).mT
    to_rest = np.linalg.inv(before)
    deformation = after @ to_rest
    left, stretches, right = np.linalg.svd(deformation)
    # An inverted element turns its weakest axis round, so that R is no reflection.
    handedness = np.sign(np.linalg.det(left) * np.linalg.det(right))
    left[..., 2] *= handedness[:, None]
    stretches[:, 2] *= handedness
    rotation = left @ right
    volumes = abs(np.linalg.det(before)) / 6
    forces = np.einsum("tdm,tnm,t->tnd", rotation - deformation, to_rest, 2 * volumes)
    return rotation, np.sum((stretches - 1) ** 2, axis=-1), forces


def _tracks(rng: Generator, cells: int) -> Arrays:
    return fusion_inputs.tracks(rng, cells, steps=12)


def tracking(x: Any, p: Any, z: Any, agility: Any, f: Any, q: Any, h: Any, r: Any) -> Arrays:
    """A Kalman filter for each track, in Joseph's form. An observation that is NaN is skipped."""
    x, noise, surprise = x[..., None], np.multiply.outer(agility, q), np.zeros(len(x))
    for observed in np.moveaxis(z[..., None], 1, 0):
        x, p = f @ x, f @ p @ f.T + noise
        present = ~np.isnan(observed[:, :1])
        miss = np.where(present, observed - h @ x, 0)
        cross = h @ p
        spread = cross @ h.T + r
        gain = present * np.linalg.solve(spread, cross).mT
        distance = np.einsum("tok,tok->t", np.linalg.solve(spread, miss), miss)
        surprise += present.ravel() * (distance + np.linalg.slogdet(spread).logabsdet) / 2
        kept = np.eye(6) - gain @ h
        x, p = x + gain @ miss, kept @ p @ kept.mT + gain @ r @ gain.mT
    return x, p, surprise


def _frames(rng: Generator, cells: int) -> Arrays:
    """Window sums for a drifting texture, with the axes of the matrices first, as images have them.

    An eighth of the picture is blank and an eighth is striped, where the matrices are singular.
    """
    side = math.isqrt(cells)
    picture = 500 * ndimage.gaussian_filter(rng.normal(size=(side, side)), 2)
    picture[: side // 8] = 0
    picture[-side // 8 :] = picture[-1]
    change = ndimage.shift(picture, (0.25, 0.5), order=1, mode="reflect") - picture
    slopes = np.stack(np.gradient(picture))
    products = slopes * slopes[:, None], -change * slopes
    return tuple(ndimage.uniform_filter(x, 5, axes=(-2, -1)) for x in products)


def optical_flow(structure: Any, drift: Any) -> Arrays:
    """Lucas and Kanade's method. At an edge it finds only the motion across the edge."""
    a, b = structure.transpose(2, 3, 0, 1), drift.transpose(1, 2, 0)[..., None]
    strengths = np.linalg.eigvalsh(a)
    corner = strengths[..., 0] > 0.1
    motion = np.linalg.solve(np.where(corner[..., None, None], a, np.eye(2)), b)
    # The shift keeps the rounding errors of a blank window from counting as an edge.
    motion[~corner] = np.linalg.pinv(a[~corner] + 1e-3 * np.eye(2), rtol=0.05) @ b[~corner]
    return strengths, motion[..., 0]


# They are never fused, so they have no signature.
JOBS = {
    "tensor_fit": Job(tensor_fit, "", _scan, cells=46**3, tolerance=1e-9),
    "stiffness": Job(stiffness, "", _solid, cells=100_000, tolerance=1e-12),
    "corotated": Job(corotated, "", _twisted, cells=100_000, tolerance=1e-9),
    "tracking": Job(tracking, "", _tracks, cells=17_000, tolerance=1e-10),
    "optical_flow": Job(optical_flow, "", _frames, cells=512**2, tolerance=1e-10),
}
