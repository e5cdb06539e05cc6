"""Bring a sagging beam to rest by Newton's method. Usage: elasticity.py PICTURE.png"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.sparse import coo_array
from scipy.sparse.linalg import spsolve

import cellwise as cw

LENGTH, ROWS, COLUMNS = 8, 12, 96
MU, LAMBDA, WEIGHT = 1000.0, 1500.0, 3.5
AREA = LENGTH / (2 * ROWS * COLUMNS)  # Of one triangle.


@cw.fuse("x(3,2), rest_inv(2,2) -> energy(), swelling()")
def element(x: np.ndarray, rest_inv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A corotated triangle with the corners x, under gravity. This is all of the physics."""
    F = (x[..., 1:, :] - x[..., :1, :]).mT @ rest_inv
    strains = np.linalg.svdvals(F) - 1
    swelling = strains.sum(-1)
    elastic = MU * (strains**2).sum(-1) + LAMBDA / 2 * swelling**2
    return AREA * (elastic + WEIGHT * x[..., 1].mean(-1)), swelling


# The beam starts at F = I. The singular values repeat there, and have no derivatives of their own.
gradient, hessian = cw.grad(element, "x"), cw.hessian(element, "x")


def beam() -> tuple[np.ndarray, np.ndarray]:
    """The nodes at rest, column by column, and the three corners of each triangle."""
    nodes = np.mgrid[0 : LENGTH : (COLUMNS + 1) * 1j, 0 : 1 : (ROWS + 1) * 1j].reshape(2, -1).T
    number = np.arange(len(nodes)).reshape(COLUMNS + 1, ROWS + 1)
    a, b, c, d = number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]
    return nodes, np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)


def settle(
    rest: np.ndarray, triangles: np.ndarray, rest_inv: np.ndarray
) -> tuple[list[np.ndarray], list[float]]:
    """The nodes at each step, and the size of the forces that are out of balance."""
    unknowns = (2 * triangles[..., None] + [0, 1]).reshape(-1, 6)
    places = np.repeat(unknowns, 6, axis=1).ravel(), np.tile(unknowns, 6).ravel()
    free = slice(2 * (ROWS + 1), None)  # The first column is fixed to a wall.
    shapes, residuals = [rest], []
    for _ in range(30):
        corners = shapes[-1][triangles]
        force = -np.bincount(unknowns.ravel(), gradient(corners, rest_inv).ravel())[free]
        residuals.append(np.linalg.norm(force))
        if residuals[-1] < 1e-8:
            break
        stiffness = coo_array((hessian(corners, rest_inv).ravel(), places)).tocsc()
        step = np.zeros(rest.size)
        step[free] = spsolve(stiffness[free, free], force)
        shapes.append(shapes[-1] + step.reshape(-1, 2))
    return shapes, residuals


def draw(
    shapes: list[np.ndarray],
    residuals: list[float],
    triangles: np.ndarray,
    swelling: np.ndarray,
    path: str,
) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    left.triplot(*shapes[0].T, triangles, color="0.8", linewidth=0.3, zorder=0)
    most = np.abs(swelling).max()
    mesh = left.tripcolor(*shapes[-1].T, triangles, swelling, cmap="coolwarm", clim=(-most, most))
    left.triplot(*shapes[-1].T, triangles, color="0.2", linewidth=0.1)
    figure.colorbar(mesh, location="left", shrink=0.8, label="sum of the strains")
    left.set(title=f"{len(triangles):,} triangles under gravity", aspect="equal")
    left.set_axis_off()
    right.semilogy(residuals, "o-")
    right.set(xlabel="Newton step", title="Force out of balance")
    figure.savefig(path, dpi=80)


def main(path: str = "elasticity.png") -> None:
    rest, triangles = beam()
    rest_inv = np.linalg.inv((rest[triangles[:, 1:]] - rest[triangles[:, :1]]).mT)
    shapes, residuals = settle(rest, triangles, rest_inv)
    sag = rest[-1, 1] - shapes[-1][-1, 1]
    print(f"The tip sinks by {sag:.2f}. After {len(shapes) - 1} steps: {residuals[-1]:.1e}")
    assert residuals[-1] < 1e-8
    draw(shapes, residuals, triangles, element(shapes[-1][triangles], rest_inv).swelling, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
