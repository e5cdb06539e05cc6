"""Under cw.accelerate, np.linalg behaves as it did."""

import itertools

import numpy as np
import pytest
from array_api_compat import numpy as compat

import cellwise as cw
from tests.acceleration.comparing import (
    assert_left,
    assert_taken,
    compare,
    normal,
    positive,
    regular,
    singular,
    spectral,
    triangular,
    unordered,
)

la = np.linalg
DTYPES = ["float64", "float32", "complex128", "complex64"]


def same(x):
    return x


CALLS = {
    "inv": (la.inv, same),
    "solve": (lambda a: la.solve(a, a[..., ::-1, :2]), same),
    "solve for a vector": (lambda a: la.solve(a, np.arange(3, dtype="int8")), same),
    "compat's solve": (lambda a: compat.linalg.solve(a, a[..., :1]), same),
    "det": (la.det, same),
    "slogdet": (la.slogdet, same),
    "cholesky": (la.cholesky, same),
    "upper cholesky": (lambda a: la.cholesky(a, upper=True), same),
    "eigh": (la.eigh, spectral),
    "upper eigh": (lambda a: la.eigh(a, "U"), spectral),
    "eigvalsh": (la.eigvalsh, same),
    "upper eigvalsh": (lambda a: la.eigvalsh(a, UPLO="u"), same),
    "svd": (lambda a: la.svd(a[..., :2]), singular),
    "reduced svd": (lambda a: la.svd(a[..., :2, :], False), singular),
    "svdvals": (la.svdvals, same),
    "qr": (lambda a: la.qr(a[..., :2]), triangular),
    "complete qr": (lambda a: la.qr(a[..., :2], "complete"), triangular),
    "r of qr": (lambda a: la.qr(a, mode="r"), triangular),
    "eig": (la.eig, unordered),
    "eigvals": (la.eigvals, unordered),
    "pinv": (lambda a: la.pinv(a[..., :2], rcond=0.3), same),
    "matrix_rank": (lambda a: la.matrix_rank(a, tol=5), same),
    "cond": (la.cond, same),
    "cond in the 1-norm": (lambda a: la.cond(a, 1), same),
    "matrix_power": (lambda a: la.matrix_power(a, -3), same),
    "nuclear norm": (lambda a: la.matrix_norm(a, ord="nuc"), same),
}


def cells(*batch, dtype="float64"):
    """Each triangle gives a positive definite matrix, and not the same."""
    return positive(*batch, 3, 3, dtype=dtype) + np.triu(np.ones((3, 3), dtype), 1) / 4


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", CALLS)
def test_a_batch_is_taken(name, dtype):
    (function, invariant), a = CALLS[name], cells(2, 5, dtype=dtype)
    assert_taken(lambda: function(a), invariant)


class Tagged(np.ndarray):
    pass


FORMS = {
    "one cell": lambda a: a[0, 0],
    "Fortran's order": np.asfortranarray,
    "batch axes swapped": lambda a: a.swapaxes(0, 1),
    "reversed": lambda a: a[::-1, ::-2],
    "broadcast": lambda a: np.broadcast_to(a[:1], a.shape),
    "swapped bytes": lambda a: a.astype(a.dtype.newbyteorder()),
    "integers": lambda a: (8 * a).astype("int32"),
    "subclass": lambda a: a.view(Tagged),
    "masked": lambda a: np.ma.array(a),
    "float16": lambda a: a.astype("float16"),
    "objects": lambda a: a.astype(object),
    "no cells": lambda a: a[:0],
    "empty cells": lambda a: a[..., :0, :0],
    "not square": lambda a: np.concatenate([a, a[..., :1, :]], axis=-2),
    "a vector": lambda a: a[0, 0, 0],
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_input(form):
    a = FORMS[form](cells(4, 5))
    for function, invariant in CALLS.values():
        compare(lambda function=function: function(a), invariant)


@pytest.mark.parametrize("form", ["one cell", "Fortran's order", "integers", "subclass"])
def test_other_forms_are_taken_too(form):
    a = FORMS[form](cells(4, 5))
    assert_taken(lambda: (la.inv(a), la.det(a), la.solve(a, a), la.eigvalsh(a.tolist())))


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 0, -1])
@pytest.mark.parametrize("place", [(1, 0), (0, 1), (2, 2), (slice(None), slice(None))], ids=str)
def test_an_unusual_cell_gets_numpys_answer(place, value, dtype):
    a = cells(9, dtype=dtype)
    a[4][place] = value
    is_finite, is_flat = np.isfinite(value), isinstance(place[0], slice)
    for name, (function, invariant) in CALLS.items():
        # LAPACK may never return from the SVD of inf, and a flat cell's vectors are open.
        has_svd = any(x in name for x in ("svd", "pinv", "rank", "nuclear")) or name == "cond"
        if (np.isinf(value) and has_svd) or (is_flat and is_finite and (has_svd or "eig" in name)):
            continue
        compare(lambda function=function: function(a), _quietly(invariant))


