"""Bad signatures and bad calls, and choosing between the snippet and the reference."""

import jax
import numpy as np
import pytest
import torch

import cellwise as cw
from tests.snippets.functions import advance, look_up, matvec, named, reverse_blocks, saxpy, square


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("x -> y()", "cannot read 'x'"),
        ("x() y() -> z()", "cannot read"),
        ("x(n] -> y()", "cannot read"),
        ("x() -> y() -> z()", "cannot read"),
        ("x;y() -> z()", "'x;y' is no identifier"),
        ("x(n+1) -> z()", "'n\\+1' is no identifier"),
        ("x(-1) -> z()", "'-1' is no identifier"),
        ("é() -> z()", "no identifier"),
        ("x(n,) -> z()", "'' is no identifier"),
        ("int() -> z()", "int is reserved"),
        ("x(T) -> z()", "T is reserved"),
        ("adj_x() -> z()", "adj_x is reserved"),
        ("x() -> lambda()", "lambda is reserved"),
        ("x(), x() -> z()", "x names two things"),
        ("n(n) -> z()", "n names two things"),
        ("x(n) -> z(k)", "no input gives the size k"),
        ("x():float -> z()", "must be one of .* not 'float'"),
        ("x() -> (), ()", "without a name"),
        ("() -> z()", "without a name"),
        ("x() -> mut z()", "mut is for inputs"),
        ("x()", "needs a result"),
        ("x[] -> z()", "needs an axis"),
        ("x(1,1,1,1,1,1,1,1,1) -> z()", "the limit is 8"),
        (", ".join(f"x{i}()" for i in range(16)) + " -> z()", "the limit is 16"),
    ],
)
def test_bad_signatures(signature, message):
    with pytest.raises(ValueError, match=f"^f: in the signature .*{message}"):
        cw.native(signature, "")(named("f"))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"snippet": None}, TypeError, "snippet must be a string"),
        ({"snippet": {"gpu": ""}}, ValueError, 'must be "cpu" or "cuda"'),
        ({"header": 1}, TypeError, "header must be a string"),
        ({"replay_snippet": ""}, ValueError, "adj_snippet, which is missing"),
        ({"block_dim": 0}, ValueError, "from 1 to 1024, not 0"),
        ({"block_dim": "1);"}, ValueError, "from 1 to 1024"),
        ({"snippet": "__syncthreads();"}, ValueError, "must state block_dim"),
        ({"block_dim": 64, "uses": [reverse_blocks]}, ValueError, "different block_dim"),
        ({"uses": saxpy}, TypeError, "uses must be a list"),
        ({"uses": [np.sin]}, TypeError, "uses must be a list"),
        ({"uses": [cw.native("x() -> ()", "")(lambda x: x)]}, ValueError, "'<lambda>' is no id"),
        ({"signature": "x(), z() -> y()"}, TypeError, "must take the signature's 2 inputs"),
    ],
)
def test_bad_definitions(changes, error, message):
    with pytest.raises(error, match=message):
        cw.native(**{"signature": "x() -> y()", "snippet": "y = x;", **changes})(lambda x: x)


