"""Map the anisotropy of a tensor field, as in diffusion MRI. Usage: anisotropy.py PICTURE.png"""

import sys

import numpy as np
from matplotlib.figure import Figure

import cellwise as cw

SIZE = 500
rng = np.random.default_rng(0)


def phantom() -> tuple[np.ndarray, np.ndarray]:
    """Diffusion tensors of a ring of fibres, a straight bundle and one through the slice."""
    y, x = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j]
    radius, zero = np.hypot(x, y), np.zeros_like(x)
    bundles = [
        (radius - 0.6, np.stack([-y, x, zero], -1) / radius[..., None]),
        (y + 0.25, np.array([1.0, 0, 0])),
        (np.hypot(x, y - 0.2) / 1.5, np.array([0, 0, 1.0])),
    ]
    tensors = 0.3 * np.eye(3)
    for distance, direction in bundles:
        density = np.exp(-((distance / 0.11) ** 4))
        fibre = direction[..., :, None] * direction[..., None, :]
        tensors = tensors + 1.4 * density[..., None, None] * fibre
    return tensors, radius < 0.95


def scan(tensors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The noisy signal exp(-g·Dg) along each direction g."""
    signal = np.exp(-cw.einsum("gi,yxij,gj->yxg", directions, tensors, directions))
    return signal * (1 + 0.01 * rng.normal(size=signal.shape))


def fit(signal: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Least squares for each voxel's tensor. The solution of least norm is the symmetric one."""
    design = (directions[:, :, None] * directions[:, None, :]).reshape(-1, 9)
    elements = cw.linalg.matvec(cw.linalg.pinv(design), -np.log(signal))
    return elements.reshape(SIZE, SIZE, 3, 3)


def fractional_anisotropy(values: np.ndarray) -> np.ndarray:
    spread = values - values.mean(-1, keepdims=True)
    norm = cw.linalg.vector_norm
    return np.sqrt(1.5) * norm(spread, axis=-1) / norm(values, axis=-1)


def draw(anisotropy: np.ndarray, fibre: np.ndarray, path: str) -> None:
    figure = Figure(figsize=(9, 4.3), layout="constrained")
    left, right = figure.subplots(1, 2, subplot_kw={"xticks": [], "yticks": []})
    figure.colorbar(left.imshow(anisotropy, cmap="magma", vmin=0, vmax=1), shrink=0.9)
    left.set_title("Fractional anisotropy")
    right.imshow(np.nan_to_num(abs(fibre) * anisotropy[..., None]))
    right.set_title("Fibre direction: x red, y green, z blue")
    figure.savefig(path, dpi=80)


def main(path: str = "anisotropy.png") -> None:
    truth, inside = phantom()
    directions = rng.normal(size=(24, 3))
    directions /= cw.linalg.vector_norm(directions, axis=-1, keepdims=True)
    signal = scan(truth, directions)
    signal[~inside] = np.nan  # A masked voxel gives NaN, and is no error.

    values, vectors = cw.linalg.eigh(fit(signal, directions))
    anisotropy = fractional_anisotropy(values)

    error = abs(anisotropy - fractional_anisotropy(cw.linalg.eigvalsh(truth)))[inside].mean()
    print(f"{inside.sum():,} voxels; the anisotropy is off by {error:.3f} on average")
    assert error < 0.03
    assert np.isnan(anisotropy[~inside]).all()
    draw(anisotropy, vectors[..., -1], path)


if __name__ == "__main__":
    main(*sys.argv[1:])
