"""Calls of another library's functions on traced arrays.

A function is known by its identity and never by its name, which ``np.emath.sqrt`` has too.
"""

import functools
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._evaluation import REDUCTIONS
from . import _calls, _layers, _torch_composed, _torch_moves  # noqa: F401 - They fill the tables.
from ._indexing import put
from ._numpy_extensions import running_extreme
from ._operators import is_number
from ._special import JAX_LAX, JAX_NN, SCIPY, SPECIAL
from ._state import active, refuse
from ._table import FUNCTIONS, LINALG, STANDARD, Table, dtype_named, traced
from ._torch import TENSOR_METHODS, TORCH
from ._torch_extensions import TORCH_FUNCTIONAL, TORCH_LINALG
from ._traced import Traced, traced_in


def _in_double(name: str) -> Callable[..., Any]:
    return lambda shape, dtype=None, *args, **named: FUNCTIONS[name](
        shape, dtype_named(float) if dtype is None else dtype, *args, **named
    )


# NumPy's defaults hold for its own functions, whichever library the arguments are from.
_OF_NUMPY: Table = {name: _in_double(name) for name in ("empty", "ones", "zeros")}
_OF_NUMPY["full"] = lambda shape, fill_value, *args, **named: FUNCTIONS["full"](
    shape, np.array(fill_value) if type(fill_value) is float else fill_value, *args, **named
)
# NumPy's own functions of the two names left out give other results than cellwise's.
_AS_IN_NUMPY = {name: x for name, x in LINALG.items() if name not in ("lstsq", "polar")}

_IN_TORCH_SPECIAL = "erf erfc exp2 expit expm1 log1p log_softmax logit logsumexp sinc softmax xlogy"

_WRAPPED_BY_COMPAT = ("numpy", "cupy", "dask.array", "torch")
# A later module overrides an earlier one, which may have taken a function from it.
_MODULES: dict[str, Mapping[str, Callable[..., Any] | None]] = {
    **{f"array_api_compat.{x}": FUNCTIONS | STANDARD for x in _WRAPPED_BY_COMPAT},
    **dict.fromkeys(("array_api_strict", "cupy", "dask.array", "jax.numpy"), FUNCTIONS),
    "numpy": FUNCTIONS | _OF_NUMPY,
    **dict.fromkeys(("scipy.special", "cupyx.scipy.special"), SCIPY),
    "jax.scipy.special": SPECIAL,
    "jax.lax": JAX_LAX,
    "jax.nn": JAX_NN,
    "torch.nn.functional": TORCH_FUNCTIONAL,
    "torch.special": {name: TORCH[name] for name in _IN_TORCH_SPECIAL.split()},
    # array-api-compat passes on functions such as torch.median, which are not NumPy's of that name.
    "torch": dict.fromkeys(FUNCTIONS) | TORCH,
}
_MEMBERS = {"torch": {"linalg": TORCH_LINALG, "Tensor": TORCH | TENSOR_METHODS}}
_IGNORED = ("casting", "layout", "memory_format", "subok", "precision", "non_blocking")
_UNSET = ("requires_grad", "pin_memory", "inplace", "like")
_WRONG_CALL = re.compile(r"\(\) (got|takes|missing) (.*)")
_WITH_OWN_MASK = {FUNCTIONS[name] for name in ("sum", "prod", "max", "min", "mean", "copyto")}
_WRITING = {FUNCTIONS[name] for name in ("fill_diagonal", "put_along_axis")}
_RUNNING = {"add": "cumsum", "multiply": "cumprod"}
_UFUNCS = [name for name, x in vars(np).items() if isinstance(x, np.ufunc)]
_ELEMENTWISE = {table.get(name) for table in (FUNCTIONS, STANDARD) for name in _UFUNCS}
_ADVICE = {
    **dict.fromkeys(
        ("nonzero", "argwhere", "flatnonzero", "unique", "extract", "compress"),
        "Its result has another shape for each cell; choose with xp.where(mask, a, b)",
    ),
    **dict.fromkeys(
        ("allclose", "array_equal"),
        "It gives one answer for the whole batch; use xp.all(close, axis=-1), or check outside",
    ),
}


@functools.cache
def _by_identity(loaded: tuple[str, ...]) -> dict[int, tuple[Any, Callable[..., Any] | None]]:
    found = {}
    for name in loaded:
        module, table = sys.modules[name], _MODULES[name]
        inner = _MEMBERS.get(name, {"linalg": _AS_IN_NUMPY} if "matmul" in table else {})
        pairs = [(module, table), *((getattr(module, x, None), inner[x]) for x in inner)]
        for holder, functions in pairs:
            own = set(dir(holder)).intersection(functions) if holder is not None else ()
            members = ((getattr(holder, key), functions[key]) for key in own)
            found.update({id(x): (x, form) for x, form in members if callable(x)})
    return found


