"""The hooks on NumPy.

A function of ``np.linalg`` still runs, with its checks, casts and result types. Only the ufunc that
it calls for LAPACK is replaced, so ``pinv``, ``cond`` and the like need no handler of their own.
"""

from functools import partial

import numpy as np

from .._gains import LEAST_PRODUCTS, LEAST_ROWS, RANGES
from .._hooks import Hooks
from . import _numpy_linalg, _numpy_products

HOOKS = Hooks(np)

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
    _shown = "linalg." + _name.partition("_")[0].rstrip(
        "1"
    )  # array-api-compat calls some directly.
    HOOKS.add(f"linalg._umath_linalg.{_name}", _handler, _ranks, RANGES[_operation][0], _shown)

HOOKS.add("matmul", lambda _: _numpy_products.matmul, (2,), LEAST_PRODUCTS)
HOOKS.add("vecdot", lambda _: _numpy_products.vecdot, (1,), 4 * LEAST_PRODUCTS)
if hasattr(np, "matvec"):  # From NumPy 2.2.
    HOOKS.add("matvec", lambda _: _numpy_products.matvec, (2, 1), LEAST_PRODUCTS)
    HOOKS.add("vecmat", lambda _: _numpy_products.vecmat, (1, 2), LEAST_PRODUCTS)
HOOKS.add("einsum", lambda _: _numpy_products.einsum, (), LEAST_ROWS)
HOOKS.add("linalg.norm", lambda _: _numpy_products.norm, (), LEAST_ROWS)
HOOKS.add("linalg.qr", lambda _: _numpy_linalg.qr, (2,), RANGES["qr"].least_cells)
HOOKS.add("linalg.matmul", name="matmul")

for _name in np.linalg.__all__:
    if _name not in ("LinAlgError", "test"):
        HOOKS.add(f"linalg.{_name}")
