"""The oracle passes what is right, and fails what is wrong."""

import functools
import re

import array_api_strict
import numpy as np
import pytest
import torch

import cellwise as cw
from cellwise.testing import check, residual
from cellwise.testing._arrays import parts
from cellwise.testing._survey import STANDARD
from cellwise.testing._table import DEFINITIONS
from tests.support.cells import definite, gaussian
from tests.support.libraries import STRICT_DEVICE
from tests.testing import faults

linalg = cw.linalg
quick = functools.partial(check, xp=np, sizes=[3], dtypes=["float64"])

PLANTED = {
    "no pivoting": ("solve", faults.solve_without_pivoting, "accuracy"),
    "transposed": ("inv", lambda a: linalg.inv(a).mT, "accuracy"),
    "float32 inside": ("inv", faults.in_single_precision(linalg.inv), "accuracy"),
    "ignored strides": ("inv", faults.ignoring_strides(linalg.inv), "layouts"),
    "trigonometric": ("eigvalsh", faults.trigonometric_eigvalsh, "accuracy"),
    "cofactors": ("det", faults.cofactor_det, "accuracy"),
    "Cramer's rule": ("solve", faults.cramer, "accuracy"),
    "solve by inverse": ("solve", lambda a, b: linalg.inv(a) @ b, "accuracy"),
    "normal equations": ("lstsq", faults.normal_equations, "accuracy"),
    "Gram matrix": ("svdvals", faults.svdvals_from_gram, "accuracy"),
    "one eigenvalue twice": ("eigvals", faults.eigvals_with_one_twice, "accuracy"),
    "a reflection": ("nearest_rotation", lambda a: linalg.polar(a).U, "accuracy"),
    "absolute epsilon": ("inv", faults.regularised_inv, "scales"),
    "overflowing squares": ("matrix_norm", lambda a: np.linalg.matrix_norm(a), "scales"),
    "batch lost": ("inv", np.linalg.inv, "failure"),
    "neighbours spoilt": ("inv", faults.inv_that_spoils_the_batch, "failure"),
    "failure hidden": ("inv", faults.inv_that_hides_failure, "failure"),
    "other signs": ("eigh", faults.eigh_with_other_signs, "conventions"),
    "other triangle": ("eigvalsh", faults.eigvalsh_of_the_upper_triangle, "conventions"),
    "by batch size": ("inv", faults.inv_with_another_method_for_one_cell, "determinism"),
}


@pytest.mark.parametrize("fault", PLANTED)
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_planted_fault_is_caught_by_the_right_aspect(fault, seed):
    name, function, aspect = PLANTED[fault]
    skip = ["failure"] if fault == "other triangle" else []
    with pytest.raises(AssertionError, match=f"{name} fails on {aspect}"):
        quick(name, function, seed=seed, skip=skip)
    if aspect != "accuracy":
        quick(name, function, seed=seed, level="accuracy")


def test_the_planted_formulas_are_right_on_easy_cells():
    a, b = definite((5, 3, 3)), gaussian((5, 3, 2))
    np.testing.assert_allclose(faults.trigonometric_eigvalsh(a), np.linalg.eigvalsh(a))
    np.testing.assert_allclose(faults.cofactor_det(a), np.linalg.det(a))
    for solver in faults.solve_without_pivoting, faults.cramer, faults.normal_equations:
        np.testing.assert_allclose(solver(a, b), np.linalg.solve(a, b))


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("spoil", [np.zeros_like, lambda x: x + x * 1e-10], ids=["zeros", "1e-10"])
def test_every_result_of_every_operation_is_looked_at(name, spoil):
    right = getattr(linalg, name, None) or getattr(cw, name)
    for position in range(len(DEFINITIONS[name][0].signature.outputs)):

        def wrong(*arguments, position=position, **options):
            results = list(parts(right(*arguments, **options)))
            results[position] = spoil(results[position])
            return results

        with pytest.raises(AssertionError, match=f"{name} fails on accuracy"):
            quick(name, wrong, level="accuracy")


@pytest.mark.parametrize("name", STANDARD)
def test_lapack_is_accurate_enough(name):
    check(name, getattr(np.linalg, name), xp=np, level="accuracy")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (faults.inv_in_place, "it wrote to an input"),
        (lambda a: linalg.inv(a).astype("complex128"), "dtype complex128, not float64"),
        (lambda a: linalg.inv(a)[None], r"shape \(1, 1, 3, 3\), not \(1, 3, 3\)"),
        (lambda a: torch.from_numpy(linalg.inv(a)), "its namespace is torch, not numpy"),
        (lambda a: (a, a), "it returned 2 results, not 1"),
        (lambda a: None, "it is a NoneType, not an array"),
        (lambda a: 1 / 0, "it raised ZeroDivisionError"),
    ],
)
def test_more_than_values_is_checked(function, message):
    with pytest.raises(AssertionError, match=message):
        quick("inv", function)