def _quietly(invariant):
    def quiet(result):
        with np.errstate(all="ignore"):
            return invariant(result)

    return quiet


def test_the_other_cells_of_such_a_batch_are_still_taken():
    a = regular(50, 3, 3)
    a[7, 1, 1] = np.nan
    assert_taken(lambda: la.inv(a))
    with cw.accelerate(1):
        inverse = la.inv(a)
    np.testing.assert_array_equal(inverse[8:], cw.linalg.inv(a[8:]))
    assert_left(lambda: la.inv(a * np.nan), "NaN")


def test_a_singular_cell_raises_numpys_error():
    a = regular(50, 3, 3)
    a[7] = 0
    with cw.accelerate(1), pytest.raises(la.LinAlgError, match=r"^Singular matrix$") as caught:
        la.solve(a, a)
    assert type(caught.value) is la.LinAlgError


@pytest.mark.parametrize("mode", ["warn", "raise", "ignore"])
@pytest.mark.parametrize("scale", [1e200, 1e-200, np.nan])
def test_determinants_report_as_they_are_told(scale, mode):
    a = regular(20, 3, 3)
    a[3] *= scale
    with np.errstate(all=mode):
        assert compare(lambda: (la.det(a), la.slogdet(a)))


def test_float32_is_computed_in_double():
    a = (np.ones((4, 4)) + 1e-3 * normal(200, 4, 4)).astype("float32")
    with cw.accelerate(1) as report:
        inverse = la.inv(a)
    assert report.rows["numpy.linalg.inv"].taken == 1
    np.testing.assert_allclose(inverse, la.inv(a.astype("float64")), rtol=2e-7)
    assert not np.allclose(cw.linalg.inv(a), inverse, rtol=1e-5, atol=0)


def test_real_eigenvalues_have_the_dtype_that_numpy_gives_them():
    symmetric, general = positive(20, 4, 4), normal(20, 4, 4)
    assert_taken(lambda: la.eigvals(symmetric), unordered)
    assert_taken(lambda: la.eig(symmetric), unordered)
    assert_taken(lambda: la.eigvals(general), unordered)


@pytest.mark.parametrize("order", [*itertools.permutations(range(3))], ids=str)
def test_results_follow_the_layout_of_two_inputs(order):
    a, b = regular(3, 4, 5, 2, 2).transpose(*order, 3, 4), normal(4, 2, 1)[:1]
    full = normal(*a.shape[:3], 2, 3)
    assert_taken(lambda: (la.solve(a, b), la.solve(a, full), la.solve(a[0, 0], a)))


def test_what_is_left_says_why():
    small, large = regular(3, 3, 3), regular(70, 80, 80)
    assert_left(lambda: la.inv(small), "too few cells", min_batch=None)
    assert_left(lambda: la.inv(small), "too few cells", min_batch=4)
    assert_taken(lambda: la.inv(small), min_batch=3)
    assert_left(lambda: la.inv(large), "no gain")
    assert_left(lambda: la.qr(small, "raw"), "option")
    assert_left(lambda: la.lstsq(small[0], small[1]), "no kernel")
    with cw.backend("reference"):
        assert_left(lambda: la.inv(small), "cw.backend")
