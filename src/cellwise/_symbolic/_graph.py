"""A function of cells as a value: what `cellwise.fuse` traces, transforms and compiles."""

import enum
import functools
import hashlib
import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._model._shapes import Form
from .._model._typing import Shape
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


class Loop(NamedTuple):
    """The parameters of a "loop" node. Its arguments are the first carry, and then all else that
    the body reads. Its results are the last carry, and then sums over the steps."""

    body: "Graph"
    """From the step's number and the arguments to the next carry, and the terms of the sums."""
    carried: int
    steps: int
    stops: bool
    """Whether the carry starts with a bool, and a cell takes no step once that is false."""


class Sparing(enum.IntEnum):
    """The slot of a "spared" node: what it zeroes. The derivative of each kind is `NOT_FINITE`."""

    NOT_FINITE = 0
    ALL = 1
    """Where the mask holds, what is finite is known to be zero."""
    NOTHING = 2
    """Only its derivatives are to be spared."""


LONG = 1024
"""An array with more elements is read where it is. As the slot of an "add" or an "astype", it says
that the node is of whole arrays, which need never be in registers."""
COVERS = 1
"""The slot of a gather or a scatter whose loop reaches each element exactly once."""
ONCE = 2
"""The slot of a scatter that writes no element twice, and writes every one that is ever read."""


