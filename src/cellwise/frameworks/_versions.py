"""The oldest releases that cellwise supports, and the errors for a library outside the range."""

import traceback
from collections.abc import Iterable
from typing import Any

import array_api_compat

# The extras in pyproject.toml and the table in docs/support.md repeat these.
FLOORS = {"torch": "2.9", "jax": "0.8", "dask": "2025.1"}
STANDARD = "2024.12"

# How a library answers a call that a later standard added. Its own subclasses mean something else.
_COMPLAINTS = (AttributeError, TypeError, ValueError, RuntimeError, NotImplementedError)


def unsupported(package: str, version: str, use: str, lacking: str) -> RuntimeError:
    """The error for a release that is too old for `use`, or so new that it has lost something."""
    return RuntimeError(
        f"for {use}, cellwise needs {lacking}, which {package} {version} does not have. It "
        f"supports {package} {FLOORS[package]} and later; if yours is later, upgrade cellwise"
    )


def blame_old_standard(function: str, arguments: Iterable[Any], error: Exception) -> None:
    """Raise a clearer error if `error` came from a library that falls short of `STANDARD`.

    Such a library is not refused beforehand, since many calls need little of it.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    innermost = next(x for x in reversed(frames) if x.f_code.co_name != "__getattr__")
    ours = innermost.f_globals.get("__name__", "").startswith("cellwise.")
    if type(error) not in _COMPLAINTS or (ours and not isinstance(error, AttributeError)):
        return
    x = next((x for x in arguments if hasattr(type(x), "__array_namespace__")), None)
    if x is None:
        return
    xp = array_api_compat.array_namespace(x)
    version = getattr(xp, "__array_api_version__", STANDARD)
    if version < STANDARD:
        shortfall = f"follows {version}"
    elif ours and isinstance(error, AttributeError) and error.obj is xp:
        shortfall = f"has no {error.name}"
    else:
        return
    raise RuntimeError(
        f"{function}: this call needs version {STANDARD} of the Array API standard, and "
        f"{xp.__name__} {shortfall} ({error}); upgrade it, or pass NumPy arrays"
    ) from error
