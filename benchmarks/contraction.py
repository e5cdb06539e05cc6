"""Contractions: many tiny cells, large tensors, and products with a fused epilogue."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytblis
import torch

import cellwise as cw

from .harness import Case, Cases, Run, Target, labelled
from .inputs import gaussian
from .peers import on_jax, on_numpy, on_torch

CELLS = 200_000


class Shape(NamedTuple):
    subscripts: str
    sizes: str  # The size of each label, in the labels' alphabetical order.

    def extents(self) -> dict[str, int]:
        labels = sorted(set(filter(str.isalpha, self.subscripts)))
        return dict(zip(labels, map(int, self.sizes.split()), strict=True))


TINY = [
    Shape("gmk,gnk->gmn", f"{CELLS} 3 3 3"),
    Shape("gmk,gnk->gmn", f"{CELLS} 4 4 4"),
    Shape("gmk,gnk->gmn", f"{CELLS // 2} 8 8 8"),
    Shape("nij,nj->ni", f"3 3 {CELLS}"),
    Shape("nki,nkj->nij", f"3 3 16 {CELLS // 2}"),
    Shape("nij,njk,nlk->nil", f"3 3 3 3 {CELLS}"),
    Shape("eqik,eqjk->eij", f"{CELLS // 2} 4 4 3 4"),
    Shape("ikn,kjn->ijn", f"3 3 3 {CELLS}"),
]
# From Springer and Bientinesi's TCCG benchmark, scaled down to about ten million elements.
LARGE = [
    Shape("aebd,ce->dcba", "56 56 24 56 56"),
    Shape("aged,cbfg->fedcba", "24 12 12 24 12 12 24"),
    Shape("be,dcea->dcba", "56 56 56 56 56"),
    Shape("dac,bcd->ba", "168 160 168 168"),
    Shape("fbea,cedf->dcba", "36 36 36 36 36 36"),
    Shape("mk,kn->mn", "1024 1024 1024"),
]
FUSED = [
    Shape("ghabk,ghcdk->ghabcd", "4 256 16 128 1 2 64"),
    Shape("bqhd,bkhd->bhqk", "4 64 8 256 256"),
]


def _numpy_gelu(x: Any) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


# Each activation as cellwise, NumPy, torch and JAX spell it.
ACTIVATIONS: Mapping[str, tuple[Callable[[Any], Any], ...]] = {
    "relu": (cw.epilogues.relu, lambda x: np.maximum(x, 0), torch.relu, jax.nn.relu),
    "gelu_tanh": (
        cw.epilogues.gelu_tanh,
        _numpy_gelu,
        partial(torch.nn.functional.gelu, approximate="tanh"),
        jax.nn.gelu,
    ),
}

TARGETS = [
    Target("tiny cells", labelled(group="tiny"), mean=3, least=1.2),
    Target("large tensors", labelled(group="large"), mean=1.5, least=0.85),
    Target("fused epilogue", labelled(group="fused"), mean=1.5, least=1),
]


def _peers(subscripts: str, arrays: list[Any], activation: str | None) -> dict[str, Run]:
    """Each delivers a C-ordered result."""

    def whole(einsum: Callable[..., Any], library: int, pack: Callable[[Any], Any]) -> Any:
        if activation is None:
            return lambda *xs: pack(einsum(subscripts, *xs))
        f = ACTIVATIONS[activation][library]
        return lambda a, b, bias, residual: pack(f(einsum(subscripts, a, b) + bias) + residual)

    numpy = partial(np.einsum, optimize=True)
    return {
        "numpy": on_numpy(whole(numpy, 1, np.ascontiguousarray), *arrays),
        "torch": on_torch(whole(torch.einsum, 2, torch.Tensor.contiguous), *arrays),
        "jax": on_jax(whole(jnp.einsum, 3, lambda x: x), *arrays),
        "tblis": on_numpy(whole(pytblis.einsum, 1, np.ascontiguousarray), *arrays),
    }


def _case(shape: Shape, dtype: str, activation: str | None, batch: int) -> Case:
    extents = shape.extents()
    *terms, result = (
        [extents[x] for x in term] for term in shape.subscripts.replace("->", ",").split(",")
    )
    operands = [gaussian(tuple(term), dtype, seed) for seed, term in enumerate(terms)]
    aux, epilogue = [], None
    if activation is not None:
        aux = [gaussian(tuple(result[-1:]), dtype, 3), gaussian(tuple(result), dtype, 4)]

        def epilogue(c: Any, bias: Any, residual: Any) -> Any:
            return ACTIVATIONS[activation][0](c + bias) + residual

    peers = _peers(shape.subscripts, operands + aux, activation)

    def check(got: Any) -> None:
        expected = peers["torch"]().numpy()
        assert got.flags.c_contiguous
        assert np.abs(got - expected).max() <= 100 * np.finfo(dtype).eps * np.abs(expected).max()

    ours = partial(cw.einsum, shape.subscripts, *operands, epilogue=epilogue, aux=aux)
    if batch > 1:
        del peers["tblis"]  # It takes over a microsecond for each cell.
    return Case(ours, peers, check, cells=batch)


def cases() -> Cases:
    groups = (("tiny", TINY, [None]), ("large", LARGE, [None]), ("fused", FUSED, list(ACTIVATIONS)))
    for group, shapes, activations in groups:
        for shape, activation, dtype in product(shapes, activations, ("float32", "float64")):
            labels = {
                "group": group,
                "subscripts": shape.subscripts,
                "sizes": shape.sizes.replace(" ", ","),
                "dtype": dtype,
            }
            labels |= {"activation": activation} if activation else {}
            batch = max(shape.extents().values()) if group == "tiny" else 1
            yield labels, partial(_case, shape, dtype, activation, batch)