def test_the_device_is_checked():
    def on_the_default_device(a):
        return linalg.inv(a).to_device(array_api_strict.Device("CPU_DEVICE"))

    with pytest.raises(AssertionError, match="its device is"):
        quick("inv", on_the_default_device, xp=array_api_strict, device=STRICT_DEVICE)


def test_ignored_strides_are_caught_in_torch_too():
    def faulty(a):
        return linalg.inv(a.as_strided(a.shape, torch.empty(a.shape).stride()))

    with pytest.raises(AssertionError, match="fails on layouts"):
        quick("inv", faulty, xp=torch, dtypes=[torch.float32])


def test_options_are_tried_if_the_function_has_them():
    quick("cholesky", lambda a: linalg.cholesky(a))
    with pytest.raises(AssertionError, match="upper = True"):
        quick("cholesky", lambda a, upper=False: linalg.cholesky(a))


def test_the_message_holds_one_small_cell_that_fails_again():
    messages = []
    for _ in range(2):
        with pytest.raises(AssertionError) as caught:
            check("inv", lambda a: linalg.inv(a).mT, xp=np)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    dtype, digits = re.search(r"a \((\w+), shape \(1, 2, 2\)\) =(.*)", messages[0], re.S).groups()
    a = np.array(eval(digits.strip()), dtype)
    assert residual("inv", a, linalg.inv(a).mT) > 30 > residual("inv", a, linalg.inv(a))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"name": "lu"}, ValueError, "name must be one of cho_solve, .* not 'lu'"),
        ({"function": 3}, TypeError, "function must be callable, not int"),
        ({"xp": "numpy"}, TypeError, "xp must be an array namespace"),
        ({"level": "all"}, ValueError, 'level must be "accuracy" or "contract"'),
        ({"skip": "accuracy"}, ValueError, "skip may hold layouts, .* not 'accuracy'"),
        ({"dtypes": ["int8"]}, ValueError, "dtypes may hold float32, .* not 'int8'"),
        ({"sizes": [0]}, ValueError, "from 1 to 256, not 0"),
        ({"sizes": [(2, 3)]}, ValueError, "inv takes none of the sizes"),
        ({"dtypes": []}, ValueError, "inv takes none of the sizes"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        check(**{"name": "inv", "function": linalg.inv, "xp": np, **arguments})


@pytest.mark.parametrize(
    ("diagonal", "dtype", "right", "wrong"),
    [
        ([1e30, -1e30], "float32", -np.inf, [np.inf, np.finfo("float32").min, 0, np.nan]),
        ([1e-30, 1e-30], "float32", 0, [1e-40, np.inf]),
        ([1e18, 1e18], "float32", 1e36, [np.inf]),
        ([1e-20, 1e-20], "float32", 1e-40, [0]),
        ([1e30, 1e30j], "complex64", complex(0, np.inf), [np.inf, complex(0, -np.inf)]),
    ],
)
def test_a_determinant_leaves_the_range_only_if_it_must(diagonal, dtype, right, wrong):
    a = np.diag(diagonal).astype(dtype)
    assert residual("det", a, np.array(right, dtype)) < 30
    assert all(residual("det", a, np.array(value, dtype)) > 30 for value in wrong)


def test_ordinary_cells_whose_determinant_overflows_pass():
    check("det", linalg.det, xp=np, sizes=[65], dtypes=["float32", "complex64"])


def test_residual_finds_the_form_of_the_call_from_its_shapes():
    a, b = gaussian((2, 3, 4, 4)), gaussian((4,))
    assert residual("solve", (a, b), linalg.solve(a, b)).shape == (2, 3)
    tall = torch.from_numpy(a[..., :2].copy())
    for full in True, False:
        assert residual("svd", tall, linalg.svd(tall, full_matrices=full)).max() < 30
    spd = definite((4, 4))
    factor = linalg.cholesky(spd, upper=True)
    assert residual("cholesky", spd, factor, upper=True) < 30 < residual("cholesky", spd, factor)
    assert residual("inv", spd, spd * np.nan) == np.inf
    with pytest.raises(ValueError, match="knows no form of inv"):
        residual("inv", a, b)
    with pytest.raises(ValueError, match="finite"):
        residual("svdvals", a * np.inf, a[..., 0])


def test_other_peoples_functions_are_not_held_to_what_ours_have_gained():
    """They need neither the order of `eig` nor the `b` of `eigh`."""
    cw.testing.check("eigvals", np.linalg.eigvals, xp=np, sizes=[3], skip=["failure"])
    cw.testing.check("eigh", lambda *x, **k: np.linalg.eigh(*x, **k), xp=np, level="accuracy")
    with pytest.raises(AssertionError, match="eigvalsh fails on accuracy"):
        cw.testing.check("eigvalsh", lambda a, b=None: np.linalg.eigvalsh(a), xp=np)
