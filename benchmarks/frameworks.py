"""Training in torch and JAX, each against its own functions, and the cost of one small call."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import jax
import numpy as np
import torch

import cellwise as cw

from .harness import Case, Cases, Run, Target, labelled
from .inputs import gaussian
from .peers import on_jax, on_torch

CELLS = 10**5
OPERATIONS = ("inv", "solve", "cholesky", "eigh", "svd")


def _inputs(op: str, dtype: str, cells: int) -> list[Any]:
    a = gaussian((cells, 3, 3), dtype)
    a = a @ a.mT + np.diag(np.arange(1, 4, dtype=dtype))
    return [a, gaussian((cells, 3, 1), dtype, 1)] if op == "solve" else [a]


def _function(linalg: Any, op: str) -> Callable[..., tuple[Any, ...]]:
    options = {"full_matrices": False} if op == "svd" else {}

    def function(*arrays: Any) -> tuple[Any, ...]:
        result = getattr(linalg, op)(*arrays, **options)
        return tuple(result) if isinstance(result, tuple) else (result,)

    return function


def _torch_step(linalg: Any, op: str, inputs: list[Any], seeds: list[Any]) -> Run:
    tensors = [torch.from_numpy(x).requires_grad_() for x in inputs]
    function, adjoints = _function(linalg, op), [*map(torch.from_numpy, seeds)]
    return lambda: torch.autograd.grad(function(*tensors), tensors, adjoints)


def _jax_step(linalg: Any, op: str, inputs: list[Any], seeds: list[Any]) -> Run:
    def step(*arrays: Any) -> Any:
        results, pullback = jax.vjp(_function(linalg, op), *arrays[: len(inputs)])
        # Backward waits for forward: two LAPACK calls at once can deadlock jaxlib on two cores.
        after = 0 * results[0].ravel()[0]
        return *pullback(tuple(seed + after for seed in arrays[len(inputs) :])), *results

    return on_jax(step, *inputs, *seeds)


def _training(op: str, library: str, dtype: str, group: str) -> Case:
    """Forward, and backward from a dense adjoint of every result."""
    inputs = _inputs(op, dtype, CELLS)
    results = _function(cw.linalg, op)(*inputs)
    seeds = [gaussian(x.shape, dtype, 2) for x in results]
    step, own = (_torch_step, torch.linalg) if library == "torch" else (_jax_step, jax.numpy.linalg)

    def check(gradients: Any) -> None:
        """Against a difference along one direction, in double precision, on some cells."""
        wide = [x[:100].astype(float) for x in inputs]
        direction = [1e-6 * x[::-1] for x in wide]
        sides = (
            _function(cw.linalg, op)(*(x + sign * d for x, d in zip(wide, direction, strict=True)))
            for sign in (1, -1)
        )
        expected = sum(
            np.vdot(p - m, seed[:100]) / 2 for p, m, seed in zip(*sides, seeds, strict=True)
        )
        got = sum(
            np.vdot(np.asarray(g)[:100], d) for g, d in zip(gradients, direction, strict=False)
        )
        np.testing.assert_allclose(got, expected, rtol=1e-3)

    return Case(
        step(cw.linalg, op, inputs, seeds), {library: step(own, op, inputs, seeds)}, check, CELLS
    )


def _small(op: str, group: str) -> Case:
    inputs = [x[0] for x in _inputs(op, "float64", 1)]
    expected = getattr(cw.linalg, op)(*inputs)
    return Case(
        on_torch(getattr(cw.linalg, op), *inputs),
        {"torch": on_torch(getattr(torch.linalg, op), *inputs)},
        lambda got: np.testing.assert_equal(jax.tree.map(np.asarray, got), expected),
    )


def cases() -> Cases:
    for op in OPERATIONS:
        labels = {"op": op, "group": "small"}
        yield labels, partial(_small, **labels)
    for library, op, dtype in product(("torch", "jax"), OPERATIONS, ("float32", "float64")):
        labels = {"op": op, "library": library, "dtype": dtype, "group": "training"}
        yield labels, partial(_training, **labels)


TARGETS = (
    Target("forward and backward in torch", labelled(library="torch"), 8),
    Target("forward and backward in jitted JAX", labelled(library="jax"), 8),
    Target("one small torch tensor", labelled(group="small"), 1, 1),
)
