"""A subclass is kept, or refused by name."""

import contextlib
import pickle

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

import cellwise as cw
from tests.support.libraries import parts
from tests.support.odd_arrays import (
    CALLS,
    A,
    B,
    Labelled,
    Marked,
    Modular,
    OnlyArray,
    Overriding,
    Quantity,
    Tagged,
    V,
    WithUnits,
    product,
    tagged,
    variants,
)

la = cw.linalg
every_call = pytest.mark.parametrize("name", CALLS)


def marked(x, kind=Marked):
    return torch.tensor(x).as_subclass(kind)


def results_beside_plain(name, odd, plain=np.asarray):
    """Yield each result of the call's variants, once it has the value that plain arrays give."""
    function, arrays = CALLS[name]
    expected = function(*map(plain, arrays))
    for arguments in variants(name, odd, plain):
        got = function(*arguments)
        assert type(got) is type(expected) or not isinstance(expected, tuple)
        for x, wanted in zip(parts(got), parts(expected), strict=True):
            np.testing.assert_array_equal(np.asarray(x), np.asarray(wanted), strict=True)
            yield x


@pytest.mark.filterwarnings("ignore:the matrix subclass is not the recommended")
def test_the_inverse_of_a_matrix_multiplies_as_a_matrix():
    a = np.matrix([[1, 2], [3, 4]])
    np.testing.assert_allclose(la.inv(a) * a, np.eye(2), atol=1e-15)


@every_call
def test_a_matrix_is_kept_where_the_result_has_two_axes(name):
    function, arrays = CALLS[name]
    for place in (i for i, x in enumerate(arrays) if x.ndim == 2):
        got = function(*(x.view(np.matrix) if i == place else x for i, x in enumerate(arrays)))
        for x, wanted in zip(parts(got), parts(function(*arrays)), strict=True):
            assert type(x) is (np.matrix if wanted.ndim == 2 else np.ndarray)
            np.testing.assert_array_equal(np.asarray(x), wanted, strict=True)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_matrix_against_a_batch_gives_a_plain_batch(batch):
    x = la.solve(A.view(np.matrix), np.stack([B] * batch))
    assert (type(x), x.shape) == (np.ndarray, (batch, 3, 3))


@every_call
def test_a_subclass_is_kept_with_its_attributes(name):
    assert {(type(x), x.tag) for x in results_beside_plain(name, tagged)} == {(Tagged, "kept")}


@every_call
def test_torchs_subclasses_are_kept(name):
    def labelled(x):
        x = marked(x, Labelled)
        x.label = "kept"
        return x

    assert {type(x) for x in results_beside_plain(name, marked, torch.tensor)} == {Marked}
    assert {x.label for x in results_beside_plain(name, labelled, torch.tensor)} == {"kept"}


@pytest.mark.parametrize("backend", ["library", "reference"])
@pytest.mark.parametrize("name", ["solve", "eigh", "matrix_power", "einsum aux", "lstsq"])
def test_every_backend_keeps_them(name, backend):
    with cw.backend(backend):
        assert {type(x) for x in results_beside_plain(name, tagged)} == {Tagged}
        assert {type(x) for x in results_beside_plain(name, marked, torch.tensor)} == {Marked}


REFUSED = [
    (lambda x: x.view(Quantity), "Quantity with the units m"),
    (lambda x: x.view(Overriding), "Overriding, whose own __array_function__"),
    (lambda x: x.view(Modular), "Modular, whose own __array_ufunc__"),
    (WithUnits, "WithUnits with the units meter"),
    (np.ma.array, "masked array"),
    (lambda x: OnlyArray(np.ma.array(x)), "masked array"),
    (lambda x: OnlyArray(x.view(Quantity)), "Quantity with the units m"),
]


@every_call
def test_what_means_more_than_its_numbers_is_refused_by_name(name):
    for odd, message in REFUSED:
        if name in cw.epilogues.__all__ and isinstance(odd(A), np.ndarray):
            continue  # An activation keeps these: see test_epilogues.py.
        for arguments in variants(name, odd):
            with pytest.raises(TypeError, match=f"is a {message}"):
                CALLS[name][0](*arguments)


