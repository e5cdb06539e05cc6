"""Compile CUDA source with g++ and run it on the scheduler."""

import ctypes
import functools
import os
import re
import subprocess
import tempfile
import threading
from pathlib import Path

from cellwise._runtime import _cache

HERE = Path(__file__).parent

# For each build: the runtime that must be loaded first into the process, and the compiler's flags.
SANITIZERS = {
    "address": ("libasan.so", ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]),
    "thread": ("libtsan.so", ["-fsanitize=thread"]),
}
SANITIZER = os.environ.get("CELLWISE_TEST_SANITIZER", "")

# Unoptimised code compiles fastest, and keeps every access for the sanitizers to see.
KERNEL_FLAGS = ["-O0", "-ffp-contract=off", "-fno-exceptions", "-w", "-g1"]

DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+(?:__align__\(\d+\)\s+)?([^;]+?)\s(\w+)\[\];")
STATIC_SHARED = re.compile(r"(?m)^(?:(?!//).)*?\b__shared__\s[^;,=\n]*?(\w+)(?:\[[^;,\n]*\])?;")

ADDRESSES = ctypes.POINTER(ctypes.c_void_p)

_one_launch_at_a_time = threading.Lock()


class KernelFault(RuntimeError):
    """The kernel, or its launch, broke a rule of CUDA's execution model."""


def sanitizer_environment(sanitizer):
    """Return the environment for a Python process whose kernels run under this sanitizer."""
    runtime = _gxx([f"-print-file-name={SANITIZERS[sanitizer][0]}"]).strip()
    if not os.path.isabs(runtime):
        raise FileNotFoundError(f"g++ has no {runtime}")
    return os.environ | {
        "CELLWISE_TEST_SANITIZER": sanitizer,
        # The sanitizers look up C++'s exception functions as they start.
        "LD_PRELOAD": f"{runtime} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0",
        "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _gxx(arguments, source=None):
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(
        ["g++", *arguments], input=source, env=environment, capture_output=True, text=True
    )
    if result.returncode:
        raise RuntimeError(f"g++ failed:\n{result.stderr[:6000]}")
    return result.stdout


@functools.cache
def _toolchain():
    return [_gxx(["--version"]), *(path.read_text() for path in sorted(HERE.glob("*.hpp")))]


def load_library(source, flags, mode=ctypes.RTLD_LOCAL):
    """Compile C++ source to a shared library, through the disk cache, and load it."""

    def build():
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "library.so")
            common = ["-std=c++20", "-shared", "-fPIC", "-pipe", f"-I{HERE}"]
            _gxx([*common, *flags, "-xc++", "-", "-o", library], source)
            return library.read_bytes()

    return ctypes.CDLL(_cache.cached_file([source, *flags, *_toolchain()], ".so", build), mode)


@functools.cache
def _scheduler():
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-fcf-protection=none"]
    return load_library((HERE / "scheduler.cpp").read_text(), flags, ctypes.RTLD_GLOBAL)


def _for_the_host(source):
    """Rewrite the declarations of shared memory, which no macro can express."""
    source = DYNAMIC_SHARED.sub(r"\1* const \2 = (\1*)emulator::dynamic_shared();", source)
    return STATIC_SHARED.sub(r"\g<0> const bool \1_ = emulator::poison(&\1, sizeof \1);", source)


class HostKernel:
    """The `__global__` function `name` of a CUDA source. `include` has any -I that it needs."""

    def __init__(self, source, name, include=None):
        _scheduler()
        program = f"""#include "device.hpp"
            {_for_the_host(source)}
            #pragma GCC visibility push(default)
            extern "C" const char* emulate(const emulator::Launch* launch, void** addresses) {{
              const auto body = [](void** addresses) {{ emulator::call({name}, addresses); }};
              return emulator::run(*launch, body, addresses);
            }}
            extern "C" int measure_parameters(unsigned* sizes) {{
              return emulator::parameter_sizes({name}, sizes);
            }}"""
        # Hidden symbols keep the templates and shared memory of two kernels apart.
        flags = [*KERNEL_FLAGS, "-fvisibility=hidden", "-fno-gnu-unique"]
        flags += include or ["-nostdinc"]
        flags += SANITIZERS[SANITIZER][1] if SANITIZER else []
        library = load_library(program, flags)
        self._emulate = library.emulate
        self._emulate.restype = ctypes.c_char_p
        sizes = (ctypes.c_uint * 4096)()
        self._parameter_sizes = sizes[: library.measure_parameters(sizes)]

    def postponed(self, grid, block, shared_bytes, addresses, backwards=False):
        """Return a function that does `launch`, with the parameters' values of this moment."""
        pairs = zip(self._parameter_sizes, ctypes.cast(addresses, ADDRESSES), strict=False)
        values = [ctypes.create_string_buffer(ctypes.string_at(at, size)) for size, at in pairs]

        def launch():
            copies = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            self.launch(grid, block, shared_bytes, copies, backwards)

        return launch

    def launch(self, grid, block, shared_bytes, addresses, backwards=False):
        """Run it. `addresses` points to the address of each parameter, as for cuLaunchKernel."""
        launch = (ctypes.c_uint * 8)(*grid, *block, shared_bytes, backwards)
        with _one_launch_at_a_time:
            fault = self._emulate(launch, addresses)
        if fault:
            raise KernelFault(fault.decode())

    def __call__(self, blocks, threads, *arrays, shared_bytes=0, backwards=False):
        """Run a one-dimensional launch whose parameters are pointers to these NumPy arrays."""
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        addresses = (ctypes.c_void_p * len(arrays))(*map(ctypes.addressof, pointers))
        self.launch((blocks, 1, 1), (threads, 1, 1), shared_bytes, addresses, backwards)
