"""What ``array_namespace`` gives for traced arrays."""

import functools
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..._model._typing import Namespace
from ..._symbolic import Promotion
from . import _foreign
from ._state import active
from ._table import FUNCTIONS, LINALG, STANDARD
from ._torch import TORCH
from ._torch_extensions import TORCH_LINALG


def _namespace(base: Namespace, functions: Mapping[str, Any], **own: Any) -> Namespace:
    """It has the name of `base`, by which array-api-compat tells that they go together."""

    def find(name: str) -> Any:
        own = getattr(base, name, None)  # torch.bool is a dtype, though tensors have that method.
        if name in functions and (own is None or callable(own)) and active.get(None) is not None:
            return functools.partial(_foreign.invoke, functions[name])
        value = getattr(base, name)
        if isinstance(value, type) or not callable(value) or name.startswith("__"):
            return value
        return lambda *args, **named: _foreign.call(value, args, named)

    namespace = ModuleType(base.__name__, f"{base.__name__}, for the arrays of a fused function.")
    vars(namespace).update(own, __getattr__=find)
    return namespace


@functools.cache
def namespace_of(promotion: Promotion) -> Namespace:
    base, functions, of_linalg = promotion.xp, FUNCTIONS | STANDARD, LINALG
    if promotion.adapter.has_tensor_methods:
        # A function that array-api-compat passes on unwrapped keeps torch's meaning.
        torch = sys.modules["torch"]
        shared = [x for x in functions if getattr(base, x, None) is not getattr(torch, x, None)]
        functions = TORCH | {x: _with_torch_keywords(functions[x], TORCH.get(x)) for x in shared}
        of_linalg = {x: _with_torch_keywords(LINALG[x], TORCH_LINALG.get(x)) for x in LINALG}
        of_linalg |= {name: TORCH_LINALG[name] for name in ("lu_factor", "lu_solve", "matrix_exp")}
    linalg = _namespace(getattr(base, "linalg", base), of_linalg)
    return _namespace(base, functions, linalg=linalg)


def _with_torch_keywords(function: Any, torchs: Any) -> Any:
    def either(*args: Any, **named: Any) -> Any:
        is_torchs = not {"dim", "keepdim"}.isdisjoint(named)
        return (torchs if torchs and is_torchs else function)(*args, **named)

    return either