def test_a_refusal_names_the_function_and_the_argument():
    q = A.view(Quantity)
    for call, subject in [
        (lambda: la.solve(A, q), "solve: x2"),
        (lambda: la.lstsq(A, A, weights=q[0]), "lstsq: weights"),
        (lambda: la.inv(A, out=q), "inv: out"),
        (lambda: la.inv([[A, A], [A, q]]), r"inv: x\[1\]\[1\]"),
        (lambda: la.inv([[WithUnits(np.array(2.0))]]), r"inv: x\[0\]\[0\]"),
        (lambda: cw.contract(A, A, q, epilogue=np.add), r"contract: aux\[0\]"),
        (lambda: cw.explain(cw.einsum, "ij,jk", A, q), "einsum: operand 1"),
        (lambda: product.check(A, q), "product: b"),
        (lambda: product.source(q, A), "product: a"),
    ]:
        with pytest.raises(TypeError, match=f"^{subject} is a .* with the units"):
            call()


def test_a_list_for_a_pinned_input_is_checked_too():
    @cw.native("x():float64 -> y()", "y = x;")
    def copy(x): ...

    with pytest.raises(TypeError, match=r"x\[0\] is a Quantity"):
        copy([V.view(Quantity)])


def test_a_quantity_inside_a_container_is_refused():
    class Container(OnlyArray):
        data = property(lambda self: self.values.view(Quantity))

    with pytest.raises(TypeError, match="Container with the units m"):
        la.inv(Container(A))


def test_overrides_that_change_no_meaning_are_kept():
    class Dimensionless(Quantity):
        unit = ""

    class Watched(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
            return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords)

    for kind in Dimensionless, Watched, np.recarray:
        x = la.inv(A.view(kind))
        assert type(x) is kind
        np.testing.assert_array_equal(np.asarray(x), la.inv(A))


def test_priority_and_then_position_choose_among_subclasses(tmp_path):
    class Urgent(Tagged):
        __array_priority__ = 20

    mapped = np.memmap(tmp_path / "a", float, "w+", shape=(3, 3))
    mapped[:] = A
    assert type(la.inv(mapped)) is np.ndarray
    assert la.solve(mapped, tagged(B)).tag == "kept"
    assert la.solve(tagged(A, "first"), tagged(B, "second")).tag == "first"
    assert type(la.solve(A.view(np.matrix), tagged(B, kind=Urgent))) is Urgent
    assert type(la.solve(A.view(np.matrix), tagged(V))) is Tagged


def test_a_result_that_a_subclass_cannot_hold_is_plain():
    class Square(np.ndarray):
        def __array_finalize__(self, source):
            if self.shape != (3, 3):
                raise ValueError("not square")

    assert [type(x) for x in la.eigh(A.view(Square))] == [np.ndarray, Square]


def test_a_subclass_is_not_copied():
    x = tagged(A)
    assert np.shares_memory(la.matrix_transpose(x), x)
    assert cw.explain(la.inv, x).copies == cw.explain(la.inv, marked(A)).copies == 0


@pytest.mark.parametrize(
    ("odd", "plain"), [(lambda x: x.view(np.matrix), np.array), (marked, torch.tensor)]
)
@pytest.mark.parametrize("backend", [None, "reference"])
def test_out_is_returned_as_it_is(odd, plain, backend):
    def pair(x, out):
        outs = plain(A), out
        result = cw.contract(x, x, epilogue=lambda c: (c, -c), out=outs)
        return result[1]

    with cw.backend(backend) if backend else contextlib.nullcontext():
        for call in (
            lambda x, out: la.inv(x, out=out),
            lambda x, out: la.matrix_power(x, 3, out=out),
            lambda x, out: cw.einsum("ij,jk", x, x, out=out),
            pair,
        ):
            expected = np.asarray(call(plain(A), plain(B)))
            for x, out in (odd(A), plain(B)), (plain(A), odd(B.copy())), (odd(A), odd(B.copy())):
                assert call(x, out) is out
                np.testing.assert_array_equal(np.asarray(out), expected)


