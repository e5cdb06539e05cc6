"""The dtypes of a contraction: what it sums in, and what it returns."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import array_api_compat
import numpy as np

from .._dtypes import COMPLEX, FLOATING, ITEM_BYTES, computing_type, promote_floating, real_of
from .._typing import Array
from ..frameworks._adapter import Adapter

_DOUBLE_WIDTH = ("float64", "complex128", "int64", "uint64")


class Types(NamedTuple):
    """Narrow dtypes are widened for the sum and the epilogue, and narrowed once, at the end."""

    arguments: tuple[str, ...]
    """As the epilogue receives them: the sum, then each aux."""
    requested: str | None
    narrowed: tuple[tuple[str, str], ...]
    """What becomes of a result that is wide only because the sum was widened."""

    def result(self, computed: str) -> str:
        """Return the dtype in which a value of this dtype is returned."""
        if self.requested is None:
            return dict(self.narrowed).get(computed, computed)
        if computed in COMPLEX and self.requested not in COMPLEX:
            raise TypeError(
                f"dtype is {self.requested}, which would drop the imaginary part of a {computed} "
                "result; use a complex dtype, or an epilogue that takes the real part"
            )
        return self.requested


@functools.lru_cache(maxsize=64)
def _name(dtype: Any) -> str:
    name = str(dtype).rpartition(".")[2]
    return name if name in ITEM_BYTES else np.dtype(dtype).name


def dtype_name(function: str, dtype: Any) -> str:
    """Return the name of the ``dtype`` argument, whichever library it is from."""
    try:
        name = _name(dtype)
    except TypeError:
        name = ""
    if name not in ITEM_BYTES:
        raise TypeError(f"{function}: dtype must be one of {', '.join(ITEM_BYTES)}, not {dtype!r}")
    return name


def make_types(
    adapter: Adapter,
    like: Array,
    operands: Sequence[str],
    aux: Sequence[str],
    requested: str | None,
) -> Types:
    promoted = _promote(adapter, operands)
    if requested is not None and not _available(adapter, like, requested):
        raise TypeError(f"dtype is {requested}, which {adapter.library} cannot hold here")
    if promoted in FLOATING:
        precision = [real_of(requested)] if requested and requested in FLOATING else []
        wide = computing_type(promote_floating([promoted, *precision]))
    elif requested in FLOATING:
        wide = "float64" if _available(adapter, like, "float64") else "float32"
    elif promoted == "bool" and requested in (None, "bool"):
        wide = "bool"
    else:
        wide = "int64" if _available(adapter, like, "int64") else "int32"
        wide = promoted if promoted == f"u{wide}" else wide

    narrowed = []
    if wide != promoted and requested is None:
        reals = [real_of(x) for x in (promoted, *aux) if x in FLOATING]
        if reals and (narrow := promote_floating(reals)) != "float64":
            narrowed += [("float32", narrow), ("float64", narrow)]
        if promoted not in FLOATING:
            integers = _promote(adapter, [x for x in (promoted, *aux) if x not in FLOATING])
            narrowed += [] if integers in FLOATING else [(wide, integers)]
    return Types((wide, *map(computing_type, aux)), requested, tuple(narrowed))


def _available(adapter: Adapter, like: Array, dtype: str) -> bool:
    """JAX and some devices lack the widest dtypes, and some libraries the 16-bit ones."""
    if dtype in _DOUBLE_WIDTH and adapter.library not in ("NumPy", "torch"):
        device = None if adapter.specify(like).traced else array_api_compat.device(like)
        return dtype in adapter.xp.__array_namespace_info__().dtypes(device=device)
    try:
        adapter.dtype(dtype)
    except (AttributeError, TypeError):
        return False
    return True


def _promote(adapter: Adapter, dtypes: Sequence[str]) -> str:
    """Promote. Where the standard leaves that open, follow the library if it has a rule."""
    distinct = sorted(set(dtypes))
    floating = [dtype for dtype in distinct if dtype in FLOATING]
    if len(distinct) == 1 or len(floating) == len(distinct):
        return promote_floating(distinct)
    try:
        return _name(adapter.xp.result_type(*map(adapter.dtype, distinct)))
    except (TypeError, RuntimeError, ValueError):
        return promote_floating(floating) if floating else np.result_type(*distinct).name
