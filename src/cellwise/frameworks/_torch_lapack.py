"""torch's LAPACK, as functions of NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._model._typing import Array
from . import _torch_private as private
from ._lapack import Lapack, slogdet_of_factors

_TYPES = {getattr(torch, x.name): x.str for x in map(np.dtype, "fdFD")}


class _Memory:
    """Shows a tensor to NumPy. ``Tensor.numpy`` would forbid its owner ever to resize it."""

    def __init__(self, x: Array) -> None:
        self._tensor, size = x, x.element_size()
        self.__array_interface__ = {
            "data": (x.data_ptr(), False),
            "shape": tuple(x.shape),
            "strides": tuple([stride * size for stride in x.stride()]),
            "typestr": _TYPES[x.dtype],
            "version": 3,
        }


def _tensor(x: Array) -> Array:
    return torch.from_numpy(x if x.flags.writeable else x.copy())


def _on_views(routine: Callable[..., Any]) -> Any:
    def run(*arguments: Any) -> Any:
        found = routine(*[_tensor(x) if type(x) is np.ndarray else x for x in arguments])
        if isinstance(found, tuple):
            return [x.numpy(force=True) for x in found]
        return found.numpy(force=True)

    return staticmethod(run)


def _solve(a: Array, b: Array | None = None) -> Array:
    """Of a cell in row order, torch's own would factor the transpose, and so pivot otherwise."""
    if b is None:  # In LAPACK's order.
        b = torch.eye(a.shape[-1], dtype=a.dtype, device=a.device).expand(a.shape).mT
    lu, pivots, zero_pivots = torch.linalg.lu_factor_ex(a)
    if any(zero_pivots.numpy().flat):
        raise np.linalg.LinAlgError
    return torch.linalg.lu_solve(lu, pivots, b)


class TorchLapack(Lapack):
    inv = solve = _on_views(_solve)
    cholesky = _on_views(torch.linalg.cholesky)
    eigh, eigvalsh = _on_views(torch.linalg.eigh), _on_views(torch.linalg.eigvalsh)
    eig, eigvals = _on_views(torch.linalg.eig), _on_views(torch.linalg.eigvals)
    svd, svdvals = _on_views(torch.linalg.svd), _on_views(torch.linalg.svdvals)
    qr, qr_triangle = _on_views(torch.linalg.qr), _on_views(lambda a: torch.linalg.qr(a, "r")[1])
    matmul = _on_views(torch.matmul)
    sign_of_det = _on_views(lambda a: torch.linalg.slogdet(a)[0])
    solve_triangular = _on_views(lambda t, b, up: torch.linalg.solve_triangular(t, b, upper=up))
    solve_bare_triangle = solve_triangular
    _lu_factor = _on_views(torch.linalg.lu_factor_ex)
    _lu_solve = _on_views(torch.linalg.lu_solve)
    _lstsq = _on_views(lambda a, b, rtol: torch.linalg.lstsq(a, b, rtol, driver="gelsd")[::3])

    def view(self, x: Array) -> Array:
        return np.asarray(_Memory(x))

    def wrap(self, x: Array) -> Array:
        return _tensor(np.asarray(x))

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if private.may_be_in_transform():  # It would wrap each result, and hide its memory.
            with private.outside_transforms():
                return function(*arguments)
        return function(*arguments)

    def slogdet(self, a: Array) -> tuple[Array, Array]:
        return slogdet_of_factors(*self.lu_factor(a))

    def lstsq(self, a: Array, b: Array, rtol: float) -> tuple[Array, ...]:
        return tuple(self._lstsq(a, b, rtol))

    def lu_factor(self, a: Array) -> tuple[Array, ...]:
        lu, swaps, _ = self._lu_factor(a)
        return lu, swaps - 1

    def lu_solve(self, lu: Array, b: Array, pivots: Array) -> Array:
        return self._lu_solve(lu, pivots + 1, b)
