"""Solvers, decompositions, contractions and snippets on a CUDA device, beside CuPy, torch and JAX.

Every array of a case has the batch as its first axis. ``gpu_timing.py`` says how a case is timed.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import cellwise as cw

from . import native
from .gpu_timing import FULL, Arrays, DeviceCase, Scale
from .harness import Labels, Target
from .inputs import gaussian, inputs_for

SOLVERS = ("inv", "solve", "cholesky")
DECOMPOSITIONS = ("eigh", "svd", "qr")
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


def _linalg(scale: Scale, op: str, n: int, dtype: str, group: str) -> DeviceCase:
    sample = inputs_for(op, scale.distinct, n, dtype)
    if op == "eigh":
        sample = [sample[0] + sample[0].mT]
    options = {"full_matrices": False} if op == "svd" else {}

    def theirs(xp: Any, *arrays: Any) -> Any:
        if op in SOLVERS and xp.__name__ == "torch":  # Its plain ones would wait, to raise.
            return getattr(xp.linalg, f"{op}_ex")(*arrays)[0]
        return getattr(xp.linalg, op)(*arrays, **options)

    def error(inputs: Arrays, results: Arrays) -> float:
        return cw.testing.residual(op, tuple(inputs), tuple(results), **options).max() / 30

    case = DeviceCase(scale, sample, partial(getattr(cw.linalg, op), **options), theirs, error)
    if group == "bandwidth":
        # At 3 TB/s a call must move a gigabyte, to take far longer than Python takes to launch it.
        longer = Scale(scale.distinct, 2 * scale.elements, 4 * scale.calls, slow=np.inf)
        return replace(case, scale=longer, theirs=None)
    return case if op in SOLVERS else replace(case, most_for_peers=MOST_FOR_CUSOLVER)


def _distance(formula: Callable[..., Any], inputs: Arrays, results: Arrays) -> float:
    """From NumPy in double precision, in units of 300 eps times a result's largest entry."""
    expected = native.parts(formula(np, *(x.astype("float64") for x in inputs)))
    pairs = list(zip(results, expected, strict=True))
    assert all((x.shape, x.dtype) == (right.shape, inputs[0].dtype) for x, right in pairs)
    errors = [np.abs(x - right).max() / np.abs(right).max() for x, right in pairs]
    return np.max(errors) / (300 * np.finfo(inputs[0].dtype).eps)


def _contraction(scale: Scale, op: str, n: int, dtype: str, group: str) -> DeviceCase:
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


def _pipeline(xp: Any, j: Any, sigma: Any) -> Any:
    c = j @ sigma @ j.mT
    c = c + xp.diag(xp.full_like(c[0, 0], native.BLUR))  # torch would make an `eye` on the host.
    return xp.linalg.inv(c), xp.linalg.eigvalsh(c)


# What the snippets of the `native` suite compute, in a library's own functions.
FORMULAS: dict[str, Callable[..., Any]] = {
    "elementwise": lambda xp, x, y: xp.where(x > 0, 2 * x + y, x * y),
    "matvec": lambda xp, a, v: (a @ v[..., None])[..., 0],
    "pipeline": _pipeline,
}


def _snippet(scale: Scale, op: str, dtype: str, group: str) -> DeviceCase:
    function, cells = native.KERNELS[op]
    sample = [gaussian((scale.distinct, *cell), dtype, i) for i, cell in enumerate(cells)]
    if op == "pipeline":
        sample[1] = sample[1] @ sample[1].mT
    case = DeviceCase(scale, sample, function, FORMULAS[op], partial(_distance, FORMULAS[op]))
    return replace(case, most_for_peers=MOST_FOR_CUSOLVER) if op == "pipeline" else case


def cases(scale: Scale = FULL) -> Iterator[tuple[Labels, Callable[[], DeviceCase]]]:
    """The most telling come first, since the time on a GPU may run out."""
    dtypes = ("float32", "float64")
    grids = [
        (_linalg, "bandwidth", SOLVERS, (2, 3, 4)),
        (_linalg, "peers", SOLVERS, (2, 3, 4, 6, 8, 12, 16, 24, 32)),
        (_linalg, "decompositions", DECOMPOSITIONS, (2, 3, 4, 8)),
        (_contraction, "contractions", CONTRACTIONS, (3, 8, 16)),
        (_snippet, "snippets", FORMULAS, [None]),
        # These sizes are mostly past the kernels' limits, so they time the library route.
        (_linalg, "large", DECOMPOSITIONS, (12, 32)),
    ]
    for build, group, operations, sizes in grids:
        for n, op, dtype in product(sizes, operations, dtypes):
            labels = {"op": op, **({"n": n} if n else {}), "dtype": dtype, "group": group}
            yield labels, partial(build, scale, **labels)


TARGETS = (
    Target(
        "share of the copy bandwidth at n = 2, 3, 4",
        lambda c: c["group"] == "bandwidth",
        least=0.7,
        ratio=lambda result: (result.floor or np.nan) / result.seconds,
    ),
    Target("against CuPy, torch and JAX up to n = 32", lambda c: c["group"] == "peers", 3),
    *(
        Target(f"{group}, against the same", lambda c, group=group: c["group"] == group)
        for group in ("decompositions", "contractions", "snippets", "large")
    ),
)
