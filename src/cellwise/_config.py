"""What this installation is and runs on."""

import platform
from importlib import metadata

from ._extension import core, load_error
from ._threads import get_num_threads

_PACKAGES = (
    "numpy",
    "array-api-compat",
    "torch",
    "jax",
    "dask",
    "cupy",
    "cupy-cuda12x",
    "cupy-cuda13x",
)


def configuration() -> dict[str, str]:
    from . import __version__

    facts = {
        "cellwise": __version__,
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
