"""torch's factorisations on the kernels. Each gives what torch's own would, strides included."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from ..._model._typing import Array, Arrays, Shape
from ...frameworks import _torch_private as private
from ...frameworks._torch import ADAPTER
from .._cells import compute, mend
from .._verdicts import Left, Verdict, require
from ._torch_gains import check_cells

if TYPE_CHECKING:
    from ._torch_mode import Mode

aten = torch.ops.aten

_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)

OPERATORS: dict[Any, Callable[..., Any]] = {}


def serves(operator: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda function: OPERATORS.setdefault(operator.default, function)


def check_tensors(*tensors: Array) -> None:
    for x in tensors:
        require(x.is_cpu and x.layout is torch.strided and not x.is_nested, Verdict.NOT_PLAIN)
        require(x.dtype in _DTYPES and x.dtype is tensors[0].dtype, Verdict.DTYPE)


def _by_columns(shape: Shape, dtype: str, batch_rank: int) -> Array:
    """LAPACK's layout, which torch's results keep."""
    dense = ADAPTER.allocate(shape, dtype, _LIKE)[0]
    if len(shape) - batch_rank < 2:
        return dense
    return dense.as_strided_(shape, (*dense.stride()[:-2], 1, shape[-2]))


_LIKE = torch.empty(0, device="cpu")


def _kernel(name: str, *arrays: Array, options: Any = (), by_columns: bool = True) -> list[Array]:
    check_tensors(*(x for x in arrays if x.dtype is not torch.int32))
    return compute(name, arrays, options, _by_columns if by_columns else None)


def all_finite(*tensors: Array) -> bool:
    """A sum is much quicker than ``isfinite``. If it overflows, `mend` finds nothing to do."""
    return all(math.isfinite(abs(x.sum().item())) for x in tensors)


def _settled(
    results: Arrays, host: Callable[..., Any], *inputs: Array, ranks: Sequence[int] = (2, 2)
) -> Any:
    """The results, with torch's own for the unusual cells. If torch raises, its message must count
    cells in the whole batch, so the call is left."""
    if not all_finite(*(x for x in results if x.dtype in _DTYPES and x.numel())):
        pairs = [*zip(inputs, ranks, strict=False)]
        batch = torch.broadcast_shapes(*(x.shape[: x.ndim - rank] for x, rank in pairs))
        require(inputs[0].shape[:-2] == batch, Verdict.UNUSUAL)
        try:
            mend(torch, results, batch, pairs, host)
        except RuntimeError:
            raise Left(Verdict.UNUSUAL) from None
    return tuple(results) if len(results) > 1 else results[0]


def _no_errors(a: Array) -> Array:
    """LAPACK's ``info`` for each cell."""
    return a.new_zeros(a.shape[:-2], dtype=torch.int32)


def _lu(a: Array) -> list[Array]:
    factors, pivots = _kernel("lu_factor", a)
    require(all_finite(factors) and factors.diagonal(0, -2, -1).all(), Verdict.UNUSUAL)
    return [factors, pivots.add_(1).int()]


@functools.cache
def _factors_transpose(operator: Any, is_contiguous: bool, is_complex: bool) -> bool:
    """To save a copy, some operators factor the transpose, and their gradients expect that."""
    dtype = torch.complex128 if is_complex else torch.float64
    a = torch.tensor([[[1, 2], [0, 1]]] * 2, dtype=dtype, device="cpu")
    a = a if is_contiguous else a.mT.contiguous().mT
    results = operator(a, a) if operator is private.linalg_solve_ex else operator(a)
    factors = next(x for x in reversed(results) if x.shape == a.shape)
    return bool(factors[0, 0, 0] == 2)


def _factors(mode: "Mode", operator: Any, a: Array) -> list[Array]:
    """The LU and the pivots that some operators return, and that only a gradient reads."""
    if not mode.keeps_factors:
        return [a.new_empty(0), a.new_empty(0, dtype=torch.int32)]
    return _lu(a.mT if _factors_transpose(operator, a.is_contiguous(), a.is_complex()) else a)


