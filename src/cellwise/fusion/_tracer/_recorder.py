"""The state of one trace of a fused function: its nodes, constants and failures."""

import math
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._model import _dtypes
from ..._model._primitive import Primitive
from ..._model._shapes import Form
from ..._model._typing import Array, Arrays, Shape
from ..._symbolic import Node, Promotion, Untraceable
from ..._symbolic._graph import LONG, Graph, is_sparse, pack_positions
from ..._symbolic._pruning import pruned
from ...frameworks import as_array
from ...frameworks._numpy import ADAPTER as NUMPY
from .._evaluation import Evaluation
from ._axes import Axes, broadcast, cell_of
from ._batch import BatchAxis, is_batch
from ._in_memory import viewed
from ._promotion import PromotingRecorder
from ._state import users_line

if TYPE_CHECKING:
    from ._traced import Traced

MAX_NODES = 200_000
MAX_ELEMENTS = 2**16
"""The most elements that an array may have for each cell."""
MAX_NUMBERS = 1_000_000
"""The most numbers that a cell may compute in all."""

UNROUNDED_GROWTH = 16
"""The factor on those two limits for `cw.testing.exact`, in which a whole batch may be one cell."""
TOO_LONG = "it is too long"
_NOT_COMPUTED = ("move", "constant", "input", "result")
_IN_A_LOOP = 1 << 4096  # Among the sources of a node, in place of an input.


