"""The hooks on NumPy.

A function of ``np.linalg`` still runs, with its checks, casts and result types. Only the ufunc that
it calls for LAPACK is replaced, so ``pinv``, ``cond`` and the like need no handler of their own.
"""

from functools import partial

import numpy as np

from .._hooks import Hooks
from . import _numpy_linalg, _numpy_products, _numpy_sums

HOOKS = Hooks(np)

# A call on fewer cells than these never gains. The handlers have finer rules.
_LEAST_CELLS, _LEAST_PRODUCTS, _LEAST_ROWS = 16, 128, 512

# Each ufunc's operation, and whether it reads the upper triangle.
_UFUNCS = {
    **{name: (name, False) for name in ("inv", "solve", "det", "slogdet", "eig", "eigvals")},
    "solve1": ("solve_1d", False),
    **{f"{name}_lo": (name, False) for name in ("cholesky", "eigh", "eigvalsh")},
    **{f"{name}_up": (name, True) for name in ("cholesky", "eigh", "eigvalsh")},
}
for _stem in ("svd_m", "svd_n") if np.__version__.startswith("2.0.") else ("svd",):
    for _suffix, _operation in ("", "svdvals"), ("_s", "svd"), ("_f", "svd_full"):
        _UFUNCS[_stem + _suffix] = _operation, False

for _name, (_operation, _upper) in _UFUNCS.items():
    _ranks = (2, 1) if _operation == "solve_1d" else (2,)
    _handler = partial(_numpy_linalg.Routine, _operation, _upper, _ranks)
    # A report needs a name for it, since array-api-compat calls some of them directly.
    _shown = "linalg." + _name.partition("_")[0].rstrip("1")
    HOOKS.add(f"linalg._umath_linalg.{_name}", _handler, _ranks, _LEAST_CELLS, _shown)

HOOKS.add("matmul", lambda _: _numpy_products.matmul, (2,), _LEAST_PRODUCTS)
HOOKS.add("vecdot", lambda _: _numpy_products.vecdot, (1,), _LEAST_PRODUCTS)
if hasattr(np, "matvec"):  # From NumPy 2.2.
    HOOKS.add("matvec", lambda _: _numpy_products.matvec, (2, 1), _LEAST_PRODUCTS)
    HOOKS.add("vecmat", lambda _: _numpy_products.vecmat, (1, 2), _LEAST_PRODUCTS)
HOOKS.add("einsum", lambda _: _numpy_sums.einsum, (), _LEAST_ROWS)
HOOKS.add("linalg.norm", lambda _: _numpy_sums.norm, (), _LEAST_ROWS)
HOOKS.add("linalg.qr", lambda _: _numpy_linalg.qr, (2,), _LEAST_CELLS)
HOOKS.add("linalg.matmul", name="matmul")

for _name in np.linalg.__all__:
    if _name not in ("LinAlgError", "test"):
        HOOKS.add(f"linalg.{_name}")
