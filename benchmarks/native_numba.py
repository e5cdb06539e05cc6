"""The kernels of native.py for numba, with the 2×2 closed forms that its users would write."""

import math
from functools import partial
from typing import Any

import numba
import numpy as np

from .harness import Run
from .native import BLUR


def elementwise(x: Any, y: Any, z: Any) -> None:
    z[0] = x + x + y if x > 0 else x * y


def matvec(a: Any, v: Any, y: Any) -> None:
    for i in range(3):
        y[i] = a[i, 0] * v[0] + a[i, 1] * v[1] + a[i, 2] * v[2]


def pipeline(j: Any, sigma: Any, conic: Any, radii: Any) -> None:
    a = c = j.dtype.type(BLUR)
    b, half = j.dtype.type(0), j.dtype.type(0.5)
    for k in range(3):
        u = j[0, 0] * sigma[0, k] + j[0, 1] * sigma[1, k] + j[0, 2] * sigma[2, k]
        w = j[1, 0] * sigma[0, k] + j[1, 1] * sigma[1, k] + j[1, 2] * sigma[2, k]
        a, b, c = a + u * j[0, k], b + u * j[1, k], c + w * j[1, k]
    scale = j.dtype.type(1) / (a * c - b * b)
    conic[0, 0], conic[0, 1], conic[1, 0], conic[1, 1] = (
        c * scale,
        -b * scale,
        -b * scale,
        a * scale,
    )
    middle, gap = half * (a + c), half * (a - c)
    spread = math.sqrt(gap * gap + b * b)
    radii[0], radii[1] = middle - spread, middle + spread


_KERNELS = {
    "elementwise": (elementwise, "{0}, {0}, {0}[::1]", "(),()->()"),
    "matvec": (matvec, "{0}[:,::1], {0}[::1], {0}[::1]", "(n,n),(n)->(n)"),
    "pipeline": (
        pipeline,
        "{0}[:,::1], {0}[:,::1], {0}[:,::1], {0}[::1]",
        "(m,n),(n,n)->(m,m),(m)",
    ),
}


def bind(kernel: str, inputs: list[Any]) -> Run:
    body, types, layout = _KERNELS[kernel]
    signature = f"void({types.format(np.dtype(inputs[0].dtype).name)})"
    return partial(numba.guvectorize([signature], layout, target="parallel")(body), *inputs)
