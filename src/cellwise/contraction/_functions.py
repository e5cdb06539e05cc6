"""``cw.einsum`` and ``cw.contract``."""

import functools
from collections.abc import Sequence
from typing import Any

from .._engine._call import call
from .._model._options import dtype_name, integer
from .._model._typing import Array
from .._symbolic import Untraceable
from ..frameworks._opaque import in_dynamo, in_graphs
from ..frameworks._subclasses import PLAIN, all_plain, on_plain
from ._call import Epilogue, Unfinished, bind_scalars, with_epilogue
from ._problem import Function
from ._subscripts import MAX_OPERANDS, Subscripts, from_sublists, parse


def numbered(letter: str, count: int) -> tuple[str, ...]:
    """Return labels for a group of axes."""
    return tuple(f"{letter}{i}" for i in range(count))


def _label_groups(options: tuple[int, int], ranks: tuple[int, ...]) -> Subscripts:
    batch, contracted = options
    if min(options) < 0:
        raise ValueError(f"batch and contracted count axes, and cannot be {batch} and {contracted}")
    for name, rank in zip("ab", ranks, strict=True):
        if rank < batch + contracted:
            raise ValueError(
                f"{name} has {rank} axes, but batch={batch} and contracted={contracted} need at "
                f"least {batch + contracted}"
            )
    g, k = numbered("G", batch), numbered("K", contracted)
    m, n = numbered("M", ranks[0] - sum(options)), numbered("N", ranks[1] - sum(options))
    return Subscripts((g + m + k, g + n + k), g + m + n)


FUNCTIONS = {
    "einsum": Function("einsum", parse, exact=False),
    "contract": Function("contract", _label_groups, ("a", "b")),
}


def _call(
    name: str, options: Any, operands: Any, aux: Any, epilogue: Any, dtype: Any, out: Any
) -> Any:
    if in_dynamo():
        return _in_graph(name, options, operands, aux, epilogue, dtype, out)
    if epilogue is dtype is out is None and not aux and all_plain(operands):  # The usual call.
        return call(FUNCTIONS[name], operands, (options, None))
    if all_plain(operands + aux) and all_plain(out if type(out) is tuple else (out,)):
        return _call_on_plain(name, options, operands, aux, epilogue, dtype, out)
    names = with_epilogue(FUNCTIONS[name], len(operands), len(aux)).names
    run = functools.partial(_call_on_all, name, options, len(operands), epilogue, dtype)
    return on_plain(name, names, operands + aux, run, out)


def _call_on_all(
    name: str, options: Any, count: int, epilogue: Any, dtype: Any, arrays: Any, out: Any
) -> Any:
    return _call_on_plain(name, options, arrays[:count], arrays[count:], epilogue, dtype, out)


@in_graphs
def _call_on_plain(
    name: str, options: Any, operands: Any, aux: Any, epilogue: Any, dtype: Any, out: Any
) -> Any:
    if aux or epilogue is not None:
        arrays, bound = bind_scalars(name, aux, epilogue)
        unfinished = Unfinished(FUNCTIONS[name], options, operands, arrays, dtype)
        return unfinished.finish(bound, out, (epilogue, aux))
    requested = None if dtype is None else dtype_name(name, dtype)
    try:
        return call(FUNCTIONS[name], operands, (options, requested), None, out)
    except Untraceable:  # Native code lacks this conversion of the sum, so the library makes it.
        return Unfinished(FUNCTIONS[name], options, operands, (), dtype).finish(lambda c: c, out)


def _in_graph(
    name: str, options: Any, operands: Any, aux: Any, epilogue: Any, dtype: Any, out: Any
) -> Any:
    """Under ``torch.compile`` the sum is one node, and the compiler itself traces the epilogue."""
    from ..frameworks._torch_dynamo import in_subclass, is_tensor, node

    if epilogue is None:
        result = node(f"{__name__}._call_on_plain", name, options, operands, aux, None, dtype, out)
        return in_subclass(result, operands) if out is None else result
    given = name, options, operands, tuple(x for x in aux if is_tensor(x)), dtype
    arrays = iter(node(f"{__name__}._before_epilogue", *given))
    value = epilogue(next(arrays), *[next(arrays) if is_tensor(x) else x for x in aux])

    def finish(x: Array, target: Array) -> Array:
        x = node(f"{__name__}._after_epilogue", x, *given)
        return in_subclass(x, (*operands, *aux)) if target is None else target.copy_(x)

    if isinstance(value, tuple):
        return tuple(finish(x, None if out is None else out[i]) for i, x in enumerate(value))
    return finish(value, out)


