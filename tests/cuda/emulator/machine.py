"""A machine with two GPUs, for real CuPy to drive. Device memory is host memory.

CuPy's arrays, memory pool, streams and argument packing all run unchanged, and so does NVRTC. A
loaded cubin is traced back to its source, which runs on the host. So do CuPy's own kernels, such as
``a + 1``, unless they take 16-bit floats; each costs a compilation. There is no cuBLAS or cuSOLVER.
"""

import ctypes
import functools
import hashlib
import itertools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from cellwise._runtime import _cache
from cellwise.backends.cuda import _compiler
from tests.cuda.emulator import host
from tests.cuda.emulator.contexts import Contexts
from tests.cuda.emulator.streams import Streams

# cudaDeviceAttr and CUfunction_attribute
MAX_GRID_X, MAX_GRID_Y, MAX_GRID_Z, PROCESSORS, MAJOR, MINOR, MAX_SHARED = 5, 6, 7, 16, 75, 76, 97
MAX_DYNAMIC_SHARED = 8
HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2  # cudaMemcpyKind
NOT_READY = 600  # cudaError_t

C_TYPES = {
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "intptr_t": ctypes.c_ssize_t,
    "PyObject *": ctypes.py_object,
}

libc = ctypes.CDLL(None)
libc.posix_memalign.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]


def load_pinned_nvrtc():
    """Load the NVRTC of the installed wheel, so that CuPy takes no other that the system has."""
    libraries = {file.name: file for file in metadata.files("nvidia-cuda-nvrtc")}
    for name in ["libnvrtc-builtins.so.13.0", "libnvrtc.so.13"]:
        ctypes.CDLL(libraries[name].locate())


@dataclass
class Call:
    """One call into the CUDA runtime or driver."""

    name: str
    device: int
    stream: int | None = None
    details: dict = field(default_factory=dict)


@dataclass
class Function:
    kernel: Callable[[], host.HostKernel]
    """It is compiled when it is first run."""
    device: int
    source: str
    max_shared: int = 48 * 1024