def _finite(mode: "Mode", results: list[Array]) -> list[Array]:
    """torch might factor a few cells in another way than the whole batch, so none is mended."""
    require(not mode.keeps_factors or all_finite(*results), Verdict.UNUSUAL)
    return results


@serves(aten.linalg_inv_ex)
def _inv(mode: "Mode", a: Array, **options: Any) -> Any:
    host = functools.partial(aten.linalg_inv_ex, **options)
    return _settled([*_kernel("inv", a), _no_errors(a)], host, a)


@serves(aten.linalg_cholesky_ex)
def _cholesky(mode: "Mode", a: Array, **options: Any) -> Any:
    factor = _kernel("cholesky", a, options=(options.get("upper", False),))
    return _settled(
        [*factor, _no_errors(a)], functools.partial(aten.linalg_cholesky_ex, **options), a
    )


@serves(private.linalg_solve_ex)
def _solve(mode: "Mode", a: Array, b: Array, *, left: bool = True, **options: Any) -> Any:
    require(left, Verdict.OPTION)
    on_vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    check_tensors(a, b)
    # It stores a batch of vectors by columns too, as if that were a matrix.
    name = "solve_1d" if on_vectors else "solve"
    solution = compute(name, (a, b), (), lambda shape, dtype, _: _by_columns(shape, dtype, 0))
    results = [*_finite(mode, solution), *_factors(mode, private.linalg_solve_ex, a), _no_errors(a)]

    def host(a: Array, b: Array) -> Any:
        return private.linalg_solve_ex(a, b, **options)

    return _settled(results, host, a, b, ranks=(2, 1 if on_vectors else 2))


@serves(private.linalg_det)
def _det(mode: "Mode", a: Array) -> Any:
    factors, pivots = _factors(mode, private.linalg_det, a)
    if not mode.keeps_factors:
        return _settled([*_kernel("det", a), factors, pivots], private.linalg_det, a)
    # The gradient is det times an inverse. Near a singular cell it is right only if the tiny pivot
    # that it divides by is the very one in det.
    swaps = (pivots != torch.arange(1, a.shape[-1] + 1, device="cpu")).sum(-1)
    det = factors.diagonal(0, -2, -1).prod(-1).mul_(1 - 2 * (swaps & 1))
    return *_finite(mode, [det]), factors, pivots


@serves(private.linalg_slogdet)
def _slogdet(mode: "Mode", a: Array) -> Any:
    host = private.linalg_slogdet
    return _settled([*_finite(mode, _kernel("slogdet", a)), *_factors(mode, host, a)], host, a)


@serves(aten.linalg_lu_factor_ex)
def _lu_factor(mode: "Mode", a: Array, *, pivot: bool = True, check_errors: bool = False) -> Any:
    require(pivot, Verdict.OPTION)
    return *_lu(a), _no_errors(a)


@serves(aten.linalg_lu_solve)
def _lu_solve(
    mode: "Mode",
    factors: Array,
    pivots: Array,
    b: Array,
    *,
    left: bool = True,
    adjoint: bool = False,
) -> Any:
    require(left and not adjoint, Verdict.OPTION)
    fits = pivots.dtype is torch.int32 and pivots.shape == factors.shape[:-1] and b.ndim >= 2
    require(fits, Verdict.INVALID)
    (solution,) = _kernel("lu_solve", factors, b, pivots - 1)
    require(all_finite(solution), Verdict.UNUSUAL)
    return solution