def is_sparse(node: Node, nodes: Sequence[Node], earlier: Container[int]) -> bool:
    """Whether it is a scatter, or a sum of whole arrays. `earlier` has the others that are."""
    op, _, args, slot, *_ = node
    if op == "result" and nodes[args[0]].op == "loop":
        body, carried, *_ = nodes[args[0]].params
        return bool(slot >= carried and body.outputs[slot] in body.sparse)
    passes = slot == LONG and (op == "add" or (op == "astype" and args[0] in earlier))
    return op == "scatter" or passes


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
    - "call": a `Call` for each place in its shape. It has no value, but "result" nodes pick one;
    - "loop": a `Loop`, from which they pick likewise;
    - "gather": the `Box` ``params`` of an array, for each place in the vectors of indices after it;
    - "scatter": its transpose, which adds such boxes to an array of zeros;
    - "spared": its first argument, with 0 for NaN and inf where the second is true. See `Sparing`;
    - "custom": its first argument, with the derivative of a primitive in the others. ``params`` is
      that primitive, and the slot tells which result of it this is.

    The slot of a "call" counts how often derivatives divide by the gaps between its values. That of
    a "where" is 1 if its first branch is rarely taken.

    The values of the constants are not here, so that a new one needs no new code. They arrive in
    further inputs, the *pools*: a vector for each dtype. A derivative takes its function's pools as
    ordinary inputs, and its constants have their places as ``params``.
    """

    nodes: tuple[Node, ...]
    inputs: tuple[Form, ...]
    """Without the pools."""
    outputs: tuple[int, ...]
    failed: int | None
    """The node that tells whether the cell has failed, if any can."""
    summed: tuple[tuple[bool, ...], ...] = ()
    """For each result, along which of the last axes of the batch it is summed, to a size of 1."""
    quiet: bool = False
    """Whether a failed cell gives zeros and is not reported, as in a backward pass."""
    zeros: tuple[tuple[int, int], ...] = ()
    """Places in the pools that hold +0, as the input and the element. They only save work."""

    def is_summed(self, result: int) -> bool:
        return bool(self.summed) and any(self.summed[result])

    def batch_of(self, result: int, batch: Shape) -> Shape:
        """The batch shape of a result, given that of the call. A summed axis has size 1."""
        summed = self.summed[result] if self.summed else ()
        kept = batch[: len(batch) - len(summed)]
        return *kept, *(1 if s else n for s, n in zip(summed, batch[len(kept) :], strict=True))

    @functools.cached_property
    def digest(self) -> str:
        """The same in every process, and only for graphs that compute the same."""
        described = repr(self)
        return hashlib.sha256(described.encode()).hexdigest()

    @functools.cached_property
    def constants(self) -> dict[str, list[Node]]:
        """The constants in each pool."""
        pools: dict[str, list[Node]] = {}
        for node in self.nodes:
            if node.op == "constant" and not node.params:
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
        return constant.params or self._places[constant.slot]

    @property
    def operands(self) -> list[Form]:
        """The cell of each input and each pool."""
        sizes = {t: sum(math.prod(x.shape) for x in pool) for t, pool in self.constants.items()}
        return [*self.inputs, *(Form((size,), dtype) for dtype, size in sizes.items())]

    @property
    def results(self) -> list[Form]:
        return [self.nodes[i].form for i in self.outputs]

    def every_node(self) -> Iterator[Node]:
        """Its nodes, and those in the bodies of its loops."""
        for node in self.nodes:
            yield from node.params.body.every_node() if node.op == "loop" else ()
            yield node

    @property
    def calls(self) -> list[Call]:
        return [node.params for node in self.every_node() if node.op == "call"]

    @functools.cached_property
    def uses_memory(self) -> bool:
        """Whether it may read or write an array at any time, and not just first and last."""
        return any(node.op in ("loop", "gather", "scatter") for node in self.nodes)

    @functools.cached_property
    def has_marks(self) -> bool:
        """Whether a derivative has left nodes or slots in it that array code would lose."""
        return any(
            x.op == "custom" or (x.op in ("call", "where") and x.slot) for x in self.every_node()
        )

    @functools.cached_property
    def sparse(self) -> frozenset[int]:
        """The positions of the nodes for which `is_sparse` holds."""
        found = set[int]()
        for position, node in enumerate(self.nodes):
            if is_sparse(node, self.nodes, found):
                found.add(position)
        return frozenset(found)

    def fixed_nodes(self, varying: Container[int]) -> frozenset[int]:
        """The nodes that depend on none of the `varying` inputs."""
        fixed = set[int]()
        for position, node in enumerate(self.nodes):
            if fixed.issuperset(node.args) and not (node.op == "input" and node.slot in varying):
                fixed.add(position)
        return frozenset(fixed)

    def is_written_once(self, position: int) -> bool:
        """Whether a sparse node is just one loop's scatter, which writes no element twice."""
        op, _, args, slot, *_ = self.nodes[position]
        if op != "result":
            return op == "astype" and self.is_written_once(args[0])
        body = self.nodes[args[0]].params.body
        written = body.nodes[body.outputs[slot]]
        return bool(written.op == "scatter" and written.slot)

    @functools.cached_property
    def gathered(self) -> frozenset[int]:
        """The inputs that it gathers from."""
        sources = {node.args[0] for node in self.nodes if node.op == "gather"}
        for node in self.nodes:
            if node.op == "loop":
                sources.update(node.args[slot - 1] for slot in node.params.body.gathered)
        return frozenset(self.nodes[x].slot for x in sources if self.nodes[x].op == "input")

    def __str__(self) -> str:
        lines = []
        for position, (op, dtype, args, slot, params, shape) in enumerate(self.nodes):
            shown = [f"t{arg}" for arg in args] + [slot] * (op in ("input", "constant", "result"))
            if op == "loop":
                shown.append(
                    f"at most {params.steps} steps" if params.stops else f"{params.steps} steps"
                )
            elif params != () and op not in ("move", "constant"):
                shown.append(params.operation if op == "call" else params)
            lines.append(f"t{position}: {dtype}{list(shape)} = {op}({', '.join(map(str, shown))})")
            lines += [f"  {line}" for line in str(params.body).splitlines()] if op == "loop" else []
        failing = "" if self.failed is None else f" unless t{self.failed}"
        return "\n".join([*lines, f"return {', '.join(f't{i}' for i in self.outputs)}{failing}"])
