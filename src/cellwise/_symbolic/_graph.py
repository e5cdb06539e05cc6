"""A function of cells as a value: what `cellwise.fuse` traces, transforms and compiles."""

import functools
import hashlib
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._model._shapes import Form
from ._expression import Node


class Call(NamedTuple):
    """The parameters of a "call" node."""

    operation: Any
    """An `Operation` of the table."""
    options: tuple[Any, ...]
    sizes: tuple[int, ...]
    """Its kernel's size arguments."""
    results: tuple[Form, ...]
    """Their cells. One more result follows them, which tells whether the cell has failed."""


def pack_positions(positions: np.ndarray) -> bytes:
    return positions.astype("<i4").tobytes()


def positions_of(move: Node) -> np.ndarray:
    """For each element of a "move", its place among the elements of the arguments."""
    return np.frombuffer(move.params, "<i4").reshape(move.shape)


@dataclass(frozen=True, eq=False)
class Graph:
    """The nodes describe one cell, and know nothing of the batch.

    Beyond those of an `Expression`, there are these:

    - "literal": the number ``params``, which unlike a constant is part of the graph;
    - "complex": of a real and an imaginary part;
    - "move": slices, transposes, joins or overwrites, as `positions_of` says;
    - "matmul": of the shapes (g, m, k) and (g, k, n), in floating point;
    - "reduce" and "accumulate": the function ``params`` along the last axis;
    - "argmax", "argmin", "argsort", "sort" and "take": along the last axis;
    - "index": small whole numbers of any dtype, as integers;
    - "call": a `Call` for each place in its shape. It has no value, but "result" nodes pick one.

    The values of the constants are not here, so that a new one needs no new code. They arrive in
    further inputs, the *pools*: a vector for each dtype.
    """

    nodes: tuple[Node, ...]
    inputs: tuple[Form, ...]
    """Without the pools."""
    outputs: tuple[int, ...]
    failed: int | None
    """The node that tells whether the cell has failed, if any can."""
    summed: tuple[tuple[bool, ...], ...] = ()
    """For each result, along which of the last axes of the batch it is summed, to a size of 1."""

    @functools.cached_property
    def digest(self) -> str:
        """The same in every process, and only for graphs that compute the same."""
        described = repr((self.nodes, self.inputs, self.outputs, self.failed))
        return hashlib.sha256(described.encode()).hexdigest()

    @functools.cached_property
    def constants(self) -> dict[str, list[Node]]:
        """The constants in each pool."""
        pools: dict[str, list[Node]] = {}
        for node in self.nodes:
            if node.op == "constant":
                pools.setdefault(node.dtype, []).append(node)
        return pools

    @functools.cached_property
    def _places(self) -> dict[int, tuple[int, int]]:
        places = {}
        for pool, nodes in enumerate(self.constants.values(), len(self.inputs)):
            start = 0
            for node in nodes:
                places[node.slot] = pool, start
                start += math.prod(node.shape)
        return places

    def place_of(self, constant: Node) -> tuple[int, int]:
        """The input that holds a constant, and where in it the constant starts."""
        return self._places[constant.slot]

    @property
    def operands(self) -> list[Form]:
        """The cell of each input and each pool."""
        sizes = {t: sum(math.prod(x.shape) for x in pool) for t, pool in self.constants.items()}
        return [*self.inputs, *(Form((size,), dtype) for dtype, size in sizes.items())]

    @property
    def results(self) -> list[Form]:
        return [Form(self.nodes[i].shape, self.nodes[i].dtype) for i in self.outputs]

    @property
    def calls(self) -> list[Call]:
        return [node.params for node in self.nodes if node.op == "call"]

    def pruned(self) -> "Graph":
        """Without the nodes that nothing needs."""
        live = {*self.outputs, *([] if self.failed is None else [self.failed])}
        for position in reversed(range(len(self.nodes))):
            if position in live:
                live.update(self.nodes[position].args)
        moved = {old: new for new, old in enumerate(sorted(live))}
        kept = (self.nodes[old] for old in moved)
        nodes = tuple(x._replace(args=tuple([moved[a] for a in x.args])) for x in kept)
        failed = None if self.failed is None else moved[self.failed]
        return Graph(nodes, self.inputs, tuple(moved[i] for i in self.outputs), failed)

    def __str__(self) -> str:
        lines = []
        for position, (op, dtype, args, slot, params, shape) in enumerate(self.nodes):
            shown = [f"t{arg}" for arg in args] + [slot] * (op in ("input", "constant", "result"))
            if params != () and op != "move":
                shown.append(params.operation if op == "call" else params)
            lines.append(f"t{position}: {dtype}{list(shape)} = {op}({', '.join(map(str, shown))})")
        failing = "" if self.failed is None else f" unless t{self.failed}"
        return "\n".join([*lines, f"return {', '.join(f't{i}' for i in self.outputs)}{failing}"])