X, TABLE = np.ones((4, 3)), np.ones((2, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: matvec(X), TypeError, r"takes the arguments \(a, v\), but got 1"),
        (lambda: matvec(X, X, w=X), TypeError, "w="),
        (lambda: matvec(X, X), ValueError, "a must be square"),
        (lambda: matvec(np.eye(2), X), ValueError, "v must have shape .* n = 2"),
        (lambda: matvec(np.eye(65), np.ones(65)), ValueError, "the limit is 4096 elements"),
        (lambda: saxpy(X, X.T), ValueError, "do not broadcast"),
        (lambda: saxpy(X, X, dim=3), ValueError, "does not broadcast to dim"),
        (lambda: saxpy(X, torch.ones(3)), TypeError, "mix libraries"),
        (lambda: saxpy(X, X.astype(str)), TypeError, "y has the unsupported dtype"),
        (lambda: saxpy(torch.eye(2).to_sparse(), torch.eye(2)), TypeError, "x is a sparse tensor"),
        (lambda: saxpy(X, X, checked=1), TypeError, "checked must be True or False"),
        (lambda: square(X[0]), ValueError, "pass it as dim="),
        (lambda: square(X, dim=4), ValueError, r"must have shape \[m\], not \(4, 3\)"),
        (lambda: square(X[0], dim=-1), ValueError, "dim must be a shape"),
        (lambda: square(X[0], dim=1.5), TypeError, "dim must be an integer"),
        (lambda: look_up(TABLE, np.arange(2)), TypeError, "int32, which cannot hold every int64"),
        (lambda: look_up(TABLE, 2**40), ValueError, "int32, which cannot hold 1099511627776"),
        (lambda: look_up(TABLE, [0.5]), ValueError, "int32, which cannot hold"),
        (lambda: advance(X.tolist(), X, 1), TypeError, "must be an array"),
        (lambda: advance(X[0], X, 1), ValueError, "cannot be broadcast"),
        (lambda: advance(X.astype("f4"), X, 1), TypeError, "must be float64, not float32"),
        (lambda: advance(np.broadcast_to(X, X.shape), X, 1), ValueError, "x is mut, but"),
        (lambda: advance(jax.numpy.ones(3), jax.numpy.ones(3), 1), ValueError, "immutable"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_single_cell_does_not_silently_give_the_launch_size():
    scale = cw.native("a(), x[m] -> out[m]", "out[tid] = a * x[tid];")(named("scale"))
    with pytest.raises(ValueError, match="dim="):
        scale(2.0, X[0])


def test_jax_does_not_silently_narrow_a_result():
    f = cw.native("x() -> y():int64", "y = 1LL << 40;")(named("f"))
    with jax.enable_x64(False), pytest.raises(TypeError, match="needs jax_enable_x64"):
        f(jax.numpy.ones(3))


def test_a_cuda_only_snippet_uses_its_reference_or_raises():
    x = np.arange(256, dtype=np.int32)
    assert reverse_blocks(x, dim=256)[[0, 127, 128]].tolist() == [127, 0, 255]
    assert cw.explain(reverse_blocks, x, dim=256).backend == "reference"
    assert "__syncthreads" in reverse_blocks.source(x, dim=256)
    with cw.backend("cpu"), pytest.raises(RuntimeError, match="cpu backend cannot serve"):
        reverse_blocks(x, dim=256)
    with pytest.raises(RuntimeError, match=r"no reference.* for CUDA only"):
        cw.native("x() -> y()", {"cuda": "y = x;"})(named("f"))(X)


def test_a_snippet_for_each_device():
    f = cw.native("x() -> y()", {"cpu": "y = x + 1;", "cuda": "y = threadIdx.x;"})(named("f"))
    assert f(1.0) == 2
    with cw.backend("library"), pytest.raises(RuntimeError, match="library backend cannot serve"):
        f(1.0)


def test_which_bodies_are_no_reference():
    def documented(x):
        """Nothing."""

    def passes(x):
        pass

    for function in (documented, passes, lambda x: ...):
        with cw.backend("reference"), pytest.raises(RuntimeError, match="has no reference"):
            cw.native("x() -> y()", "y = x;")(function)(X)
    assert cw.native("x() -> y()", "y = x;")(documented).__doc__ == "Nothing."


@pytest.mark.parametrize(
    ("reference", "message"),
    [(lambda x: x[..., :1], r"y the shape \(4, 1\)"), (lambda x: (x, x), "returned 2 results")],
)
def test_a_reference_is_held_to_the_signature(reference, message):
    with cw.backend("reference"), pytest.raises(ValueError, match=message):
        cw.native("x(3) -> y(3)", "y = x;")(reference)(X)


def test_a_reference_never_returns_its_input():
    with cw.backend("reference"):
        assert not np.shares_memory(cw.native("x() -> y()", "y = x;")(lambda x: x)(X), X)


def test_sixteen_arguments_with_their_adjoints():
    names = [f"x{i}" for i in range(15)]
    f = cw.native(
        ", ".join(f"{x}()" for x in names) + " -> y()",
        f"y = {' + '.join(names)};",
        "".join(f"adj_{x} += {i} * adj_y;" for i, x in enumerate(names)),
        replay_snippet="",
    )(named("f"))
    y, pullback = f.vjp(*[1.0] * 15, checked=True)
    assert (y, *pullback(1.0)) == (15, *range(15))
