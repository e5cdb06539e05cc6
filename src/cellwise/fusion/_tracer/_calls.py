"""Calls of cellwise's own functions on traced arrays. The engine hands them to this adapter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._engine._cell_problem import CellProblem
from ..._engine._out import deliver
from ..._engine._report import must_raise
from ..._model import _dtypes
from ..._model._promotion import Defaults
from ..._model._settings import current as settings
from ..._model._shapes import Form
from ..._model._typing import Array, Arrays, Namespace, Term
from ..._symbolic import Node
from ..._symbolic._graph import Call
from ...contraction._contraction import Contraction
from ...contraction._paths import find_path
from ...frameworks import register
from ...frameworks._adapter import Adapter, Spec
from .._evaluation import evaluate
from ._axes import cell_of, checked, in_cell, is_batch, mixes
from ._moves import broadcast_to, permute_dims, reshape
from ._recorder import current
from ._reductions import reduced
from ._table import traced
from ._traced import Traced


class TracingAdapter(Adapter):
    """For dtypes it answers as the library of the fused function's arguments does."""

    records = True

    @property
    def xp(self) -> Namespace:
        from ._namespace import namespace_of

        return namespace_of(current().promotion)

    def is_array(self, x: Any) -> bool:
        return type(x) is Traced

    def as_array(self, x: Any) -> Array:
        return traced(x)

    def specify(self, x: Array) -> Spec:
        host, obstacle = current().host, "it is being traced"
        return Spec(x.axes, x.dtype_name, host.library, "traced", obstacle, intercepted=True)

    def dtype(self, name: str) -> Any:
        return current().host.dtype(name)

    def default_dtypes(self, like: Array) -> Defaults:
        defaults = current().promotion.defaults
        return Defaults(defaults["real"], defaults["integer"])

    def why_lacking(self, dtype: str, device: Any) -> str | None:
        return current().host.why_lacking(dtype, None)

    def result_type(self, dtypes: Sequence[str]) -> str | None:
        return current().host.result_type(dtypes)

    def constant(self, value: Any, dtype: str, like: Array) -> Array:
        return current().constant(value, dtype)

    scalar = constant

    def why_read_only(self, out: Array) -> str | None:
        return None  # Writing will tell.

    def routine(self, name: str) -> None:
        return None

    def record(self, callee: Any, arrays: Arrays, options: Any, on_error: Any, out: Any) -> Any:
        problem = callee.check(options, None, self, arrays := [*map(traced, arrays)])
        failed, causes = None, [problem.failure]
        if isinstance(problem, CellProblem):
            *results, failed = _operation(problem, arrays)
        elif hasattr(problem, "contraction"):
            results = [
                _contraction(problem.name, problem.contraction, problem.shapes.batch, arrays)
            ]
        else:  # Another fused function.
            causes = callee.causes
            results = evaluate(
                self, callee.graph, arrays, checked(problem.shapes.batch, "it calls")
            )
            failed = results.pop() if causes else None
        if (masks := settings.get().failures) is not None and failed is not None:
            masks.append(failed)  # type: ignore[union-attr]
        elif must_raise(problem.name, on_error or "raise", False) and failed is not None:
            for cause in filter(None, causes):
                current().fail(failed, cause)
        value = results[0] if problem.pack is None else problem.pack(*results)
        return deliver(problem.name, self, problem.specs, value, out)


def _operation(problem: CellProblem, arrays: Sequence[Traced]) -> list[Traced]:
    """The results, and then whether each cell has failed."""
    recorder, binding, kernel = current(), problem.binding, problem.operation.kernel
    batch, given = checked(binding.batch, f"it calls {problem.name}"), []
    for argument, x in zip(binding.signature.inputs, arrays, strict=True):
        in_cell(problem.name, x.axes, range(x.ndim - len(argument.axes), x.ndim))
        typed = recorder.convert(x, binding.computing_type_of(argument))
        given.append(broadcast_to(typed, binding.full_shape(argument)).position)
    outputs = zip(binding.signature.outputs, binding.outputs, strict=True)
    cells = [Form(x.cell_shape(binding.sizes), _dtypes.computing_type(f.dtype)) for x, f in outputs]
    sizes = tuple(binding.sizes.get(size, size) for size in (kernel.sizes if kernel else ()))  # type: ignore[arg-type]
    call = Call(problem.operation, tuple(problem.options), sizes, tuple(cells))
    position = recorder.add(
        Node("call", binding.computing_type, tuple(given), 0, call, cell_of(batch))
    )
    return [
        recorder.convert(
            recorder.array(Node("result", dtype, (position,), i), batch + shape), wanted
        )
        for i, ((shape, dtype), wanted) in enumerate(
            zip([*cells, ((), "bool")], [*problem.dtypes, "bool"], strict=True)
        )
    ]


_Tensor = tuple[Traced, Term]


def _contraction(name: str, stated: Contraction, axes: Any, arrays: Sequence[Traced]) -> Traced:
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
        recorder.spend(math.prod(x.axes) + math.prod(y.axes))
        node = Node("matmul", x.dtype_name, (x.position, y.position))
        product = recorder.array(node, (*x.axes[:2], y.axes[2]))
    else:
        product = _summed((x[..., None] * y[:, None], tuple("gmkn")), set("gmn"))[0]
    return reshape(product, [sizes[label] for label in g + m + n]), (*g, *m, *n)


register(Traced, TracingAdapter(None, "a fused function"))
