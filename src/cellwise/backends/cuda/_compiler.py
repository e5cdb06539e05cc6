"""Compile CUDA source with NVRTC, through the disk cache. None of this needs a device.

CuPy's `RawModule` is not used: it flushes float32 subnormals whatever the options say, and its
cache overlooks a changed header.
"""

from collections.abc import Sequence

from ..._model._errors import CompileError
from ..._runtime import _cache

OPTIONS = (
    "--std=c++20",
    "--device-as-default-execution-space",
    "--ftz=false",
    # Only the fused multiply-adds that the source spells out, so that the kernels for different
    # layouts round alike.
    "--fmad=false",
    "--diag-suppress=549",  # `allocate` returns an uninitialised matrix on purpose.
)


def architecture(capability: int) -> str:
    """Return the best target that the installed NVRTC has for a compute capability, such as 90."""
    from cupy.cuda import nvrtc

    known = nvrtc.getSupportedArchs()
    if capability in known:
        return f"sm_{capability}"
    if capability < min(known):
        raise CompileError(
            f"NVRTC {'.'.join(map(str, nvrtc.getVersion()))} cannot compile for compute capability "
            f"{capability / 10}; cellwise[cuda12] supports older GPUs than cellwise[cuda13]"
        )
    # The driver translates PTX for a device that is newer than NVRTC.
    return f"compute_{max(each for each in known if each < capability)}"


def compile_source(source: str, target: str, extra: Sequence[str] = ()) -> tuple[bytes, str]:
    """Return the cubin or PTX of a self-contained source, and the compiler's log."""
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(source, "cellwise.cu", (), ())
    try:
        try:
            nvrtc.compileProgram(program, (*OPTIONS, f"--gpu-architecture={target}", *extra))
        except nvrtc.NVRTCError as error:
            raise CompileError(nvrtc.getProgramLog(program).strip() or str(error)) from None
        image = nvrtc.getCUBIN(program) if target.startswith("sm_") else nvrtc.getPTX(program)
        # CuPy drops the last byte, a NUL.
        return image + b"\0", nvrtc.getProgramLog(program)
    finally:
        nvrtc.destroyProgram(program)


def cached_image(source: str, target: str) -> bytes:
    """Return the cubin or PTX of a self-contained source, compiling it only if it is new."""
    from cupy.cuda import nvrtc

    key = (source, target, *OPTIONS, f"NVRTC {nvrtc.getVersion()}")
    return _cache.cached_bytes(key, ".cuda", lambda: compile_source(source, target)[0])
