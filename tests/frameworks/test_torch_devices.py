"""What torch's adapter makes of a GPU, as far as a tensor without memory can show."""

import pytest
import torch
from torch._subclasses import FakeTensorMode

import cellwise as cw
from cellwise.frameworks._torch import ADAPTER


@pytest.fixture
def on_gpu():
    with FakeTensorMode():
        return torch.empty(4, 3, 3, device="cuda:1")


def test_the_device_is_the_tensors(on_gpu):
    spec = ADAPTER.specify(on_gpu)
    assert (spec.device_type, spec.ordinals) == ("cuda", (1,))


def test_rocm_is_not_cuda(on_gpu, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    how = cw.explain(cw.linalg.inv, on_gpu)  # Advice to install CuPy would be an error here.
    assert (how.backend, how.reason) == ("reference", "there are no kernels for a rocm device")


def failed_allocation(error, like, monkeypatch):
    def empty(*args, **kwargs):
        raise error

    monkeypatch.setattr(torch, "empty", empty)
    with pytest.raises(RuntimeError) as caught:
        ADAPTER.allocate((4, 3, 3), "float32", like)
    return caught.value


def test_a_full_gpu_is_what_batch_size_finders_look_for(on_gpu, monkeypatch):
    error = failed_allocation(torch.OutOfMemoryError("CUDA out of memory."), on_gpu, monkeypatch)
    assert isinstance(error, torch.cuda.OutOfMemoryError)
    assert isinstance(error, MemoryError)
    (message,) = error.args
    assert "CUDA out of memory." in message


def test_a_fault_of_earlier_work_is_no_lack_of_memory(on_gpu, monkeypatch):
    fault = RuntimeError("CUDA error: an illegal memory access was encountered")
    assert failed_allocation(fault, on_gpu, monkeypatch) is fault
