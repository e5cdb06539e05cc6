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
_LARGEST_SERIAL_LU = 150


def large_cells_in_turn(routine: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a routine that takes an LU, and returns a tuple. Its arguments have the same batch.

    After ``torch.set_num_threads``, MKL starts threads for a large cell within those that torch has
    for the batch, and then hangs or gives wrong pivots (pytorch/pytorch#141358).
    """

    def run(a: Array, *others: Array) -> Any:
        if a.ndim == 2 or not a.is_cpu or a.shape[-1] <= _LARGEST_SERIAL_LU or not len(a):
            return routine(a, *others)
        return tuple(map(torch.stack, zip(*map(run, a, *others), strict=True)))

    return run


lu_factor_ex, slogdet = map(large_cells_in_turn, (torch.linalg.lu_factor_ex, torch.linalg.slogdet))


def _view(x: Array) -> Array:
    """``Tensor.numpy`` takes longer, and would forbid the tensor's owner ever to resize it.

    The view's base is a tuple that holds the tensor. That of a slice is the view.
    """
    return core.view((x,), _TYPES[x.dtype], x.data_ptr(), x.shape, x.stride())


def _tensor(x: Any) -> Any:
    """Of an array or a NumPy scalar. An option stays as it is."""
    if type(x) is not np.ndarray:
        return torch.from_numpy(np.asarray(x)) if isinstance(x, np.generic) else x
    base: Any = x.base
    if type(base) is tuple:
        return base[0]
    return torch.from_numpy(x if x.flags.writeable else x.copy())


def _on_views(routine: Callable[..., Any]) -> Any:
    def run(*arguments: Any) -> Any:
        found = routine(*map(_tensor, arguments))
        if isinstance(found, tuple):
            return [_view(x.resolve_conj() if x.is_conj() else x) for x in found]
        return _view(found)

    return staticmethod(run)


def _checked(*found: Array) -> Any:
    """The results of a routine, whose last is not zero for a failed cell."""
    if _view(found[-1]).any() if found[-1].ndim else found[-1].item():
        raise np.linalg.LinAlgError
    return found[0] if len(found) == 2 else found[:-1]


# Of a cell in row order, torch's own solve and inv factor the transpose, and so pivot otherwise.
def _solve(a: Array, b: Array) -> Array:
    return torch.linalg.lu_solve(*_checked(*lu_factor_ex(a)), b)


def _inv(a: Array) -> Array:
    lu, swaps = _checked(*lu_factor_ex(a))
    x = lu.new_zeros(lu.shape).mT  # In column order, so that it is solved for in place.
    x.diagonal(0, -2, -1).fill_(1)
    return torch.linalg.lu_solve(lu, swaps, x, out=x)


class TorchLapack(Lapack):
    view, wrap = staticmethod(_view), staticmethod(_tensor)
    solve, inv = _on_views(_solve), _on_views(_inv)
    cholesky = _on_views(lambda a: _checked(*torch.linalg.cholesky_ex(a)))
    eigh, eigvalsh = _on_views(torch.linalg.eigh), _on_views(torch.linalg.eigvalsh)
    eig, eigvals = _on_views(torch.linalg.eig), _on_views(torch.linalg.eigvals)
    svd, svdvals = _on_views(torch.linalg.svd), _on_views(torch.linalg.svdvals)
    qr, qr_triangle = _on_views(torch.linalg.qr), _on_views(lambda a: torch.linalg.qr(a, "r")[1])
    matmul = _on_views(torch.matmul)
    sign_of_det = _on_views(lambda a: slogdet(a)[0])
    solve_triangular = _on_views(lambda t, b, up: torch.linalg.solve_triangular(t, b, upper=up))
    solve_bare_triangle = solve_triangular
    _lu_factor = _on_views(lambda a: lu_factor_ex(a)[:2])
    _lu_solve = _on_views(torch.linalg.lu_solve)
    _lstsq = _on_views(lambda a, b, rtol: torch.linalg.lstsq(a, b, rtol, driver="gelsd")[::3])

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
        lu, swaps = self._lu_factor(a)
        swaps -= 1
        return lu, swaps

    def lu_solve(self, lu: Array, b: Array, pivots: Array) -> Array:
        return self._lu_solve(lu, pivots + 1, b)
