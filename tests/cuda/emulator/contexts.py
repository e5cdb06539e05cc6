"""The devices' primary contexts, and which is current in each thread, as they are since CUDA 12."""

import threading

FIRST_HANDLE = 0xC000


class _Thread(threading.local):
    current = None
    """The device whose context is current, if any is."""
    chosen = 0
    """The device that the runtime turns to if none is."""
    ensured = frozenset()
    """The devices for which CuPy has seen to a context."""


class Contexts:
    def __init__(self):
        self.made = set()
        """The devices that have a context. A real one takes hundreds of megabytes."""
        self._thread = _Thread()

    def get_device(self, *_):
        """cudaGetDevice, which makes no context."""
        thread = self._thread
        return thread.chosen if thread.current is None else thread.current

    def set_device(self, device, *_):
        self.made.add(device)
        self._thread.current = self._thread.chosen = device

    def for_runtime(self):
        """The device of a call into the runtime, which makes the context that it needs."""
        if self._thread.current is None:
            self.set_device(self._thread.chosen)
        return self._thread.current

    def ensure(self, *_):
        """What CuPy does before it calls the driver, but only once for each thread and device."""
        if self.get_device() not in self._thread.ensured:
            self._thread.ensured |= {self.for_runtime()}

    def for_driver(self):
        if self._thread.current is None:
            raise ValueError("this thread has no current context")
        return self._thread.current

    def get_current(self, handle):
        device = self._thread.current
        handle[0] = 0 if device is None else FIRST_HANDLE + device

    def set_current(self, handle):
        self._thread.current = handle - FIRST_HANDLE if handle else None
