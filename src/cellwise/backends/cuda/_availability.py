"""Whether cellwise's kernels can run here, and what the devices allow them."""

import functools
from collections.abc import Sequence

from ..._model._errors import warn
from ...frameworks._adapter import Spec

_SHARED_BYTES_OF_H100 = 227 * 1024


@functools.cache
def why_missing() -> str | None:
    """Why this installation cannot compile and launch kernels, or None if it can."""
    try:
        import cupy
    except ImportError:
        return "CuPy is not installed, or does not import"
    if cupy.cuda.runtime.is_hip:
        return "CuPy is built for ROCm"
    if not hasattr(cupy.cuda.Stream, "from_external"):
        return f"CuPy {cupy.__version__} is older than 14"
    try:
        major, minor = cupy.cuda.nvrtc.getVersion()
    except (RuntimeError, OSError):
        return "CuPy does not find NVRTC"
    # The headers need __builtin_bit_cast.
    return f"NVRTC {major}.{minor} is older than 12.4" if (major, minor) < (12, 4) else None


@functools.cache
def warn_once_if_missing() -> None:
    if (reason := why_missing()) is not None:
        warn(
            f"cellwise cannot use its CUDA kernels ({reason}), so slower routines run in their "
            "place. Install cellwise[cuda12] or cellwise[cuda13], to match your CUDA version."
        )


def shared_bytes(specs: Sequence[Spec]) -> int:
    """The shared memory that a block may opt in to, on the device that a call will run on.

    If that device is not known, it is the least of all. Without any, it is an H100's.
    """
    if why_missing() is not None:
        return _SHARED_BYTES_OF_H100
    from cupy.cuda import runtime

    known = {ordinal for spec in specs for ordinal in spec.ordinals}
    try:
        devices = known or range(runtime.getDeviceCount())
        attribute = runtime.cudaDevAttrMaxSharedMemoryPerBlockOptin
        return min(int(runtime.deviceGetAttribute(attribute, device)) for device in devices)
    except RuntimeError:
        return _SHARED_BYTES_OF_H100
