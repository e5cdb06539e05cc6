"""Indexing a whole operand by a cell's integers, and the scatter-add that is its adjoint."""

import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.fusion.calls import assert_close, assert_same
from tests.fusion.differences import assert_derivatives

pytestmark = pytest.mark.usefixtures("interpreted")


def mesh(points, cells=50):
    rng = np.random.default_rng(0)
    return rng.normal(size=(points, 3)), rng.integers(-points, points, (cells, 4))


@cw.fuse("points[m,3], corners(4)")
def volume(points, corners):
    x = points[corners]
    return cw.linalg.det(x[..., 1:, :] - x[..., :1, :]) / 6


INDEXED = {
    "rows": lambda p, i: p[i],
    "take": lambda p, i: np.take(p, i, axis=0),
    "along an axis": lambda p, i: np.take_along_axis(p[None], i[..., None, 1:], axis=-2),
    "a column": lambda p, i: p[:, 1][i] * p[i, 2],
    "both axes": lambda p, i: p[i, i % 3],
    "transposed": lambda p, i: np.moveaxis(p.T[:, i], 0, -1),
    "reversed": lambda p, i: p[::-1, ::-2][i[..., 0]],
    "flat": lambda p, i: p.reshape(-1)[3 * i + 1],
    "beside a row": lambda p, i: p[i] - p[-1] * p[[0, 2, 1, 0]],
    "in a scan": lambda p, i: cw.scan(lambda c, k: (np.sin(c + p[k]), None), 0.0, i, axis=-1)[0],
    "in a fused function": lambda p, i: volume(p, i) * volume(p, i[..., ::-1]),
}


@pytest.mark.parametrize("name", INDEXED)
@pytest.mark.parametrize("points", [9, 40, 30_000])
def test_values_and_derivatives(name, points):
    fused, given = cw.fuse("p[m,3], i(4)")(INDEXED[name]), mesh(points)
    assert_close([fused(*given)], [INDEXED[name](*given)])
    assert_derivatives(fused, given)
    with cw.backend("reference"):
        assert_derivatives(fused, given)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "uint64", ">i4"])
def test_any_layout_and_dtype(dtype):
    points, corners = mesh(100)
    wanted, corners = volume(points, corners), corners % 100 if "u" in dtype else corners
    for layout in np.asfortranarray(points), points.astype(">f8"), points[::-1].copy()[::-1]:
        assert_same([volume(layout, corners.astype(dtype))], [wanted])


def test_tables_of_integers_bools_and_complex_numbers():
    f = cw.fuse("n[m], b[m], z[m], i()")(lambda n, b, z, i: (n[n[i]], b[i], z[i]))
    n, i = np.arange(99, dtype="int16")[::-1], np.arange(-99, 99)
    assert_same(f(n, n % 3 == 0, n * 1j, i), f.reference(n, n % 3 == 0, n * 1j, i))


@pytest.mark.parametrize("index", [1000, -1001, 2**62, -(2**63)])
def test_an_index_out_of_range_fails_its_cell_and_adds_to_no_gradient(index):
    points, corners = mesh(1000)
    corners[7, 2] = index
    with pytest.raises(IndexError, match=r"out of range, the first at batch index \(7,\)"):
        volume(points, corners)
    y, pullback = volume.vjp(points, corners, on_error="nan")
    assert np.isnan(y).nonzero() == ([7],)
    assert_close(pullback(1), volume.vjp(points, np.delete(corners, 7, 0))[1](1))


def test_the_scatter_add_has_the_same_bits_on_any_threads():
    pullback = volume.vjp(*mesh(300, 100_000))[1]
    before, found = cw.get_num_threads(), []
    try:
        for threads in 1, 2, 2, 7:
            cw.set_num_threads(threads)
            found += pullback(1)
    finally:
        cw.set_num_threads(before)
    assert_same(found[1:], found[:-1])


def test_the_frameworks_differentiate_it_twice():
    points, corners = mesh(20, 5)

    def loss(f, corners):
        return lambda p: (f(p, corners) ** 2).sum()

    wanted = torch.func.hessian(loss(volume.reference, torch.tensor(corners)))(torch.tensor(points))
    ours = loss(volume, torch.tensor(corners))
    assert_close([torch.func.hessian(ours)(torch.tensor(points))], [wanted])
    assert_close([torch.autograd.functional.hessian(ours, torch.tensor(points))], [wanted])
    assert_close([jax.jit(jax.hessian(loss(volume, jax.numpy.asarray(corners))))(points)], [wanted])


def test_arithmetic_on_all_of_a_long_operand_is_refused():
    with pytest.raises(TypeError, match="Compute after that"):
        cw.fuse("p[m,3], i(4)")(lambda p, i: (2 * p)[i])(*mesh(30_000))
