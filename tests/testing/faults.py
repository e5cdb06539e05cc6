"""Implementations with one planted fault each."""

import numpy as np

import cellwise as cw


def solve_without_pivoting(a, b):
    if b.ndim == 1:
        return solve_without_pivoting(a, b[:, None])[:, 0]
    rows = np.concatenate([a, b], axis=-1)
    n = a.shape[-1]
    for k in range(n):
        pivot_row = rows[..., k : k + 1, :] / rows[..., k : k + 1, k : k + 1]
        rows = rows - rows[..., k : k + 1] * pivot_row
        rows[..., k : k + 1, :] = pivot_row
    return rows[..., n:]


def in_single_precision(function):
    def faulty(x):
        narrow = "complex64" if x.dtype.kind == "c" else "float32"
        return function(x.astype(narrow)).astype(x.dtype)

    return faulty


def ignoring_strides(function):
    """It takes the elements in the order of their addresses."""
    return lambda x: function(x.ravel(order="K").reshape(x.shape))


def trigonometric_eigvalsh(a):
    """The roots of the characteristic cubic, by the cosine formula."""
    mean = np.trace(a, axis1=-2, axis2=-1).real / 3
    centred = a - mean[..., None, None] * np.eye(3)
    radius = np.sqrt((np.abs(centred) ** 2).sum(axis=(-2, -1)) / 6)
    unit = centred / np.where(radius == 0, 1, radius)[..., None, None]
    angle = np.arccos(np.clip(np.linalg.det(unit).real / 2, -1, 1)) / 3
    roots = mean[..., None] + 2 * radius[..., None] * np.cos(
        angle[..., None] + 2 * np.pi / 3 * np.arange(3)
    )
    return np.sort(roots).astype(a.real.dtype)


def cofactors(a):
    return np.cross(np.roll(a, -1, axis=-2), np.roll(a, -2, axis=-2))


def cofactor_det(a):
    return (a[..., 0, :] * cofactors(a)[..., 0, :]).sum(axis=-1)


def cramer(a, b):
    return (cofactors(a).mT / cofactor_det(a)[..., None, None]) @ b


def normal_equations(a, b):
    return np.linalg.pinv(a.conj().mT @ a) @ (a.conj().mT @ b)


def svdvals_from_gram(a):
    return np.sqrt(np.abs(np.linalg.eigvalsh(a.conj().mT @ a)))[..., ::-1]


def regularised_inv(a):
    return cw.linalg.inv(a + np.eye(a.shape[-1], dtype=a.dtype) * 1e-30)


def inv_that_spoils_the_batch(a):
    x = cw.linalg.inv(a, on_error="nan")
    return x * np.nan if np.isnan(x).any() else x


def inv_that_hides_failure(a):
    return np.nan_to_num(cw.linalg.inv(a, on_error="nan"))


def inv_with_another_method_for_one_cell(a):
    return cw.linalg.inv(a.mT).mT if a.shape[:-2] == (1,) else cw.linalg.inv(a)


def inv_in_place(a):
    return cw.linalg.inv(a, out=a)


def eigh_with_other_signs(a):
    values, vectors = cw.linalg.eigh(a)
    return values, -vectors


def eigvalsh_of_the_upper_triangle(a):
    return cw.linalg.eigvalsh(a.mT)


def eigvals_with_one_twice(a):
    values = cw.linalg.eigvals(a)
    values[..., -1] = values[..., 0]
    return values
