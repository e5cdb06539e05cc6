"""The arguments that both checks take."""

from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import Any

from ..frameworks._modes import modes_of
from ._arrays import Home

LARGEST = 256
MODES = ("reverse", "forward")


def listed(given: Any) -> list[Any]:
    """One item may stand for a list of it."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def is_size(size: Any) -> bool:
    return isinstance(size, Integral) and 1 <= int(size) <= LARGEST


def dtype_names(home: Home, dtypes: Any, known: Sequence[str]) -> list[str]:
    """The names of dtypes in any library's spelling. None means all the `known` that `home` has."""
    available = [name for name in known if home.has(name)]
    if dtypes is None:
        return available
    names = []
    for dtype in listed(dtypes):
        spelling = getattr(dtype, "__name__", None) or str(dtype).rpartition(".")[2]
        if spelling not in available:
            raise ValueError(f"dtypes may hold {', '.join(available)} here, but not {dtype!r}")
        names.append(spelling)
    return names


def skipped_names(skip: Any, optional: Collection[str]) -> list[str]:
    skipped = listed(skip)
    if unknown := [name for name in skipped if not isinstance(name, str) or name not in optional]:
        raise ValueError(f"skip may hold {', '.join(optional)}, but not {unknown[0]!r}")
    return skipped


def check_gradients_option(home: Home, gradients: Any) -> None:
    if not isinstance(gradients, bool | str) or gradients not in (False, True, *MODES, "both"):
        raise ValueError(
            f'gradients must be True, False, "reverse", "forward" or "both", not {gradients!r}'
        )
    if gradients and modes_of(home.adapter) is None:
        raise ValueError(f"gradients needs torch or jax.numpy as xp; {home.library} has none")
