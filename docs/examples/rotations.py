"""Fit thousands of rotations by gradient descent with torch. Usage: rotations.py PICTURE.png"""

import sys

import torch
from matplotlib.figure import Figure

import cellwise as cw

BODIES, MARKERS, STEPS = 2000, 16, 120


def observe(markers: torch.Tensor, rotations: torch.Tensor) -> torch.Tensor:
    """Where each body's markers are seen: with noise, and about one in five quite wrong."""
    seen = markers @ rotations.mT + 0.01 * torch.randn(BODIES, MARKERS, 3)
    return torch.where(torch.rand(BODIES, MARKERS, 1) < 0.2, torch.randn_like(seen), seen)


def descend(markers: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
    """Minimise the sum of distances, which outliers hardly move. Returns each step's rotations.

    The parameters are free 3 x 3 matrices. They start at the identity, where all singular values
    are equal: a gradient through an SVD is NaN there, while that of nearest_rotation is finite.
    """
    free = torch.eye(3).repeat(BODIES, 1, 1).requires_grad_()
    history = []
    for step in range(STEPS):
        rotations = cw.linalg.nearest_rotation(free)
        moved = cw.einsum("bij,mj->bmi", rotations, markers)
        loss = cw.linalg.vector_norm(moved - seen, axis=-1).mean(1).sum()
        (gradient,) = torch.autograd.grad(loss, free)
        free = (rotations.detach() - 3 * 0.95**step * gradient).requires_grad_()
        history.append(rotations.detach())
    return torch.stack(history)


def degrees_between(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    chord = cw.linalg.matrix_norm(a - b) / 8**0.5
    return torch.rad2deg(2 * torch.asin(chord.clamp(max=1)))


def draw(errors: torch.Tensor, closed_form: torch.Tensor, path: str) -> None:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    low, median, high = errors.quantile(torch.tensor([0.05, 0.5, 0.95]), dim=1).numpy()
    left.fill_between(range(STEPS), low, high, alpha=0.25, label="5% to 95% of the bodies")
    left.semilogy(median, label="median")
    left.set(xlabel="step", ylabel="error in degrees", title=f"{BODIES:,} rotations at once")
    left.legend()
    bins = torch.logspace(-2, 2, 60).numpy()
    right.hist(errors[-1].numpy(), bins, label="descent on distances")
    right.hist(closed_form.numpy(), bins, alpha=0.7, label="least squares")
    right.set(xscale="log", xlabel="error in degrees", ylabel="bodies", title="With 20% outliers")
    right.legend(loc="upper left")
    right.margins(y=0.25)
    figure.savefig(path, dpi=80)


def main(path: str = "rotations.png") -> None:
    torch.manual_seed(0)
    markers = torch.randn(MARKERS, 3)
    truth = cw.linalg.nearest_rotation(torch.randn(BODIES, 3, 3))
    seen = observe(markers, truth)

    errors = degrees_between(descend(markers, seen), truth)
    # Least squares has a closed form, but outliers pull it away.
    kabsch = cw.linalg.nearest_rotation(cw.einsum("bmi,mj->bij", seen, markers))
    closed_form = degrees_between(kabsch, truth)

    ours, theirs = errors[-1].median(), closed_form.median()
    print(f"Median error in degrees: {ours:.2f} by descent, {theirs:.2f} by least squares")
    assert ours < 0.5
    draw(errors, closed_form, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
