"""The ways to run a problem. A native backend is named after the type of its device."""

from ._backend import Backend
from ._cpu import CpuBackend
from ._cuda import CudaBackend
from ._library import LibraryBackend
from ._reference import ReferenceBackend

__all__: list[str] = []

BACKENDS: dict[str, Backend] = {
    backend.name: backend
    for backend in (CpuBackend(), CudaBackend(), LibraryBackend(), ReferenceBackend())
}