class CellRecorder(PromotingRecorder):
    """`like` is an array of the call, which tells its device."""

    def __init__(
        self, promotion: Promotion, traced: type["Traced"], like: Array, is_unrounded: bool
    ) -> None:
        super().__init__(promotion, traced)
        self.like, self.is_unrounded = like, is_unrounded
        growth = UNROUNDED_GROWTH if is_unrounded else 1
        self.most_elements, self._most_numbers = growth * MAX_ELEMENTS, growth * MAX_NUMBERS
        self.listed: list[Node] = []
        self.sources: list[int] = []
        """For each node, a bit for each input that it depends on."""
        self.inputs: list[Form] = []
        self.captured: list[Array] = []
        """The arrays that the function has reached by itself, and that became further inputs."""
        self.values: list[Any] = []
        """The value of each constant, by its slot."""
        self.bounds: dict[int, int] = {}
        """For the nodes whose integers are known to lie in ``range(n)``, that n."""
        self.failed: int | None = None
        self.causes: dict[str, None] = {}
        self.read_inputs = 0
        """The inputs whose values Python has tried to read."""
        self.selections: dict[tuple[int, Axes], BatchAxis] = {}
        """The axis that each mask selects."""
        self.sparse: set[int] = set()
        """See `is_sparse`."""
        self.oldest_writable = 0
        """The number of the first store that the body of the present loop has made."""
        self.refused_at = ""
        self.may_be_differentiated = False
        self._numbers = 0
        self._twins: list[int] = []
        self._first_twins: dict[Node, int] = {}
        self._known: dict[int, Any] = {}

    def refuse(self, reason: str) -> Untraceable:
        if not self.refused_at:
            self.refused_at = users_line(traceback.walk_stack(None))
        return super().refuse(reason)

    # Nodes

    def add(self, node: Node) -> int:
        if self.may_be_differentiated and not self.host.tracks_gradients():
            raise self.refuse(
                "it turns gradients off for some of its steps, but the kernel is differentiated as "
                "a whole. Do those steps outside it, and pass their result as an argument"
            )
        position = self.nodes.setdefault(node, count := len(self.listed))
        if position == count:
            if is_sparse(node, self.listed, self.sparse):
                self.sparse.add(position)
            is_long_cast = node.op == "astype" and node.slot == LONG
            in_memory = position in self.sparse or node.op == "input" or is_long_cast
            size = 0 if in_memory else self.check_size(node.shape)
            sources = 1 << node.slot if node.op == "input" else _IN_A_LOOP * (node.op == "variable")
            for arg in node.args:
                sources |= self.sources[arg]
            self.listed.append(node)
            self.sources.append(sources)
            self.spend(size // 16 if node.op in _NOT_COMPUTED else size)
        return position

    def spend(self, numbers: int) -> None:
        self._numbers += numbers
        if self._numbers > self._most_numbers or len(self.listed) > MAX_NODES:
            raise self.refuse(
                f"{TOO_LONG}: the limit is {MAX_NODES:,} operations, which compute "
                f"{self._most_numbers:,} numbers for each cell. Split it into several fused "
                "functions"
            )

    def check_size(self, shape: Shape) -> int:
        if (size := math.prod(shape)) > self.most_elements:
            raise self.refuse(
                f"it has an array of {size:,} elements for each cell, and the limit is "
                f"{self.most_elements:,}. A longer argument can only be sliced, and then indexed "
                "or scanned. Compute after that, or make its long axis part of the batch"
            )
        return size

    def array(self, node: Node, axes: Axes, weak: bool = False) -> "Traced":
        return self.traced(self, self.add(node._replace(shape=cell_of(axes))), axes, weak)

    def move(self, sources: Sequence[int], places: np.ndarray) -> int:
        """The node whose elements are at these places among those of the sources."""
        first = self.listed[sources[0]]
        if places.shape == first.shape and (places.ravel() == np.arange(places.size)).all():
            return sources[0]
        packed = pack_positions(places)
        position = self.add(Node("move", first.dtype, tuple(sources), 0, packed, places.shape))
        if all(source in self.bounds for source in sources):
            self.bounds[position] = max(self.bounds[source] for source in sources)
        return position

    def reshape(self, position: int, shape: Sequence[int]) -> int:
        """The node that has the same elements in this shape, of which one size may be -1."""
        size = math.prod(self.listed[position].shape)
        return self.move([position], np.arange(size).reshape(shape))

    def viewed(self, source: int, places: np.ndarray, is_shared: bool) -> int:
        return viewed(self, source, places, is_shared)

    def elementwise(
        self, op: str, dtype: str, args: Sequence[Any], weak: bool, params: Any = ()
    ) -> "Traced":
        axes, positions = broadcast([x.axes for x in args]), tuple([x.position for x in args])
        position = self.add(Node(op, dtype, positions, 0, params, cell_of(axes)))
        if op == "astype" and dtype in ("int32", "int64") and positions[0] in self.bounds:
            self.bounds[position] = self.bounds[positions[0]]
        return self.traced(self, position, axes, weak)

    def input(self, form: Form, axes: Axes, weak: bool) -> "Traced":
        """`form` is that of its cell."""
        position = self.add(Node("input", form.dtype, (), len(self.inputs), (), form.shape))
        self.inputs.append(form)
        places = np.arange(math.prod(form.shape)).reshape(cell_of(axes))
        if places.size > LONG:  # A view, so that it is a node only where all of it is used.
            x = self.traced(self, position, axes, weak).view_of(places, axes)
        else:
            x = self.traced(self, self.move([position], places), axes, weak)
        x.store.is_foreign = True
        return x

    def fail(self, mask: "Traced", *causes: str) -> None:
        """The cell fails if any element of the mask is true."""
        if 0 not in mask.cell:
            flat = self.reshape(self.where_live(mask).position, [-1])
            own = self.add(Node("reduce", "bool", (flat,), 0, "logical_or"))
            if self.failed is not None:
                own = self.add(Node("logical_or", "bool", (self.failed, own)))
            self.failed = own
            self.causes.update(dict.fromkeys(causes))

    def where_live(self, mask: "Traced") -> "Traced":
        """False in the places that a selection does not really have."""
        for place, axis in enumerate(axes := mask.axes):
            if is_batch(axis) and axis.live is not None:
                mask = mask & axis.live[(..., *[None] * (len(axes) - place - 1))]
        return mask

    def twin_of(self, position: int) -> int:
        """The first node that computes the same. Equal constants are different nodes."""
        for node in self.listed[len(self._twins) : position + 1]:
            key = node._replace(args=tuple([self._twins[arg] for arg in node.args]))
            if node.op == "constant":
                key = key._replace(slot=0, params=self.values[node.slot].tobytes())
            self._twins.append(self._first_twins.setdefault(key, len(self._twins)))
        return self._twins[position]

    def graph(self, outputs: Sequence[int]) -> Graph:
        graph = pruned(Graph(tuple(self.listed), tuple(self.inputs), tuple(outputs), self.failed))
        if any(node.op == "variable" for node in graph.every_node()):
            raise self.refuse("it keeps a value from the body of a loop. Return it in the carry")
        return graph

    def applied(self, primitive: Primitive, arrays: Arrays) -> Arrays:
        """For `Adapter.apply`. The graph is differentiated by its own nodes."""
        return primitive.evaluate(arrays)

    def may_hold(self, mask: "Traced") -> bool:
        return True

    # Constants

    def literal(self, value: float, dtype: str) -> "Traced":
        """A number that is the same in every trace."""
        return self.array(Node("literal", dtype, (), 0, value), ())

    def constant(self, value: Any, dtype: str, weak: bool = False) -> "Traced":
        if dtype in _dtypes.HALF:  # NumPy may lack bfloat16.
            return self.convert(self.constant(value, "float32", weak), dtype)
        self.check_size(np.shape(value))
        with np.errstate(all="ignore"):
            self.values.append(values := np.array(value, self.stored_as(dtype)))
        return self.array(Node("constant", dtype, (), len(self.values) - 1), values.shape, weak)

    def stored_as(self, dtype: str) -> str:
        """The dtype in which the values of a constant are kept."""
        if not self.is_unrounded or dtype not in _dtypes.FLOATING:
            return dtype
        return "complex128" if dtype in _dtypes.COMPLEX else "float64"

    def irrational(self, op: str, argument: float, like: "Traced") -> "Traced":
        """See `_symbolic.irrational`."""
        dtype = _dtypes.real_of(self.promote([like, 1.0])[0])
        return self.call(op, self.constant(argument, dtype, like.weak))

    def capture(self, x: Any) -> "Traced":
        """An array that is not an argument. It is a constant if its values are at hand."""
        adapter, x = as_array("fuse", "a value that the function uses", x)
        spec, weak = adapter.specify(x), adapter.is_weak(x)
        _dtypes.check_supported("an array that the function uses", spec.dtype)
        shape = tuple(map(int, spec.shape))
        is_long = math.prod(shape) > MAX_ELEMENTS and adapter is self.host  # It is read in place.
        if not is_long and (values := adapter.constant_values(x)) is not None:
            constant = self.constant(values, self.held(spec.dtype), weak)
            constant.store.is_foreign = True
            return constant
        if adapter is not self.host:
            raise self.refuse(
                f"it uses a {adapter.library} array that is not plain data, beside arguments from "
                f"{self.host.library}. Convert the arguments"
            )
        self.captured.append(x)
        self.may_be_differentiated |= spec.intercepted and adapter.tracks_gradients()
        return self.input(Form(shape, spec.dtype), shape, weak)

    def known(self, x: "Traced") -> np.ndarray | None:
        """Its values, if no argument has a say in them."""
        position = x.position
        if self.sources[position] or any(map(is_batch, x.axes)):
            return None
        needed, pending = set(), [position]
        while pending:
            if (at := pending.pop()) not in self._known and at not in needed:
                needed.add(at)
                pending += self.listed[at].args
        evaluation = Evaluation(NUMPY, self.listed, None, self._known)
        with np.errstate(all="ignore"):
            for at in sorted(needed):
                node = self.listed[at]
                is_leaf = node.op == "constant"
                self._known[at] = self.values[node.slot] if is_leaf else evaluation.value(node)
        values = np.array(evaluation.dense(position), NUMPY.dtype(x.dtype_name))
        values.flags.writeable = False  # A change would not reach the trace.
        return values

    def as_plain(self, values: np.ndarray) -> Any:
        """An array of the library with these values."""
        is_numpy = self.host.array_type is np.ndarray
        return values if is_numpy else self.host.from_numpy(np.array(values), self.like)
