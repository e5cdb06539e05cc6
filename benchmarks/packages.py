"""Calls in other packages, plain and under `cw.accelerate`, on synthetic data.

The packages are optional: ``pip install --group packages``. One that is absent is left out.
"""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import ndimage

from .fusion_functions import Arrays
from .harness import Cases, Target
from .inputs import gaussian
from .unchanged import Unchanged

TARGETS = (Target("calls in other packages", lambda labels: True, least=1),)


def _tensor_fit(voxels: int = 30_000) -> Unchanged:
    from dipy.core.gradients import gradient_table
    from dipy.reconst.dti import TensorModel

    rng = np.random.default_rng(0)
    directions = np.vstack([np.zeros(3), rng.normal(size=(64, 3))])
    directions[1:] /= np.linalg.norm(directions[1:], axis=1, keepdims=True)
    b = np.r_[0, np.full(64, 1000)]
    tensors = 3e-4 * (_covariances(voxels, 3) + np.eye(3))
    decay = b * np.einsum("gi,vij,gj->vg", directions, tensors, directions)
    signal = np.abs(rng.normal(500 * np.exp(-decay), 10))
    model = TensorModel(gradient_table(b, bvecs=directions), fit_method="WLS")

    def run() -> Arrays:
        fit = model.fit(signal)
        return fit.evals, fit.fa, fit.quadratic_form

    return Unchanged(run, 1e-9, voxels)


def _optical_flow(side: int = 256) -> Unchanged:
    from skimage.registration import optical_flow_ilk

    first = ndimage.gaussian_filter(gaussian((side, side), "float32"), 2)
    second = ndimage.shift(first, (1.5, -0.7), mode="reflect")
    return Unchanged(lambda: (optical_flow_ilk(first, second),), 1e-3, side**2)


def _covariances(count: int, n: int) -> Any:
    samples = gaussian((count, n, 4 * n), "float64")
    return samples @ samples.mT / (4 * n)


def _riemannian_mean(n: int, count: int = 5000) -> Unchanged:
    from pyriemann.geometry.mean import mean_riemann

    covariances = _covariances(count, n)
    # It iterates until a step is under 1e-8, so rounding may add or save one such step.
    return Unchanged(lambda: (mean_riemann(covariances),), 1e-7, count)


def _riemannian_distances(n: int, count: int = 20_000) -> Unchanged:
    from pyriemann.geometry.distance import distance_riemann

    first, second = np.split(_covariances(2 * count, n), 2)
    return Unchanged(lambda: (distance_riemann(first, second),), 1e-10, count)


def _triangulation(points: int = 50_000) -> Unchanged:
    import torch
    from kornia.geometry.epipolar import triangulate_points

    rng = np.random.default_rng(0)
    scene = np.column_stack([rng.uniform([-2, -2, 4], [2, 2, 8], (points, 3)), np.ones(points)])
    cameras = np.tile(np.eye(3, 4), (2, 1, 1, 1))
    cameras[1, 0, 0, 3] = -1
    seen = scene @ cameras.mT
    pixels = rng.normal(seen[..., :2] / seen[..., 2:], 1e-3)
    tensors = [torch.from_numpy(x).float() for x in (*cameras, *pixels)]
    return Unchanged(lambda: (triangulate_points(*tensors).numpy(),), 1e-3, points)


def _assembly(form: str, side: int = 13) -> Unchanged:
    import skfem
    from skfem.models.elasticity import linear_elasticity
    from skfem.models.poisson import laplace

    mesh = skfem.MeshTet.init_tensor(*[np.linspace(0, 1, side)] * 3)
    integrand, element = {
        "laplace": (laplace, skfem.ElementTetP2()),
        "elasticity": (linear_elasticity(), skfem.ElementVector(skfem.ElementTetP1())),
    }[form]
    # Rounding decides which zeros a sparse matrix stores, so its product is compared.
    probe = gaussian((skfem.Basis(mesh, element).N,), "float64")

    def run() -> Arrays:
        return (integrand.assemble(skfem.Basis(mesh, element)) @ probe,)

    return Unchanged(run, 1e-12, mesh.nelements)


_CALLS = (
    ("dipy", "TensorModel.fit", _tensor_fit),
    ("skimage", "optical_flow_ilk", _optical_flow),
    *(("pyriemann", f"mean_riemann {n}×{n}", partial(_riemannian_mean, n)) for n in (3, 8)),
    *(
        ("pyriemann", f"distance_riemann {n}×{n}", partial(_riemannian_distances, n))
        for n in (3, 8)
    ),
    ("kornia", "triangulate_points", _triangulation),
    *(("skfem", f"assemble {x}", partial(_assembly, x)) for x in ("laplace", "elasticity")),
)


def cases() -> Cases:
    for package, call, build in _CALLS:
        if find_spec(package):
            yield {"package": package, "call": call}, build