@in_graphs
def _before_epilogue(name: str, *arguments: Any) -> tuple[Array, ...]:
    return Unfinished(FUNCTIONS[name], *arguments).arguments()


@in_graphs
def _after_epilogue(x: Array, name: str, *arguments: Any) -> Array:
    return Unfinished(FUNCTIONS[name], *arguments).as_result(x)


def einsum(
    subscripts: str,
    *operands: Array,
    epilogue: Epilogue | None = None,
    aux: Sequence[Array] = (),
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Evaluate an Einstein summation, in a cheap order, and apply an epilogue to the sum.

    Parameters
    ----------
    subscripts : str
        As for ``numpy.einsum``, whose form with lists of integers works too.
    *operands : array
        Up to 64, of one library and device, with any strides.
    epilogue, dtype, out
        As for `contract`.
    aux : sequence of arrays
        Further arguments for the epilogue. They broadcast to the result's shape.

    Returns
    -------
    array, or a tuple of arrays if the epilogue returns one
        Never a view of an operand.

    Examples
    --------
    >>> a = np.arange(4.0).reshape(2, 2)
    >>> cw.einsum("ij,jk,lk->il", a, np.eye(2), a)
    array([[ 1.,  3.],
           [ 3., 13.]])
    >>> cw.einsum("ij->i", a, epilogue=lambda c, bias: c + bias, aux=[np.array([10.0, 20.0])])
    array([11., 25.])
    """
    if not isinstance(subscripts, str):
        subscripts, operands = from_sublists((subscripts, *operands))
    if not 0 < len(operands) <= MAX_OPERANDS:
        raise ValueError(f"einsum: it takes 1 to {MAX_OPERANDS} operands, but got {len(operands)}")
    # Dynamo traces this, and before torch 2.10 it cannot make a union of types.
    aux = tuple(aux) if isinstance(aux, (tuple, list)) else (aux,)
    return _call("einsum", subscripts, operands, aux, epilogue, dtype, out)


def contract(
    a: Array,
    b: Array,
    *aux: Array,
    batch: int = 0,
    contracted: int = 1,
    epilogue: Epilogue | None = None,
    dtype: Any = None,
    out: Any = None,
) -> Any:
    """Compute ``E[G…, M…, N…] = epilogue(Σ_K a[G…, M…, K…] · b[G…, N…, K…], *aux)``.

    Parameters
    ----------
    a : array, shape (*G, *M, *K)
    b : array, shape (*G, *N, *K)
        The axes G broadcast. Any group may have no axes.
    *aux : array or Python scalar
        Further arguments for the epilogue. They broadcast to the result's shape.
    batch, contracted : int
        How many axes G and K have.
    epilogue : callable, optional
        A function of the sum and `aux` that returns an array or a tuple of arrays. One that is made
        of operators, scalars and elementwise functions is fused into the product. Any other is
        called on the whole sum. It may be called more than once, so it should have no side effects.
    dtype : dtype, optional
        Of the result. 16-bit floats are summed in float32 and integers in 64 bits; the epilogue
        sees those, and by default its result is narrowed to the inputs' dtype again.
    out : array or tuple of arrays, optional
        Where to put the result. It may have any strides, and may overlap an input.

    Returns
    -------
    array of shape (*G, *M, *N), or a tuple of them if the epilogue returns one

    Examples
    --------
    >>> x, weights, bias = np.ones((2, 3)), np.array([[1.0, 1, 1], [-1, -1, -1]]), np.ones(2)
    >>> cw.contract(x, weights, bias, epilogue=lambda c, bias: cw.epilogues.relu(c + bias))
    array([[4., 0.],
           [4., 0.]])
    """
    usual = epilogue is dtype is out is None and not aux and type(batch) is type(contracted) is int
    if usual and not in_dynamo() and type(a) is type(b) in PLAIN:  # Quicker than `_call` can be.
        return call(FUNCTIONS["contract"], (a, b), ((batch, contracted), None))
    options = integer("contract", "batch", batch), integer("contract", "contracted", contracted)
    return _call("contract", options, (a, b), aux, epilogue, dtype, out)
