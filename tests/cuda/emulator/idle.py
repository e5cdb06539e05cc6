"""Machines that load kernels but never run them, for timing the Python before a launch."""

import ctypes

from tests.cuda.emulator import contexts, host
from tests.cuda.emulator.machine import Machine


class Kernelless(Machine):
    """Every call into CUDA is still a callback in Python, which checks and logs it."""

    launched = 0

    def _run(self, *_):
        self.launched += 1
        self.calls.clear()


class Idle(Kernelless):
    """Those of a warm call go to empty functions in C."""

    def __init__(self):
        source = (host.HERE / "idle.cpp").read_text()
        flags = ["-O2", f"-DFIRST_CONTEXT={contexts.FIRST_HANDLE}"]
        self._empty = ctypes.PyDLL(host.load_library(source, flags)._name)
        self._empty.nothing.restype = ctypes.py_object
        self._empty.give_zeros.restype = ctypes.py_object
        self._empty.give_zeros.argtypes = [ctypes.c_size_t] * 3
        super().__init__()
        self.contexts.set_device(0)

    @property
    def launched(self):
        return ctypes.c_long.in_dll(self._empty, "launches").value

    def _runtime(self):
        names = ["setDevice", "_ensure_context", "memsetAsync", "streamSynchronize"]
        empty = dict.fromkeys(names, self._empty.nothing) | {"getDevice": self._empty.get_device}
        return super()._runtime() | empty | {"memcpyAsync": self._empty.give_zeros}

    def _install_driver(self):
        super()._install_driver()
        self._forward("cuLaunchKernel", self._empty.launch)
        self._forward("cuCtxGetCurrent", self._empty.get_context)
