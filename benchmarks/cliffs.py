"""Every function on inputs that are not a huge batch of small cells, beside the host's own call.

Select by the labels, as in ``python -m benchmarks cliffs -k "op=(qr|svd) .*host=numpy"``.
"""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

import cellwise as cw

from .cliffs_functions import FUNCTIONS, Function
from .cliffs_inputs import Kind, argument, kinds_for
from .harness import Case, Cases, Labels, Result, Target, measure
from .inputs import gaussian

_NOTICEABLE = 50e-6  # Seconds. The suite `calls` has the calls that take the host less.
_DOUBTFUL, _FURTHER_ROUNDS = 0.85, 3  # A ratio, and how many for each of the first rounds.


def _ratio(result: Result) -> float:
    return result.speedup if min(result.peers.values()) > _NOTICEABLE else nan


def _on(host: str) -> Callable[[Labels], bool]:
    return lambda labels: labels["host"] == host and labels["input"] != "exempt"


TARGETS = (
    Target("against NumPy or SciPy", _on("numpy"), least=0.8, ratio=_ratio),
    Target("against torch", _on("torch"), least=0.8, ratio=_ratio),
    Target("against JAX", _on("jax"), least=0.8, ratio=_ratio),
    Target("one cell of a kernel's largest size", lambda x: x["input"] == "exempt", ratio=_ratio),
)

_KINDS_ON = {"torch": ("limit", "lone", "huge", "tall", "long", "columns"), "jax": ("huge",)}
_ON_JAX = ("inv", "solve", "cholesky", "eigh", "svdvals", "qr", "norm", "matmul")
_IN_NAMESPACE = ("matmul", "tensordot", "vecdot", "inv", "norm", "lu_factor")

# Subscripts, the size of each label in alphabetical order, and the dtype.
_EINSUMS = (
    ("ij,j,ij->i", (2000, 2000), "float64"),
    ("ij->j", (2000, 2000), "int8"),
    ("ij->i", (2000, 2000), "float32"),
    ("ij->", (1000, 1000), "float64"),
    ("ij->ji", (1000, 1000), "float64"),
    ("ii->", (2000,), "float64"),
    ("i,i->", (10**6,), "complex128"),
    ("i,j->ij", (1000, 1000), "float64"),
    ("ij,ij->ij", (1000, 1000), "int64"),
    ("ij,kj->ik", (300, 300, 300), "complex64"),
    ("aJqc,iJqc,qc->aic", (3, 8, 8000, 3, 8), "float64"),
    ("ji,jk->ik", (200, 20_000, 200), "float64"),
    ("i,ij->j", (3000, 3000), "float64"),
    ("ij,jk->ik", (1000, 1000, 1000), "float64"),
    ("nij,njk->nik", (8, 8, 8, 10_000), "complex64"),
)
# The shapes of a product with vectors, and the dtype.
_WITH_VECTORS = (
    (((200, 1, 64), (200, 64, 64)), "float64"),
    (((20, 1, 300), (20, 300, 300)), "float32"),
    (((450_000, 2), (2,)), "float32"),
    (((300_000,), (300_000, 3)), "float64"),
)


def _check(unique: Callable[[Any], Any], expected: Any, got: Any) -> None:
    def plain(x: Any) -> Any:
        parts = isinstance(x, tuple | list)
        return np.asarray(unique([*map(np.asarray, x)] if parts else np.asarray(x)))

    ours, theirs = plain(got), plain(expected)
    tolerance = 1e-3 if ours.dtype in (np.float32, np.complex64) else 1e-8
    largest = abs(theirs[np.isfinite(theirs)]).max(initial=0)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * largest)


class _Brief(Case):
    """There are a thousand cases, and a cliff shows in a short turn.

    But so does a slow spell of the machine. A case near its target or under it therefore gets a
    fixed number of further rounds, which count for both contenders alike.
    """

    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator[Result]:
        first = measure(labels, self, budget / 4, rounds)
        yield first
        if _ratio(first) < _DOUBTFUL and labels["input"] != "exempt":
            more = measure(labels, self, budget / 4, _FURTHER_ROUNDS * rounds)
            peers = {name: min(time, more.peers[name]) for name, time in first.peers.items()}
            yield replace(first, seconds=min(first.seconds, more.seconds), peers=peers)


def _case(host: str, ours: Any, theirs: Any, arrays: list[Any], unique: Any = np.asarray) -> Case:
    if host == "numpy":
        runs = [partial(f, *arrays) for f in (ours, theirs)]
    else:
        on_host = getattr(importlib.import_module(".peers", __package__), f"on_{host}")
        runs = [on_host(f, *arrays) for f in (ours, theirs)]
    with np.errstate(all="ignore"):
        return _Brief(runs[0], {host: runs[1]}, partial(_check, unique, runs[1]()))


