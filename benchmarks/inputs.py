"""Random inputs, for the suites of every device."""

from typing import Any

import numpy as np


def gaussian(shape: tuple[int, ...], dtype: str, seed: int = 0) -> Any:
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "c":
        return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)
    return rng.standard_normal(shape, dtype)


def inputs_for(operation: str, cells: int, n: int, dtype: str) -> list[Any]:
    a = gaussian((cells, n, n), dtype)
    if operation == "cholesky":
        return [np.einsum("cik,cjk->cij", a, a.conj(), optimize=True) + np.eye(n, dtype=dtype)]
    return [a, gaussian((cells, n, 1), dtype, 1)] if operation == "solve" else [a]
