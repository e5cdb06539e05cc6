"""How a fused function takes its arguments and gives its results."""

import collections
import copy
from dataclasses import replace

import numpy as np
import pytest

import cellwise as cw
from cellwise._engine._call import call
from tests.fusion.calls import assert_close, assert_same, inputs, plain, solved
from tests.support.operations import OPERATIONS

pytestmark = pytest.mark.usefixtures("interpreted")

X = np.arange(12.0).reshape(4, 3)


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("", "at least one input"),
        ("x(3), x(3)", "x twice"),
        ("mut x(3)", "x is mut"),
        ("x(3) -> y[3]", "must be a cell"),
        ("out(3)", "keyword of every call"),
        ("x(3) -> lambda(), mu()", "keyword of Python"),
        ("x(3", "cannot read"),
    ],
)
def test_a_bad_signature_is_refused_at_once(signature, message):
    with pytest.raises(ValueError, match=message):
        cw.fuse(signature)


def test_the_decorator_needs_a_signature_and_a_function_that_fits_it():
    with pytest.raises(TypeError, match="takes a signature"):
        cw.fuse(plain)
    with pytest.raises(TypeError, match="decorates a function"):
        cw.fuse("x()")(3)
    with pytest.raises(TypeError, match="takes 1 arguments, but its signature has 2"):
        cw.fuse("x(), y()")(lambda x: x)


def test_named_sizes_follow_the_arguments_and_must_agree():
    f = cw.fuse("a(m,n), v(n) -> y(m)")(lambda a, v: (a * v[..., None, :]).sum(-1))
    for m, n in (2, 3), (3, 2), (65, 7):
        assert_same([f(np.ones((4, m, n)), np.ones(n))], [np.full((4, m), float(n))])
    with pytest.raises(ValueError, match=r"v must have shape \(..., n\) with n = 3"):
        f(np.ones((2, 3)), np.ones(2))
    with pytest.raises(ValueError, match="a has too few axes"):
        f(np.ones(3), np.ones(3))


def test_batches_must_broadcast_also_once_a_trace_is_kept():
    a, b, scale = inputs(4)
    solved(a, b, scale)
    with pytest.raises(ValueError, match=r"solved: .*broadcast"):
        solved(a, b[:3], scale)


def test_a_whole_operand_has_no_batch_and_any_size():
    f = cw.fuse("x(3), points[m,3]")(lambda x, points: abs(x[..., None, :] - points).sum(-1))
    for m in 1, 2, 50, 51:
        points = np.ones((m, 3))
        assert_same([f(X, points)], [f.reference(X, points)])
    with pytest.raises(ValueError, match="points is passed whole"):
        f(X, np.ones((4, 2, 3)))


@pytest.mark.parametrize(
    ("results", "message"),
    [("y(2)", "must have"), ("y()", "must have"), ("y(n,n)", "must have"), ("y(3), z(3)", "1 arr")],
)
def test_declared_results_are_checked(results, message):
    with pytest.raises(ValueError, match=message):
        cw.fuse(f"x(n) -> {results}")(lambda x: -x)(X)


def test_each_input_keeps_its_dtype_whatever_the_signature_says():
    f = cw.fuse("i():float32, x():real -> j():float64, y()")(lambda i, x: (i + 1, x * x))
    assert [x.dtype for x in f(np.ones(2, "int16"), np.ones(2, "complex64"))] == ["i2", "c8"]


def test_arguments_go_by_position_keyword_or_default():
    @cw.fuse("y(), x(3)")
    def f(x, power=1, y=10.0, *, negate=False):
        return (-1 if negate else 1) * (x**power).sum(-1) + y

    for args, named in [
        ((X,), {}),
        ((X, 2), {}),
        ((X, 2, X[:, 0]), {"negate": True}),
        ((), {"y": X[:, 0], "x": X, "power": 3}),
        ((X,), {"y": 2, "negate": True}),
    ]:
        assert_same([f(*args, **named)], [f.reference(*args, **named)])
    with pytest.raises(TypeError, match="is missing x"):
        f(y=X)
    with pytest.raises(TypeError, match="two values for x"):
        f(X, x=X)
    with pytest.raises(TypeError, match="nonsense"):
        f(X, nonsense=1)


def test_inputs_are_found_by_name_or_else_lead():
    assert cw.fuse("b(), a(3)")(lambda a, b: a.sum(-1) - b)(X, 1).tolist() == [2, 11, 20, 29]
    by_place = cw.fuse("p(3), q()")(lambda a, b: a.sum(-1) - b)
    assert_same([by_place(X, q=1), by_place(X, b=1)], [by_place(X, 1)] * 2)
    assert cw.fuse("x(), rest()")(lambda *rest: rest[0] - rest[1])(3, 1) == 2
    assert cw.fuse("x(), y()")(np.subtract)(X, 1).tolist() == (X - 1).tolist()


