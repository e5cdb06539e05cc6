"""Per-cell programs with derivatives, loops and gathers, each for cellwise and for JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from array_api_compat import array_namespace

import cellwise as cw

from . import fusion_inputs
from .fusion_functions import Arrays, Job, kalman

Program = Callable[..., Arrays]

MOST_NEWTON_STEPS = 30


def element_energy(nodes: Any, rest_inv: Any, volume: Any, mu: Any, lam: Any) -> Any:
    """The neo-Hookean energy of a linear tetrahedron."""
    xp = array_namespace(nodes, rest_inv, volume, mu, lam)
    f = (nodes[..., :3, :] - nodes[..., 3:, :]).mT @ rest_inv
    dilation = xp.log(xp.linalg.det(f))
    stretch = xp.sum(f**2, axis=(-2, -1)) - 3
    return volume * (mu * (stretch / 2 - dilation) + lam / 2 * dilation**2)


def fused_stiffness() -> Program:
    energy = cw.fuse("nodes(4,3), rest_inv(3,3), volume(), mu(), lam()")(element_energy)
    stiffness = cw.hessian(energy, "nodes")
    return lambda *inputs: (stiffness(*inputs),)


def jax_stiffness(*inputs: Any) -> Arrays:
    return (jax.vmap(jax.hessian(element_energy), (0, 0, 0, None, None))(*inputs),)


def mesh_energy(corners: Any, points: Any, rest_inv: Any, volume: Any, mu: Any, lam: Any) -> Arrays:
    """The energy of each element of a mesh, whose corners are rows of `points`."""
    return (element_energy(points[corners], rest_inv, volume, mu, lam),)


MESH = Job(
    mesh_energy,
    "corners(4), points[m,3], rest_inv(3,3), volume(), mu(), lam() -> energy()",
    fusion_inputs.mesh,
    cells=150_000,
    tolerance=1e-11,
)


def _filter_step(agility: Any, model: Arrays) -> Callable[[Arrays, Any], tuple[Arrays, Any]]:
    def step(state: Arrays, z: Any) -> tuple[Arrays, Any]:
        x, p, likelihood = kalman(*state, z, agility, *model)
        return (x, p), likelihood

    return step


def fused_filter(*model: Any) -> Program:
    """A Kalman filter over each track: its last state and covariance, and each likelihood."""

    @cw.fuse("x(6), p(6,6), z(t,2), agility()")
    def track(x: Any, p: Any, z: Any, agility: Any) -> Arrays:
        state, likelihoods = cw.scan(_filter_step(agility, model), (x, p), z, axis=-2, out_axis=-1)
        return *state, likelihoods

    return track


def jax_filter(*model: Any) -> Program:
    matrices = tuple(map(jnp.asarray, model))

    def track(x: Any, p: Any, z: Any, agility: Any) -> Arrays:
        step = _filter_step(agility, matrices)
        state, likelihoods = jax.lax.scan(step, (x, p), jnp.moveaxis(z, -2, 0))
        return *state, jnp.moveaxis(likelihoods, 0, -1)

    return track


def _potential(strain: Any, stress: Any, lam: Any) -> Any:
    """A neo-Hookean solid's energy less the work of a load. It is convex in logarithmic strain."""
    xp = array_namespace(strain, stress, lam)
    own = xp.sum(xp.exp(2 * strain) / 2 - (1 + stress) * strain, axis=-1)
    return own + lam / 2 * xp.sum(strain, axis=-1) ** 2


def fused_newton() -> Program:
    """The principal strains under given principal stresses, by Newton's method from zero."""
    potential = cw.fuse("strain(3), stress(3), lam()")(_potential)
    gradient, hessian = cw.grad(potential, "strain"), cw.hessian(potential, "strain")

    @cw.fuse("stress(3), lam()")
    def strains(stress: Any, lam: Any) -> Arrays:
        xp = array_namespace(stress, lam)

        def improve(state: Arrays) -> Arrays:
            strain, residual = state
            strain = strain - cw.linalg.solve_vector(hessian(strain, stress, lam), residual)
            return strain, gradient(strain, stress, lam)

        start = xp.zeros_like(stress), -stress
        return cw.while_loop(_unbalanced, improve, start, max_steps=MOST_NEWTON_STEPS)[:1]

    return strains


def jax_newton(stress: Any, lam: Any) -> Arrays:
    gradient, hessian = jax.grad(_potential), jax.hessian(_potential)

    def strains(stress: Any) -> Arrays:
        def improve(state: Arrays) -> Arrays:
            strain, residual = state
            strain = strain - jnp.linalg.solve(hessian(strain, stress, lam), residual)
            return strain, gradient(strain, stress, lam)

        return jax.lax.while_loop(_unbalanced, improve, (jnp.zeros_like(stress), -stress))[:1]

    return jax.vmap(strains)(stress)


def _unbalanced(state: Arrays) -> Any:
    _, residual = state
    return array_namespace(residual).sum(residual**2, axis=-1) > 1e-24
