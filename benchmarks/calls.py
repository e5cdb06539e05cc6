"""What a call costs beside its kernel: one cell, a new batch size each time, and the import."""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

import cellwise as cw

from .harness import Case, Cases, Labels, Result, Target, labelled, parts
from .inputs import gaussian

TARGETS = (
    Target("one cell", labelled(group="one cell"), mean=1, least=0.4),
    Target("a new batch size at each call", labelled(group="new sizes"), least=2),
    Target("the import, against NumPy's", labelled(group="import"), least=1),
)

_MATRIX = np.array([[4, 1, 2], [1, 5, 1], [2, 1, 6]])
_CELLS = {"a": _MATRIX, "l": np.tril(_MATRIX), "v": np.array([1, 2, 3]), "w": np.array([3, 1, 2])}


def _through_eigh(function: Callable[[Any], Any], a: Any) -> Any:
    values, vectors = np.linalg.eigh(a)
    return (vectors * function(values)) @ vectors.T


def _nearest_rotation(a: Any) -> Any:
    u, _, vh = np.linalg.svd(a)
    u[:, -1] *= np.sign(np.linalg.det(u @ vh))
    return u @ vh


# Each function's arguments, which are letters of `_CELLS` or themselves, and its peer where
# `np.linalg` has none of its name. Where NumPy has no such function, that is SciPy's.
_ONE_CELL: dict[str, tuple[Sequence[Any], Callable[..., Any] | None]] = {
    **dict.fromkeys(["cholesky", "cond", "det", "diagonal", "eig", "eigh", "eigvals"], ("a", None)),
    **dict.fromkeys(["eigvalsh", "inv", "matrix_norm", "matrix_rank", "pinv", "qr"], ("a", None)),
    **dict.fromkeys(["matrix_transpose", "slogdet", "svd", "svdvals", "trace"], ("a", None)),
    **dict.fromkeys(["cross", "outer", "vecdot"], ("vw", None)),
    **dict.fromkeys(["matmul", "tensordot"], ("al", None)),
    "cho_solve": ("lv", lambda factor, b: scipy.linalg.cho_solve((factor, True), b)),
    "contract": ("al", np.inner),
    "einsum": (("ij,jk->ik", "a", "l"), np.einsum),
    "expm": ("a", scipy.linalg.expm),
    "expmh": ("a", partial(_through_eigh, np.exp)),
    "funmh": (("a", np.tanh), lambda a, f: _through_eigh(f, a)),
    "logmh": ("a", partial(_through_eigh, np.log)),
    "lstsq": ("av", lambda a, b: np.linalg.lstsq(a, b)[0]),
    "lu_factor": ("a", scipy.linalg.lu_factor),
    "matrix_power": (("a", 3), None),
    "matvec": ("av", np.linalg.matmul),
    "nearest_rotation": ("l", _nearest_rotation),
    "norm": ("v", None),
    "polar": ("l", scipy.linalg.polar),
    "powmh": (("a", 0.3), lambda a, p: _through_eigh(lambda w: w**p, a)),
    "solve": ("av", None),
    "solve_sylvester": ("ala", scipy.linalg.solve_sylvester),
    "solve_triangular": ("lv", partial(scipy.linalg.solve_triangular, lower=True)),
    "solve_vector": ("av", np.linalg.solve),
    "sqrtm": ("a", scipy.linalg.sqrtm),
    "sqrtmh": ("a", partial(_through_eigh, np.sqrt)),
    "vector_norm": ("v", None),
}

# The subscripts, and the size of each label but n, the batch.
_CONTRACTIONS = (
    ("nij,njk->nik", 3),
    ("nij,njk->nik", 4),
    ("nij,njk->nik", 8),
    ("nij,nj->ni", 3),
    ("ij,nj->ni", 3),
    ("nij,njk,nlk->nil", 3),
    ("ikn,kjn->ijn", 3),
)
# More than any cache holds, so no size is still known when it comes round again.
_BATCHES = np.random.default_rng(0).permutation(np.arange(2000, 6000)).tolist()
_CALLS = 50  # In one timed run.


def _check_sizes(expected: Any, got: Any) -> None:
    """Signs, and the order of eigenvalues, may differ."""
    for ours, theirs in zip(parts(got), parts(expected), strict=True):
        np.testing.assert_allclose(*(np.sort(abs(x), None) for x in (ours, theirs)), atol=1e-9)


def _one_cell(name: str, dtype: str) -> Case:
    given, peer = _ONE_CELL[name]
    arguments = [_CELLS[x].astype(dtype) if x in _CELLS else x for x in given]
    ours = getattr(cw.linalg if name in cw.linalg.__all__ else cw, name)
    theirs = partial(peer or getattr(np.linalg, name), *arguments)
    return Case(partial(ours, *arguments), {"numpy": theirs}, partial(_check_sizes, theirs()))


def _new_sizes(subscripts: str, size: int) -> Case:
    terms = subscripts.partition("->")[0].split(",")
    pools = [gaussian((max(_BATCHES) * size ** len(term),), "float64") for term in terms]

    def operands(batch: int) -> list[Any]:
        shapes = [[batch if label == "n" else size for label in term] for term in terms]
        return [x[: np.prod(shape)].reshape(shape) for x, shape in zip(pools, shapes, strict=True)]

    batches = [*map(operands, _BATCHES)]

    def in_turn(function: Callable[..., Any]) -> Callable[[], Any]:
        following = itertools.cycle(batches)

        def run() -> Any:
            for arrays in itertools.islice(following, _CALLS):
                result = function(*arrays)
            return result

        return run

    peers = {"einsum": partial(np.einsum, subscripts)}
    ours = partial(cw.einsum, subscripts)
    if subscripts == "nij,njk->nik":
        peers["matmul"], ours = np.matmul, cw.linalg.matmul
    elif len(terms) == 3:
        peers["matmul"] = lambda a, b, c: a @ b @ c.mT
    check = partial(np.testing.assert_allclose, desired=in_turn(peers["einsum"])(), atol=1e-12)
    timed = {name: in_turn(peer) for name, peer in peers.items()}
    return Case(in_turn(ours), timed, check, cells=_CALLS * int(np.mean(_BATCHES)))


@dataclass
class _Import:
    """Times both imports in fresh interpreters: NumPy's, and then what cellwise adds."""

    code = (
        "from time import perf_counter as now; start = now(); import numpy; middle = now(); "
        "import cellwise; print(now() - middle, middle - start)"
    )

    def timings(self, labels: Labels, budget: float, rounds: int) -> Iterator[Result]:
        runs = [
            subprocess.check_output([sys.executable, "-c", self.code]) for _ in range(5 * rounds)
        ]
        ours, numpy = np.min([[*map(float, run.split())] for run in runs], axis=0).tolist()
        yield Result(labels, 1, ours, {"numpy": numpy})


def cases() -> Cases:
    for name, dtype in itertools.product(sorted(_ONE_CELL), ("float64", "int64")):
        yield {"group": "one cell", "op": name, "dtype": dtype}, partial(_one_cell, name, dtype)
    for subscripts, size in _CONTRACTIONS:
        labels = {"group": "new sizes", "subscripts": subscripts, "size": size}
        yield labels, partial(_new_sizes, subscripts, size)
    yield {"group": "import"}, _Import
