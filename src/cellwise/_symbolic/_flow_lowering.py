"""Lowers a whole graph: its loops, and the arrays that stay in memory.

A *sparse* node is a scatter, or a sum of them. It never has registers. Each of its scatters writes
straight into the arrays that the sum ends up in, its *targets*.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from ._builder import Builder, Number
from ._cell_lowering import CellLowering
from ._expression import Node
from ._graph import LONG, Graph, Loop
from ._lowering import Parts, Program, machine_type
from ._machine import Box
from ._memory import Memory, Stored


class _Target(NamedTuple):
    array: Stored
    overwrites: bool
    """Whether one scatter writes each element once, so that it need not be cleared or read."""


class _Given(NamedTuple):
    """An input of a graph or a body."""

    parts: Callable[[], Parts]
    stored: Stored | None = None


def lower_graph(graph: Graph, shared: Collection[int]) -> Program:
    """The `shared` inputs are the same for every cell. A last output tells if the cell fails."""
    # Booleans take a type that the cells have anyway, since a second type would halve the lanes.
    varying = [x for x in graph.nodes if x.op == "input" and x.slot not in shared]
    types = [machine_type(x.dtype) for x in varying if x.dtype != "bool"]
    boolean_type = "float32" if "float32" in types or not types else "float64"
    return _Whole(graph, shared, Builder(), boolean_type).lowered()


class _Scope(CellLowering):
    """A graph, or the body of a loop. Only the cells that are `active` take this step."""

    def __init__(
        self,
        graph: Graph,
        whole: "_Whole",
        given: Sequence[_Given],
        active: Number | None,
    ) -> None:
        super().__init__(graph.nodes, whole.builder, whole.boolean_type)
        self._graph, self._whole, self._given, self._active = graph, whole, given, active
        self._memory: Memory = whole.memory
        self._stored: dict[int, Stored] = {}
        self._targets: dict[int, list[_Target]] = defaultdict(list)
        self._picks: dict[int, dict[int, int]] = defaultdict(dict)

    def _lower(self, outer: dict[int, list[_Target]]) -> None:
        """`outer` has the targets of the sparse outputs."""
        graph = self._graph
        for slot, targets in outer.items():
            self._targets[graph.outputs[slot]] += targets
        read = {arg for i, x in enumerate(self.nodes) if i not in graph.sparse for arg in x.args}
        read |= {x.args[0] for x in self.nodes if x.op == "scatter"}
        read |= {x for slot, x in enumerate(graph.outputs) if slot not in outer}
        for position in sorted(graph.sparse, reverse=True):
            node = self.nodes[position]
            if position in read and position not in self._stored:
                self._stored[position] = self._memory.new(node.form)
                self._targets[position].append(self._target(position, self._stored[position]))
            if node.op == "result":
                self._picks[node.args[0]][node.slot] = position
            elif node.op != "scatter":
                for arg in filter(graph.sparse.__contains__, node.args):
                    self._targets[arg] += self._targets[position]
        self.run()

    def _target(self, position: int, array: Stored) -> _Target:
        overwrites = self._graph.is_written_once(position) and not array.is_summed
        if not (overwrites or array.is_summed):
            self._memory.clear(array)
        return _Target(array, overwrites)

    def _value(self, position: int, node: Node) -> Parts | Callable[[], Parts]:
        if position in self._graph.sparse:
            self._write(node, self._targets[position])
            return lambda: self._all_of(self._stored[position])
        if node.op in ("input", "constant"):
            given = self._given[node.slot] if node.op == "input" else self._whole.constant(node)
            if given.stored is not None:
                self._stored[position] = given.stored
            return given.parts
        if node.op == "astype" and node.slot == LONG and node.args[0] in self._stored:
            self._stored[position] = self._stored[node.args[0]]
            return functools.partial(self._node, node)
        if node.op == "loop":
            self._results[position] = self._loop(node.params, node.args, self._picks[position])
            return ()
        return self._gather(node) if node.op == "gather" else self._node(node)

    def _all_of(self, x: Stored) -> Parts:
        return self._memory.load(x, Box.of_rest((), x.form.shape), ())

    def _in_memory(self, position: int) -> Stored:
        if position not in self._stored:
            x = self._stored[position] = self._memory.new(self.nodes[position].form)
            self._memory.store(x, Box.of_rest((), x.form.shape), (), self.values[position])
        return self._stored[position]

    def _indices(self, node: Node, count: int) -> list[list[Number]]:
        columns = [self.values[arg][0] for arg in node.args[1:]]
        return [[column[i] for column in columns] for i in range(count)]

    def _gather(self, node: Node) -> Parts:
        source, type = self._in_memory(node.args[0]), self._memory.type_of(node.dtype)
        rows = [
            self._memory.load(source, node.params, x) for x in self._indices(node, node.shape[0])
        ]
        if not rows:
            return self._memory.filled(node.form)
        stacked = (
            np.stack([x.cast(type).positions for x in part]) for part in zip(*rows, strict=True)
        )
        return tuple(Number(self.builder, positions, type) for positions in stacked)

    def _write(self, node: Node, targets: Sequence[_Target]) -> None:
        """Write the terms of a sparse node. One that is itself sparse has been written already."""
        if node.op == "scatter":
            values = self.values[node.args[0]]
            for i, indices in enumerate(self._indices(node, values[0].shape[0])):
                self._put(targets, node.params, indices, tuple(x[i] for x in values))
        elif node.op != "result":
            for arg in node.args:
                if arg not in self._graph.sparse:
                    self._put_all(targets, arg)

    def _put_all(self, targets: Sequence[_Target], position: int) -> None:
        node = self.nodes[position]
        if math.prod(node.shape) <= LONG or position not in self._stored:
            return self._put(targets, Box.of_rest((), node.shape), (), self.values[position])
        x, load = self._stored[position], self._memory.load
        return self._memory.each_piece(
            x, lambda box, i: self._put(targets, box, i, load(x, box, i))
        )

    def _put(
        self, targets: Sequence[_Target], box: Box, indices: Sequence[Number], value: Parts
    ) -> None:
        for array, overwrites in targets:
            if overwrites:
                self._memory.store(array, box, indices, value)
                continue
            own = self._if_active(value)
            if array.is_summed and (failed := self._whole.failed()) is not None:
                own = tuple(failed.choose(x.like(0), x) for x in own)
            self._memory.add(array, box, indices, own)

    def _if_active(self, value: Parts) -> Parts:
        active = self._active
        return value if active is None else tuple(active.choose(x, x.like(0)) for x in value)

    def _loop(self, loop: Loop, args: Sequence[int], picks: dict[int, int]) -> list[Parts]:
        builder, body, carried = self.builder, loop.body, loop.carried
        start = [self.values[arg] for arg in args[:carried]]
        if loop.stops and self._active is not None:
            start[0] = self._if_active(start[0])
        dense = [i for i in range(carried, len(body.outputs)) if body.outputs[i] not in body.sparse]
        start += [self._memory.filled(body.results[i]) for i in dense]
        kept = [tuple(map(builder.variable, x)) for x in start]
        variables = dict(zip([*range(carried), *dense], kept, strict=True))
        free = [
            _Given(
                self.values.uncached(arg),
                self._in_memory(arg) if slot in body.gathered else self._stored.get(arg),
            )
            for slot, arg in enumerate(args[carried:], 1 + carried)
        ]
        going = variables[0][0] if loop.stops else None
        with self._memory.counted(loop.steps, going) as counter:
            given = [_Given(functools.partial(tuple, x)) for x in [(counter,), *kept[:carried]]]
            step = _Scope(body, self._whole, [*given, *free], going or self._active)
            sparse = {*range(carried, len(body.outputs))}.difference(dense)
            step._lower({i: self._targets[picks[i]] if i in picks else [] for i in sparse})
            following = list[Number]()
            for i, old in variables.items():
                new, dtype = step.values[body.outputs[i]], body.results[i].dtype
                if i >= carried:
                    new = self.function(
                        "logical_or" if dtype == "bool" else "add", dtype, dtype, [old, new]
                    )
                following += [*map(going.choose, new, old)] if going else new
            builder.assign([x for parts in kept for x in parts], following)
        return [variables.get(i, ()) for i in range(len(body.outputs))]


class _Whole(_Scope):
    def __init__(
        self, graph: Graph, shared: Collection[int], builder: Builder, boolean_type: str
    ) -> None:
        self.builder, self.boolean_type, self._shared = builder, boolean_type, shared
        self.memory = Memory(builder, graph, boolean_type)
        given = [self._operand(Stored(i, form)) for i, form in enumerate(graph.inputs)]
        super().__init__(graph, self, given, None)

    def _operand(self, x: Stored) -> _Given:
        varying = x.array not in self._shared
        return _Given(lambda: self.ports(x.array, x.start or 0, x.form, varying), x)

    def constant(self, node: Node) -> _Given:
        pool, start = self._graph.place_of(node)
        return self._operand(Stored(pool, node.form, start))

    def failed(self) -> Number | None:
        """Whether the cell has failed. A graph knows that before it sums over the batch."""
        return None if self._graph.failed is None else self.values[self._graph.failed][0]

    def lowered(self) -> Program:
        graph, first = self._graph, len(self._graph.operands)
        arrays: dict[int, Stored] = {}
        for i, (position, form) in enumerate(zip(graph.outputs, graph.results, strict=True)):
            is_long_input = self.nodes[position].op == "input" and math.prod(form.shape) > LONG
            if position in graph.sparse or graph.is_summed(i) or is_long_input:
                arrays[i] = Stored(first + i, form, None, graph.is_summed(i))
        outer = {}
        for i, array in arrays.items():
            if (position := graph.outputs[i]) in graph.sparse:
                outer[i] = [self._target(position, array)]
                if not array.is_summed:
                    self._stored[position] = array
        self._lower(outer)
        failed, results = self.failed(), list[Parts | None]()
        for i, position in enumerate(graph.outputs):
            if (x := arrays.get(i)) is None:
                value = self.values[position]
                if failed is not None and graph.quiet:
                    value = tuple(failed.choose(part.like(0), part) for part in value)
                results.append(value)
                continue
            if i not in outer:
                self._put_all([_Target(x, not x.is_summed)], position)
            results.append(None)
        if failed is not None:
            for x in arrays.values():
                if not x.is_summed:
                    self.memory.blank(x, failed, 0 if graph.quiet else math.nan)
            if not graph.quiet:
                results.append((failed.cast(self.boolean_type),))
        return self.program(results)._replace(scratch=tuple(self.memory.scratch))
