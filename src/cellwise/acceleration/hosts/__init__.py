"""The libraries whose calls can be taken, and the releases of each that the hooks are made for."""

import functools
import re
import sys
from importlib import import_module
from typing import NamedTuple

from ..._runtime._extension import load_error
from .._hooks import Hooks

# The module whose import brings a host in, and its first and last trusted release. A hook relies on
# private names, and on what the host does around them, so a new release is tested before it counts.
# docs/accelerate.md repeats these.
TRUSTED = {
    "numpy": ((2, 0), (2, 6)),
    "torch": ((2, 9), (2, 16)),
    "scipy.linalg": ((1, 16), (1, 18)),
}


class Host(NamedTuple):
    hooks: Hooks | None
    complaint: str | None
    """What to tell the user of the hooks that are left out."""


def host_of(module: str) -> Host:
    """For a key of `TRUSTED` that the program has imported."""
    import_module(module)  # This waits, if another thread is still at it.
    package = module.partition(".")[0]
    return _load(module, package, str(getattr(sys.modules[package], "__version__", "")))


@functools.cache
def _load(module: str, package: str, version: str) -> Host:
    first, last = TRUSTED[module]
    if not first <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= last:
        known = " to ".join(".".join(map(str, x)) for x in (first, last))
        return Host(
            None,
            f"cellwise does not accelerate {package} {version}: its hooks are made for {known}",
        )
    if load_error is not None:
        return Host(None, f"cellwise accelerates nothing, as its core did not load: {load_error}")
    try:
        hooks: Hooks = import_module(f"._{package}", __name__).HOOKS
    except AttributeError as error:  # Something is gone that all its hooks rest on.
        return Host(None, f"cellwise does not accelerate {package} {version}: {error}")
    lacking = ", ".join(hooks.lacking)
    complaint = f"cellwise does not accelerate {lacking}, which {package} {version} has changed"
    return Host(hooks, complaint if lacking else None)
