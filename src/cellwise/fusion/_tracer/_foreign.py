"""Calls of another library's functions on traced arrays.

A function is known by its identity and never by its name, which ``np.emath.sqrt`` has too.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import epilogues
from . import _calls, _creation, _indexing, _linalg  # noqa: F401 - They fill the tables.
from ._recorder import CellRecorder, current
from ._reductions import logsumexp, softmax
from ._table import FUNCTIONS, LINALG, STANDARD, Table, traced
from ._torch import TORCH, TORCH_LINALG
from ._traced import Traced, traced_in

_SPECIAL: Table = {
    name: FUNCTIONS[name] for name in ("cbrt", "erf", "erfc", "expit", "expm1", "log1p")
}
_SPECIAL.update(logsumexp=logsumexp, softmax=softmax, sigmoid=FUNCTIONS["sigmoid"])
_ACTIVATIONS = {name: getattr(epilogues, name) for name in ("relu", "silu", "softplus")}
# Those of NumPy's functions that differ from cellwise's in their results.
_AS_IN_NUMPY = {name: x for name, x in LINALG.items() if name not in ("lstsq", "polar")}

# A later module overrides an earlier one, which may have taken a function from it.
_MODULES: dict[str, Table] = {
    **{f"array_api_compat.{x}": FUNCTIONS | STANDARD for x in ("numpy", "cupy", "dask.array")},
    "array_api_compat.torch": FUNCTIONS | STANDARD,
    "array_api_strict": FUNCTIONS,
    **dict.fromkeys(("numpy", "cupy", "dask.array", "jax.numpy"), FUNCTIONS),
    **dict.fromkeys(("scipy.special", "cupyx.scipy.special", "jax.scipy.special"), _SPECIAL),
    "jax.nn": _ACTIVATIONS
    | {"sigmoid": FUNCTIONS["sigmoid"], "softmax": lambda x, axis=-1: softmax(x, axis)},
    **dict.fromkeys(("torch.special", "torch.nn.functional", "torch"), TORCH),
}
_IGNORED = ("casting", "layout", "memory_format", "subok")
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_REDUCTIONS |= {"logical_and": "all", "logical_or": "any"}


@functools.cache
def _by_identity(loaded: tuple[str, ...]) -> dict[int, tuple[Any, Callable[..., Any]]]:
    found = {}
    for name in loaded:
        module, table = sys.modules[name], _MODULES[name]
        pairs = [(module, table), (getattr(module, "linalg", None), _AS_IN_NUMPY)]
        if table is TORCH:
            pairs[1:] = [(getattr(module, "linalg", None), TORCH_LINALG)]
            pairs += [(getattr(module, "Tensor", None), TORCH)]
        for holder, functions in pairs:
            own = set(dir(holder)).intersection(functions) if holder is not None else ()
            found.update(
                {
                    id(x := getattr(holder, key)): (x, functions[key])
                    for key in own
                    if callable(getattr(holder, key))
                }
            )
    return found


def traced_form(function: Any) -> Callable[..., Any] | None:
    """What a trace does in place of a library's function, if it knows it."""
    loaded = tuple(filter(sys.modules.__contains__, _MODULES))
    return _by_identity(loaded).get(id(function), (None, None))[1]


def invoke(function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """Call a function of the tables, and see to the keywords that they all have."""
    for name in _IGNORED:
        named.pop(name, None)
    out = named.pop("out", None)
    if out is None:
        return function(*args, **named)
    (out,) = out if type(out) is tuple else (out,)
    if type(out) is not Traced:
        raise current().refuse(
            "it writes to an array that was made elsewhere, which all cells would share. Make it "
            "with xp.zeros or xp.zeros_like, where xp = array_namespace(x), or write a = a + b"
        )
    mask = named.pop("where", True) if function is not FUNCTIONS["sum"] else True
    result = function(*args, **named)
    out[...] = result if mask is True else out.recorder.where(mask, result, out)
    return out


def call(recorder: CellRecorder, function: Any, args: Sequence[Any], named: dict[str, Any]) -> Any:
    if (known := traced_form(function)) is not None:
        return invoke(known, *args, **named)
    if all(type(x) is Traced and recorder.known(x) is not None for x in traced_in((args, named))):
        return function(*_concrete(args), **_concrete(named))
    home = getattr(function, "__module__", None)
    name = f"{home}.{function.__name__}" if home else function.__name__
    raise recorder.refuse(
        f"it calls {name}, which cellwise cannot trace. Write that step with functions of the "
        "Array API standard, or take it out of the fused function"
    )


def _concrete(x: Any) -> Any:
    if isinstance(x, dict):
        return {name: _concrete(item) for name, item in x.items()}
    if type(x) in (list, tuple):
        return type(x)(map(_concrete, x))
    if type(x) is not Traced:
        return x
    host = x.recorder.host
    return x.concrete() if host.array_type is np.ndarray else host.xp.asarray(np.array(x))


def call_ufunc(
    recorder: CellRecorder, ufunc: Any, method: str, args: Sequence[Any], named: dict[str, Any]
) -> Any:
    if method == "__call__":
        return call(recorder, ufunc, args, named)
    known, name = traced_form(ufunc), _REDUCTIONS.get(ufunc.__name__)
    if known and method == "outer":
        a, b = map(traced, args)
        return invoke(known, a[(..., *[None] * b.ndim)], b, **named)
    if known and name and method == "reduce":
        return invoke(FUNCTIONS[name], *args, **({"axis": 0} if len(args) == 1 else {}) | named)
    return call(recorder, getattr(ufunc, method), args, named)
