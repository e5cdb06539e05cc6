"""cellwise on a CUDA device, beside CuPy, torch, JAX and a memcpy.

``gpu_cases.py`` builds the cases, and ``gpu_timing.py`` says how one is timed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from . import gpu_cases as build
from .fusion_functions import MAIN
from .gpu_timing import FULL, DeviceCase, Scale
from .harness import Labels, Target, labelled, within

DTYPES = ("float32", "float64")

# Each group's builder, and the values of its labels. The most telling come first, since the time
# on a GPU may run out.
GROUPS = {
    "bandwidth": (build.bandwidth, {"n": (2, 3, 4), "op": build.SOLVERS, "dtype": DTYPES}),
    "peers": (
        build.linalg,
        {"n": (2, 3, 4, 6, 8, 12, 16, 24, 32), "op": build.SOLVERS, "dtype": DTYPES},
    ),
    "decompositions": (
        build.linalg,
        {"n": (2, 3, 4, 8, 16, 32), "op": ("eigh", "svd", "qr"), "dtype": DTYPES},
    ),
    "matrix-functions": (
        build.linalg,
        {"n": (3, 8, 32), "op": ("pinv", "polar", "sqrtmh", "expm", "eig"), "dtype": DTYPES[:1]},
    ),
    "fused": (build.fused, {"function": ("normals", *MAIN)}),
    "fused-backward": (
        build.fused_backward,
        {"function": ("neo_hookean", "splat", "kalman", "ogden")},
    ),
    "calls": (partial(build.tiny, replays=False), {"function": build.TINY_CALLS}),
    "graphs": (partial(build.tiny, replays=True), {"function": build.TINY_CALLS}),
    "broadcast": (build.broadcast, {"n": (3, 8, 32), "dtype": DTYPES}),
    "contractions": (
        build.contraction,
        {"n": (3, 8, 16), "op": build.CONTRACTIONS, "dtype": DTYPES},
    ),
    "snippets": (build.snippet, {"op": build.FORMULAS, "dtype": DTYPES}),
    "snippets-backward": (build.snippet_backward, {"function": build.ADJOINTS, "dtype": DTYPES}),
}


def cases(scale: Scale = FULL) -> Iterator[tuple[Labels, Callable[[], DeviceCase]]]:
    for group, (builder, grid) in GROUPS.items():
        for values in product(*grid.values()):
            chosen = dict(zip(grid, values, strict=True))
            labels = {key: chosen[key] for key in ("op", "function", "n", "dtype") if key in chosen}
            yield {**labels, "group": group}, partial(builder, scale, **labels)


TARGETS = (
    Target(
        "share of the copy bandwidth at n = 2, 3, 4",
        labelled(group="bandwidth"),
        least=0.7,
        ratio=lambda result: (result.floor or np.nan) / result.seconds,
    ),
    Target(
        "solvers up to n = 32, over the fastest of CuPy, torch and JAX", labelled(group="peers"), 3
    ),
    *(
        Target(f"{group}, over the fastest peer", labelled(group=group), mean)
        for group, mean in {
            "decompositions": 3,
            "matrix-functions": 3,
            "broadcast": 3,
            "fused": 10,
            "fused-backward": 10,
            "calls": None,
            "contractions": None,
            "snippets": None,
            "snippets-backward": None,
        }.items()
    ),
    Target("warm calls in 25 µs, launch included", labelled(group="calls"), ratio=within(25e-6)),
    Target("replays of a CUDA graph in 25 µs", labelled(group="graphs"), ratio=within(25e-6)),
)
