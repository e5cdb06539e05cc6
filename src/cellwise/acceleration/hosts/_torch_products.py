"""torch's products and norms on the kernels."""

from typing import TYPE_CHECKING, Any

import torch

from ... import linalg
from ..._model._typing import Array
from ...linalg._products import MATMUL, VECDOT
from .._products import always, contract, never, refuse_inf, within_range
from .._verdicts import Left, Verdict, require
from ._torch_gains import check_product
from ._torch_operators import all_finite, aten, check_tensors, serves

if TYPE_CHECKING:
    from ._torch_mode import Mode


@serves(aten.bmm)
def _bmm(mode: "Mode", a: Array, b: Array) -> Array:
    check_tensors(a, b)
    require(a.ndim == b.ndim == 3 and len(a) == len(b) and a.numel() and b.numel(), Verdict.INVALID)
    check_product(len(a), a.shape[1] * a.shape[2] * b.shape[2], a.is_complex())
    product = contract(MATMUL, None, (a, b), None, never)
    if a.is_complex():
        refuse_inf(torch, product, all_finite)
    return product


@serves(aten.baddbmm)
def _baddbmm(mode: "Mode", c: Array, a: Array, b: Array, *, beta: Any = 1, alpha: Any = 1) -> Array:
    check_tensors(c, a)
    require(alpha != 0 and not isinstance(alpha + beta, complex), Verdict.OPTION)
    product = _bmm(mode, a, b)
    product = product if alpha == 1 else product.mul_(alpha)
    try:
        addend = c.expand(product.shape)
    except RuntimeError:
        raise Left(Verdict.INVALID) from None
    # baddbmm takes a bool for a factor, and add_ does not.
    return product if beta == 0 else product.add_(addend, alpha=float(beta))


@serves(aten.linalg_vector_norm)
def _vector_norm(
    mode: "Mode",
    x: Array,
    order: Any = 2,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Array:
    """The kernel first sums the plain squares, as torch does, and so raises the same flags."""
    check_tensors(x)
    require(order == 2 and dim and dtype is None and not x.is_complex(), Verdict.OPTION)
    norm = within_range(lambda: linalg.vector_norm(x, axis=tuple(dim)), always)
    axes = {d % x.ndim for d in dim}
    return norm.resize_([1 if a in axes else n for a, n in enumerate(x.shape)]) if keepdim else norm


@serves(aten.linalg_cross)
def _cross(mode: "Mode", a: Array, b: Array, *, dim: int = -1) -> Array:
    check_tensors(a, b)
    require(a.ndim == b.ndim and dim in (-1, a.ndim - 1), Verdict.OPTION)
    product = within_range(lambda: linalg.cross(a, b), never)
    require(all_finite(product), Verdict.UNUSUAL)
    return product


def vecdot(x: Array, y: Array, dim: int) -> Array:
    """torch has no operator for it, but multiplies and then sums."""
    check_tensors(x, y)
    require(not x.is_complex(), Verdict.DTYPE)
    require(dim < 0 or x.ndim == y.ndim, Verdict.OPTION)
    return contract(VECDOT, dim, (x, y), None, never)
