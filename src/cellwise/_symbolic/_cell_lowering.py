"""Lowers the nodes of a fused function whose values are small arrays, held in registers."""

import math
from collections.abc import Sequence

import numpy as np

from .._model._dtypes import COMPLEX, HALF, computing_type
from .._model._shapes import Form
from . import _axes, _rules
from . import _further_rules as further
from ._builder import Builder, Number
from ._expression import Node
from ._graph import Call, Sparing, positions_of
from ._lowering import Lowering, Parts, machine_type
from ._machine import ABSENT, LENGTH, Instruction, KernelUse
from ._rules import Rules
from ._typing import KINDS, REAL

# A product with more terms than this, in all or in each sum, is a block.
_MOST_TERMS_APART, _LONGEST_DOT = 400, 32


class CellLowering(Lowering):
    def __init__(self, nodes: Sequence[Node], builder: Builder, boolean_type: str) -> None:
        super().__init__(nodes, builder, boolean_type)
        self._results: dict[int, list[Parts]] = {}

    def _node(self, node: Node) -> Parts:
        op, args = node.op, [self.values[position] for position in node.args]
        source = self.nodes[node.args[0]].dtype if node.args else ""
        if op == "literal":
            type = machine_type(node.dtype, self.boolean_type)
            if node.slot == LENGTH:
                return (self.builder.emit(Instruction(op, type, (), LENGTH, (node.params,))),)
            values = (node.params, 0)[: 1 + (node.dtype in COMPLEX)]
            return tuple(self.builder.literal(x, type, node.slot == ABSENT) for x in values)
        if op == "spared":
            (mask,), parts = args[1], args[0]
            if node.slot == Sparing.NOTHING:
                return parts
            zero = self.builder.literal(0, parts[0].type, is_absent=True)
            kept = (zero if node.slot else abs(x).if_less(math.inf, x, zero) for x in parts)
            return tuple(map(mask.choose, kept, parts))
        if op == "move":
            flat = ([x.reshape((-1,)) for x in part] for part in zip(*args, strict=True))
            return tuple(Number.joined(*part)[positions_of(node)] for part in flat)
        if op == "call":
            self._results[len(self.values.listed)] = self._call(node, args)
            return ()
        if op == "result":
            return self._results[node.args[0]][node.slot]
        if op == "matmul":
            return self._matmul(*args)
        if op in ("reduce", "accumulate"):
            along = _axes.reduced if op == "reduce" else _axes.accumulated
            return along(lambda x, y: self.function(node.params, source, source, [x, y]), args[0])
        if op == "index":
            return (args[0][0].cast("int64", is_index=True),)
        if op == "take":
            return _axes.taken(args[0], args[1][0])
        if op in _axes.BY_ORDER:
            flip = further.ordered if source == "uint64" else None
            found = _axes.BY_ORDER[op](flip(args[0][0]) if flip else args[0][0])
            if op == "sort":
                return (flip(found) if flip else found,)
            return (found.cast("int64", is_index=True),)
        return super()._node(node)

    def ports(self, array: int, start: int, form: Form, varying: bool) -> Parts:
        """The elements of an input from `start` on."""
        type = machine_type(form.dtype, self.boolean_type)
        parts = 1 + (form.dtype in COMPLEX)
        numbers = range(start * parts, (start + math.prod(form.shape)) * parts)
        inputs = (Instruction("input", type, (), array, (i,), 0, varying) for i in numbers)
        found = np.array([*map(self.builder.add, inputs)], int).reshape(*form.shape, parts)
        return tuple(Number(self.builder, found[..., part], type) for part in range(parts))

    def _rules_for(self, dtype: str) -> Rules:
        if dtype in COMPLEX:
            return _rules.COMPLEX_RULES | further.FURTHER_COMPLEX_RULES
        if KINDS[dtype] == REAL:
            return _rules.REAL_RULES | further.FURTHER_REAL_RULES
        unsigned = further.UINT64_RULES if dtype == "uint64" else {}
        return _rules.INTEGER_RULES | further.FURTHER_INTEGER_RULES | unsigned

    def _check_type(self, dtype: str) -> None:
        """Unlike an epilogue, a fused function may compute in any dtype."""

    def _converted(self, x: Number, source: str, target: str) -> Number:
        type = machine_type(target)
        if source == "uint64" and type != "int64":
            return further.uint64_to_float(x, type)
        if target == "uint64" and KINDS[source] == REAL:
            return further.float_to_uint64(x)
        if source in HALF and target not in HALF:  # Arithmetic in it has not been rounded so far.
            x = x.apply(f"round_to_{source}")
        return x.cast(type)

    def _matmul(self, a: Parts, b: Parts) -> Parts:
        """Of the shapes (g, m, k) and (g, k, n). Complex numbers make each sum twice as long."""
        b = tuple(x.moved(np.matrix_transpose) for x in b)
        if len(a) == 1:
            return (self._products(a[0], b[0]),)
        both = b[0].joined(b[1])
        return self._products(a[0].joined(-a[1]), both), self._products(a[1].joined(a[0]), both)

    def _products(self, a: Number, b: Number) -> Number:
        """The dot product of each row of a and each row of b, for each of a stack of them."""
        builder, (count, m, k), n = self.builder, a.shape, b.shape[1]
        found = np.empty((count, m, n), int)
        for g, (left, right) in enumerate(zip(a.positions, b.positions, strict=True)):
            present = [*map(self._is_present, (left, right))]
            lengths = present[0].astype(int) @ present[1].T
            if lengths.sum() > _MOST_TERMS_APART or lengths.max(initial=0) > _LONGEST_DOT:
                args = (*self._alike(left.T, a.type), *self._alike(right.T, a.type))
                block = Instruction("product", a.type, args, 0, (m, n, k), m * n)
                found[g] = builder.emit(block).positions.reshape(m, n)
                continue
            for i, j in np.ndindex(m, n):
                # In order, so that the two halves of a symmetric product are computed once.
                terms = np.sort(np.stack([left[i], right[j]], axis=-1))
                found[g, i, j] = self._dot(terms[present[0][i] & present[1][j]], a.type)
        return Number(builder, found, a.type)

    def _is_present(self, positions: np.ndarray) -> np.ndarray:
        present = np.ones(positions.shape, bool)
        for zero in self.builder.absent:  # There is one for each type.
            present &= positions != zero
        return present

    def _dot(self, terms: np.ndarray, type: str) -> int:
        builder = self.builder
        if len(terms) > 1:
            return builder.add(Instruction("dot", type, tuple(terms.ravel().tolist())))
        if len(terms) == 1:
            return int(builder.each(Instruction("multiply", type), [*terms.T]).positions.item())
        return int(builder.literal(0, type, is_absent=True).positions)

    def _alike(self, positions: np.ndarray, type: str) -> list[int]:
        """A factor of a block varies between cells in all its numbers, or in none."""
        listed: list[int] = positions.ravel().tolist()
        varies = [self.builder.instructions[x].varying for x in listed]
        if not any(varies):
            return listed
        return [
            x if own else self.builder.add(Instruction("copy", type, (x,), varying=True))
            for x, own in zip(listed, varies, strict=True)
        ]

    def _call(self, node: Node, args: Sequence[Parts]) -> list[Parts]:
        """The kernel runs once for each place on the node's axes. They lead every argument."""
        call: Call = node.params
        count, type = math.prod(node.shape), machine_type(node.dtype)
        rows = [np.stack([x.positions for x in parts], -1) for parts in args]
        given = [(math.prod(x.shape[len(node.shape) : -1]), x.shape[-1] == 2) for x in rows]
        made = [(math.prod(shape), dtype in COMPLEX) for shape, dtype in call.results]
        dtype, options = computing_type(node.dtype), tuple(map(float, call.options))
        operands = (*given, *made)
        use = KernelUse(call.operation.kernel, dtype, call.sizes, options, len(args), operands)
        widths = [elements * (1 + parts) for elements, parts in made]
        flat = np.concatenate([x.reshape(count, x.size // max(count, 1)) for x in rows], axis=1)
        found = np.full((count, sum(widths) + 1), self.builder.literal(0, type).positions)
        for i, row in enumerate(flat.tolist() if any(widths) else ()):
            block = Instruction("kernel", type, tuple(row), 0, (use,), found.shape[1])
            found[i] = self.builder.emit(block).positions
        results = []
        pieces = np.split(found, np.cumsum(widths), axis=1)
        for piece, (shape, dtype) in zip(pieces, (*call.results, ((), "bool")), strict=True):
            parts = piece.reshape(*node.shape, *shape, 1 + (dtype in COMPLEX))
            numbers = (
                Number(self.builder, x, type) for x in map(np.array, np.moveaxis(parts, -1, 0))
            )
            results.append(tuple(x.cast(machine_type(dtype, type)) for x in numbers))
        return results
