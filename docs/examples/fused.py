"""Turn deformations into stresses with one fused native function. Usage: fused.py PICTURE.png"""

import sys
import timeit
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import cellwise as cw

ROWS, COLUMNS = 100, 1000


@cw.native(
    "rest(2,2), bent(2,2), mu(), lam() -> von_mises(), tension()",
    """
    const auto f = cw::matmul(bent, cw::inv(rest));
    const auto strain = cw::polar(f).P - cw::eye<T, 2>();
    const auto sigma = 2 * mu * strain + lam * cw::trace(strain) * cw::eye<T, 2>();
    const auto s = cw::eigvalsh(sigma);
    von_mises = sqrt(s[0] * s[0] - s[0] * s[1] + s[1] * s[1]);
    tension = s[0] + s[1];
    """,
)
def stress(
    rest: np.ndarray, bent: np.ndarray, mu: np.ndarray, lam: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Corotated plane stress in a triangle, from its two edges at rest and when bent."""
    strain = cw.linalg.polar(cw.linalg.matmul(bent, cw.linalg.inv(rest))).P - np.eye(2)
    swelling = lam * cw.linalg.trace(strain)
    sigma = 2 * mu[..., None, None] * strain + swelling[..., None, None] * np.eye(2)
    low, high = np.moveaxis(cw.linalg.eigvalsh(sigma), -1, 0)
    return np.sqrt(low * low - low * high + high * high), low + high


def beam() -> tuple[np.ndarray, np.ndarray]:
    """The nodes of a beam, at rest and with its middle line bent into a wave."""
    across, along = np.mgrid[-0.35 : 0.35 : (ROWS + 1) * 1j, 0 : 10 : (COLUMNS + 1) * 1j]
    heading = np.exp(1.1j * np.cos(0.2 * np.pi * along))
    middle = np.cumsum(heading, axis=1) * 10 / COLUMNS
    bent = middle + 1j * heading * across
    return np.stack([along, across], -1), np.stack([bent.real, bent.imag], -1)


def edges(nodes: np.ndarray) -> np.ndarray:
    """The two edges that leave each node, as the columns of a matrix."""
    corner = nodes[:-1, :-1]
    return np.stack([nodes[:-1, 1:] - corner, nodes[1:, :-1] - corner], -1)


def draw(nodes: np.ndarray, von_mises: np.ndarray, tension: np.ndarray, path: str) -> None:
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    panels = [("von Mises stress", von_mises, "viridis"), ("Tension", tension, "coolwarm")]
    for axes, (title, values, colours) in zip(figure.subplots(1, 2), panels, strict=True):
        mesh = axes.pcolormesh(nodes[..., 0], nodes[..., 1], values, cmap=colours)
        figure.colorbar(mesh, shrink=0.8)
        axes.set(title=title, aspect="equal")
        axes.set_axis_off()
    figure.savefig(path, dpi=80)


def main(path: str = "fused.png") -> None:
    rest, bent = beam()
    inputs = edges(rest), edges(bent), np.array(1.0), np.array(1.5)
    call = partial(stress, *inputs)
    print(cw.explain(stress, *inputs))

    result, fused = call(), min(timeit.repeat(call, number=1, repeat=5))
    apart = partial(stress.__wrapped__, *inputs)
    np.testing.assert_allclose(result, apart(), atol=1e-12)
    separate = min(timeit.repeat(apart, number=1, repeat=5))
    print(f"{ROWS * COLUMNS:,} elements: {fused * 1e3:.1f} ms fused, {separate * 1e3:.1f} ms apart")
    draw(bent, *result, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
