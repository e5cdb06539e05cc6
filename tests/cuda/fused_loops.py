"""Fused functions with loops and gathers, which some tests run and others compile."""

import numpy as np

import cellwise as cw
from tests.support.cells import gaussian


@cw.fuse("start(2), xs(n,2), a(2,2) -> last(2), ys(n,2)")
def recurrence(start, xs, a):
    xp = cw.array_namespace(start, xs, a)

    def step(state, x):
        state = xp.tanh((a @ state[..., None])[..., 0]) + x
        return state, state * x

    return cw.scan(step, start, xs, axis=-2, out_axis=-2)


def sequences(batch, steps, dtype="float64"):
    shapes = (*batch, 2), (*batch, steps, 2), (2, 2)
    return [gaussian(shape, dtype, seed=i) / 2 for i, shape in enumerate(shapes)]


@cw.fuse("target(2), start(2) -> root(2), steps()")
def newton(target, start):
    """Solves x + x**3 + x[::-1] / 2 = target."""
    xp = cw.array_namespace(target, start)

    def going(state):
        return xp.max(xp.abs(_residual(state[0], target)), axis=-1) > 1e-10

    def body(state):
        x, steps = state
        change = xp.linalg.solve(_slope(x, target), _residual(x, target)[..., None])
        return x - change[..., 0], steps + 1

    steps = xp.zeros_like(start[..., 0], dtype=xp.int32)
    return cw.while_loop(going, body, (start, steps), max_steps=50)


@cw.fuse("x(2), target(2) -> r(2)")
def _residual(x, target):
    return x + x**3 + x[..., ::-1] / 2 - target


_slope = cw.jacobian(_residual, "x")


@cw.fuse("points[m,3], corners(3), weight() -> area()")
def area(points, corners, weight):
    xp = cw.array_namespace(points, corners, weight)
    p = points[corners]
    normal = xp.linalg.cross(p[..., 1, :] - p[..., 0, :], p[..., 2, :] - p[..., 0, :])
    return weight * xp.sqrt(xp.sum(normal * normal, axis=-1))


def triangles(cells, points):
    """The three corners of each differ, and some count from the end."""
    first = np.random.default_rng(0).integers(-points, points - 5, (cells, 1))
    return (first + np.array([0, 2, 5])).astype("int32")
