"""The cases of the suite ``gpu``: the inputs, each contender's call, and the check of a result."""

import importlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import cellwise as cw

from . import native
from .fusion_functions import JOBS
from .gpu_gradients import with_backward
from .gpu_timing import Arrays, DeviceCase, Scale
from .harness import parts
from .inputs import gaussian, inputs_for

SOLVERS = ("inv", "solve", "cholesky")
# The cells of each operand. The last of "layer" are a bias and a residual, for an epilogue.
CONTRACTIONS: dict[str, tuple[str, Callable[[int], list[tuple[int, ...]]]]] = {
    "matmul": ("gmk,gnk->gmn", lambda n: [(n, n)] * 2),
    "matvec": ("gij,gj->gi", lambda n: [(n, n), (n,)]),
    "sandwich": ("gij,gjk,glk->gil", lambda n: [(n, n)] * 3),
    "layer": ("gmk,gnk->gmn", lambda n: [(n, n), (n, n), (1, n), (n, n)]),
}
# cuSOLVER's batched eigensolver is reported to fail near 32,000 matrices, and its workspace can
# fill the device before that.
MOST_FOR_CUSOLVER = 2**14
# A peer's `eig` or `qr` loops over the matrices, and could take a minute on the whole sample.
FIRST_FOR_LOOPS = 16


def _polar(xp: Any, a: Any) -> Any:
    u, values, vh = xp.linalg.svd(a, full_matrices=False)
    return u @ vh, (vh.mT * values[..., None, :]) @ vh


def _sqrtmh(xp: Any, a: Any) -> Any:
    values, vectors = xp.linalg.eigh(a)
    return (vectors * xp.sqrt(values)[..., None, :]) @ vectors.mT


def _expm(xp: Any, a: Any) -> Any:
    if xp.__name__ == "torch":
        return xp.linalg.matrix_exp(a)
    return importlib.import_module("jax.scipy.linalg").expm(a)


# What the peers' ``linalg`` lacks, as their users write it.
COMPOSED = {"polar": _polar, "sqrtmh": _sqrtmh, "expm": _expm}


