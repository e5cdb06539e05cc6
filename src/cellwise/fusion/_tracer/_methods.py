"""The methods and attributes of a traced array, which are those of its library's arrays."""

import functools
from collections.abc import Callable
from typing import Any

from ._elementwise import conjugated
from ._foreign import invoke
from ._indexing import At
from ._state import UNKNOWN_CODE, refuse
from ._table import FUNCTIONS, Table
from ._torch import TORCH
from ._traced import Traced

_F = FUNCTIONS
_FUNCTIONS = """
    all any argmax argmin argsort astype clip copy cumprod cumsum diagonal dot max mean
    min prod ravel repeat round squeeze std sum swapaxes take trace var
"""
_ATTRIBUTES: Table = {
    "T": _F["transpose"],
    "mT": _F["matrix_transpose"],
    "H": lambda x: x.T.conj(),
    "mH": lambda x: x.mT.conj(),
    "real": _F["real"],
    "imag": _F["imag"],
}


def _one_or_all(given: tuple[Any, ...]) -> Any:
    return given[0] if len(given) == 1 else given


def _in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(x: Traced, *args: Any, **named: Any) -> Traced:
        x[...] = function(x, *args, **named)
        return x

    return method


_METHODS: Table = {
    **{name: _F[name] for name in _FUNCTIONS.split()},
    **dict.fromkeys(("conj", "conjugate"), conjugated),
    "fill": _in_place(lambda x, value: value),
    "flatten": lambda x: _F["ravel"](x).aliased(x.weak),
    "to_device": lambda x, device, stream=None: x,
    "reshape": lambda x, *shape, **named: _F["reshape"](x, _one_or_all(shape), **named),
    "transpose": lambda x, *axes: _F["transpose"](x, _one_or_all(axes) if axes else None),
}
_OF_ANY_LIKE_IT = ("is_cpu", "is_cuda", "itemsize")
# In place, these would change the view and not the values.
_RESHAPING = ("squeeze", "swapaxes", "t", "transpose", "unsqueeze")
_WRITING: Table = {
    **dict.fromkeys(("copy", "fill"), _in_place(lambda x, y: y)),
    "zero": _in_place(lambda x: 0),
}


def _tensor_method(name: str) -> Callable[..., Any] | None:
    """With a final ``_`` it works in place."""
    if not name.endswith("_"):
        return TORCH.get(name)
    if (plain := TORCH.get(name[:-1])) is None or name[:-1] in _RESHAPING:
        return _WRITING.get(name[:-1])
    return lambda x, *args, **named: x.updated(plain(x, *args, **named))


def attribute(x: Traced, name: str) -> Any:
    host = x.recorder.host
    if x.is_number:
        return getattr(
            x.item() if hasattr(x.recorder.sample(x), name) else x.recorder.sample(x), name
        )
    if name in _ATTRIBUTES:
        return _ATTRIBUTES[name](x)
    if name in _OF_ANY_LIKE_IT and hasattr(x.recorder.like, name):
        return getattr(x.recorder.like if name != "itemsize" else x.recorder.sample(x), name)
    if host.has_tensor_methods:
        method = _tensor_method(name)
        if name == "where":  # The method takes the condition second.
            return lambda condition, other: _F["where"](condition, x, other)
    elif name in ("at", "size"):
        return At(x) if name == "at" else _F["size"](x)
    elif name == "sort":
        method = _in_place(_F["sort"]) if host.has_views else _F["sort"]
    else:
        method = _METHODS.get(name)
    if method is not None:
        return functools.partial(invoke, method, x)
    if not hasattr(x.recorder.sample(x), name):
        raise AttributeError(f"an array has no attribute {name!r}")
    if x.recorder.known(x) is not None and not name.endswith("_"):
        return getattr(x.recorder.as_plain(x.concrete()), name)
    if name in ("aval", "weak_type"):  # JAX asks an argument for these.
        raise refuse(UNKNOWN_CODE)
    raise refuse(
        f"it uses the attribute .{name}, which cellwise cannot trace. Write that step with "
        "functions of the Array API standard, or take it out of the fused function"
    )
