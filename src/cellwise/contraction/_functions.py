"""``cw.einsum`` and ``cw.contract``."""

from collections.abc import Sequence
from typing import Any

from .._options import integer
from .._typing import Array
from ..frameworks._opaque import in_dynamo
from ..frameworks._subclasses import all_plain, on_plain
from ._call import call
from ._setup import Epilogue, Function, arguments
from ._subscripts import MAX_OPERANDS, Labels, from_sublists, parse


def numbered(letter: str, count: int) -> tuple[str, ...]:
    """Return labels for a group of axes."""
    return tuple(f"{letter}{i}" for i in range(count))


def _label_groups(options: tuple[int, int], ranks: tuple[int, ...]) -> Labels:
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
    m, n = (
        numbered(letter, rank - batch - contracted)
        for letter, rank in zip("MN", ranks, strict=True)
    )
    return Labels((g + m + k, g + n + k), g + m + n)


FUNCTIONS = {
    "einsum": Function("einsum", parse),
    "contract": Function("contract", _label_groups, ("a", "b")),
}


def _call(
    name: str,
    options: Any,
    operands: tuple[Any, ...],
    aux: tuple[Any, ...],
    epilogue: Epilogue | None,
    dtype: Any,
    out: Any,
) -> Any:
    if in_dynamo():
        from ._torch_dynamo import compiled_call

        return compiled_call(name, options, operands, aux, epilogue, dtype, out)
    function, given = FUNCTIONS[name], operands + aux
    if all_plain(given) and (out is None or all_plain(out if type(out) is tuple else (out,))):
        return call(function, options, operands, aux, epilogue, dtype, out)
    count = len(operands)
    return on_plain(
        name,
        [x.name for x in arguments(function, count, len(aux))],
        given,
        lambda xs, out: call(function, options, xs[:count], xs[count:], epilogue, dtype, out),
        out,
    )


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
    options = integer("contract", "batch", batch), integer("contract", "contracted", contracted)
    return _call("contract", options, (a, b), aux, epilogue, dtype, out)