class Machine:
    """The state of the devices, and `calls`, a log of what they were asked to do."""

    def __init__(self):
        limits = {MAX_GRID_X: 2**31 - 1, MAX_GRID_Y: 65535, MAX_GRID_Z: 65535}
        self.attributes = [
            limits | {MAJOR: 9, MINOR: 0, PROCESSORS: 132, MAX_SHARED: 227 * 1024},
            limits | {MAJOR: 7, MINOR: 5, PROCESSORS: 40, MAX_SHARED: 64 * 1024},
        ]
        self.calls = []
        self.contexts = Contexts()
        self.streams = Streams()
        self.backwards = False
        self.runs_kernels = True  # Otherwise it logs a "skip" when a kernel would have run.
        self.real_cubins = False  # They take most of the time, and only the launcher reads them.
        self.sources = {}  # The source and architecture of each cubin.
        self._includes = {}  # The include options of each source that is CuPy's own.
        self._handles = {}
        self._next_handle = itertools.count(0x1000, 16)

    @property
    def _device(self):
        return self.contexts.for_runtime()

    def launches(self):
        return [call for call in self.calls if call.name == "launch"]

    def install(self):
        """Put this machine under CuPy, which must not have been imported yet."""
        if "cupy" in sys.modules:
            raise RuntimeError("CuPy has already bound the real CUDA runtime")
        self._install_driver()
        self._install_runtime()
        load_pinned_nvrtc()
        compile_image = _compiler.cached_image

        def compile_and_remember(source, architecture):
            image = (compile_image if self.real_cubins else _checked_token)(source, architecture)
            self.sources[image] = source, architecture
            return image

        _compiler.cached_image = compile_and_remember
        self._install_compiler_of_cupy()

    def _install_compiler_of_cupy(self):
        """CuPy's own kernels go straight to g++, since NVRTC would need the toolkit's headers."""
        os.environ["CUPY_ACCELERATORS"] = ""  # Reductions without CUB.
        import cupy

        folders = [host.HERE / "cupy_include", Path(cupy.__file__).parent / "_core/include"]

        def compile_module(source, *_, **__):
            source = f'#include "cupy.hpp"\n{source}'
            architecture = f"sm_{cupy.cuda.Device().compute_capability}"
            image = _token(source, architecture)
            self.sources[image] = source, architecture
            self._includes[source] = [f"-I{folder}" for folder in folders]
            module = cupy.cuda.Module()
            module.load(image)
            return module

        cupy.cuda.compiler._compile_module_with_cache = compile_module

    def _log(self, name, stream=None, **details):
        self.calls.append(Call(name, self._device, stream, details))

    def _register(self, value):
        handle = next(self._next_handle)
        self._handles[handle] = value
        return handle

    def _install_runtime(self):
        """Replace the functions that CuPy's compiled modules take from a table when imported."""
        from cupy_backends.cuda.api import runtime

        capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
            ("PyCapsule_GetName", ctypes.pythonapi)
        )
        for name, function in self._runtime().items():
            capsule = runtime.__pyx_capi__[name]
            result, parameters = capsule_name(capsule).decode().rstrip(")").split("(")
            # What is not a plain type is Cython's own: a dispatch flag or optional arguments.
            types = [C_TYPES[each] for each in parameters.split(", ") if each in C_TYPES]
            callback = function
            if not isinstance(function, ctypes._CFuncPtr):
                callback = ctypes.PYFUNCTYPE(C_TYPES[result.strip()], *types)(function)
            ctypes.pythonapi.PyCapsule_SetPointer(ctypes.py_object(capsule), callback)
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))  # CuPy frees memory at exit.
            setattr(runtime, name, function)

    def _runtime(self):
        def allocate(size, *_):
            self._log("malloc", size=size)
            pointer = ctypes.c_void_p()
            libc.posix_memalign(ctypes.byref(pointer), 256, size)
            ctypes.memset(pointer, 0xFF, size)  # NaN, so that what is not written is noticed.
            return pointer.value

        def copy(target, source, size, kind, stream=None, *_):
            self._log("memcpy", stream, size=size)
            if kind in (HOST_TO_DEVICE, DEVICE_TO_HOST):  # The host's memory may not last.
                self.streams.finish(stream)
                ctypes.memmove(target, source, size)
            else:
                self.streams.enqueue(stream, lambda: ctypes.memmove(target, source, size))

        def fill(target, value, size, stream=None, *_):
            self._log("memset", stream, size=size)
            self.streams.enqueue(stream, lambda: ctypes.memset(target, value, size))

        def free(pointer, *_, free=libc.free):
            free(pointer)

        def synchronise_device(*_):
            self._log("device synchronise")
            self.streams.finish_all()

        def synchronise_stream(stream, *_):
            self._log("stream synchronise", stream)
            self.streams.finish(stream)

        def create_stream(*_):
            return self.streams.add(self._register(self._device))

        def launch_graph(graph, stream, *_):
            for work in self._handles[graph]:
                self.streams.enqueue(stream, work)

        return {
            "getDeviceCount": lambda *_: len(self.attributes),
            "getDevice": self.contexts.get_device,
            "setDevice": self.contexts.set_device,
            "deviceGetAttribute": lambda key, device, *_: self.attributes[device].get(key, 0),
            "driverGetVersion": lambda *_: 13000,
            "runtimeGetVersion": lambda *_: 13000,
            "malloc": allocate,
            "hostAlloc": allocate,
            "free": free,
            "freeHost": free,
            "memcpy": lambda *arguments: copy(*arguments[:4]),
            "memcpyAsync": copy,
            "memset": lambda *arguments: fill(*arguments[:3]),
            "memsetAsync": fill,
            "pointerGetMemoryType": lambda *_: 2,
            "deviceSynchronize": synchronise_device,
            "streamSynchronize": synchronise_stream,
            "eventSynchronize": lambda *_: self._log("event synchronise"),
            "streamCreateWithPriority": create_stream,
            "streamQuery": lambda stream, *_: 0 if self.streams.query(stream) else NOT_READY,
            "streamBeginCapture": lambda stream, *_: self.streams.begin_capture(stream),
            "streamIsCapturing": lambda stream, *_: self.streams.is_capturing(stream),
            "streamEndCapture": lambda stream, *_: self._register(self.streams.end_capture(stream)),
            "graphInstantiate": lambda graph, *_: graph,
            "graphLaunch": launch_graph,
            "streamWaitEvent": lambda stream, *_: self._log("wait for event", stream),
            "eventCreateWithFlags": lambda *_: self._register(None),
            "eventQuery": lambda *_: 0,
            "getDeviceProperties": lambda *_: {"name": b"an emulated device", "warpSize": 32},
            "_ensure_context": self.contexts.ensure,
            "eventRecord": lambda *_: None,
            **{f"{x}Destroy": lambda *_: None for x in ["stream", "event", "graph", "graphExec"]},
        }

    def _install_driver(self):
        source = (host.HERE / "driver.cpp").read_text()
        # Once it is loaded, whoever asks for libcuda.so.1 gets this one.
        library = host.load_library(source, ["-Wl,-soname,libcuda.so.1"])
        self._driver = library
        last_error = (ctypes.c_char * 8192).in_dll(library, "last_error")

        def bind(name, method, *types):
            def entry(*arguments):
                try:
                    method(*arguments)
                except Exception as error:
                    last_error.value = repr(error).replace("\\n", "\n").encode()[:8000]
                    return 1
                return 0

            callback = ctypes.CFUNCTYPE(ctypes.c_int, *types)(entry)
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))
            self._forward(name, callback)

        handle, out = ctypes.c_size_t, ctypes.POINTER(ctypes.c_size_t)
        bind("cuCtxGetCurrent", self.contexts.get_current, out)
        bind("cuCtxSetCurrent", self.contexts.set_current, handle)
        bind("cuModuleLoadData", self._load_module, out, handle)
        bind("cuModuleGetFunction", self._get_function, out, handle, ctypes.c_char_p)
        bind("cuFuncSetAttribute", self._set_attribute, handle, ctypes.c_int, ctypes.c_int)
        bind("cuLaunchKernel", self._launch, handle, *[ctypes.c_uint] * 7, handle, handle)

    def _forward(self, name, function):
        slot = ctypes.c_void_p.in_dll(self._driver, f"callback_{name}")
        slot.value = ctypes.cast(function, ctypes.c_void_p).value

    def _load_module(self, module, image):
        source, architecture = self.sources[ctypes.string_at(image, _elf_size(image))]
        attributes = self.attributes[self._device]
        if architecture != f"sm_{attributes[MAJOR]}{attributes[MINOR]}":
            raise ValueError(f"device {self._device} cannot run code for {architecture}")
        self._log("load module", architecture=architecture)
        module[0] = self._register((source, self._device))

    def _get_function(self, function, module, name):
        source, device = self._handles[module]
        kernel = functools.partial(
            host.HostKernel, source, name.decode(), self._includes.get(source)
        )
        function[0] = self._register(Function(functools.cache(kernel), device, source))

    def _set_attribute(self, function, attribute, value):
        if attribute != MAX_DYNAMIC_SHARED or value > self.attributes[self._device][MAX_SHARED]:
            raise ValueError(f"cannot set attribute {attribute} to {value}")
        self._handles[function].max_shared = value

    def _launch(self, handle, *arguments):
        grid, block, (shared, stream, parameters) = arguments[:3], arguments[3:6], arguments[6:]
        function = self._handles[handle]
        device = self.contexts.for_driver()
        if function.device != device:
            raise ValueError("the module was loaded on another device")
        if self._handles.get(stream, device) != device:
            raise ValueError("the stream belongs to another device")
        if not 0 < grid[0] <= self.attributes[device][MAX_GRID_X]:
            raise ValueError(f"a grid of {grid} is empty or too large")
        if shared > function.max_shared:
            raise ValueError(f"{shared} bytes of shared memory were not opted in to")
        self._log(
            "launch", stream, grid=grid, block=block, shared_bytes=shared, source=function.source
        )
        self._run(function, grid, block, shared, stream, parameters)

    def _run(self, function, grid, block, shared, stream, parameters):
        if self.runs_kernels:
            work = function.kernel().postponed(grid, block, shared, parameters, self.backwards)
        else:
            work = functools.partial(self._log, "skip", stream)
        self.streams.enqueue(stream, work)


def _token(source, architecture):
    """Return a bare ELF header, to stand for the cubin of this source."""
    digest = hashlib.sha256(f"{architecture} {source}".encode()).digest()
    return digest + (64).to_bytes(8, "little") + bytes(24)


def _checked_token(source, architecture):
    """Return `_token`, if NVRTC's front end accepts the source."""

    def check():
        _compiler.compile_source(source, architecture, ["--fdevice-syntax-only"])
        return _token(source, architecture)

    return _cache.cached_bytes([source, architecture, *_compiler.OPTIONS], ".token", check)


def _elf_size(address):
    """Return how far an ELF image reaches: to the end of the later of its two header tables."""

    def number(offset, size):
        return int.from_bytes(ctypes.string_at(address + offset, size), "little")

    programs = number(32, 8) + number(54, 2) * number(56, 2)
    sections = number(40, 8) + number(58, 2) * number(60, 2)
    return max(programs, sections)
