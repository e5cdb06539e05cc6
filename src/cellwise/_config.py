"""What this installation is and runs on."""

import platform

from ._model._version import VERSION
from ._runtime._extension import core, load_error
from ._runtime._threads import get_num_threads

_PACKAGES = ["numpy", "array-api-compat", "torch", "jax", "dask"]
_PACKAGES += ["cupy", "cupy-cuda12x", "cupy-cuda13x"]


def configuration() -> dict[str, str]:
    from importlib import metadata  # It takes longer to import than all of cellwise.

    facts = {
        "cellwise": VERSION,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
    }
    if load_error is None:
        facts["core"] = f"built with {core.compiler}"
        facts["instruction set"] = f"{core.current_isa()} (available: {', '.join(core.isas)})"
    else:
        facts["core"] = f"missing ({load_error})"
    facts["threads"] = str(get_num_threads())
    for package in _PACKAGES:
        # Metadata gives the version without importing the framework.
        for found in metadata.distributions(name=package):
            facts.setdefault(package, found.version)
    return facts


def show_config() -> None:
    """Print the build, the instruction set, the thread count and the libraries found.

    Examples
    --------
    >>> cw.show_config()  # doctest: +ELLIPSIS
    cellwise         ...
    threads          ...
    """
    for name, value in configuration().items():
        print(f"{name:16} {value}")
