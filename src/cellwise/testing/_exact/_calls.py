"""`exact` and `slopes`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import linalg
from ..._engine._report import failure, must_raise
from ..._model._dtypes import FLOATING
from ..._model._errors import OUT_OF_RANGE, STILL_GOING, CellIndexError, LinAlgError
from ..._model._options import integer
from ..._model._typing import OnError
from ..._symbolic._graph import Graph
from ...contraction import contract, einsum
from ...frameworks._numpy import ADAPTER as NUMPY
from .._arrays import to_numpy
from ._work import checked_batch

LEAST_DIGITS, MOST_DIGITS = 17, 1000


def exact(
    function: str | Callable[..., Any],
    /,
    *arrays: Any,
    digits: int = 40,
    on_error: OnError = None,
    **options: Any,
) -> Any:
    """Evaluate a function in mpmath, and round its results once.

    The inputs are taken exactly, and nothing that is computed from them is rounded before the end,
    not even by a cast to a narrower floating dtype. A constant is a double, and so is what follows
    from constants alone, such as ``math.exp(2)`` or the weights of a quantile.

    Parameters
    ----------
    function : str or callable
        The name of a function of `cellwise.linalg`, "einsum" or "contract"; any function that
        `cellwise.fuse` can trace; a fused function; or a native one that has a reference.
    *arrays, **options
        Its arguments. The arrays may be of any library and dtype, or lists or numbers.
    digits : int, default 40
        From 17 to 1000. Each number is computed at rising precisions, until two agree on so many
        of its digits or that it underflows. The more precise one is then rounded.
    on_error : {"raise", "nan"}, default "raise"
        What a failed cell does, as for `cellwise.linalg.inv`.

    Returns
    -------
    NumPy arrays, in the containers that the function returns
        float64 or complex128. Integers and bools keep their dtype.

    Raises
    ------
    TypeError
        If the function cannot be traced.
    ValueError
        If it would take more than 10⁸ arithmetic operations.
    ArithmeticError
        If no two precisions agree.

    Examples
    --------
    >>> cw.testing.exact(lambda x: (1 - np.cos(x)) / x**2, np.array([1e-10]))
    array([0.5])
    >>> cw.testing.exact("eigvalsh", [[1.0, 1e-20], [1e-20, 0.0]])
    array([-1.e-40,  1.e+00])
    """
    digits, raises = _checked(digits), must_raise("exact", on_error or "raise", False)
    if "out" in options:
        raise TypeError("exact: it takes no out=, since its results have a dtype of their own")
    require_mpmath()
    from ...fusion._unrounded import unrounded
    from ._precision import rounded

    call = unrounded(_found(function), arrays, options, None)
    graph, batch = call.graph, checked_batch(call, 1)
    masks = [] if graph.failed is None else [graph.failed]
    masks = masks if call.has_cells else _masks(graph, masks)
    found = rounded(call.name, graph, call.operands, batch, digits, call.has_cells, masks)
    result = call.packed(found[: len(graph.outputs)])
    failed = next((mask for mask in found[len(graph.outputs) :] if mask.any()), None)
    # These leave no NaN of their own, and without a signature nothing tells which cell to blank.
    is_unmarked = not call.has_cells and {OUT_OF_RANGE, STILL_GOING}.intersection(call.causes)
    if failed is None or not (raises or is_unmarked):
        return result
    kind = CellIndexError if OUT_OF_RANGE in call.causes else LinAlgError
    error = failure(call.name, " or ".join(call.causes), NUMPY, failed, result, kind)
    if is_unmarked:
        error.add_note("For NaN in just those cells, give the function a signature with cw.fuse.")
    raise error


def slopes(
    function: Callable[..., Any],
    arrays: Sequence[Any],
    directions: Sequence[Sequence[np.ndarray | None]],
    signature: str | None = None,
) -> list[tuple[list[np.ndarray], list[np.ndarray]]]:
    """For each direction d, the quotients (f(x + h·d) - f(x)) / h and (f(x) - f(x - h·d)) / h.

    Each is a list over the flattened results of ``function(*arrays)``, and h is 2⁻⁶⁶. A direction
    has an entry for each array, where None holds it fixed. Integer results give zeros, and failed
    cells NaN. Raises TypeError if the function cannot be traced.
    """
    arrays = [x[...] for x in arrays]  # Distinct objects, by which to find them again.
    require_mpmath()
    from ...fusion._unrounded import unrounded
    from ._slopes import quotients

    call = unrounded(_found(function), arrays, {}, signature)
    places, ways = {id(x): i for i, x in enumerate(call.given)}, []
    for direction in directions:
        if len(direction) != len(arrays):
            raise ValueError(f"a direction needs {len(arrays)} entries, not {len(direction)}")
        ways.append(way := [None] * len(call.operands))
        for x, d in zip(arrays, direction, strict=True):
            if d is not None and call.graph.inputs[places[id(x)]].dtype not in FLOATING:
                raise TypeError(f"an array of {x.dtype} has no direction; give None for it")
            if d is not None:
                way[places[id(x)]] = np.broadcast_to(to_numpy(d), x.shape)  # type: ignore[call-overload]
    batch = checked_batch(call, 1 + 2 * len(ways))
    return quotients(call.graph, call.operands, ways, batch)


def _checked(digits: Any) -> int:
    count = integer("exact", "digits", digits)
    if not LEAST_DIGITS <= count <= MOST_DIGITS:
        raise ValueError(
            f"exact: digits must be from {LEAST_DIGITS} to {MOST_DIGITS}, not {digits}"
        )
    return count


def require_mpmath() -> None:
    try:
        import mpmath  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "this part of cw.testing needs mpmath: install cellwise[testing]"
        ) from error


def _found(function: Any) -> Callable[..., Any]:
    if callable(function):
        return function  # type: ignore[no-any-return]
    if not isinstance(function, str):
        raise TypeError(
            f"exact: function must be a name or a function, not {type(function).__name__}"
        )
    known = {name: getattr(linalg, name) for name in dir(linalg) if name != "LinAlgError"}
    known |= {"contract": contract, "einsum": einsum}
    if function not in known:
        raise ValueError(f"exact: {function!r} is none of {', '.join(sorted(known))}")
    return known[function]  # type: ignore[no-any-return]


def _masks(graph: Graph, joined: Sequence[int]) -> list[int]:
    """The masks that the tracer has joined into these, each in the shape that it had."""
    masks, pending = list[int](), list(joined)
    while pending:
        node = graph.nodes[at := pending.pop()]
        if node.op == "logical_or" and not node.shape:
            pending += node.args[::-1]
        elif node.op == "reduce":
            flat = graph.nodes[node.args[0]]
            sizes = [math.prod(graph.nodes[arg].shape) for arg in flat.args]
            is_reshaped = flat.op == "move" and tuple(sizes) == flat.shape
            masks.append(flat.args[0] if is_reshaped else node.args[0])
        else:
            masks.append(at)
    return masks