def test_options_that_are_equal_but_act_differently_have_their_own_traces():
    f, x = cw.fuse("x()")(lambda x, k: x * k), np.ones(2, "int8")
    for k in True, 1, 1.0, np.float32(1), 1 + 0j, 0.0, -0.0:
        assert (f(x, k).dtype, f(x, k).tobytes()) == ((x * k).dtype, (x * k).tobytes())


def test_options_that_are_made_for_each_call_are_traced_once(traces):
    class Law:
        def apply(self, x):
            return 2 * x

    f, law = cw.fuse("x(3)")(lambda x, at, how, g: g(x[..., at]) * how["k"]), Law()
    for _ in range(3):
        assert f(X, [0, 2], {"k": 0.5}, law.apply).tolist() == X[:, ::2].tolist()
    assert len(traces) == 1
    assert f(X, [1], {"k": 1}, law.apply).tolist() == (2 * X[:, 1:2]).tolist()


class Spring:
    def __init__(self, k):
        self.k = k

    @cw.fuse("x(3)")
    def energy(self, x):
        return self.k * (x * x).sum(-1)


def test_a_method_reads_its_own_instance_and_has_all_attributes():
    soft, hard, squares = Spring(1.0), Spring(9.0), (X * X).sum(-1)
    assert_same([soft.energy(X), hard.energy(x=X)], [squares, 9 * squares])
    hard.k = 2.0
    assert_same([Spring.energy(hard, X), hard.energy.reference(X)], [2 * squares] * 2)
    hard.energy.check(X)
    assert "multiply" in hard.energy.source(X)
    assert cw.explain(hard.energy, X).backend == "cpu"


def test_a_function_that_holds_a_fused_method_follows_its_instance():
    energy = (spring := Spring(1.0)).energy
    f = cw.fuse("x(3)")(lambda x: energy(x) + 1)
    for spring.k in 1.0, 3.0:
        assert_same([f(X)], [spring.k * (X * X).sum(-1) + 1])


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "complex64"])
@pytest.mark.parametrize("number", [True, 3, 0.5, 2j, np.float32(2), np.float64(2), np.int8(2)])
def test_numbers_promote_as_in_the_plain_function(dtype, number):
    f, x = cw.fuse("x(), k()")(lambda x, k: x * k), np.ones(3, dtype)
    assert_same([f(x, number), f(x, number)], [x * number] * 2)


def test_a_number_is_an_operand_unless_it_is_read(traces):
    @cw.fuse("x(3), dt(), steps()")
    def f(x, dt, steps):
        for _ in range(steps):
            x = x + dt * x
        return x

    def sweep():
        for i in range(8):
            assert_close([f(X, i / 8, i % 2 + 1)], [f.reference(X, i / 8, i % 2 + 1)])

    sweep()
    assert len(traces) <= 3
    traces.clear()
    sweep()
    assert traces == []


def test_an_integer_that_no_array_holds_is_refused():
    with pytest.raises(OverflowError, match="k is too large for int64"):
        cw.fuse("x(), k()")(lambda x, k: x * k)(X, 2**70)


def test_lists_and_numbers_alone_are_numpy_s():
    assert_same(solved(*(x.tolist() for x in inputs(2))), solved(*inputs(2)))
    assert cw.fuse("x(), y()")(lambda x, y: np.sin(x) + y)(0.0, 2) == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (None, "scale must be an array"),
        (np.array(["a"]), "scale"),
        (np.ma.masked_array([1.0], [True]), "mask"),
    ],
)
def test_what_is_no_array_of_numbers_is_refused(bad, message):
    with pytest.raises(TypeError, match=message):
        solved(*inputs(1)[:2], bad)


class Tagged(np.ndarray):
    pass


Pair = collections.namedtuple("Pair", "low high")
STRUCTURES = {
    "one": lambda x: (-x,),
    "list": lambda x: [x, -x],
    "named": lambda x: Pair(x, -x),
    "dict": lambda x: {"a": -x, "b": None},
    "nested": lambda x: (x, [{"a": -x}, Pair(x, 2 * x)]),
}


@pytest.mark.parametrize("name", STRUCTURES)
@pytest.mark.parametrize("kind", [np.ndarray, Tagged])
def test_results_have_the_function_s_structure_and_the_arguments_subclass(name, kind):
    x = X.view(kind)
    assert repr(cw.fuse("x(3)")(STRUCTURES[name])(x)) == repr(STRUCTURES[name](x))


def test_several_named_results_are_a_named_tuple():
    assert solved(*inputs(2))._fields == ("x", "size")
    assert type(cw.fuse("x(3) -> y(3)")(np.negative)(X)) is np.ndarray
    with pytest.raises(ValueError, match="returns none"):
        cw.fuse("x(3)")(lambda x: None)(X)


