"""The hooks on torch.

A function that is given a batch still runs, with its checks and its autograd nodes, but in a mode
that replaces the operators at the bottom. To override those for good, through ``torch.library``,
would double the cost of every call on a single matrix.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import torch

from ..._model._typing import Array, Arrays
from ..._runtime._extension import core
from ...contraction._subscripts import extents, parse
from ...frameworks import _torch_private as private
from ...frameworks._torch import is_recording
from .. import _gains
from .._cells import REFUSALS
from .._hooks import Handler, Hooks
from .._verdicts import Left, Verdict, require
from ._torch_gains import check_cells, check_norm, check_product
from ._torch_mode import Mode, accelerate_backward
from ._torch_operators import check_tensors
from ._torch_products import vecdot

_PLAIN = (torch.Tensor, torch.nn.Parameter)
# A call on fewer cells than these never gains. The checks have finer rules.
_LEAST_CELLS, _LEAST_PRODUCTS, _LEAST_ROWS = 64, 512, 1024

# The mode costs time at every operator, so a check first tells whether it will find work. It is
# given the call's tensors, and all its arguments by position and by name.
Check = Callable[[Arrays, Sequence[Any], dict[str, Any]], None]


def _is_plain(x: Array) -> bool:
    return type(x) in _PLAIN and x.is_cpu and not any(getattr(x, "names", ()))


def _tensors_of(args: Sequence[Any], kwargs: dict[str, Any]) -> Arrays:
    """The tensors of a call. The call is left if anything but autograd looks on."""
    given = (*args, *kwargs.values())
    flat = [x for item in given for x in (item if isinstance(item, tuple | list) else [item])]
    tensors = [x for x in flat if isinstance(x, torch.Tensor)]
    require(kwargs.get("out") is None, Verdict.OPTION)
    require(all(map(_is_plain, tensors)), Verdict.NOT_PLAIN)
    check_tensors(tensors[0])
    require(not (is_recording() or private.may_be_in_transform()), Verdict.WATCHED)
    require(not any(map(private.may_have_tangent, tensors)), Verdict.WATCHED)
    require(not torch.is_autocast_enabled("cpu"), Verdict.FORCED)
    # A checkpoint computes its part twice, and must get the same signs of vectors both times.
    require(private.saved_tensors_hooks(True) is None, Verdict.WATCHED)
    return tensors


def _handle(check: Check, values_only: bool, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    tensors = _tensors_of(args, kwargs)
    check(tensors, args, kwargs)
    differentiated = _is_differentiated(tensors)
    mode = Mode(differentiated, values_only and not differentiated)
    result = mode.call(function, *args, **kwargs)
    core.set_verdict(mode.verdict)
    if differentiated and mode.verdict is Verdict.TAKEN:
        accelerate_backward(result, tensors)
    return result


def _is_differentiated(tensors: Arrays) -> bool:
    return torch.is_grad_enabled() and any(x.requires_grad for x in tensors)


def _cells_of(operation: str) -> Check:
    return lambda tensors, *_: check_cells(operation, tensors[0], _is_differentiated(tensors))


def _factors_last(tensors: Arrays, *_: Any) -> None:
    check_cells("lu_solve", tensors[-1])


def _products(tensors: Arrays, *_: Any) -> None:
    a, b = [tensors[0], *tensors][-2:]
    require(a.ndim >= 2 and b.ndim > 2, Verdict.NO_GAIN)  # Or torch makes one large product of it.
    (m, k), n = a.shape[-2:], b.shape[-1]
    # A row or a long vector is quick in torch's own loop.
    require((m > 1 and (n > 1 or m * k <= 64)) or _gains.takes_all(), Verdict.NO_GAIN)
    cells = math.prod(map(max, zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1)))
    check_product(cells, m * k * n, a.is_complex(), _is_differentiated(tensors))


def _sums(tensors: Arrays, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    require(len(tensors) > 1 and args and type(args[0]) is str, Verdict.NO_KERNEL)
    try:
        labels = parse(args[0], tuple(x.ndim for x in tensors))
        sizes = extents(labels, [x.shape for x in tensors])
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    require(len(sizes) > len(labels.output), Verdict.NO_KERNEL)
    cells = _gains.shared_cells(labels, sizes)
    terms = math.prod(sizes.values()) // max(cells, 1)
    # With a vector as a factor, its own loop is as quick.
    reuses = terms * cells >= 2 * max(x.numel() for x in tensors)
    require(reuses or _gains.takes_all(), Verdict.NO_GAIN)
    # einsum's own views double the cost of the mode, so it needs twice the cells of a product.
    # For a chain, `pair` estimates the terms in a product of two of its factors.
    pair = terms if len(tensors) == 2 else round(terms ** (3 / (len(tensors) + 1)))
    check_product(cells // 2 + 1, pair, tensors[0].is_complex(), _is_differentiated(tensors))


def _vectors(tensors: Arrays, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    x, dim = max(tensors, key=torch.numel), args[2] if len(args) > 2 else kwargs.get("dim", -1)
    require(type(dim) is int and -x.ndim <= dim < x.ndim, Verdict.INVALID)
    check_norm(x, [dim])


def _old_cross(tensors: Arrays, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    require(len(args) > 2 or "dim" in kwargs, Verdict.OPTION)  # Without it torch warns.
    _vectors(tensors, args, kwargs)


def _vecdot(*args: Any, **kwargs: Any) -> Any:
    tensors = _tensors_of(args, kwargs)
    require(len(tensors) == len(args) == 2 and kwargs.keys() <= {"dim"}, Verdict.OPTION)
    require(not _is_differentiated(tensors), Verdict.WATCHED)
    _vectors(tensors, args, kwargs)
    return vecdot(tensors[0], tensors[1], kwargs.get("dim", -1))


def _norms(euclidean: tuple[Any, ...], spectral: tuple[Any, ...], axes: Any) -> Check:
    """The orders that are roots of sums, those that need singular values, and the default axes."""

    def check(tensors: Arrays, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        x, given = tensors[0], dict(zip(("x", "ord", "dim"), args, strict=False)) | kwargs
        order, dim = given.get("ord"), given.get("dim", given.get("axis", axes))
        dims = dim if isinstance(dim, tuple | list) else [dim]
        require(all(type(d) is int and -x.ndim <= d < x.ndim for d in dims), Verdict.NO_KERNEL)
        require(isinstance(order, int | float | str | None), Verdict.NO_KERNEL)
        if len(dims) == 2 and order in spectral:
            require(len({d % x.ndim for d in dims}) == 2, Verdict.INVALID)
            check_cells("svdvals", x.movedim(tuple(dims), (-2, -1)))
        else:
            require(order in euclidean and not x.is_complex(), Verdict.NO_KERNEL)
            check_norm(x, dims)

    return check


if private.MISSING:
    raise AttributeError(f"it lacks {', '.join(private.MISSING)}")
HOOKS = Hooks(torch, tensor_types=_PLAIN, is_watched=private.has_function_modes)


def _add(
    paths: str,
    check: Check,
    least: float,
    ranks: Sequence[int] = (2,),
    name: str = "",
    values_only: bool = False,
) -> None:
    """Unless there is a `name`, the first path names them all in a report."""

    def handler(function: Any) -> Handler:
        return partial(_handle, check, values_only, function)

    for path in paths.split():
        HOOKS.add(path, handler, ranks, least, name or paths.split()[0])


def _add_cells(paths: str, operation: str, **options: Any) -> None:
    _add(paths, _cells_of(operation), _LEAST_CELLS, **options)


def _with_method(name: str) -> str:
    return f"{name} Tensor.{name}"


_add_cells(f"linalg.inv linalg.inv_ex {_with_method('inverse')}", "inv")
_add_cells("linalg.solve linalg.solve_ex", "solve")
_add_cells("linalg.solve_triangular", "solve_triangular")
_add_cells(f"linalg.det {_with_method('det')}", "det")
_add_cells(f"linalg.slogdet {_with_method('slogdet')} {_with_method('logdet')}", "slogdet")
_add_cells("linalg.cholesky linalg.cholesky_ex", "cholesky")
_add_cells("linalg.lu_factor linalg.lu_factor_ex", "lu_factor")
_add_cells("linalg.lu_solve", "lu_solve", ranks=(2, 1, 2))
_add(_with_method("cholesky_solve"), _factors_last, _LEAST_CELLS)
_add_cells("linalg.qr", "qr")
_add_cells("linalg.lstsq", "lstsq")
_add_cells("linalg.eigh", "eigh")
_add_cells("linalg.eig", "eig")
_add_cells(f"linalg.svd {_with_method('svd')}", "svd")
_add_cells(f"linalg.pinv {_with_method('pinverse')}", "pinv")
_add_cells(f"linalg.matrix_exp {_with_method('matrix_exp')}", "expm")
_add_cells("linalg.eigvalsh", "eigvalsh", values_only=True)
_add_cells("linalg.eigvals", "eigvals", values_only=True)
for _name in ("svdvals", "matrix_rank", "cond"):
    _add_cells(f"linalg.{_name}", "svdvals", values_only=True)

_add(f"{_with_method('matmul')} Tensor.__matmul__ linalg.matmul", _products, _LEAST_PRODUCTS)
_add(_with_method("bmm"), _products, _LEAST_PRODUCTS)
_add(_with_method("baddbmm"), _products, _LEAST_PRODUCTS)
_add(f"linalg.matrix_power {_with_method('matrix_power')}", _products, _LEAST_PRODUCTS)
_add("_C._VariableFunctions.einsum", _sums, _LEAST_PRODUCTS, (), name="einsum")

_add("linalg.cross", _vectors, _LEAST_ROWS, ())
_add(_with_method("cross"), _old_cross, _LEAST_ROWS, (), name="linalg.cross")
HOOKS.add("linalg.vecdot", lambda _: _vecdot, (), _LEAST_ROWS)

_SPECTRAL = (2, -2, "nuc")
_add("linalg.vector_norm", _norms((None, 2), (), None), _LEAST_ROWS, ())
_add("linalg.norm", _norms((None, 2, "fro"), _SPECTRAL, None), _LEAST_ROWS, (), values_only=True)
_add(
    "linalg.matrix_norm",
    _norms((None, "fro"), _SPECTRAL, (-2, -1)),
    _LEAST_ROWS,
    (),
    values_only=True,
)