@pytest.mark.parametrize("odd", [tagged, marked])
@pytest.mark.parametrize("function", [la.inv, lambda x: la.matrix_power(x, -2)])
def test_the_result_in_an_error_is_kept(odd, function):
    x = odd(np.stack([np.eye(2), np.zeros((2, 2))]))
    with pytest.raises(cw.LinAlgError) as caught:
        function(x)
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert type(error.result) is type(x)
        assert error.result[0].tolist() == [[1, 0], [0, 1]]
        assert error.failed.tolist() == [False, True]


def test_a_native_function_writes_a_subclass_in_place():
    @cw.native("mut out() ->", "out += 1;")
    def count(out): ...

    for x in tagged(np.zeros(2)), marked(np.zeros(2)):
        assert count(out=x) is None
        assert x.tolist() == [1, 1]


# torch


@pytest.mark.parametrize("name", ["inv", "eigh", "lstsq", "einsum aux", "gelu"])
def test_gradients_reach_a_subclass(name):
    function, arrays = CALLS[name]

    def gradient(kind):
        x = marked(arrays[0], kind).requires_grad_()
        result = parts(function(x, *map(torch.tensor, arrays[1:])))[-1]
        assert type(result) is kind
        (result**3).sum().backward()
        return x.grad.as_subclass(torch.Tensor)

    assert torch.equal(gradient(Marked), gradient(torch.Tensor))


def test_a_subclass_keeps_its_tangent():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.tensor(A), torch.tensor(A)).as_subclass(Marked)
        inverse, tangent = forward_ad.unpack_dual(la.inv(dual))
    assert_close(tangent, -inverse)


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_plan_does_not_remember_a_subclass(batch):
    x = torch.eye(5).repeat(batch, 1, 1)
    for kind in Marked, torch.Tensor, Labelled:
        assert type(la.inv(x.as_subclass(kind))) is kind


def test_a_parameter_gives_plain_tensors_as_in_torch():
    class Weight(torch.nn.Parameter):
        pass

    for kind in torch.nn.Parameter, Weight:
        assert type(la.inv(kind(torch.eye(2)))) is torch.Tensor


def test_a_subclass_is_kept_under_a_default_device():
    with torch.device("cpu"):
        assert type(la.inv(marked(A))) is Marked


def test_the_most_derived_class_wins_and_else_the_first():
    class Derived(Marked):
        pass

    class Unrelated(torch.Tensor):
        pass

    assert type(la.solve(marked(A), marked(B, Derived))) is Derived
    assert type(la.solve(marked(A, Unrelated), marked(B))) is Unrelated


def test_a_subclass_decides_what_its_values_are_or_refuses():
    class Halved(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return function(*(x.as_subclass(torch.Tensor) / 2 for x in args))

    class Refusing(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return NotImplemented

    assert la.slogdet(marked(2 * np.eye(2), Halved)).logabsdet == 0
    with pytest.raises(TypeError, match=r"cellwise_inv.*Refusing"):
        la.inv(marked(A, Refusing))


def test_an_epilogue_on_a_subclass_is_still_fused():
    x = marked(A)
    assert "epilogue, fused" in str(cw.explain(cw.contract, x, x, epilogue=torch.tanh))


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_subclass_is_kept_when_compiled(backend):
    def step(x, y):
        x = x.as_subclass(Marked)  # Some releases of AOTAutograd fail on an input of a subclass.
        fused = cw.contract(x, y, y, epilogue=lambda c, d: cw.epilogues.relu(c + d))
        return la.solve(y, x), la.eigh(x).eigenvalues, fused, product(x, y).p

    torch.compiler.reset()
    x, y = torch.tensor(A), torch.tensor(B)
    got = torch.compile(step, fullgraph=True, backend=backend)(x, y)
    assert [type(part) for part in got] == [Marked] * 4
    assert_close(got, step(x, y))


def test_assert_close_takes_a_matrix():
    x = la.inv(A.view(np.matrix))
    cw.testing.assert_close(x, la.inv(A))
    with pytest.raises(AssertionError):
        cw.testing.assert_close(A, x)
