"""The manual's tables of timings, by the name of the comment that marks their place."""

from typing import Any

from .figures import Figure, copies, speed, time

Table = list[list[str | Figure]]

SMALL, LARGER = (2, 3, 4), range(5, 33, 3)
SOLVERS, SPECTRAL = ("inv", "solve", "cholesky"), ("eigh", "svd", "qr")


def _speed(suite: str, **labels: Any) -> Figure:
    return Figure(suite, labels, speed)


def _time(suite: str, **labels: Any) -> Figure:
    return Figure(suite, labels, time)


def _both(suite: str, **labels: Any) -> list[Figure]:
    return [_time(suite, **labels), _speed(suite, **labels)]


_KERNELS = {
    "`inv`, `solve`, `cholesky`, n = 2 to 4": _speed("core", group="sizes", op=SOLVERS, n=SMALL),
    "The same and `det`, n = 5 to 32": _speed("core", group="sizes", n=LARGER),
    "`eigh`, `svd`, `qr`, n = 2 to 4": _speed("decompositions", group="sizes", n=SMALL),
    "The same, n = 5 to 32": _speed("decompositions", group="sizes", n=LARGER),
}
_FUSED, _UNCHANGED = _speed("fusion", group="libraries"), _speed("accelerate", group="jobs")
_GENERAL = {
    "`eig`, `eigvals`": ("eig", "eigvals"),
    "`eigh` with `b`": "eigh(b=)",
    "`solve_sylvester`": "solve_sylvester",
    "`sqrtm`": "sqrtm",
    "`funmh`, with f = tanh": "funmh",
    "`lu_solve`": "lu_solve",
    "`lu_factor`": "lu_factor",
}
_FUNCTIONS = {
    "Projecting a Gaussian splat, float32": "splat",
    "Neo-Hookean forces on a tetrahedron": "neo_hookean",
    "Snow's plasticity, with `svd`, float32": "snow",
    "A 4×4 MIMO equaliser, complex64": "mimo",
    "The normal of 16 points, with `eigh`, float32": "normals",
    "A Kalman step with 6 states": "kalman",
    "Aligning 8 points, with `svd`": "kabsch",
    "Composing two rigid motions": "se3",
    "Fitting a diffusion tensor to 65 images": "diffusion",
    "Ogden's rubber, with `eigh` and nine powers": "ogden",
    "Interpolating two quaternions, float32": "slerp",
}
_DERIVATIVES = {
    "The backward passes of nine of those functions": "backward",
    "The 12×12 Hessian of the neo-Hookean energy": "hessian",
    "Twelve Kalman steps in a scan, against `lax.scan`": "scan",
    "Newton's method for each cell, against `lax.while_loop`": "while_loop",
    "The energy of a mesh by a gather, and its scatter-add": "gather",
}
_PACKAGES = {
    "DIPY: `TensorModel.fit`, weighted, on 30,000 voxels": "dipy",
    "scikit-image: `optical_flow_ilk` on 256×256 pixels": "skimage",
    "pyRiemann: means and distances of 3×3 and 8×8 matrices": "pyriemann",
    "kornia: `triangulate_points` on 50,000 points": "kornia",
    "scikit-fem: assembling Laplace's equation, and elasticity": "skfem",
}
_LAYOUTS = {
    "`inv` 2×2": {"group": "sizes", "n": 2},
    "`inv` 3×3": {"group": "sizes", "n": 3},
    "`inv` 4×4": {"group": "sizes", "n": 4},
    "`inv` 3×3, transposed": {"group": "transposed", "n": 3},
    "`inv` 3×3, the corner of a 4×4": {"group": "strided", "n": 3},
    "`inv` 3×3, matrix axes first": {"group": "axes first", "n": 3},
}


def _general(title: str, op: Any) -> list[str | Figure]:
    return [title, *(_speed("general", op=op, n=n, dtype="float64") for n in (SMALL, (8, 32)))]


def _sweep(title: str, kind: str) -> list[str | Figure]:
    return [
        title,
        *(_speed("cliffs", op=op, input=kind, host="numpy") for op in (SOLVERS, SPECTRAL)),
    ]


def _layout(title: str, labels: dict[str, Any]) -> list[str | Figure]:
    labels = labels | {"op": "inv", "dtype": "float64"}
    return [title, *(Figure("core", labels, form) for form in (time, copies))]