def test_constants_and_inputs_become_fresh_results_with_the_batch():
    f = cw.fuse("x(3), shared(2)")(lambda x, shared: (x, x, shared, np.eye(2), 1.5, True))
    results = f(X, np.ones(2))
    wanted = [np.ones((4, 2)), np.tile(np.eye(2), (4, 1, 1)), np.full(4, 1.5), np.ones(4, bool)]
    assert_same(results, [X, X, *wanted])
    assert all(x.flags.writeable and x.flags.c_contiguous for x in results)
    assert not np.shares_memory(results[0], X)
    assert not np.shares_memory(results[0], results[1])


def test_dozens_of_operands_up_to_the_limit():
    def summed(count):
        return cw.fuse(", ".join(f"x{i}(2)" for i in range(count)))(lambda *x: sum(x))

    assert_same([summed(95)(*[np.ones((3, 2))] * 95)], [np.full((3, 2), 95.0)])
    assert_same([summed(120)(np.ones((3, 2)), *[np.ones(2)] * 119)], [np.full((3, 2), 120.0)])
    with pytest.raises(ValueError, match=r"97 arguments and results .* limit is 96"):
        summed(96)(*[np.ones((3, 2))] * 96)


def test_a_fused_function_within_another_is_part_of_its_kernel():
    f = cw.fuse("a(2,3,3), b(3)")(lambda a, b: solved(a, b[..., None, :], 2.0).size.sum(-1))
    a, b = inputs(5, 2)[0], inputs(5)[1]
    assert_close([f(a, b)], [plain(a, b[:, None], 2.0)[1].sum(-1)])
    assert cw.explain(f, a, b).backend == "cpu"


def test_a_number_stays_weak_and_readable_in_an_inner_function():
    inner = cw.fuse("x(), k()")(lambda x, k: x * k)
    outer, x = cw.fuse("x(), k()")(lambda x, k: inner(x, k)), np.ones(2, "float32")
    assert [outer(x, k).dtype for k in (2.0, np.array(2.0), 2.0)] == ["f4", "f8", "f4"]
    inner = cw.fuse("x(), k()")(lambda x, k: x if k > 1 else -x)
    assert [outer(x, k)[0] for k in (2, 0)] == [1, -1]


def test_it_looks_and_copies_like_its_function():
    assert (solved.__name__, solved.__module__) == ("solved", "tests.fusion.calls")
    assert "a(3,3), b(3)" in repr(solved)
    f = cw.fuse("x(3)")(plain)
    assert f.reference is plain
    assert copy.deepcopy({"f": f})["f"] is f


def test_explain_and_source_run_nothing():
    a, b, scale = inputs(4)
    f = cw.fuse("a(3,3), b(3), scale()")(plain)
    told = cw.explain(f, 0 * a, b, scale)
    assert (told.backend, told.copies) == ("cpu", 0)
    assert "interpreted, because CELLWISE_COMPILE is 0" in told.reason
    assert "batch (4,)" in told.details
    assert all(word in f.source(a, b, scale) for word in ("= sin(", "#include"))


@pytest.mark.parametrize("backend", ["reference", "library"])
def test_a_forced_backend_runs_the_graph_step_by_step(backend):
    with cw.backend(backend):
        assert cw.explain(solved, *inputs(4)).backend == backend
        assert_close(solved(*inputs(4)), plain(*inputs(4)))


def test_a_step_with_no_kernel_is_not_slow_in_silence():
    eigvals = replace(OPERATIONS["eigvals"], kernel=None)
    f = cw.fuse("a(3,3)")(lambda a: call(eigvals, (a,)).sum(-1).real)
    with pytest.warns(RuntimeWarning, match="runs unfused"):
        assert_close([f(a := inputs(4)[0])], [np.trace(a, axis1=1, axis2=2)])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_check_passes_also_with_failed_cells(dtype):
    a, b, scale = inputs(20, dtype=dtype)
    a[3] = 0
    solved.check(a, b, scale=scale)
    solved.check(a, b.tolist(), 2)


@pytest.mark.parametrize(
    ("difference", "message"),
    [
        (lambda x: x + 1e-6, "y disagrees with the plain function in 12 of 12"),
        (lambda x: x.astype("float32"), "y is float64, but the plain function gives float32"),
        (lambda x: x[..., :2], r"y has shape \(4, 3\), but the plain function gives \(4, 2\)"),
    ],
)
def test_check_can_fail(difference, message):
    f = cw.fuse("x(3) -> y(3)")(lambda x: x if "traced" in repr(x) else difference(x))
    with pytest.raises(AssertionError, match=message):
        f.check(X)
