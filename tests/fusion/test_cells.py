"""What a fused function keeps of `cw.linalg`'s contract: layouts, failed cells and ``out``."""

import numpy as np
import pytest

import cellwise as cw
from tests.fusion.calls import assert_close, assert_same, inputs, plain, solved
from tests.support.layouts import LAYOUTS

pytestmark = pytest.mark.usefixtures("interpreted")

RANKS = (2, 1, 0)


def strided(layout, arrays):
    return [LAYOUTS[layout](x, rank) for x, rank in zip(arrays, RANKS, strict=True)]


def test_a_cell_has_the_same_bits_in_any_layout(fused):
    arrays = inputs(7, 19)
    wanted = fused(*arrays)
    assert_close(wanted, plain(*arrays))
    for layout in LAYOUTS:
        assert_same(fused(*strided(layout, arrays)), wanted)


def test_a_cell_has_the_same_bits_in_any_batch_and_on_any_threads(fused):
    arrays, before = inputs(30_000), cw.get_num_threads()
    wanted = fused(*arrays)
    for part in 5, slice(5, 6), slice(3, 20), slice(1, 1000, 7):
        assert_same(fused(*(x[part] for x in arrays)), [x[part] for x in wanted])
    try:
        for count in 1, 3:
            cw.set_num_threads(count)
            assert_same(fused(*arrays), wanted)
    finally:
        cw.set_num_threads(before)


def test_a_shared_or_broadcast_operand_gives_the_bits_of_its_copies(fused):
    a, b, scale = inputs(5, 9)
    for given in (a[0, 0], b, scale), (a[:, :1], b[0], scale[0, 0]):
        shapes = a.shape, b.shape, scale.shape
        views = [*map(np.broadcast_to, given, shapes)]
        assert_same(fused(*given), fused(*map(np.ascontiguousarray, views)))
        assert_same(fused(*given), fused(*views))


def test_compiled_and_interpreted_code_agree_to_the_bit(monkeypatch):
    wanted = cw.fuse("a(3,3), b(3), scale()")(plain)(*inputs(100))
    monkeypatch.delenv("CELLWISE_COMPILE")
    assert_same(cw.fuse("a(3,3), b(3), scale()")(plain)(*inputs(100)), wanted)


@pytest.mark.parametrize("batch", [(0,), (2, 0), (0, 1)])
def test_an_empty_batch(batch):
    assert_same(solved(*inputs(*batch)), [np.empty((*batch, 3)), np.empty(batch)])
    assert solved(np.zeros((3, 3)), *inputs(*batch)[1:]).size.shape == batch


def test_empty_cells():
    def f(a, x):
        return x.sum(-1) + 1, x.prod(-1), 2 * x, np.linalg.inv(a), np.linalg.det(a), a @ a

    given = np.ones((4, 0, 0)), np.ones((4, 0))
    assert_same(cw.fuse("a(n,n), x(n)")(f)(*given), f(*given))


def test_a_failed_cell_fails_alone(fused):
    a, b, scale = inputs(3, 40)
    wanted = fused(a, b, scale)
    a[1, 17] = 1
    with pytest.raises(cw.LinAlgError, match=r"1 of 120 cells is singular.*\(1, 17\)") as caught:
        fused(a, b, scale)
    assert np.argwhere(caught.value.failed).tolist() == [[1, 17]]
    wanted.x[1, 17] = wanted.size[1, 17] = np.nan
    assert_same([caught.value.result.x, caught.value.result.size], wanted)
    assert_same(fused(a, b, scale, on_error="nan"), wanted)


def test_nan_is_no_failure_and_on_error_is_checked():
    a, b, scale = inputs(4)
    a[0] = np.nan
    assert np.isnan(solved(a, b, scale).size).tolist() == [True, False, False, False]
    with pytest.raises(ValueError, match="on_error must be"):
        cw.fuse("x()")(np.sin)(scale, on_error="ignore")


ONE_SINGULAR = np.array([[[2.0]], [[0.0]], [[4.0]]])
FAILING = {
    "dropped": lambda a: np.where(a != 0, np.linalg.inv(a), 0.0),
    "unused": lambda a: (np.linalg.inv(a), a)[1],
    "asked": lambda a: cw.linalg.inv(a, on_error="raise"),
    "inner": lambda a: cw.fuse("a(1,1)")(np.linalg.inv)(a),
    "within the cell": lambda a: np.linalg.inv(np.stack([a + 1, a], axis=-3))[..., 0, :, :],
}


@pytest.mark.parametrize("name", FAILING)
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_cell_fails_wherever_the_plain_function_would_raise(name, backend):
    with cw.backend(backend), pytest.raises(cw.LinAlgError) as caught:
        cw.fuse("a(1,1)")(FAILING[name])(ONE_SINGULAR)
    assert caught.value.failed.tolist() == [False, True, False]
    assert np.isnan(caught.value.result).ravel().tolist() == [False, True, False]


