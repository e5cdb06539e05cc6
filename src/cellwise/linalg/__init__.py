"""Linear algebra on every cell of a batch. ``docs/linalg.md`` states the contract they all keep."""

from ._cholesky import cho_solve, cholesky
from ._compositions import diagonal, matrix_power, matrix_transpose, outer, trace
from ._cross import cross
from ._eig import eig, eigvals
from ._eigh import eigh, eigvalsh
from ._expm import expm
from ._hermitian_functions import expmh, logmh, powmh, sqrtmh
from ._least_squares import cond, lstsq, matrix_rank, pinv
from ._lu import det, inv, slogdet, solve, solve_vector
from ._norms import matrix_norm, vector_norm
from ._polar import nearest_rotation, polar
from ._products import matmul, matvec, tensordot, vecdot
from ._qr import qr
from ._svd import svd, svdvals
from ._triangular import solve_triangular

__all__ = [
    "cho_solve",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "expmh",
    "inv",
    "logmh",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "matvec",
    "nearest_rotation",
    "outer",
    "pinv",
    "polar",
    "powmh",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "solve_vector",
    "sqrtmh",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def __dir__() -> list[str]:
    return __all__
