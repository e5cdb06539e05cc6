"""A contraction of cells, as products of two factors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._model import _dtypes
from ..._model._typing import Term
from ..._symbolic import Node
from ...contraction._contraction import Contraction
from ...contraction._paths import find_path
from ._axes import cell_of, checked
from ._batch import is_batch, mixes
from ._moves import permute_dims, reshape
from ._reductions import reduced
from ._state import current
from ._traced import Traced

_Tensor = tuple[Traced, Term]


def contraction(name: str, stated: Contraction, axes: Any, arrays: Sequence[Traced]) -> Traced:
    recorder, (terms, output) = current(), stated.labels
    tensors = []
    for i, (x, term) in enumerate(zip(arrays, terms, strict=True)):
        batch = [label for label, axis in zip(term, x.axes, strict=True) if is_batch(axis)]
        if any(label not in output or term.count(label) > 1 for label in batch):
            advice = 'Keep the batch in the result, as "...i,...i->..." and a @ v[..., None] do'
            raise mixes(f"its {name} sums over the batch of an array of shape {x.axes}", advice)
        x = recorder.convert(x, stated.dtype)
        tensors.append(_simplified(x.conj() if stated.conjugate and i == 0 else x, term))
    sizes = {label: n for x, term in tensors for label, n in zip(term, x.axes, strict=True)}
    waiting = dict(enumerate(tensors))
    path = find_path([term for _, term in tensors], [x for x in output if x in sizes], sizes)
    for number, (left, right) in enumerate(path, len(tensors)):
        a, b = waiting.pop(left), waiting.pop(right)
        waiting[number] = _product(a, b, set(output).union(*(term for _, term in waiting.values())))
    ((x, term),) = [_summed(tensor, set(output)) for tensor in waiting.values()]
    x = permute_dims(x, [term.index(label) for label in output if label in term])
    whole = Traced(
        recorder, reshape(x, cell_of(axes)).position, checked(axes, f"it calls {name}"), False
    )
    return recorder.convert(whole, stated.results[0])


def _simplified(x: Traced, term: Term) -> _Tensor:
    """Without the axes of size 1, such as the batch, and with each label once."""
    long = [label for label, n in zip(term, x.cell, strict=True) if n != 1]
    labels = tuple(dict.fromkeys(long))
    places = np.arange(math.prod(x.cell)).reshape([n for n in x.cell if n != 1])
    places = np.asarray(np.einsum(places, [*map(labels.index, long)], range(len(labels))))
    return Traced(x.recorder, x.recorder.move([x.position], places), places.shape, False), labels


def _summed(tensor: _Tensor, needed: set[str]) -> _Tensor:
    x, term = tensor
    if not (lone := tuple(i for i, label in enumerate(term) if label not in needed)):
        return tensor
    total = reduced("einsum", "logical_or" if x.dtype_name == "bool" else "add", x, lone, False)
    return total, tuple(label for label in term if label in needed)


def _product(a: _Tensor, b: _Tensor, needed: set[str]) -> _Tensor:
    (x, of_x), (y, of_y) = _summed(a, needed.union(b[1])), _summed(b, needed.union(a[1]))
    sizes, recorder = dict(zip(of_x + of_y, x.axes + y.axes, strict=True)), x.recorder
    g, k = ([i for i in of_x if i in of_y and (i in needed) == kept] for kept in (True, False))
    m, n = [i for i in of_x if i not in of_y], [i for i in of_y if i not in of_x]

    def grouped(z: Traced, term: Term, *groups: list[str]) -> Traced:
        order = [term.index(label) for group in groups for label in group]
        return reshape(
            permute_dims(z, order), [math.prod(map(sizes.__getitem__, i)) for i in groups]
        )

    x, y = grouped(x, of_x, g, m, k), grouped(y, of_y, g, k, n)
    if x.dtype_name in _dtypes.FLOATING and x.axes[2] > 1:
        # The terms are a loop, and take only time.
        recorder.spend(math.prod(x.axes) + math.prod(y.axes))
        node = Node("matmul", x.dtype_name, (x.position, y.position))
        product = recorder.array(node, (*x.axes[:2], y.axes[2]))
    else:
        product = _summed((x[..., None] * y[:, None], tuple("gmkn")), set("gmn"))[0]
    return reshape(product, [sizes[label] for label in g + m + n]), (*g, *m, *n)
