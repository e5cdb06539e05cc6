"""Which of torch's calls gain. Going through the mode costs some 200 µs, and torch has threads."""

import math
from collections.abc import Sequence

from ..._model._typing import Array
from ..._runtime._extension import core
from .. import _gains
from .._verdicts import Verdict, require

# The fewest rows, in all the cells together, of a call that is taken.
_LEAST_ROWS = {
    **dict.fromkeys(["expm", "lstsq", "eig", "eigvals"], 512),
    **dict.fromkeys(["eigh", "eigvalsh", "svd", "svdvals"], 1024),
    **dict.fromkeys(["qr", "pinv"], 3072),
    **dict.fromkeys(["inv", "solve", "det", "slogdet", "solve_triangular"], 12_000),
    **dict.fromkeys(["cholesky", "lu_solve"], 24_000),
    "lu_factor": 400_000,
}
_WITH_LU_FOR_GRADIENT = ("solve", "det", "slogdet")


def check_cells(operation: str, x: Array, differentiated: bool = False) -> None:
    require(x.ndim >= 2 and x.numel(), Verdict.INVALID)
    require(_gains.on_cells(operation, x.shape), Verdict.NO_GAIN)
    is_slower = operation == "solve_triangular" and x.shape[-1] > 4
    require(_gains.takes_all() or not is_slower, Verdict.NO_GAIN)
    needs_lu = differentiated and operation in _WITH_LU_FOR_GRADIENT
    least = _LEAST_ROWS["lu_factor" if needs_lu else operation]
    require(_gains.enough(x.numel() // x.shape[-1], least), Verdict.FEW_CELLS)


def check_product(cells: int, terms: int, is_complex: bool, differentiated: bool = False) -> None:
    """From 400 terms in a cell, torch leaves its own loop for BLAS."""
    # A complex backward pass also copies its conjugated operands.
    fewest = (125 if differentiated else 16) if is_complex else 8
    gains = core.has_constant_sizes() and fewest <= terms < 400
    require(gains or (_gains.takes_all() and terms <= 32**3), Verdict.NO_GAIN)
    least = 2**21 if is_complex or terms < 20 else 2**19
    require(_gains.enough(cells * terms, least), Verdict.FEW_CELLS)


def check_norm(x: Array, axes: Sequence[int]) -> None:
    """Also for other products of vectors. torch is very slow along any axis but the innermost."""
    length = math.prod(x.shape[axis] for axis in axes)
    is_innermost = any(x.stride(axis) == 1 for axis in axes)
    require(length <= (8 if is_innermost and not _gains.takes_all() else 64), Verdict.NO_GAIN)
    least = 2**16 if is_innermost else 2**13
    require(_gains.enough(x.numel() // max(length, 1), least), Verdict.FEW_CELLS)
