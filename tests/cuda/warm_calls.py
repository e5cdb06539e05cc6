"""A call of every public function that computes, in each form that takes another route."""

import functools

import cupy
import numpy as np

import cellwise as cw
from tests.cuda.arrays import to_device, to_host
from tests.support import cells

la = cw.linalg
BATCH = 5
SCALE = np.array([1, 2, 4], "float32")


@cw.native("x(n,n), k(), i():int32 -> y()", "y = k * x(i, i);", "adj_x(i, i) += k * adj_y;")
def snippet(x, k, i): ...


@cw.fuse("a(n,n), k()")
def fused(a, k):
    return k * la.inv(a)[..., 0, :3] * SCALE + 0.5


def _with(function, *options, **named):
    return lambda *arrays: function(*arrays, *options, **named)


def _of(letters, *names):
    return {name: (getattr(la, name), letters) for name in names}


# The function, and a letter for each argument: see `inputs`.
CALLS = {
    **_of("a", "cholesky", "cond", "det", "eig", "eigh", "eigvals", "eigvalsh", "expm", "expmh"),
    **_of("a", "inv", "logmh", "lu_factor", "matrix_norm", "matrix_rank", "nearest_rotation"),
    **_of("a", "norm", "pinv", "polar", "qr", "slogdet", "sqrtm", "sqrtmh", "svd", "svdvals"),
    **_of("a", "logm", "trace", "vector_norm"),
    **_of("ab", "cho_solve", "lstsq", "matmul", "solve", "solve_triangular"),
    **_of("av", "matvec", "solve_vector"),
    **_of("vv", "vecdot"),
    **_of("ww", "cross"),
    **_of("uu", "outer"),
    **_of("aaa", "solve_sylvester"),
    **_of("svsv", "solve_tridiagonal"),
    **_of("apb", "lu_solve"),
    "tensordot": (la.tensordot, "mm"),
    "powmh": (_with(la.powmh, 0.3), "a"),
    "pinv, rtol": (_with(la.pinv, rtol=0.5), "a"),
    "lstsq, weights": (lambda a, b, w: la.lstsq(a, b, weights=w), "abv"),
    "solve, a vector": (la.solve, "au"),
    "solve, many sides": (la.solve, "al"),
    "cross, integers": (la.cross, "ii"),
    "cross, axis": (_with(la.cross, axis=0), "tt"),
    "funmh": (_with(la.funmh, np.tanh), "a"),
    "funsv": (_with(la.funsv, np.tanh), "a"),
    "multi_dot": (lambda *arrays: la.multi_dot(arrays), "mmm"),
    **{f"cond, {p}": (_with(la.cond, p), "a") for p in (1, -2, "nuc")},
    **{f"matrix_norm, {p}": (_with(la.matrix_norm, ord=p), "a") for p in (1, 2, "nuc")},
    **{f"matrix_power, {n}": (_with(la.matrix_power, n), "a") for n in (0, 1, 2, 5, -1, -3)},
    "vector_norm, keepdims": (_with(la.vector_norm, axis=1, keepdims=True), "a"),
    "einsum": (functools.partial(cw.einsum, "nij,njk,nlk->nil"), "aaa"),
    "contract, epilogue": (_with(cw.contract, 0.5, batch=1, epilogue=lambda c, k: c * k), "aa"),
    "snippet": (_with(snippet, 0.3, 1), "a"),
    "fused": (_with(fused, 0.3), "a"),
}


def inputs(letters, n, seed=0):
    a = (cells.definite((BATCH, n, n)) / n + seed * np.eye(n)).astype("float32")
    uniform = np.random.default_rng(seed).uniform
    shapes = {"b": (BATCH, n, 2), "l": (BATCH, n, 8 * n + 1), "v": (BATCH, n), "u": (n,)}
    shapes |= {"w": (BATCH, 3), "t": (3, BATCH), "m": (n, n), "s": (BATCH, n - 1)}
    fixed = {"a": a, "p": la.lu_factor(a)[1]}

    def made(letter):
        if letter == "i":
            return uniform(-9, 9, (BATCH, 3)).astype("int32")
        return fixed[letter] if letter in fixed else uniform(1, 2, shapes[letter]).astype("float32")

    return [*map(made, letters)]


def parts(result):
    return result if isinstance(result, tuple) else (result,)


def check_replay(name, n=3):
    """Capture a warm call, overwrite its inputs, and hold the replay to a plain call on those."""
    function, letters = CALLS[name]
    arrays = [*map(to_device, inputs(letters, n))]
    function(*arrays)
    cupy.cuda.runtime.deviceSynchronize()
    # The graph needs its temporaries, which this pool gives to no one else.
    pool, stream = cupy.cuda.MemoryPool(), cupy.cuda.Stream(non_blocking=True)
    with stream, cupy.cuda.using_allocator(pool.malloc):
        stream.begin_capture()
        results = function(*arrays)
        graph = stream.end_capture()
    for x, values in zip(arrays, inputs(letters, n, seed=1), strict=True):
        x.set(np.ascontiguousarray(values))
    cupy.cuda.runtime.deviceSynchronize()
    graph.launch(stream)
    stream.synchronize()
    for got, wanted in zip(parts(results), parts(function(*arrays)), strict=True):
        cells.assert_same_bits(to_host(got), to_host(wanted))
