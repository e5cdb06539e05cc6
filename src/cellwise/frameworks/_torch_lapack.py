"""torch's LAPACK, as functions of NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._model._typing import Array
from .._runtime._extension import core
from . import _torch_private as private
from ._lapack import Lapack

_TYPES = {getattr(torch, x.name): x for x in map(np.dtype, ["f", "d", "F", "D", "int32"])}


class _Result(list[Array]):
    """The base of an array that views this tensor whole. A slice has that array as its base."""


def _view(x: Array, owner: object) -> Array:
    """``Tensor.numpy`` takes longer, and would forbid the tensor's owner ever to resize it."""
    return core.view(owner, _TYPES[x.dtype], x.data_ptr(), x.shape, x.stride())


def _of_result(x: Array) -> Array:
    x = x.resolve_conj() if x.is_conj() else x
    return _view(x, _Result([x]))


def _tensor(x: Array) -> Array:
    if type(x.base) is _Result:
        return x.base[0]
    return torch.from_numpy(x if x.flags.writeable else x.copy())


def _on_views(routine: Callable[..., Any]) -> Any:
    def run(*arguments: Any) -> Any:
        found = routine(*[_tensor(x) if type(x) is np.ndarray else x for x in arguments])
        return [*map(_of_result, found)] if isinstance(found, tuple) else _of_result(found)

    return staticmethod(run)


def _checked(*found: Array) -> Any:
    """The results of a routine, whose last is not zero for a failed cell."""
    if any(_of_result(found[-1]).flat):
        raise np.linalg.LinAlgError
    return found[0] if len(found) == 2 else found[:-1]


# Of a cell in row order, torch's own solve and inv factor the transpose, and so pivot otherwise.
def _solve(a: Array, b: Array) -> Array:
    return torch.linalg.lu_solve(*_checked(*torch.linalg.lu_factor_ex(a)), b)


class TorchLapack(Lapack):
    solve = _on_views(_solve)
    _inv = _on_views(lambda a: _checked(*torch.linalg.inv_ex(a)))
    cholesky = _on_views(lambda a: _checked(*torch.linalg.cholesky_ex(a)))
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

    def inv(self, a: Array) -> Array:
        return self._inv(np.ascontiguousarray(a.mT).mT)

    def view(self, x: Array) -> Array:
        return _view(x, x)

    def wrap(self, x: Array) -> Array:
        return _tensor(np.asarray(x))

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if private.may_be_in_transform():  # It would wrap each result, and hide its memory.
            with private.outside_transforms():
                return function(*arguments)
        return function(*arguments)

    def pivots(self, a: Array) -> tuple[Array, ...]:
        lu, swaps = self.lu_factor(a)
        return lu.diagonal(0, -2, -1), swaps

    def lstsq(self, a: Array, b: Array, rtol: float) -> tuple[Array, ...]:
        return tuple(self._lstsq(a, b, rtol))

    def lu_factor(self, a: Array) -> tuple[Array, ...]:
        lu, swaps, _ = self._lu_factor(a)
        return lu, swaps - 1

    def lu_solve(self, lu: Array, b: Array, pivots: Array) -> Array:
        return self._lu_solve(lu, pivots + 1, b)
