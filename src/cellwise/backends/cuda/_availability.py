"""Whether cellwise's kernels can run on a call's device, and what that device allows them.

Nothing here makes a device current, as CuPy's ``Device.compute_capability`` does. Since CUDA 12
that creates a context, which takes hundreds of megabytes on a device that the caller may not use.
"""

import functools
from collections.abc import Sequence

from ..._model._errors import CompileError, warn
from ...frameworks._spec import Spec
from . import _compiler

_SHARED_BYTES_OF_H100 = 227 * 1024
_LEAST_CAPABILITY = 60  # For atomicAdd in float64.
_CAPABILITY_ATTRIBUTES = 75, 76  # cudaDevAttrComputeCapabilityMajor and Minor, which CuPy omits.
_INSTALL = "install cellwise[cuda12] or cellwise[cuda13], to match your CUDA version"


def why_missing(specs: Sequence[Spec]) -> str | None:
    """Why kernels cannot run where these arrays are and what would help, or None if they can."""
    if (reason := _why_not_installed() or _why_no_devices()) is not None:
        return reason
    known = _ordinals(specs)
    reasons = [*map(_why_not_on, known or _visible())]
    if not known and None in reasons and any(spec.intercepted for spec in specs):
        return None  # The framework will call again, and then tell the device.
    return next(filter(None, reasons), None)


@functools.cache
def warn_once(reason: str) -> None:
    warn(f"cellwise cannot use its CUDA kernels, so slower routines run in their place: {reason}")


def shared_bytes(specs: Sequence[Spec]) -> int:
    """The shared memory that a block may opt in to, on the device that a call will run on.

    If that is not known, it is the least of the devices that can run kernels. So it is for a traced
    call too, since XLA finds a kernel by one name on all devices. With no device it is an H100's.
    """
    if _why_not_installed() or _why_no_devices():
        return _SHARED_BYTES_OF_H100
    from cupy.cuda import runtime

    known = () if any(spec.traced for spec in specs) else _ordinals(specs)
    usable = (device for device in known or _visible() if _why_not_on(device) is None)
    attribute = runtime.cudaDevAttrMaxSharedMemoryPerBlockOptin
    sizes = (int(runtime.deviceGetAttribute(attribute, device)) for device in usable)
    return min(sizes, default=_SHARED_BYTES_OF_H100)


def capability(device: int) -> int:
    """A device's compute capability, such as 90 for 9.0."""
    from cupy.cuda import runtime

    major, minor = (runtime.deviceGetAttribute(x, device) for x in _CAPABILITY_ATTRIBUTES)
    return int(10 * major + minor)


def _ordinals(specs: Sequence[Spec]) -> list[int]:
    return sorted({ordinal for spec in specs for ordinal in spec.ordinals})


def _visible() -> range:
    from cupy.cuda import runtime

    return range(runtime.getDeviceCount())


def _version(number: int) -> tuple[int, int]:
    """CUDA's runtime and driver give 12.4 as 12040."""
    return number // 1000, number % 1000 // 10


def _dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


@functools.cache
def _why_not_installed() -> str | None:
    try:
        import cupy
    except ImportError:
        return f"CuPy is not installed, or does not import; {_INSTALL}"
    if cupy.cuda.runtime.is_hip:
        return f"CuPy is built for ROCm; {_INSTALL}"
    if not hasattr(cupy.cuda.Stream, "from_external"):
        return f"CuPy {cupy.__version__} is older than 14; {_INSTALL}"
    try:
        version = cupy.cuda.nvrtc.getVersion()
    except (RuntimeError, OSError):
        return f"CuPy does not find NVRTC; {_INSTALL}"
    if version < (12, 4):  # The headers need __builtin_bit_cast.
        return f"NVRTC {_dotted(version)} is older than 12.4; {_INSTALL}"
    return None


@functools.cache
def _why_no_devices() -> str | None:
    """A driver takes the runtime and the cubins of any release of its own major version."""
    from cupy.cuda import nvrtc, runtime

    try:
        driver = _version(runtime.driverGetVersion())
        if driver == (0, 0):
            return "no NVIDIA driver is loaded"
        needed = max(_version(runtime.runtimeGetVersion())[0], nvrtc.getVersion()[0])
        if driver[0] < needed:
            other = ", or install cellwise[cuda12] in their place" if driver[0] == 12 else ""
            return (
                f"the NVIDIA driver is for CUDA {_dotted(driver)}, but CuPy and NVRTC need CUDA "
                f"{needed}; update the driver{other}"
            )
        return None if _visible() else "CuPy sees no CUDA device"
    except runtime.CUDARuntimeError as error:
        return f"CuPy sees no CUDA device ({error})"


@functools.cache
def _why_not_on(device: int) -> str | None:
    from cupy.cuda import nvrtc, runtime

    own = capability(device)
    if own < _LEAST_CAPABILITY:
        return (
            f"GPU {device} has compute capability {own / 10}, and the kernels need "
            f"{_LEAST_CAPABILITY / 10}"
        )
    try:
        target = _compiler.architecture(own)
    except CompileError as error:
        return f"on GPU {device}, {error}"
    # Unlike a cubin, PTX needs a driver that is as new as its compiler.
    driver, compiler = _version(runtime.driverGetVersion()), nvrtc.getVersion()
    if target.startswith("compute_") and driver < compiler:
        return (
            f"NVRTC {_dotted(compiler)} can give GPU {device} only PTX, which the driver for CUDA "
            f"{_dotted(driver)} cannot read; update the driver"
        )
    return None
