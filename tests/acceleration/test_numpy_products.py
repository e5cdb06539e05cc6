"""Under cw.accelerate, NumPy's products behave as they did."""

import itertools
import operator
import threading

import numpy as np
import pytest

import cellwise as cw
from tests.acceleration.comparing import assert_left, assert_taken, compare, normal

SHAPES = [
    ((7, 3, 4), (7, 4, 2)),
    ((7, 1, 3, 3), (5, 3, 3)),
    ((3, 4), (2, 7, 4, 1)),
    ((7, 3, 4), (4,)),
    ((4,), (7, 4, 2)),
    ((3, 4), (4, 2)),
    ((4,), (4,)),
]


@pytest.mark.parametrize("dtypes", ["dd", "ff", "DD", "Fd", "fi", "?d", "ef"])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_matmul_is_taken(shapes, dtypes):
    a, b = (normal(*shape, dtype=dtype) for shape, dtype in zip(shapes, dtypes, strict=True))
    assert_taken(lambda: (a @ b, np.matmul(a, b), np.linalg.matmul(a, b)))


def test_a_call_counts_once_however_its_axes_broadcast():
    a = normal(300, 3, 3)
    rows = compare(lambda: a[:, None] @ a[:4], min_batch=1000)
    assert [(name, row.taken) for name, row in rows.items()] == [("numpy.matmul", 1)]


@pytest.mark.skipif(not hasattr(np, "matvec"), reason="NumPy 2.2 brought them")
def test_products_with_vectors():
    a, v = normal(2, 6, 3, 4), normal(6, 4)
    assert_taken(lambda: (np.matvec(a, v), np.matvec(a[0, 0], v), np.vecmat(v, a.mT)))
    assert compare(lambda: np.vecmat(1j * v, a.mT))


def test_vecdot():
    z = normal(9, 3, dtype="complex128")
    assert_taken(lambda: (np.vecdot(z, z[0]), np.linalg.vecdot(z.real, z), np.vecdot(z[0], z[1])))
    assert_left(lambda: np.vecdot(z, z, axis=0), "option")


def shuffled(x, rng):
    """The same values in another layout."""
    order = rng.permutation(x.ndim)
    x = np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))
    return np.flip(x, rng.integers(x.ndim)) if rng.random() < 0.3 else x


@pytest.mark.parametrize("seed", range(20))
def test_results_have_numpys_layout(seed):
    rng = np.random.default_rng(seed)
    a, b = (
        shuffled(normal(5, 6, 2, 3, 4), rng),
        shuffled(normal(6, 2, 4, 3)[: seed % 2 * 5 + 1], rng),
    )
    assert_taken(lambda: (a @ b, np.vecdot(a, b.mT), np.linalg.norm(a, axis=seed % 5)))
    assert_taken(lambda: (np.einsum("...ij,...jk", a, b), np.einsum("abcij->jab", a)))
    assert_taken(lambda: np.einsum("abcij,bcjk,abclj->ciakl", a, b, a, order="KCF"[seed % 3]))


@pytest.mark.parametrize("seed", range(12))
def test_an_optimised_einsum_has_numpys_layout(seed):
    rng = np.random.default_rng(seed)
    a, b = (normal(20, 3, 4) if seed < 2 else shuffled(normal(20, 3, 4), rng) for _ in range(2))
    for subscripts in "nij,nkj->nki", "nij,nkj->nik", "nij,nij->", "nij,nik->jnk":
        assert_taken(lambda s=subscripts: np.einsum(s, a, b, optimize=True))
    assert_taken(lambda: np.einsum("nij,nkj,nkl->nil", a, b, a, optimize="optimal"))


def test_out():
    a = normal(9, 3, 3)
    for call in (
        lambda out: np.matmul(a, a, out),
        lambda out: np.matmul(a, a, out=out),
        lambda out: np.einsum("nij,njk->nik", a, a, out=out),
    ):
        out = np.empty_like(a).mT
        assert_taken(lambda call=call, out=out: (call(out) is out, out.copy()))
        for other in np.empty_like(a, "float32"), np.empty_like(a, int), np.empty((2, 9, 3, 3)), 1:
            compare(lambda call=call, other=other: np.copy(call(other)))
    compare(lambda: operator.imatmul(a.copy(), a))
    assert_left(lambda: np.matmul(b := a.copy(), b, out=b), "overlaps")


class Tagged(np.ndarray):
    pass


