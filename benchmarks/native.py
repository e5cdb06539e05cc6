"""Native functions against Warp's CPU, numba's parallel guvectorize and NumPy.

Warp and numba are optional: ``pip install warp-lang numba``. A target without its peer is left out.
"""

import importlib
import os
import tempfile
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest import mock

import numpy as np

import cellwise as cw

from .harness import Case, Cases, Run, Target, labelled, over, parts, within

CELLS = 10**6
BLUR = 0.3


@cw.native(
    "x(), y() -> z()",
    "z = x > 0 ? 2 * x + y : x * y;",
    "adj_x += x > 0 ? 2 * adj_z : y * adj_z; adj_y += x > 0 ? adj_z : x * adj_z;",
)
def elementwise(x: Any, y: Any) -> Any:
    return np.where(x > 0, 2 * x + y, x * y)


@cw.native(
    "a(n,n), v(n) -> y(n)",
    "for (int i = 0; i < n; ++i) { y(i) = 0; for (int j = 0; j < n; ++j) y(i) += a(i,j) * v(j); }",
    """
    for (int i = 0; i < n; ++i)
      for (int j = 0; j < n; ++j) {
        adj_a(i,j) += adj_y(i) * v(j);
        adj_v(j) += a(i,j) * adj_y(i);
      }
    """,
)
def matvec(a: Any, v: Any) -> Any:
    return (a @ v[..., None])[..., 0]


@cw.native(
    "j(2,3), sigma(3,3) -> conic(2,2), radii(2)",
    f"""
    const auto c = cw::matmul(cw::matmul(j, sigma), cw::transpose(j)) + {BLUR} * cw::eye<T, 2>();
    conic = cw::inv(c);
    radii = cw::eigvalsh(c);
    """,
)
def pipeline(j: Any, sigma: Any) -> Any:
    c = j @ sigma @ j.mT + BLUR * np.eye(2, dtype=j.dtype)
    return np.linalg.inv(c), np.linalg.eigvalsh(c)


KERNELS = {
    "elementwise": (elementwise, [(), ()]),
    "matvec": (matvec, [(3, 3), (3,)]),
    "pipeline": (pipeline, [(2, 3), (3, 3)]),
}


def _agrees(wanted: tuple[Any, ...], result: Any) -> None:
    for got, right in zip(parts(result), wanted, strict=True):
        tolerance = 2000 * np.finfo(right.dtype).eps
        np.testing.assert_allclose(got[: len(right)], right, rtol=tolerance, atol=tolerance)


def _kernel(kernel: str, dtype: str) -> Case:
    function, shapes = KERNELS[kernel]
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal((CELLS, *shape), dtype) for shape in shapes]
    if kernel == "pipeline":
        inputs[1] = inputs[1] @ inputs[1].mT
    check = partial(_agrees, parts(function.__wrapped__(*(x[:1000] for x in inputs))))
    peers: dict[str, Run] = {"numpy": partial(function.__wrapped__, *inputs)}
    for name in ("warp", "numba"):
        if find_spec(name):
            peers[name] = importlib.import_module(f".native_{name}", __package__).bind(
                kernel, inputs
            )
            check(peers[name]())
    return Case(partial(function, *inputs), peers, check, cells=CELLS)


def _warm_call() -> Case:
    a, v = np.eye(3), np.ones(3)
    return Case(partial(matvec, a, v), {}, partial(_agrees, (v,)))


def _first_call(kernel: str) -> Case:
    function, shapes = KERNELS[kernel]
    inputs = [np.ones((5, *shape)) for shape in shapes]

    def compile_and_run() -> Any:
        signature, snippet, *_ = function._recipe
        with (
            tempfile.TemporaryDirectory() as new,
            mock.patch.dict(os.environ, CELLWISE_CACHE_DIR=new),
        ):
            return cw.native(signature, snippet)(function.__wrapped__)(*inputs)

    return Case(compile_and_run, {}, partial(_agrees, parts(function.__wrapped__(*inputs))))


def cases() -> Cases:
    for kernel in KERNELS:
        for dtype in ("float32", "float64"):
            yield {"kernel": kernel, "dtype": dtype}, partial(_kernel, kernel, dtype)
    yield {"call": "warm"}, _warm_call
    for kernel in ("elementwise", "matvec"):
        yield {"call": "first", "of": kernel}, partial(_first_call, kernel)


TARGETS = (
    Target("over Warp's CPU", lambda c: "kernel" in c, mean=2, ratio=over("warp")),
    Target("over numba's guvectorize", lambda c: "kernel" in c, least=1, ratio=over("numba")),
    Target("the pipeline over NumPy", labelled(kernel="pipeline"), least=25, ratio=over("numpy")),
    Target("10 µs over a warm call", labelled(call="warm"), least=1, ratio=within(1e-5)),
    Target("1.5 s over a first call", labelled(call="first"), least=1, ratio=within(1.5)),
)
