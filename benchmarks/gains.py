"""The calls at the edge of what `cw.accelerate` takes: the smallest batch of each kind.

There the cost of taking a call counts most. Half of that batch shows the cost of leaving one.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
import torch

import cellwise as cw

from .harness import Cases, Target, labelled
from .inputs import gaussian
from .unchanged import Unchanged

TARGETS = (
    Target("the smallest batch taken", labelled(batch="taken"), least=0.9),
    Target("half of it", labelled(batch="left"), least=0.8),
)

_MOST_NUMBERS = 2**22
_CELLS = (2, "float32"), (3, "float64"), (4, "complex128"), (12, "float64"), (12, "complex64")
_LINALG = {"numpy": np.linalg, "torch": torch.linalg, "scipy": scipy.linalg}

Call = Callable[[Any], Any]


def _calls(library: str) -> dict[str, Call]:
    """Each takes a batch of positive definite matrices, and gives what depends on no sign."""
    linalg: Any = _LINALG[library]
    calls: dict[str, Call] = {
        **{name: getattr(linalg, name) for name in ("inv", "det", "cholesky", "eigvalsh", "pinv")},
        "solve": lambda a: linalg.solve(a, a[..., :1]),
        "svd": lambda a: linalg.svd(a)[1],
        "qr": lambda a: abs(linalg.qr(a)[1][0]),
    }
    if library == "scipy":
        return calls | {"sqrtm": linalg.sqrtm, "expm": linalg.expm}
    einsum: Any = np.einsum if library == "numpy" else torch.einsum
    calls |= {
        "@": lambda a: a @ a,
        "@ vector": lambda a: a @ a[..., :1],
        "shared @": lambda a: operator.matmul(a[0], a),
        "einsum": lambda a: einsum("nij,nj->ni", a, a[:, 0]),
        "einsum of three": lambda a: einsum("nij,njk,nlk->nil", a, a, a),
        "einsum of all": lambda a: einsum("nij,nij->n", a, a),
        "norm": lambda a: linalg.norm(a, None, -1),
    }
    if library == "torch":
        calls["lu_factor"] = lambda a: linalg.lu_factor(a)[0]
        calls["det with gradient"] = partial(_gradient, linalg.det)
        calls["@ with gradient"] = partial(_gradient, calls["@"])
    return calls


def _gradient(call: Call, a: Any) -> Any:
    a = a.detach().requires_grad_()
    return torch.autograd.grad(call(a).real.sum(), a)[0]


def _batch(library: str, cells: int, n: int, dtype: str) -> Any:
    x = gaussian((cells, n, n), dtype)
    a = x @ x.mT.conj() / (8 * n) + np.eye(n, dtype=dtype)
    return torch.from_numpy(a) if library == "torch" else a


def _is_taken(call: Call, a: Any) -> bool:
    with cw.accelerate() as report:
        call(a)
    return any(row.taken for row in report.rows.values())


def _edge(library: str, name: str, n: int, dtype: str, is_taken: bool) -> Unchanged:
    """If no batch is taken, the largest that was tried stands in."""
    call, cells = _calls(library)[name], 8
    while 2 * cells * n * n <= _MOST_NUMBERS and not _is_taken(
        call, _batch(library, cells, n, dtype)
    ):
        cells = cells * 3 // 2
    cells = cells if is_taken else cells // 2
    a = _batch(library, cells, n, dtype)
    return Unchanged(lambda: (np.asarray(call(a)),), 1e4 * np.finfo(dtype).eps, cells)


def cases() -> Cases:
    for library in _LINALG:
        for name in _calls(library):
            for n, dtype in _CELLS:
                for batch in "taken", "left":
                    labels = {
                        "library": library,
                        "op": name,
                        "n": n,
                        "dtype": dtype,
                        "batch": batch,
                    }
                    yield labels, partial(_edge, library, name, n, dtype, batch == "taken")