@pytest.mark.parametrize("inverse", [cw.linalg.inv, cw.fuse("a(1,1)")(np.linalg.inv)])
def test_an_inner_on_error_lets_the_function_handle_the_nan(inverse):
    f = cw.fuse("a(1,1)")(lambda a: np.where(np.isnan(x := inverse(a, on_error="nan")), -1, x))
    assert f(ONE_SINGULAR).ravel().tolist() == [0.5, -1, 0.25]


def test_a_shared_operand_that_fails_fails_every_cell(fused):
    with pytest.raises(cw.LinAlgError, match="70 of 70") as caught:
        fused(np.ones((3, 3)), *inputs(70)[1:])
    assert all(np.isnan(x).all() for x in caught.value.result)


def test_a_failed_cell_is_blank_in_every_dtype():
    def f(a):
        x = np.linalg.inv(a)[..., 0, 0]
        return (x != 1).astype("int8") + 1, x != 1, (x + 1j).astype("c8"), x.astype("f2"), 7

    results = cw.fuse("a(1,1)")(f)(ONE_SINGULAR, on_error="nan")
    assert [repr(x[1].item()) for x in results] == ["0", "False", "(nan+nanj)", "nan", "0"]
    assert [x[0].item() for x in results] == [2, True, 0.5 + 1j, 0.5, 7]


def test_an_index_out_of_range_fails_its_cell():
    f = cw.fuse("x(3), i(1)")(lambda x, i: np.take_along_axis(x, i, axis=-1))
    x, index = np.tile([1.0, 2, 3], (5, 1)), np.array([[2], [3], [-3], [-4], [2**40]])
    with pytest.raises(IndexError, match="3 of 5 cells are indexed out of range") as caught:
        f(x, index)
    np.testing.assert_array_equal(caught.value.result.ravel(), [3, np.nan, 1, np.nan, np.nan])


@pytest.mark.parametrize("layout", [x for x in LAYOUTS if x != "read-only"])
def test_out_may_have_any_layout(layout):
    arrays = inputs(5, 9)
    out = tuple(strided(layout, [np.zeros_like(x) for x in arrays])[1:])
    result = solved(*arrays, out=out)
    assert result.x is out[0]
    assert result.size is out[1]
    assert_same([x.astype("float64") for x in out], solved(*arrays))


def test_out_may_be_the_inputs_themselves(fused):
    a, b, scale = inputs(3000)
    a[::100], a[1::100], b[2::100] = 0, 1e-310 * a[1::100], 1e9  # Cells that take the rare paths.
    wanted = fused(a, b, scale, on_error="nan")
    assert_same(fused(a, b, scale, out=(b, scale), on_error="nan"), wanted)


@pytest.mark.parametrize("compiling", ["0", "1"])
def test_out_may_overlap_the_inputs_in_any_way(compiling, monkeypatch):
    monkeypatch.setenv("CELLWISE_COMPILE", compiling)
    f = cw.fuse("x(3), y(3)")(lambda x, y: (x[..., ::-1] + y, x - y[..., ::-1]))
    for choose in [
        lambda x, y: (x, y, (y, x)),
        lambda x, y: (x[:-1], y[1:], (x[1:], y[:-1])),
        lambda x, y: (x, y, (x[::-1], y[:, ::-1])),
        lambda x, y: (x, np.broadcast_to(y[0], y.shape), (x, y)),
        *[lambda x, y: (x, y[0], (x, y))] * (compiling == "0"),
    ]:
        x, y, out = choose(*np.random.default_rng(0).random((2, 1000, 3)))
        wanted = f.reference(x, y)
        assert_same(f(x, y, out=out), wanted)


def test_out_may_be_an_array_that_the_function_reads_by_itself():
    state = np.ones(3)
    f = cw.fuse("x(3)")(lambda x: x + state[::-1])
    for _ in range(2):
        f(np.arange(3.0), out=state)
    assert state.tolist() == [3, 3, 3]


def test_out_is_filled_before_an_error_and_may_be_an_earlier_result():
    a, b, scale = inputs(4)
    out = solved(a, b, scale)
    a[2] = 0
    with pytest.raises(cw.LinAlgError) as caught:
        solved(a, b, scale, out=out)
    assert caught.value.result.x is out.x
    assert np.isnan(out.size).tolist() == [False, False, True, False]


@pytest.mark.parametrize("kind", [np.ndarray, type("Tagged", (np.ndarray,), {})])
def test_one_result_takes_an_array_or_a_tuple_of_one(kind):
    x, out = np.ones(3), np.zeros(3).view(kind)
    assert cw.fuse("x()")(np.negative)(x, out=out) is out
    assert cw.fuse("x()")(np.negative)(x, out=(out,)) is out
    assert cw.fuse("x()")(lambda x: {"y": 2 * x})(x, out=out)["y"] is out
    assert out.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros((4, 3)), TypeError, "must be a tuple"),
        ((np.zeros((4, 3)), np.zeros(5)), ValueError, "must have shape"),
        ((np.zeros((4, 3), "f4"), np.zeros(4)), TypeError, "must have dtype"),
        ((np.zeros((4, 3)), np.broadcast_to(0.0, 4)), ValueError, "read-only"),
    ],
)
def test_a_wrong_out_is_refused(out, error, message):
    with pytest.raises(error, match=message):
        solved(*inputs(4), out=out)