def linalg(scale: Scale, op: str, n: int, dtype: str) -> DeviceCase:
    sample = inputs_for("cholesky" if op == "sqrtmh" else op, scale.distinct, n, dtype)
    if op == "eigh":
        sample = [sample[0] + sample[0].mT]
    if op == "expm":
        sample = [sample[0] / n**0.5]
    if op == "pinv":  # Of a square cell it would be the inverse.
        sample = [sample[0][..., : (3 * n) // 4].copy()]
    options = {"full_matrices": False} if op == "svd" else {}

    def theirs(xp: Any, *arrays: Any) -> Any:
        if op in COMPOSED:
            return COMPOSED[op](xp, *arrays)
        if op in SOLVERS and xp.__name__ == "torch":  # Its plain ones would wait, to raise.
            return getattr(xp.linalg, f"{op}_ex")(*arrays)[0]
        return getattr(xp.linalg, op)(*arrays, **options)

    def error(inputs: Arrays, results: Arrays) -> float:
        return cw.testing.residual(op, tuple(inputs), tuple(results), **options).max() / 30

    case = DeviceCase(scale, sample, partial(getattr(cw.linalg, op), **options), theirs, error)
    if op == "expm":  # CuPy's takes one matrix.
        return replace(case, peers=("torch", "jax"))
    if op in SOLVERS:
        return case
    return replace(case, first_for_peers=FIRST_FOR_LOOPS, most_for_peers=MOST_FOR_CUSOLVER)


def bandwidth(scale: Scale, op: str, n: int, dtype: str) -> DeviceCase:
    """At 3 TB/s a call must move a gigabyte, to take far longer than Python takes to launch it."""
    longer = Scale(scale.distinct, 2 * scale.elements, 4 * scale.calls, slow=np.inf)
    return replace(linalg(longer, op, n, dtype), peers=())


def broadcast(scale: Scale, n: int, dtype: str) -> DeviceCase:
    """One matrix for all right-hand sides. The peers get them as columns, to factor it once."""
    case = linalg(scale, "solve", n, dtype)

    def theirs(xp: Any, a: Any, b: Any) -> Any:
        return case.theirs(xp, a, b[..., 0].mT).mT[..., None]

    sample = [case.sample[0][0], case.sample[1]]
    return replace(case, sample=sample, shared={0}, theirs=theirs)


def _distance(formula: Callable[..., Any], inputs: Arrays, results: Arrays) -> float:
    """From NumPy in double precision, in units of 300 eps times a result's largest entry."""
    expected = parts(formula(np, *(x.astype("float64") for x in inputs)))
    pairs = list(zip(results, expected, strict=True))
    assert all((x.shape, x.dtype) == (right.shape, inputs[0].dtype) for x, right in pairs)
    errors = [np.abs(x - right).max() / np.abs(right).max() for x, right in pairs]
    return np.max(errors) / (300 * np.finfo(inputs[0].dtype).eps)


def contraction(scale: Scale, op: str, n: int, dtype: str) -> DeviceCase:
    subscripts, cells = CONTRACTIONS[op]
    sample = [gaussian((scale.distinct, *cell), dtype, i) for i, cell in enumerate(cells(n))]

    def epilogue(c: Any, bias: Any, residual: Any) -> Any:
        return cw.epilogues.relu(c + bias) + residual

    def ours(*arrays: Any) -> Any:
        if op == "layer":
            return cw.einsum(subscripts, *arrays[:2], epilogue=epilogue, aux=arrays[2:])
        return cw.einsum(subscripts, *arrays)

    def theirs(xp: Any, *arrays: Any) -> Any:
        if op == "layer":
            a, b, bias, residual = arrays
            return xp.clip(xp.einsum(subscripts, a, b) + bias, 0, None) + residual
        return xp.einsum(subscripts, *arrays)

    return DeviceCase(scale, sample, ours, theirs, partial(_distance, theirs))


def _beside(xp: Any, x: Any) -> Any:
    """A context in which an `eye` is made on the device of `x`. torch would make it on the host."""
    return x.device if xp.__name__ == "torch" else nullcontext()


def _pipeline(xp: Any, j: Any, sigma: Any) -> Any:
    with _beside(xp, j):
        blur = native.BLUR * xp.eye(2, dtype=j.dtype)
    c = j @ sigma @ j.mT + blur
    return xp.linalg.inv(c), xp.linalg.eigvalsh(c)


# What the snippets of the `native` suite compute, in a library's own functions.
FORMULAS: dict[str, Callable[..., Any]] = {
    "elementwise": lambda xp, x, y: xp.where(x > 0, 2 * x + y, x * y),
    "matvec": lambda xp, a, v: (a @ v[..., None])[..., 0],
    "pipeline": _pipeline,
}
# The snippets that have an adj_snippet. A shared matrix's adjoint is summed over the batch.
ADJOINTS = ("shared-matvec", "matvec", "elementwise")


def snippet(scale: Scale, op: str, dtype: str) -> DeviceCase:
    function, cells = native.KERNELS[op]
    sample = [gaussian((scale.distinct, *cell), dtype, i) for i, cell in enumerate(cells)]
    if op == "pipeline":
        sample[1] = sample[1] @ sample[1].mT
    case = DeviceCase(scale, sample, function, FORMULAS[op], partial(_distance, FORMULAS[op]))
    return replace(case, most_for_peers=MOST_FOR_CUSOLVER) if op == "pipeline" else case


def snippet_backward(scale: Scale, function: str, dtype: str) -> DeviceCase:
    case = snippet(scale, function.removeprefix("shared-"), dtype)
    if function.startswith("shared-"):
        case = replace(case, sample=[case.sample[0][0], *case.sample[1:]], shared={0})
    return with_backward(case)


def fused(scale: Scale, function: str) -> DeviceCase:
    """The peers run the very function that is fused."""
    job = JOBS[function]
    sample = job.inputs(scale.distinct)
    pairs = enumerate(zip(sample, job.inputs(scale.distinct + 1), strict=True))
    shared = {i for i, (x, longer) in pairs if x.shape == longer.shape}

    def error(inputs: Arrays, results: Arrays) -> float:
        pairs = list(zip(results, job.function(*inputs), strict=True))
        assert all((x.shape, x.dtype) == (right.shape, right.dtype) for x, right in pairs)
        return np.max([np.abs(x - y).max() / np.abs(y).max() for x, y in pairs]) / job.tolerance

    def theirs(xp: Any, *arrays: Any) -> Any:
        with _beside(xp, arrays[0]):
            return job.function(*arrays)

    case = DeviceCase(scale, sample, cw.fuse(job.signature)(job.function), theirs, error, shared)
    decomposes = {"eigh", "eigvalsh", "svd"} & {*job.function.__code__.co_names}
    return replace(case, most_for_peers=MOST_FOR_CUSOLVER) if decomposes else case


def fused_backward(scale: Scale, function: str) -> DeviceCase:
    return with_backward(fused(scale, function))


TINY_CALLS: dict[str, Callable[[Scale], DeviceCase]] = {
    "inv": partial(linalg, op="inv", n=3, dtype="float32"),
    "eigh": partial(linalg, op="eigh", n=3, dtype="float32"),
    "einsum": partial(contraction, op="matmul", n=3, dtype="float32"),
    "snippet": partial(snippet, op="matvec", dtype="float32"),
    "fused": partial(fused, function="neo_hookean"),
}


def tiny(scale: Scale, function: str, replays: bool) -> DeviceCase:
    """A batch of at most 32 cells, whose time is that of the call or the launch."""
    brief = Scale(min(scale.distinct, 16), 0, scale.calls**3, slow=np.inf)
    case = TINY_CALLS[function](brief)
    return replace(case, replays=True, peers=()) if replays else case
