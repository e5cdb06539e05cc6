"""Synthetic inputs for the functions of fusion_functions.py and fusion_programs.py.

The special cells of a batch, such as a missing observation, recur at a fixed period and never come
first. So a batch of 20 cells has every kind, and a batch of one is an ordinary cell.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.random import Generator

Arrays = tuple[Any, ...]


def _cast(dtype: str, *values: Any) -> Arrays:
    return tuple(np.asarray(x, dtype, order="C") for x in values)


def _unit(vectors: Any) -> Any:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _rotations(rng: Generator, cells: int) -> Any:
    x = _unit(rng.normal(size=(cells, 3)))
    y = _unit(np.cross(x, rng.normal(size=(cells, 3))))
    return np.stack([x, y, np.cross(x, y)], axis=-1)


def _near_identity(rng: Generator, cells: int, distance: float) -> Any:
    """Its determinant is positive if `distance` is under 1/3."""
    return np.eye(3) + rng.uniform(-distance, distance, (cells, 3, 3))


def splat(rng: Generator, cells: int) -> Arrays:
    camera = np.column_stack([_rotations(rng, 1)[0], [0.3, -0.1, 12]])
    centre, log_size = rng.uniform(-4, 4, (cells, 3)), rng.uniform(-5, -3, (cells, 3))
    return _cast("float32", centre, rng.normal(size=(cells, 4)), log_size, camera, 900)


def neo_hookean(rng: Generator, cells: int) -> Arrays:
    edges = 0.02 * _rotations(rng, cells) @ _near_identity(rng, cells, 0.25)
    deformation = _rotations(rng, cells) @ _near_identity(rng, cells, 0.2)
    deformation[7::10] = np.eye(3)
    nodes = np.tile(rng.uniform(-1, 1, (cells, 1, 3)), (1, 4, 1))
    nodes[:, :3] += (deformation @ edges).mT
    return _cast("float64", nodes, np.linalg.inv(edges), np.linalg.det(edges) / 6, 4e5, 1.6e6)


def snow(rng: Generator, cells: int) -> Arrays:
    elastic = _rotations(rng, cells) @ _near_identity(rng, cells, 0.02)
    velocity_gradient = rng.normal(0, 30, (cells, 3, 3))
    return _cast("float32", elastic, velocity_gradient, rng.uniform(0.92, 1.08, cells), 2e-4)


def kalman(rng: Generator, cells: int) -> Arrays:
    """Position, velocity and acceleration along each of two axes. The positions are observed."""
    dt = 0.5
    f = np.kron(np.eye(2), [[1, dt, dt**2 / 2], [0, 1, dt], [0, 0, 1]])
    jerk = np.array([dt**3 / 6, dt**2 / 2, dt])
    q, h = np.kron(np.eye(2), np.outer(jerk, jerk)), np.eye(6)[::3]
    x, spread = rng.normal(0, 5, (cells, 6)), rng.normal(size=(cells, 6, 6))
    z = x @ (h @ f).T + rng.normal(0, 2, (cells, 2))
    z[3::5] = np.nan
    p, agility = spread @ spread.mT + np.eye(6), rng.lognormal(size=cells)
    return _cast("float64", x, p, z, agility, f, q, h, [[0.5, 0.1], [0.1, 0.4]])


def diffusion(rng: Generator, cells: int) -> Arrays:
    """One image without a gradient, and 64 with one, at b = 1 ms/µm²."""
    x, y, z = np.vstack([np.zeros(3), _unit(rng.normal(size=(64, 3)))]).T
    design = -np.column_stack([x * x, y * y, z * z, 2 * x * y, 2 * x * z, 2 * y * z, -np.ones(65)])
    axes = _rotations(rng, cells)
    tensors = (axes * rng.uniform([0.2, 0.3, 0.7], [0.5, 0.7, 1.8], (cells, 1, 3))) @ axes.mT
    unknowns = tensors[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    clean = np.exp(np.column_stack([unknowns, rng.uniform(5.5, 7, cells)]) @ design.T)
    signal = np.abs(rng.normal(clean, 10))
    signal[11::20] = 0  # Outside the head.
    return _cast("float64", signal, design)


def mimo(rng: Generator, cells: int) -> Arrays:
    """QPSK symbols through Rayleigh fading, at 5 to 20 dB."""

    def fading(*shape: int) -> Any:
        return rng.normal(0, 0.5**0.5, (cells, *shape, 2)) @ [1, 1j]

    channel, noise = fading(4, 4), 10 ** (-rng.uniform(5, 20, cells) / 10)
    symbols = np.exp(0.5j * np.pi * (rng.integers(4, size=(cells, 1, 4)) + 0.5))
    received = np.sum(channel * symbols, axis=-1) + noise[:, None] ** 0.5 * fading(4)
    return *_cast("complex64", channel, received), *_cast("float32", noise)


def se3(rng: Generator, cells: int) -> Arrays:
    """Each motion turns by at most 1.4 radians, so the two together stay clear of π."""
    twists = rng.normal(size=(2, cells, 6))
    angles = rng.uniform(0, 1.4, (2, cells, 1))
    angles[:, 3::10] *= 1e-3
    angles[:, 7::10] = 0
    twists[..., :3] = angles * _unit(twists[..., :3])
    return _cast("float64", *twists)


def normals(rng: Generator, cells: int) -> Arrays:
    """Noisy patches of a hilly ground, seen from above."""
    x, y = rng.uniform(-3, 3, (2, cells, 1)) + rng.uniform(-0.1, 0.1, (2, cells, 16))
    height = 0.2 * np.sin(2 * x) * np.cos(3 * y) + rng.normal(0, 0.01, (cells, 16))
    return _cast("float32", np.stack([x, y, height], axis=-1), [0, 0, 20])


def kabsch(rng: Generator, cells: int) -> Arrays:
    """The points are nearly in a plane, so that the best orthogonal map is often a reflection."""
    source = rng.normal(0, [1, 1, 0.03], (cells, 8, 3)) @ _rotations(rng, cells)
    target = rng.normal(source, 0.05) @ _rotations(rng, cells) + rng.normal(size=(cells, 1, 3))
    return _cast("float64", source, target)


def ogden(rng: Generator, cells: int) -> Arrays:
    f = _rotations(rng, cells) @ _near_identity(rng, cells, 0.3)
    f[7::10] = np.eye(3)
    return _cast("float64", f, [0.63, 0.0012, -0.01], [1.3, 5, -2], 10)


def slerp(rng: Generator, cells: int) -> Arrays:
    """No pair is near a right angle, where rounding would decide which arc is the shorter."""
    start = _unit(rng.normal(size=(cells, 4)))
    end = _unit(start + rng.uniform(-0.45, 0.45, (cells, 4)))
    end[7::10] = start[7::10]
    end[1::2] *= -1
    return _cast("float32", start, end, rng.uniform(size=cells))


def tracks(rng: Generator, cells: int, steps: int) -> Arrays:
    """The inputs of `kalman`, with an observation for each step. One in five is missing."""
    x, p, _, agility, f, q, h, r = kalman(rng, cells)
    observed = np.stack([h @ np.linalg.matrix_power(f, step + 1) for step in range(steps)])
    z = np.einsum("tij,cj->cti", observed, x) + rng.normal(0, 2, (cells, steps, 2))
    z[np.add.outer(range(cells), range(steps)) % 5 == 3] = np.nan
    return _cast("float64", x, p, z, agility, f, q, h, r)


def stresses(rng: Generator, cells: int) -> Arrays:
    """Loads of very different sizes, so that neighbours need different numbers of steps."""
    sizes = 10 ** rng.uniform(-3, 0, (cells, 1))
    return _cast("float64", sizes * rng.uniform(-0.8, 2, (cells, 3)), 4)


def mesh(rng: Generator, cells: int) -> Arrays:
    """A block of shaken cubes. Each has a tetrahedron for each order of the three axes."""
    side = math.ceil((cells / 6) ** (1 / 3))
    rest = np.indices([side + 1] * 3).reshape(3, -1).T.astype(float)
    firsts = np.flatnonzero(rest.max(axis=1) < side)
    strides = (side + 1) ** np.arange(3)
    paths = [np.cumsum([0, *order]) for order in itertools.permutations(strides)]
    corners = (firsts[:, None, None] + paths).reshape(-1, 4)[:cells].astype(np.int32)
    edges = (rest[corners[:, :3]] - rest[corners[:, 3:]]).mT
    points, volume = rest + rng.uniform(-0.1, 0.1, rest.shape), np.full(cells, 1 / 6)
    return corners, *_cast("float64", points, np.linalg.inv(edges), volume, 4e5, 1.6e6)


def generated(rng: Generator, cells: int) -> Arrays:
    return (rng.normal(size=(cells, 16)),)
