"""The sum of a contraction as a primitive. The framework itself then takes the epilogue."""

import math
from collections.abc import Sequence
from typing import Any

from .._model._change import ZERO, Changes
from .._model._primitive import Primitive
from .._model._settings import changed
from .._model._shapes import Form, Labels
from .._model._typing import Array, Arrays, Namespace, Term
from ..frameworks._adapter import Adapter
from ..frameworks._chunked import ChunkedAdapter
from ..reference._textbook._contraction import simplify, sum_others
from ._call import contract_cells
from ._changes import labelled_product
from ._contraction import Contraction
from ._subscripts import Subscripts, extents

# Below this many terms, leaving XLA's own fused code costs more than the whole product.
_FEWEST_TERMS = 20_000


class Product(Primitive):
    """A label stands once in a term and in two places at least, so transposes are products."""

    terms: tuple[Term, ...]
    output: Term
    dtype: str
    backend: str | None
    name, needs_results = "einsum", False

    @property
    def cells(self) -> Labels:
        return Labels(self.terms, (self.output,))

    def may_split(self, label: str) -> bool:
        return label.startswith("...") or label in self.output or self.dtype != "bool"

    def forms(self, inputs: Sequence[Form]) -> Sequence[Form]:
        return (Form(self.shape_by_labels(inputs), self.dtype),)

    def evaluate(self, arrays: Arrays, out: Array | None = None) -> Arrays:
        with changed(backend=self.backend):
            return (contract_cells(self.terms, self.output, arrays, self.dtype, out),)

    def host_kernel(self, inputs: Sequence[Form]) -> Any:
        terms = math.prod((*self.batch([f.shape for f in inputs]), *self.sizes(inputs).values()))
        if self.backend != "cpu" and (self.backend is not None or terms < _FEWEST_TERMS):
            return None
        return lambda arrays, results: self.evaluate(arrays, results[0])

    def linearise(
        self, xp: Namespace, inputs: Arrays, results: Arrays, changes: Changes
    ) -> Changes:
        parts = (
            labelled_product(self.terms, self.output, [*inputs[:i], change, *inputs[i + 1 :]])
            for i, change in enumerate(changes)
        )
        return (sum(parts, ZERO),)


class ChunkProduct(Product):
    """Any einsum, for chunks. With no derivative to take, it may have diagonals and lone labels."""

    def may_split(self, label: str) -> bool:
        return True

    def sizes(self, inputs: Sequence[Form]) -> dict[str, int]:
        return extents(Subscripts(self.terms, self.output), [form.shape for form in inputs])


def _total_of_chunks(
    contraction: Contraction, forced: str | None, adapter: Adapter, operands: Arrays
) -> Array:
    """Each operand first loses what no other needs, or every pair of chunks would be a task."""

    def contracted(terms: Sequence[Term], output: Term, arrays: Arrays) -> Array:
        primitive = ChunkProduct(tuple(terms), output, contraction.dtype, forced)
        return adapter.apply(primitive, arrays)[0]

    (*terms,), output = contraction.labels
    arrays = list(operands)
    for i, term in enumerate(terms if len(terms) > 1 else ()):
        needed = set(output).union(*terms[:i], *terms[i + 1 :])
        kept = tuple(label for label in dict.fromkeys(term) if label in needed)
        if kept != term:
            terms[i], arrays[i] = kept, contracted([term], kept, [arrays[i]])
    return contracted(terms, output, arrays)


def total(
    contraction: Contraction, forced: str | None, adapter: Adapter, operands: Arrays
) -> Array:
    """Return the sum, in its wide dtype. Array code takes the diagonals and the lone labels."""
    xp, (inputs, output) = adapter.xp, contraction.labels
    wide = adapter.dtype(contraction.dtype)
    if contraction.conjugate:
        operands = [xp.conj(operands[0]), *operands[1:]]
    if isinstance(adapter, ChunkedAdapter):
        return _total_of_chunks(contraction, forced, adapter, operands)
    tensors = []
    for x, term in zip(operands, inputs, strict=True):
        repeated = [axis for axis, label in enumerate(term) if term.count(label) > 1]
        tensors.append(simplify(xp, adapter.gathered(x, repeated), list(term)))
    for i, tensor in enumerate(tensors):
        needed = set(output).union(*(x.labels for x in tensors if x is not tensor))
        if not needed.issuperset(tensor.labels):
            widened = tensor._replace(array=xp.astype(tensor.array, wide))
            tensors[i] = sum_others(xp, widened, needed, in_blocks=False)

    present = dict.fromkeys(label for tensor in tensors for label in tensor.labels)
    names = {label: f"i{number}" for number, label in enumerate(present)}
    terms = tuple(tuple(names[label] for label in tensor.labels) for tensor in tensors)
    kept = tuple(names[label] for label in output if label in names)
    primitive = Product(terms, kept, contraction.dtype, forced)
    (result,) = adapter.apply(primitive, [tensor.array for tensor in tensors])
    if len(kept) == len(output):
        return result
    return result[tuple(slice(None) if label in names else None for label in output)]
