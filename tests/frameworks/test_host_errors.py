"""An error can be caught as the one that the array's own library raises."""

import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch

import cellwise as cw
from tests.support.processes import run_python

la = cw.linalg


def caught(call, *arguments, kind=cw.LinAlgError):
    with pytest.raises(kind) as info:
        call(*arguments)
    return info.value


@pytest.mark.parametrize("backend", ["cpu", "library", "reference"])
@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize(
    "call", [la.cholesky, la.logmh, lambda x: la.solve(x, x), lambda x: la.matrix_power(x, -2)]
)
def test_a_failed_cell_of_a_tensor(call, gradient, backend):
    with cw.backend(backend):
        error = caught(call, torch.zeros(2, 2, requires_grad=gradient))
    assert isinstance(error, torch.linalg.LinAlgError)
    assert isinstance(error, np.linalg.LinAlgError)
    assert error.result.isnan().all()


def test_numpys_error_is_not_torchs():
    assert type(caught(la.cholesky, -np.eye(2))) is cw.LinAlgError


def test_it_is_whole_in_a_fresh_process(tmp_path):
    error = caught(la.cholesky, torch.stack([4 * torch.eye(1), -torch.eye(1)]))
    error.add_note("a note")
    (tmp_path / "error").write_bytes(pickle.dumps(error))
    code = f"""
        import pickle
        error = pickle.load(open({str(tmp_path / "error")!r}, "rb"))
        import cellwise, torch
        assert isinstance(error, cellwise.LinAlgError)
        assert isinstance(error, torch.linalg.LinAlgError)
        print(error.failed.tolist(), error.result.ravel().tolist(), error.__notes__, error)
    """
    assert run_python(code) == f"[False, True] [2.0, nan] ['a note'] {error}"


def test_a_result_with_a_graph_can_go_to_another_process():
    error = caught(la.inv, torch.zeros(2, 2, requires_grad=True))
    assert pickle.loads(ForkingPickler.dumps(error)).result.isnan().all()
    assert error.result.grad_fn is not None


@pytest.mark.filterwarnings("ignore:.*fork.*", "ignore:This DataLoader will create")
def test_it_comes_out_of_a_data_loader():
    loader = torch.utils.data.DataLoader(
        -torch.ones(1, 1, 1),
        None,
        num_workers=1,
        collate_fn=la.cholesky,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert isinstance(caught(list, loader), torch.linalg.LinAlgError)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_tensor_too_large_to_allocate(backend):
    x = torch.eye(2).expand(2**50, 2, 2)
    with cw.backend(backend):
        error = caught(la.inv, x, kind=MemoryError)
    assert isinstance(error, torch.cuda.OutOfMemoryError)
    assert type(pickle.loads(pickle.dumps(error))) is type(error)


@pytest.mark.parametrize("x", [np.ones((3, 3)), torch.ones(3, 3)])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: la.vector_norm(x, axis=2),
        lambda x: la.cross(x, x, axis=-3),
        lambda x: la.vecdot(x, x, axis=2),
        lambda x: la.tensordot(x, x, axes=([2], [0])),
    ],
)
def test_an_axis_out_of_range(call, x):
    error = caught(call, x, kind=np.exceptions.AxisError)
    assert isinstance(error, ValueError)
    assert isinstance(error, IndexError)  # As torch raises.


@pytest.mark.parametrize("shape", [(3,), (2, 3)])
@pytest.mark.parametrize("call", [la.inv, la.eigh, lambda x: la.matrix_power(x, 2)])
def test_what_is_no_square_matrix(call, shape):
    error = caught(call, np.ones(shape), kind=np.linalg.LinAlgError)
    assert not isinstance(error, cw.LinAlgError)  # That one has failed cells and a result.