class Overriding(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return 1.0

    def __array_function__(self, *args, **kwargs):
        return 2.0


ODD = {
    "subclass": lambda a: a.view(Tagged),
    "override": lambda a: a.view(Overriding),
    "masked": lambda a: np.ma.masked_less(a, 0),
    "list": np.ndarray.tolist,
    "swapped bytes": lambda a: a.astype(">f8"),
    "metadata": lambda a: a.view(np.dtype(float, metadata={"unit": "m"})),
    "long double": lambda a: a.astype(np.longdouble),
    "objects": lambda a: (9 * a).astype(int).astype(object),
    "integers": lambda a: (99 * a).astype("int8"),
    "text": lambda a: a.astype(str),
    "other size": lambda a: a[:2, :, :2].mT,
    "empty": lambda a: a[:0],
    "scalar": lambda a: a[0, 0, 0],
}


@pytest.mark.parametrize("kind", ODD)
def test_any_form_of_input(kind):
    a = normal(9, 3, 3)
    b = ODD[kind](a)
    for x, y in (a, b), (b, a), (b, b):
        assert compare(lambda x=x, y=y: np.matmul(x, y))
        assert compare(lambda x=x, y=y: np.einsum("nij,njk->nik", x, y))
        assert compare(
            lambda x=x, y=y: np.ascontiguousarray(np.einsum("nij,njk->nik", x, y, optimize=True))
        )
    assert compare(lambda: np.linalg.norm(b, axis=-1))


@pytest.mark.parametrize("mode", ["warn", "raise", "ignore"])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200, 1e-200])
def test_floating_point_errors_are_numpys(value, dtype, mode):
    a = normal(9, 3, 3, dtype=dtype)
    a[4, 1] = [value, -value, 0]
    a[4, :, 0] = value
    with np.errstate(all=mode):
        assert compare(lambda: a @ a)
        assert compare(lambda: np.einsum("nij,njk,nkl->nil", a, a, a))
        assert compare(lambda: np.einsum("nij,nk->n", a, a[:, 0]))
        assert compare(lambda: np.linalg.norm(a, axis=-1))


def test_nan_alone_is_no_reason_to_leave_a_product():
    a = normal(9, 3, 3)
    a[4, 1, 1] = np.nan
    assert_taken(lambda: (a @ a, np.einsum("nij,njk,nkl->nil", a, a, a)))


@pytest.mark.parametrize("stack_bytes", [0, 2**17])
def test_an_overflow_is_seen_on_any_thread(stack_bytes):
    """The last cell falls to a worker of the pool, and a small stack moves the whole call."""
    a, seen = np.ones((60_000, 3, 3)), []
    a[-1] = 1e200

    def multiply():
        with np.errstate(over="call", call=lambda kind, _: seen.append(kind)):
            a @ a

    before = threading.stack_size(stack_bytes)
    try:
        with cw.accelerate():
            (thread := threading.Thread(target=multiply)).start()
            thread.join()
    finally:
        threading.stack_size(before)
    assert seen == ["overflow"]


def test_a_cheaper_order_does_not_lose_a_term_to_underflow():
    for sizes in itertools.permutations([1e-200, 1e-200, 1e200]):
        a, b, c = (np.full((9, 2, 2), x) for x in sizes)
        with cw.accelerate(1):
            product = np.einsum("nij,njk,nkl->nil", a, b, c)
        # NumPy's own order loses it if the two small factors come first.
        assert product.min() >= 0.99 * np.einsum("nij,njk,nkl->nil", a, b, c).max()
        assert product.min() > 0 or sizes[2] > 1


@pytest.mark.parametrize("subscripts", ["ij...->ji...", "ii...->i...", "...", "ijk"])
def test_einsum_still_gives_views(subscripts):
    a = normal(3, 3, 2000)
    assert_left(lambda: np.einsum(subscripts, a), "view", min_batch=None)
    with cw.accelerate(1):
        assert np.shares_memory(np.einsum(subscripts, a), a)


def test_the_forms_of_einsum():
    a = normal(9, 3, 3)
    assert_taken(lambda: (np.einsum("nii->n", a), np.einsum("nij,nij", a, a)))
    assert_taken(lambda: np.einsum(a, [..., 0, 1], a[0, 0], [1], [..., 0]))
    assert_taken(lambda: np.einsum("nij,njk,nlk->nil", a, a, a, optimize="greedy").copy())
    for options in {"dtype": "float32"}, {"dtype": complex}, {"casting": "no"}, {"optimize": "x"}:
        assert compare(lambda options=options: np.einsum("nij,njk->nik", a, a, **options))
    for subscripts in "nij,njk->nix", "nij", "ni.j,njk", "nαβ,nβγ->nαγ", "...ij,...jk->ik":
        assert compare(lambda subscripts=subscripts: np.einsum(subscripts, a, a))


def test_norms():
    a, norm = normal(9, 4, 3, dtype="float32"), np.linalg.norm
    assert_taken(lambda: (norm(a, axis=1), norm(a, 2, -1, True), norm(a, "fro", (2, 1))))
    assert_taken(lambda: (np.linalg.vector_norm(a, axis=(1, 2)), np.linalg.matrix_norm(a)))
    for options in (
        {},
        {"ord": 1, "axis": 1},
        {"axis": 3},
        {"axis": (1, 1)},
        {"ord": "fro", "axis": 1},
    ):
        assert compare(lambda options=options: norm(a, **options))
