"""First and second derivatives along given directions, in every nesting of the two modes."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import torch

from tests.support.libraries import to_library, to_numpy

NAMESPACES = {"torch": torch, "jax": jnp}
FULL = os.environ.get("CELLWISE_SWEEP") == "full"
"""Otherwise the tests take a sample, and leave out most of JAX, whose compiler takes minutes."""
MODES = ("forward", "reverse")


def _slope(library, mode, function, at):
    """Along argument `at`, which holds one number for each cell, as the result does."""
    transforms, xp = (torch.func if library == "torch" else jax), NAMESPACES[library]

    def slope(*steps):
        def of_one(step):
            return function(*steps[:at], step, *steps[at + 1 :])

        if mode == "forward":
            return transforms.jvp(of_one, (steps[at],), (xp.ones_like(steps[at]),))[1]
        return transforms.grad(lambda step: of_one(step).sum())(steps[at])

    return slope


def nested(library, function, cells, directions, nestings):
    """The derivative of the function along as many directions as a nesting has modes, innermost
    first. The function takes a namespace and a batch, and gives a real number for each cell."""

    def along(cells, directions, *steps):
        moved = sum((s[:, None, None] * d for s, d in zip(steps, directions, strict=True)), cells)
        return function(NAMESPACES[library], moved)

    def compute(cells, directions, zero):
        found = []
        for nesting in nestings:
            slope = functools.partial(along, cells, directions[: len(nesting)])
            for at, mode in enumerate(nesting):
                slope = _slope(library, mode, slope, at)
            found.append(slope(*[zero] * len(nesting)))
        return found

    zero = to_library(library, np.zeros(len(cells), cells.real.dtype))
    arrays = to_library(library, cells), [to_library(library, d) for d in directions], zero
    found = (jax.jit(compute) if library == "jax" else compute)(*arrays)
    return dict(zip(nestings, map(to_numpy, found), strict=True))


FIRST = [(mode,) for mode in MODES]
SECOND = [(inner, outer) for inner in MODES for outer in MODES]
