"""A call whose results are empty costs nothing, however large its cells."""

import jax
import numpy as np
import pytest

import cellwise as cw
from cellwise.testing._table import DEFINITIONS
from conformance import matrix
from tests.support.libraries import parts, to_library

HUGE = 10**6  # One such cell has 8 TB.
BATCHED = [d for name in matrix.NAMES for d in DEFINITIONS[name] if d.batched]


@pytest.mark.parametrize("definition", BATCHED, ids=lambda d: d.name)
@pytest.mark.parametrize("library", ["numpy", "torch", "strict", "jax"])
def test_an_empty_batch_of_huge_cells(definition, library):
    sizes = {"m": HUGE, "n": HUGE, "k": 2}
    inputs = [np.empty((0, *x.cell_shape(sizes))) for x in definition.signature.inputs]
    arrays = [to_library(library, x) for x in inputs]
    calls = [lambda *x: matrix.run(definition, x)]
    calls += [cw.backend("reference")(calls[0])] if library == "numpy" else []
    calls = [jax.jit(calls[0])] if library == "jax" else calls
    for call in calls:
        results = parts(call(*arrays))
        assert [tuple(x.shape) for x in results] == definition.result_shapes(inputs)
        assert {type(x) for x in results} == {type(arrays[0])}


@pytest.mark.parametrize("name", ["solve", "cho_solve", "solve_triangular", "lstsq"])
@pytest.mark.parametrize("shape", [(0, HUGE, 2), (HUGE, 0)])
def test_a_shared_matrix_is_not_factored_for_no_right_hand_side(name, shape):
    singular, out = np.broadcast_to(0.0, (HUGE, HUGE)), np.empty(shape)
    assert getattr(cw.linalg, name)(singular, np.empty(shape), out=out) is out


def test_an_empty_result_keeps_the_device_and_dtype():
    x = to_library("strict", np.empty((0, 3, 3), "complex64"))
    values = cw.linalg.eigvalsh(x)
    assert (values.device, str(values.dtype)) == (x.device, "array_api_strict.float32")