@serves(aten.linalg_solve_triangular)
def _solve_triangular(
    mode: "Mode", a: Array, b: Array, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    require(left and not unitriangular and not a.is_conj(), Verdict.OPTION)
    require(b.ndim >= 2, Verdict.INVALID)
    check_cells("solve_triangular", a)  # The gradients of other operations come here too.
    host = functools.partial(aten.linalg_solve_triangular, upper=upper)
    return _settled(_kernel("solve_triangular", a, b, options=(upper,)), host, a, b)


@serves(aten.cholesky_solve)
def _cholesky_solve(mode: "Mode", b: Array, factor: Array, upper: bool = False) -> Any:
    require(b.ndim >= 2, Verdict.INVALID)
    (solution,) = _kernel("cho_solve", factor, b, options=(upper,))
    require(all_finite(solution), Verdict.UNUSUAL)
    return solution


@serves(private.linalg_eigh)
def _eigh(mode: "Mode", a: Array, triangle: str = "L", vectors: bool = True) -> Any:
    require(triangle in ("L", "U", "l", "u") and a.ndim >= 2, Verdict.INVALID)
    lower = a if triangle in "Ll" else a.mH
    results = _kernel("eigh", lower) if vectors else [*_kernel("eigvalsh", lower), a.new_empty(0)]
    return _settled(results, lambda x: private.linalg_eigh(x, triangle, vectors), a)


@serves(private.linalg_svd)
def _svd(
    mode: "Mode", a: Array, full: bool = False, vectors: bool = True, *, driver: Any = None
) -> Any:
    require(driver is None, Verdict.OPTION)
    if vectors:
        results = _kernel("svd_full" if full else "svd", a)
    else:
        results = [a.new_empty(0), *_kernel("svdvals", a), a.new_empty(0)]
    return _settled(results, lambda x: private.linalg_svd(x, full, vectors), a)


@serves(aten.linalg_qr)
def _qr(mode: "Mode", a: Array, form: str = "reduced") -> Any:
    require(form in ("reduced", "complete", "r"), Verdict.INVALID)
    q, r = _kernel("qr_complete" if form == "complete" else "qr", a)
    return _settled([a.new_empty(0) if form == "r" else q, r], lambda x: aten.linalg_qr(x, form), a)


@serves(aten.linalg_eig)
def _eig(mode: "Mode", a: Array) -> Any:
    return _settled(_kernel("eig", a), aten.linalg_eig, a)


@serves(private.linalg_eigvals)
def _eigvals(mode: "Mode", a: Array) -> Any:
    return _settled(_kernel("eigvals", a), private.linalg_eigvals, a)


@serves(aten.linalg_matrix_exp)
def _matrix_exp(mode: "Mode", a: Array) -> Any:
    return _settled(_kernel("expm", a, by_columns=False), aten.linalg_matrix_exp, a)


@serves(aten.linalg_lstsq)
def _lstsq(mode: "Mode", a: Array, b: Array, rcond: Any = None, *, driver: Any = None) -> Any:
    """Only for cells of clearly full rank, since torch estimates the rank in another way."""
    require(driver in (None, "gelsy"), Verdict.OPTION)
    on_vectors = b.shape == a.shape[:-1]
    require(on_vectors or (a.ndim == b.ndim and a.shape[:-1] == b.shape[:-1]), Verdict.OPTION)
    (values,), (m, n) = _kernel("svdvals", a), a.shape[-2:]
    cutoff = max(rcond or 0, torch.finfo(a.dtype).eps * max(m, n))
    require((values[..., -1] > 10 * cutoff * values[..., 0]).all(), Verdict.UNUSUAL)
    check_tensors(a, b)
    (x,) = compute("lstsq", [a, b[..., None] if on_vectors else b, values.new_zeros(())])
    require(all_finite(x), Verdict.UNUSUAL)
    # LAPACK solves in a copy of b, which is long enough for either.
    solution = x.new_empty((*x.shape[:-2], x.shape[-1], max(m, n))).mT[..., :n, :].copy_(x)
    rank = a.new_full(a.shape[:-2], min(m, n), dtype=torch.int64)
    return (
        solution[..., 0] if on_vectors else solution,
        values.new_empty(0),
        rank,
        values.new_empty(0),
    )


# Each is given a function that runs an operator, and its own operator's arguments.
VALUES_ONLY: dict[Any, Callable[..., Any]] = {
    private.linalg_svd.default: lambda run, a, *_, **options: run(
        private.linalg_svd.default, a, False, False, **options
    ),
    private.linalg_eigh.default: lambda run, a, triangle="L", *_: run(
        private.linalg_eigh.default, a, triangle, False
    ),
    aten.linalg_eig.default: lambda run, a: (
        run(private.linalg_eigvals.default, a),
        a.new_empty(0),
    ),
}