def _host_call(function: Function, host: str) -> Callable[..., Any]:
    name, options = function.name, function.options
    if host == "numpy" and function.numpy:
        return function.numpy
    linalg = importlib.import_module("jax.numpy" if host == "jax" else host).linalg
    if host == "torch" and function.torch:
        return partial(function.torch, linalg, **options if name == "vecdot" else {})
    if host == "torch":
        options = {"dim" if key == "axis" else key: value for key, value in options.items()}
    return partial(getattr(linalg, name), **options)


def _of_function(function: Function, kind: Kind, host: str, in_namespace: bool = False) -> Case:
    arrays = [argument(letter, kind, seed) for seed, letter in enumerate(function.arguments)]
    xp = cw.array_namespace(*arrays) if in_namespace else cw
    ours = getattr(xp if hasattr(xp, function.name) else xp.linalg, function.name)
    ours = partial(function.ours, ours) if function.ours else ours
    theirs = _host_call(function, host)
    return _case(host, partial(ours, **function.options), theirs, arrays, function.unique)


def _hosts(function: Function, kind: Kind) -> Iterator[str]:
    yield "numpy"
    if kind.name in _KINDS_ON["torch"] and (function.torch or not function.numpy):
        yield "torch"
    if kind.name in _KINDS_ON["jax"] and function.name in _ON_JAX and not function.numpy:
        yield "jax"


def _einsum(subscripts: str, sizes: tuple[int, ...], dtype: str, in_namespace: bool) -> Case:
    terms = subscripts.partition("->")[0].split(",")
    size = dict(zip(sorted(set("".join(terms))), sizes, strict=True))
    floating = "float64" if "int" in dtype else dtype
    arrays = [gaussian([size[x] for x in term], floating).astype(dtype) for term in terms]
    ours = (cw.array_namespace(*arrays) if in_namespace else cw).einsum
    is_product = len(terms) == 2 and len(size) > 1  # Then NumPy's is quickest through BLAS.
    theirs = partial(np.einsum, subscripts, optimize=is_product)
    return _case("numpy", partial(ours, subscripts), theirs, arrays)


def _rows_with_a_zero(order: int) -> Case:
    x = gaussian((10_000, 768), "float32")
    x[17] = 0
    ours, theirs = (partial(m.linalg.vector_norm, axis=-1, ord=order) for m in (cw, np))
    return _case("numpy", ours, theirs, [x])


def _gram() -> Case:
    x = gaussian((20_000, 200), "float64")
    return _case("numpy", cw.linalg.matmul, np.matmul, [x.T, x])


def _product(shapes: tuple[tuple[int, ...], ...], dtype: str) -> Case:
    arrays = [gaussian(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    return _case("numpy", cw.linalg.matmul, np.matmul, arrays)


def cases() -> Cases:
    for function in FUNCTIONS:
        options = {k: getattr(v, "__name__", str(v)) for k, v in function.options.items()}
        labels = {"op": function.name, "of": function.arguments, **options}
        for kind in kinds_for(function):
            for host in _hosts(function, kind):
                build = partial(_of_function, function, kind, host)
                yield labels | {"input": kind.name, "host": host}, build
            if kind.name == "huge" and function.name in _IN_NAMESPACE:
                build = partial(_of_function, function, kind, "numpy", in_namespace=True)
                yield labels | {"input": "namespace", "host": "numpy"}, build

    def special(op: str, of: str, kind: str) -> Labels:
        return {"op": op, "of": of, "input": kind, "host": "numpy"}

    for subscripts, sizes, dtype in _EINSUMS:
        yield (
            special("einsum", subscripts, dtype),
            partial(_einsum, subscripts, sizes, dtype, False),
        )
    yield special("einsum", _EINSUMS[0][0], "namespace"), partial(_einsum, *_EINSUMS[0], True)
    yield special("matmul", "x.T@x", "long"), _gram
    for shapes, dtype in _WITH_VECTORS:
        of = "@".join("×".join(map(str, shape)) for shape in shapes)
        yield special("matmul", of, dtype), partial(_product, shapes, dtype)
    for order in (2, 3):
        yield special("vector_norm", f"rows,{order}", "zeros"), partial(_rows_with_a_zero, order)
    inv = next(function for function in FUNCTIONS if function.name == "inv")
    tiny = Kind("tiny", (20_000,), 3, 3, "float32")
    yield special("inv", "3×3", "tiny"), partial(_of_function, inv, tiny, "numpy")