def traced_form(function: Any) -> Callable[..., Any] | None:
    """What a trace does in place of a library's function, if it knows it."""
    loaded = tuple(filter(sys.modules.__contains__, _MODULES))
    return _by_identity(loaded).get(id(function), (None, None))[1]


def invoke(function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """Call a function of the tables, and see to the keywords that they all have."""
    if function in _WRITING and named.pop("inplace", True) is False:  # JAX returns a changed copy.
        _result_of(function, (changed := traced(args[0]).aliased(), *args[1:]), named)
        return changed
    casts_freely = named.get("casting") == "unsafe"
    for name in (*_IGNORED, *(x for x in _UNSET if named.get(x) is None or named[x] is False)):
        named.pop(name, None)
    if named.pop("inplace", False):
        named["out"] = args[0]
    if (out := named.pop("out", None)) is None:
        return _result_of(function, args, named)
    (out,) = out if type(out) is tuple else (out,)
    if type(out) is not Traced:
        raise refuse(
            "it writes to an array that was made elsewhere, which all cells would share. Make it "
            "with xp.zeros or xp.zeros_like, where xp = array_namespace(x), or write a = a + b"
        )
    mask = True if function in _WITH_OWN_MASK else named.pop("where", True)
    if mask is not True and function not in _ELEMENTWISE:
        raise refuse("it gives a mask to a function that takes none in a trace. Use xp.where")
    result = _result_of(function, args, named)
    if not casts_freely and (function in _ELEMENTWISE or out.recorder.host.has_tensor_methods):
        out.check_holds(traced(result))
    out[...] = result if mask is True else out.recorder.where(mask, result, out)
    return out


def _result_of(function: Callable[..., Any], args: Sequence[Any], named: dict[str, Any]) -> Any:
    try:
        result = function(*args, **named)
    except TypeError as error:
        if (found := _WRONG_CALL.search(str(error))) is None:
            raise
        raise refuse(
            f"it calls a function in a way that cellwise cannot trace: it {found[1]} {found[2]}. "
            "Use the arguments that the Array API standard has, and name the optional ones"
        ) from None
    if type(result) is not Traced or not result.is_view or result.store.is_foreign:
        return result
    # A view of a temporary is a new array in C order, which decides whether a reshape copies it.
    stores = (x.store.root for x in traced_in((args, named)) if type(x) is Traced)
    return result if result.store.root in stores else result.aliased(result.weak)


def call(function: Any, args: Sequence[Any], named: dict[str, Any]) -> Any:
    given, known = [*traced_in((args, named))], traced_form(function)
    if (recorder := active.get(None)) is None:
        return function(*_concrete(args), **_concrete(named))
    # NumPy makes a float64 of a Python number, though the arguments' library might not.
    is_numpys = isinstance(function, np.ufunc) or vars(np).get(function.__name__) is function
    is_numpys = is_numpys and not recorder.host.gives_scalars
    if known is not None and not (is_numpys and given and all(map(is_number, given))):
        return invoke(known, *args, **named)
    if all(type(x) is Traced and (x.is_number or x.recorder.known(x) is not None) for x in given):
        return function(*_concrete(args), **_concrete(named))
    home = getattr(function, "__module__", None)
    name = f"{home}.{function.__name__}" if home else function.__name__
    advice = _ADVICE.get(function.__name__) or (
        "Write that step with functions of the Array API standard, or take it out of the fused "
        "function"
    )
    for x in given:
        if type(x) is Traced:
            recorder.read_inputs |= recorder.sources[x.position]
    raise refuse(f"it calls {name}, which cellwise cannot trace. {advice}")


def _concrete(x: Any) -> Any:
    if isinstance(x, dict):
        return {name: _concrete(item) for name, item in x.items()}
    if type(x) in (list, tuple):
        return type(x)(map(_concrete, x))
    if type(x) is not Traced:
        return x
    return x.item() if x.is_number else x.kept()


def call_ufunc(ufunc: Any, method: str, args: Sequence[Any], named: dict[str, Any]) -> Any:
    if method == "__call__":
        return call(ufunc, args, named)
    known, name = active.get(None) and traced_form(ufunc), ufunc.__name__
    if known and method == "outer":
        a, b = map(traced, args)
        return invoke(known, a[(..., *[None] * b.ndim)], b, **named)
    if known and method == "at" and name in REDUCTIONS:
        return put(traced(args[0]), args[1], args[2], name)
    if known and method == "accumulate" and name in ("maximum", "minimum"):
        return invoke(running_extreme, name, *args, **named)
    along = {"reduce": REDUCTIONS, "accumulate": _RUNNING}.get(method, {})
    if known and name in along:
        return invoke(FUNCTIONS[along[name]], *args, **{"axis": 0} | named)
    return call(getattr(ufunc, method), args, named)
