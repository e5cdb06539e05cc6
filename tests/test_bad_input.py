"""Each error names the function, the argument and the cause."""

import re

import array_api_strict
import numpy as np
import pytest
import scipy.sparse
import torch

import cellwise as cw
from tests.support.cells import inputs_for
from tests.support.libraries import to_library
from tests.support.operations import OPERATIONS
from tests.support.solvers import CAN_FAIL, NAMES, SOLVERS, run


def argument_names(name):
    return [argument.name for argument in OPERATIONS[name].signature.inputs]


def assert_refused(error, message, name, arrays, **options):
    with pytest.raises(error, match=re.escape(f"{name}: {message}")):
        run(name, arrays, **options)


BAD_MATRICES = [
    (np.ones((4, 3, 2)), ValueError, "must be square, with shape (..., n, n), not (4, 3, 2)"),
    (np.ones(3), ValueError, "has too few axes: its shape (3,) must be (..., n, n)"),
    (np.ones((1,) * 33 + (3, 3)), ValueError, "has 33 batch axes; the limit is 32"),
]
BAD_ARRAYS = [
    (2.0, ValueError, "has too few axes: its shape ()"),
    ([[1, 2], [3]], ValueError, "is not a regular array"),
    (np.eye(3, dtype=object), TypeError, "has the unsupported dtype object; use float16"),
    (np.zeros((3, 3), "m8[s]"), TypeError, "has the unsupported dtype timedelta64[s]"),
    (np.zeros((3, 3), "U1"), TypeError, "has the unsupported dtype str32"),
    (np.ma.ones((3, 3)), TypeError, "is a masked array"),
    (scipy.sparse.eye_array(3), TypeError, "is a sparse array"),
    (None, TypeError, "must be an array or a list, not NoneType"),
    ("eye", TypeError, "must be an array or a list, not str"),
]


@pytest.mark.parametrize("name", NAMES)
def test_a_bad_argument(name):
    for place, argument in enumerate(argument_names(name)):
        for value, error, message in BAD_ARRAYS + (BAD_MATRICES if place == 0 else []):
            arrays = inputs_for(name, (), 3)
            arrays[place] = value
            assert_refused(error, f"{argument} {message}", name, arrays)


@pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="long double is double here")
def test_extended_precision_is_not_rounded_silently():
    assert_refused(TypeError, "x has the unsupported dtype float", "det", [np.eye(2, dtype="g")])


def test_masked_arrays_in_a_list():
    cells = [np.ma.masked_equal(np.eye(2), 0)] * 2
    assert_refused(TypeError, "x holds a masked array", "inv", [cells])


@pytest.mark.parametrize("name", SOLVERS)
def test_arguments_that_do_not_fit(name):
    first, second = argument_names(name)
    a, b = inputs_for(name, (4,), 3)
    with pytest.raises(ValueError, match=rf"{second} must .* n = 2, to match {first} of shape"):
        run(name, [a[:, :2, :2], b])
    message = f"the batch shapes (4,) of {first} and (2,) of {second} do not broadcast"
    assert_refused(ValueError, message, name, [a, b[:2]])

    message = f"the arguments mix libraries: {first} is from NumPy and {second} from torch"
    assert_refused(TypeError, message, name, [a, torch.from_numpy(b)])
    on_two = [to_library("strict", a), array_api_strict.asarray(b)]
    assert_refused(ValueError, f"the arguments mix devices: {first} is on", name, on_two)


def test_other_libraries_unsupported_arrays():
    x = torch.eye(2).to(torch.float8_e5m2)
    assert_refused(TypeError, "x has the unsupported dtype float8_e5m2", "inv", [x])
    with pytest.raises(TypeError, match="inv: x is a sparse tensor"):
        cw.linalg.inv(torch.eye(2).to_sparse())


@pytest.mark.parametrize("name", CAN_FAIL)
def test_an_unknown_on_error(name):
    message = 'on_error must be "raise", "nan" or None, not \'ignore\''
    assert_refused(ValueError, message, name, inputs_for(name, (), 2), on_error="ignore")


@pytest.mark.parametrize("name", ["cholesky", "cho_solve", "solve_triangular"])
def test_upper_must_be_a_boolean(name):
    arrays = inputs_for(name, (), 2)
    with pytest.raises(TypeError, match="upper must be True or False, not 'L'"):
        run(name, arrays, upper="L")
    np.testing.assert_equal(run(name, arrays, upper=np.True_), run(name, arrays, upper=True))


def repeated(library, x, shape):
    if library == "torch":
        return torch.from_numpy(x).expand(shape)
    view = np.broadcast_to(x, shape)
    return array_api_strict.asarray(view) if library == "strict" else view


@pytest.mark.parametrize("library", ["numpy", "torch", "strict"])
@pytest.mark.parametrize("count", [2**26, 2**40], ids=["past memory", "past 64 bits"])
@pytest.mark.parametrize("n", [2, 100], ids=["core", "library"])
def test_a_result_too_large_to_allocate(library, count, n):
    a = repeated(library, np.eye(n), (count, 1, n, n))
    b = repeated(library, np.ones(n), (count, n))
    with pytest.raises(MemoryError):
        cw.linalg.solve_vector(a, b)


def test_an_error_names_the_public_function():
    for name, options in [("svd", {}), ("qr", {"mode": "complete"})]:
        with pytest.raises(ValueError, match=f"^{name}: x has too few axes"):
            getattr(cw.linalg, name)(np.ones(3), **options)


@pytest.mark.parametrize("value", [True, np.True_, np.array(True), 1.0, np.array(1.0)])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, n: cw.linalg.matrix_power(x, n),
        lambda x, n: cw.linalg.trace(x, offset=n),
        lambda x, n: cw.linalg.vector_norm(x, axis=n),
        lambda x, n: cw.linalg.cross(x, x, axis=n),
        lambda x, n: cw.linalg.vecdot(x, x, axis=n),
        lambda x, n: cw.contract(x, x, batch=n),
    ],
)
def test_a_count_or_an_axis_must_be_an_integer(call, value):
    x = np.arange(9.0).reshape(3, 3)
    np.testing.assert_array_equal(call(x, np.int8(1)), call(x, 1))
    with pytest.raises(TypeError, match="must be an integer"):
        call(x, value)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("solve", "use solve_vector"),
        ("cho_solve", r"pass b\[\.\.\., None\]"),
        ("solve_triangular", r"pass b\[\.\.\., None\]"),
        ("lstsq", r"pass b\[\.\.\., None\]"),
    ],
)
def test_a_batch_of_vectors_for_a_right_hand_side_gets_advice(name, advice):
    function, a = getattr(cw.linalg, name), np.ones((10, 3, 3))
    with pytest.raises(ValueError, match=f"only if it is 1-D, so for a batch of vectors {advice}$"):
        function(a, np.ones((10, 3)))
    with pytest.raises(ValueError, match=r"but has shape \(10, 4\)$"):
        function(a, np.ones((10, 4)))