TABLES: dict[str, Table] = {
    "headlines": [
        ["", "Against", "Speed"],
        ["Eleven whole jobs, fused", "The same code in NumPy or jitted JAX", _FUSED],
        ["Eleven whole jobs, unchanged", "The same code without cellwise", _UNCHANGED],
        *([title, "The fastest of NumPy, torch and JAX", x] for title, x in _KERNELS.items()),
    ],
    "unchanged": [
        ["Code", "Speed"],
        ["Eleven whole jobs in NumPy, from a Kalman filter to a tensor fit", _UNCHANGED],
        *([title, _speed("packages", package=name)] for title, name in _PACKAGES.items()),
        [
            "A loop over single 3×3 matrices, of which none is taken",
            _speed("accelerate", group="loop"),
        ],
    ],
    "fused": [
        ["Function", "Time per cell", "Speed"],
        *(
            [title, *_both("fusion", group="libraries", function=x)]
            for title, x in _FUNCTIONS.items()
        ),
        ["All eleven", "", _FUSED],
        [
            "All eleven with no compiler, against the compiled code",
            "",
            _speed("fusion", group="interpreter"),
        ],
    ],
    "derivatives": [
        ["", "Time per cell", "Speed"],
        *([title, *_both("fusion_derivatives", group=x)] for title, x in _DERIVATIVES.items()),
    ],
    "kernels": [
        ["Cases", "AVX2", "AVX-512"],
        *([title, x, x.on("avx512")] for title, x in _KERNELS.items()),
    ],
    "others": [
        ["Cases", "Speed"],
        ["`det`, n = 2 and 3", _speed("core", group="sizes", op="det", n=(2, 3))],
        ["`nearest_rotation`, `logmh`, `expm`, n = 3", _speed("decompositions", group="functions")],
        [
            "`solve_tridiagonal`, 16 to 1,000 unknowns",
            _speed("general", group="bands", dtype="float64"),
        ],
        [
            "`inv`, `cholesky`, `eigh`, `svd`, n = 2 to 8, against Eigen on one thread",
            _speed("eigen"),
        ],
        ["Contractions of tiny cells", _speed("contraction", group="tiny")],
        ["Large contractions, against TBLIS too", _speed("contraction", group="large")],
        [
            "Forward and backward on 10⁵ 3×3 cells, against torch's own",
            _speed("frameworks", library="torch", dtype="float32"),
        ],
        ["The same in jitted JAX", _speed("frameworks", library="jax", dtype="float32")],
    ],
    "general": [
        ["", "n = 2 to 4", "n = 8 and 32"],
        *(_general(title, op) for title, op in _GENERAL.items()),
    ],
    "layouts": [
        ["Case", "Time per cell", "Copies"],
        *(_layout(title, labels) for title, labels in _LAYOUTS.items()),
    ],
    "small calls": [
        ["Cases", "Speed"],
        [
            "Each function on one 3×3 cell, against NumPy or SciPy",
            _speed("calls", group="one cell"),
        ],
        ["One small torch tensor, against `torch.linalg`", _speed("frameworks", group="small")],
        [
            "Contractions of 2,000 to 6,000 cells, with a new batch size each time, against NumPy",
            _speed("calls", group="new sizes"),
        ],
    ],
    "large calls": [
        ["Against NumPy", "`inv`, `solve`, `cholesky`", "`eigh`, `svd`, `qr`"],
        _sweep("One cell of the largest size that has a kernel", "exempt"),
        _sweep("One large matrix, which goes to LAPACK", "huge"),
    ],
    "delays": [
        ["", "Time"],
        ["`import cellwise`, after NumPy", _time("calls", group="import")],
        [
            "A fused function's first call, with an empty cache",
            _time("fusion", group="first call", function=("splat", "snow", "diffusion")),
        ],
        ["Its later calls, on one cell", _time("fusion", group="warm call")],
        ["A native function's first call, with an empty cache", _time("native", call="first")],
        ["Its later calls, on one cell", _time("native", call="warm")],
    ],
}

PLOTTED = (
    _time("core", group="sizes", n=(*SMALL, *LARGER), dtype="float64"),
    _time("core", group="batch"),
)
"""The cases that the plots need beyond those of the tables."""
