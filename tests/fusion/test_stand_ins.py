"""A function cannot tell that it is traced, and what it keeps from a trace does no harm."""

import functools
import inspect
import numbers
import sys
import types

import numpy as np
import pytest

import cellwise as cw

pytestmark = pytest.mark.usefixtures("interpreted")

X = np.arange(6.0).reshape(2, 3)
SOURCE = """
import numpy as np
from numpy import zeros

CALLS = 0

def spread(x):
    out = zeros((len(x), 2))
    out[:, 0] = x[:, 1]
    return out

def is_numpy(xp):
    return xp is np

def counted(x):
    global CALLS
    CALLS = 1
    return x + CALLS
"""
helpers = types.ModuleType("helpers")
exec(SOURCE, vars(helpers))


def agree(function, *others, signature="x(3)", **options):
    results = cw.fuse(signature)(function)(X, *others, **options)
    np.testing.assert_allclose(results, function(X, *others, **options))


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **named):
        return function(*args, **named)

    return wrapper


@logged
def decorated(x, scale=2, *, xp=np):
    return xp.ones((len(x), 3)) * x * scale


def double(x):
    return 2 * x


def apply(function, x):
    return function(x) if function is double else -x


def importing(x):
    import numpy
    from numpy.linalg import norm

    return numpy.zeros((len(x), 3)) + norm([x, x], axis=0)


def with_a_class(x):
    class Local:
        scale = X[1, 2]

    return x * Local.scale


def matching(x):
    match x.shape:
        case (_, 3):
            return x
    return -x


TRUTHS = [
    lambda x: isinstance(x, np.ndarray) and type(x) is np.ndarray and hasattr(x, "strides"),
    lambda x: not np.isscalar(x) and not hasattr(x, "detach") and not isinstance(x, list | tuple),
    lambda x: isinstance(len(x), numbers.Integral) and isinstance(x.shape, tuple),
    lambda x: isinstance(np.zeros(3).sum(), np.floating) and x.dtype == np.float64,
    lambda x: inspect.isfunction(double) and inspect.ismodule(np) and callable(double),
    lambda x: double.__name__ == "double" and double.__module__ == __name__ and not callable(np),
    lambda x: list(inspect.signature(double).parameters) == ["x"] and np.__name__ == "numpy",
    lambda x: {double: 1}[TABLE["f"]] and double in TABLE.values() and TABLE["xp"] == np,
    lambda x: TABLE["f"] is double and TABLE["xp"] is np and np.zeros is TABLE["zeros"],
    lambda x: helpers.is_numpy(np) and helpers.is_numpy(TABLE["xp"]),
    lambda x: type(int) is type and isinstance(int, type) and type(double) is types.FunctionType,
    lambda x: type(int) == type and issubclass(type(int), type),  # noqa: E721
    lambda x: "double" in globals() and sys.modules["numpy"] is np,
    lambda x: x.shape[1:] == (3,) and x.shape != (3,) and x.shape != (2, 4) and len(x) >= 1,
    lambda x: "x" in dir() and bool(len(x)),
]
TABLE = {"f": double, "xp": np, "zeros": np.zeros}


@pytest.mark.parametrize("truth", TRUTHS)
def test_questions_about_types_and_identities_get_the_true_answer(truth):
    assert truth(X)
    agree(lambda x: x if truth(x) else -x)


@pytest.mark.parametrize(
    "function",
    [
        *(decorated, importing, with_a_class, matching, helpers.counted),
        functools.partial(decorated, scale=3),
        lambda x: helpers.spread(x),
        lambda x: apply(double, x),
        lambda x: np.stack([np.zeros(len(x)) + y for y in map(double, x.T)], axis=1),
    ],
)
def test_helpers_of_every_kind(function):
    agree(function)


class Base:
    def grown(self, x):
        self.last = self
        return np.ones((len(x), 3)) + x * isinstance(x, np.ndarray)


class Model(Base):
    def __init__(self, inner=None):
        self.inner = inner

    def __call__(self, x):
        return self.inner.grown(x) * isinstance(self, Base) * (type(self.inner) == Model)  # noqa: E721

    def sign(self, other):
        return 1 if self.inner is other[0] else -1


def test_methods_of_objects():
    model = Model(Model())
    for function in (model, model.grown, lambda x: model(x) + model.inner.grown(x)):
        agree(function)
    cw.fuse("x(3)")(model)(X)
    assert model.inner.last is model.inner


def test_methods_are_refused_where_a_stand_in_could_fail_a_test_of_identity():
    model = Model(Model())
    inners = [model.inner]
    with pytest.raises(TypeError, match="cannot be fused"):
        cw.fuse("x(3)")(lambda x: model(x) * model.sign(inners))(X)


def test_a_module_or_a_function_as_an_option():
    agree(lambda x, xp: xp.zeros((len(x), 3)) + x, np)
    agree(lambda x, f: apply(f, x), double)


def test_a_python_number_behaves_as_one():
    def function(x, n, flag):
        rows = [1.0] * n + [(0.5, 2.0)[n % 2]] * (3 - n)
        return x * rows * {2: 5}[n] * round(n / 3) * len(str(n)) * (flag is True) * n.bit_length()

    agree(function, 2, True, signature="x(3), n(), flag()")


def test_a_constant_that_the_function_caches_stays_usable():
    cache = {}

    def function(x):
        if not cache:
            cache.update(
                eye=np.eye(3), xp=cw.array_namespace(x), ones=np.ones, last=lambda: np.eye(2)
            )
        eye = cache["eye"]
        return cache["xp"].sin(x @ eye + eye[0] * x - eye.sum(0) + np.trace(eye) + cache["ones"](3))

    first = cw.fuse("x(3)")(function)(X)
    assert type(function(X)) is type(cache["last"]()) is np.ndarray
    np.testing.assert_allclose(first, function(X))
    agree(function)


def test_a_value_that_the_function_keeps_cannot_be_used():
    kept = []
    cw.fuse("x(3)")(lambda x: kept.append(x * 2) or x)(X)
    for use in (lambda y: y + 1, lambda y: X * y, np.sin, np.asarray, float, lambda y: y[..., 0]):
        with pytest.raises(TypeError, match="kept from the trace"):
            use(kept[0])
    with pytest.raises(TypeError, match="kept from another trace"):
        cw.fuse("x(3)")(lambda x: x + kept[0])(X)
