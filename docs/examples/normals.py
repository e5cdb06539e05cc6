"""Estimate a point cloud's normals from each point's neighbours. Usage: normals.py PICTURE.png"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import cellwise as cw

POINTS, NEIGHBOURS = 100_000, 20
rng = np.random.default_rng(0)


def torus() -> tuple[np.ndarray, np.ndarray]:
    """Noisy points on a tilted torus, and the true normal at each."""
    around, across = rng.uniform(0, 2 * np.pi, (2, POINTS, 1))
    centre = np.hstack([np.cos(around), np.sin(around), np.zeros_like(around)])
    normals = np.cos(across) * centre + np.sin(across) * [0, 0, 1]
    points = centre + 0.4 * normals + 0.001 * rng.normal(size=(POINTS, 3))
    tilt = cw.linalg.expm(np.array([[0, 0, 0.3], [0, 0, 0.9], [-0.3, -0.9, 0]]))
    return cw.linalg.matvec(tilt, points), cw.linalg.matvec(tilt, normals)


def estimate_normals(points: np.ndarray) -> np.ndarray:
    """The direction in which each neighbourhood varies least, turned towards a viewer at +z."""
    _, nearest = KDTree(points).query(points, NEIGHBOURS)
    patches = points[nearest]
    patches -= patches.mean(1, keepdims=True)
    covariance = cw.einsum("pki,pkj->pij", patches, patches)
    normals = cw.linalg.eigh(covariance).eigenvectors[..., 0]
    return normals * np.copysign(1, normals[:, 2:])


def draw(points: np.ndarray, normals: np.ndarray, path: str) -> None:
    """Draw each point as 4 x 4 pixels, keep the nearest, and shade it by its estimated normal."""
    size = 280
    column, row = ((points[:, :2] / 3 + 0.5) * size).astype(int).T
    down, right = np.indices((4, 4)).reshape(2, 16, 1)
    pixels = (row + down) * size + column + right
    heights = np.broadcast_to(points[:, 2], pixels.shape)
    depth = np.full(size * size, -np.inf)
    np.maximum.at(depth, pixels.ravel(), heights.ravel())
    offset, visible = np.nonzero(heights == depth[pixels])

    light = np.array([-0.48, 0.6, 0.64])
    shade = 0.15 + 0.8 * np.maximum(cw.linalg.vecdot(normals, light), 0)
    panels = {"Lit by the estimated normals": shade[:, None], "As colours": (normals + 1) / 2}
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, (title, colours) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        image = np.ones((size * size, 3))
        image[pixels[offset, visible]] = colours[visible]
        axes.imshow(image.reshape(size, size, 3), origin="lower")
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path, dpi=80)


def main(path: str = "normals.png") -> None:
    points, truth = torus()
    normals = estimate_normals(points)
    sine = cw.linalg.vector_norm(cw.linalg.cross(normals, truth), axis=-1)
    error = np.degrees(np.arcsin(np.median(sine)))
    print(f"{POINTS:,} normals; the median error is {error:.1f} degrees")
    assert error < 3
    draw(points, normals, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
