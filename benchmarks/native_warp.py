"""The kernels of native.py for Warp's CPU, on its own vector and matrix types."""

from typing import Any

import numpy as np
import warp as wp

from .harness import Run
from .native import BLUR

wp.config.log_level = wp.LOG_WARNING
wp.set_module_options({"enable_backward": False})


def bind(kernel: str, inputs: list[Any]) -> Run:
    real = wp.dtype_from_numpy(inputs[0].dtype)
    vec2, vec3 = (wp.types.vector(n, real) for n in (2, 3))
    mat22, mat23, mat33 = (wp.types.matrix(shape, real) for shape in [(2, 2), (2, 3), (3, 3)])
    reals, vec2s, vec3s, mat22s, mat23s, mat33s = (
        wp.array(dtype=kind) for kind in (real, vec2, vec3, mat22, mat23, mat33)
    )

    def elementwise(x: reals, y: reals, z: reals) -> None:
        i = wp.tid()
        z[i] = wp.where(x[i] > real(0), real(2) * x[i] + y[i], x[i] * y[i])

    def matvec(a: mat33s, v: vec3s, y: vec3s) -> None:
        i = wp.tid()
        y[i] = a[i] * v[i]

    def pipeline(j: mat23s, sigma: mat33s, conic: mat22s, radii: vec2s) -> None:
        i = wp.tid()
        c = j[i] * sigma[i] * wp.transpose(j[i]) + real(wp.static(BLUR)) * wp.identity(
            2, dtype=real
        )
        conic[i] = wp.inverse(c)
        middle = real(0.5) * (c[0, 0] + c[1, 1])
        spread = wp.length(vec2(c[0, 0] - middle, c[1, 0]))
        radii[i] = vec2(middle - spread, middle + spread)

    body, kinds, results = {
        "elementwise": (elementwise, [real] * 3, [()]),
        "matvec": (matvec, [mat33, vec3, vec3], [(3,)]),
        "pipeline": (pipeline, [mat23, mat33, mat22, vec2], [(2, 2), (2,)]),
    }[kernel]
    compiled, cells = wp.kernel(body), len(inputs[0])

    def run() -> tuple[Any, ...]:
        outputs = tuple(np.empty((cells, *shape), inputs[0].dtype) for shape in results)
        arrays = [
            wp.array(x, dtype=kind, device="cpu", copy=False)
            for x, kind in zip([*inputs, *outputs], kinds, strict=True)
        ]
        wp.launch(compiled, cells, arrays, device="cpu")
        return outputs

    return run
