"""Load kernels through CuPy, and list their launches."""

import functools
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._runtime import _headers
from ...frameworks._cuda_context import on_device
from ...launch import clamp_group_count, group_count_1d
from . import _compiler
from ._availability import capability
from ._commands import Commands

MAX_PARAMETER_BYTES = 4096
DEFAULT_SHARED_BYTES = 48 * 1024  # More needs opting in.
_MAX_COUNT = 2**32 - 1


class Limits(NamedTuple):
    """What a device allows."""

    architecture: str
    max_groups: int
    max_shared_bytes: int


@functools.cache
def limits(device: int) -> Limits:
    from cupy.cuda import runtime

    def attribute(name: str) -> int:
        return int(runtime.deviceGetAttribute(getattr(runtime, f"cudaDevAttr{name}"), device))

    # Not `Device.compute_capability`, which sets the current device.
    return Limits(
        architecture=_compiler.architecture(capability(device)),
        max_groups=attribute("MaxGridDimX"),
        max_shared_bytes=attribute("MaxSharedMemoryPerBlockOptin"),
    )


def group_count(items: int, items_per_group: int) -> int:
    """Return how many groups to ask for. The grid stride covers items past what 32 bits count."""
    return group_count_1d(min(items, _MAX_COUNT), items_per_group)


class Module:
    """CUDA source that defines ``extern "C" __global__ void kernel(Arguments)``.

    `Arguments` is one struct of 8-byte fields, since CuPy checks no argument against the kernel's
    signature. The kernel must stride over its grid, which may have fewer groups than were asked
    for. The source may include the package's headers. Get an instance from `module`.
    """

    def __init__(self, source: str, shared_bytes: int) -> None:
        self.text = source
        self.source = _headers.inline(source)
        self.shared_bytes = shared_bytes
        self._functions: dict[int, Any] = {}
        self._loading = threading.Lock()

    def launch(
        self, commands: Commands, groups: int, group_size: int, words: Sequence[int]
    ) -> None:
        """`words` are the fields of its struct: addresses, and signed 64-bit integers."""
        if groups == 0:
            return  # CUDA refuses an empty grid.
        if 8 * len(words) > MAX_PARAMETER_BYTES:
            raise ValueError(
                f"a CUDA kernel takes at most {MAX_PARAMETER_BYTES} bytes of arguments, but these "
                f"operands and their axes need {8 * len(words)}"
            )
        device = commands.device
        groups = clamp_group_count(min(groups, _MAX_COUNT), limits(device).max_groups)
        function = self._functions.get(device) or self._load(device)
        commands.launch(function.ptr, groups, group_size, self.shared_bytes, words)

    def _load(self, device: int) -> Any:
        from cupy import cuda

        allowed = limits(device)
        if self.shared_bytes > allowed.max_shared_bytes:
            raise ValueError(
                f"the kernel needs {self.shared_bytes} bytes of shared memory, but device {device} "
                f"has {allowed.max_shared_bytes}"
            )
        with self._loading, on_device(device):
            if device not in self._functions:
                module = cuda.Module()
                module.load(_compiler.cached_image(self.source, allowed.architecture))
                function = module.get_function("kernel")
                if self.shared_bytes > DEFAULT_SHARED_BYTES:
                    opt_in = cuda.driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                    cuda.driver.funcSetAttribute(function.ptr, opt_in, self.shared_bytes)
                self._functions[device] = function
        return self._functions[device]


_modules: dict[tuple[str, int], Module] = {}


def module(source: str, shared_bytes: int = 0) -> Module:
    """Return the module with this source and this much dynamic shared memory.

    It stays loaded for good, because a captured graph may refer to it.
    """
    # Not functools.cache, which gives threads that miss together a module each.
    key = source, shared_bytes
    return _modules.get(key) or _modules.setdefault(key, Module(*key))
