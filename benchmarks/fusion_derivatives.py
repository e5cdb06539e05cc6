"""Derivatives, loops and gathers of fused functions, against jitted JAX and Warp's tape.

Warp is optional: ``pip install warp-lang``. Without it, its target is left out.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from . import fusion_inputs, fusion_programs
from .fusion import jitted
from .fusion_functions import JOBS, Arrays, Job, check_results
from .fusion_gradients import Backward
from .harness import Case, Cases, Labels, Target

MAIN = ("splat", "neo_hookean", "snow")
OTHERS = ("kalman", "se3", "normals", "kabsch", "ogden", "slerp")
CELLS = {"hessian": 40_000, "scan": 50_000, "while_loop": 100_000}
FILTER_STEPS = 12


def _against_jax(job: Job, *wrt: str) -> Case:
    backward = Backward(job, wrt)
    backward.check_peer(backward.jax())
    return Case(backward.fused(), {"jax": backward.jax}, backward.check, job.cells)


def _against_tape(name: str) -> Case:
    backward, tape = Backward(JOBS[name]), import_module(".fusion_warp_tape", __package__)
    run = partial(getattr(tape, name), backward.inputs, backward.seeds)
    backward.check_peer(run(), tape.TOLERANCES.get(name))
    return Case(backward.fused(), {"warp": run}, backward.check, backward.job.cells)


def _program_case(
    ours: fusion_programs.Program, theirs: fusion_programs.Program, inputs: Arrays
) -> Case:
    peer = jitted(theirs, *inputs)
    check = partial(check_results, 1e-10, tuple(map(np.asarray, peer())))
    return Case(partial(ours, *inputs), {"jax": peer}, check, len(inputs[0]))


def _hessian() -> Case:
    inputs = JOBS["neo_hookean"].inputs(CELLS["hessian"])
    return _program_case(fusion_programs.fused_stiffness(), fusion_programs.jax_stiffness, inputs)


def _scan() -> Case:
    arrays = fusion_inputs.tracks(np.random.default_rng(0), CELLS["scan"], FILTER_STEPS)
    inputs, model = arrays[:4], arrays[4:]
    ours, theirs = fusion_programs.fused_filter(*model), fusion_programs.jax_filter(*model)
    return _program_case(ours, theirs, inputs)


def _while_loop() -> Case:
    inputs = fusion_inputs.stresses(np.random.default_rng(0), CELLS["while_loop"])
    return _program_case(fusion_programs.fused_newton(), fusion_programs.jax_newton, inputs)


def cases() -> Cases:
    for name in MAIN + OTHERS:
        yield {"group": "backward", "function": name}, partial(_against_jax, JOBS[name])
    for name in MAIN if find_spec("warp") else ():
        yield {"group": "tape", "function": name}, partial(_against_tape, name)
    yield {"group": "hessian", "function": "neo_hookean"}, _hessian
    yield {"group": "scan", "function": "kalman", "steps": FILTER_STEPS}, _scan
    yield {"group": "while_loop", "function": "newton"}, _while_loop
    yield (
        {"group": "gather", "function": "mesh"},
        partial(_against_jax, fusion_programs.MESH, "points"),
    )


def _in(group: str, *names: str) -> Callable[[Labels], bool]:
    return lambda labels: labels["group"] == group and (not names or labels["function"] in names)


TARGETS = (
    Target("the main backward passes over jitted JAX", _in("backward", *MAIN), mean=30, least=12),
    Target(
        "the other backward passes over jitted JAX", _in("backward", *OTHERS), mean=30, least=12
    ),
    Target("backward passes over Warp's tape", _in("tape"), least=1),
    Target("Hessians over jitted JAX", _in("hessian"), least=20),
    Target("a scan over jitted lax.scan", _in("scan"), least=50),
    Target("Newton's method over jitted lax.while_loop", _in("while_loop")),
    Target("a gather and its scatter-add over jitted JAX", _in("gather")),
)
