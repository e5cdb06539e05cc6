"""The state of one trace of a fused function: its nodes, constants and failures."""

import functools
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._model import _dtypes
from ..._model._promotion import with_weak
from ..._model._shapes import Form
from ..._model._typing import Array, Shape
from ..._symbolic import Node, Promotion, Untraceable
from ..._symbolic._graph import Graph, pack_positions
from ..._symbolic._recorder import SCALAR_KINDS, Recorder, Value
from ..._symbolic._typing import BOOL, COMPLEX, EVERY_FUNCTION, INTEGER, KINDS, REAL
from ...frameworks import as_array
from ...frameworks._numpy import ADAPTER as NUMPY
from .._evaluation import Evaluation
from ._axes import Axes, broadcast, cell_of, is_batch

if TYPE_CHECKING:
    from ._traced import Traced

MAX_NODES = 200_000
MAX_ELEMENTS = 2**16
"""Of one array of one cell."""
MAX_NUMBERS = 1_000_000
"""That one cell computes in all."""

_NARROWER = {"float64": "float32", "complex128": "complex64", "int64": "int32", "uint64": "uint32"}
_OF_BOOLS = {"add": "logical_or", "multiply": "logical_and"}
_LONGEST_PRODUCT = 16  # A whole power up to this is multiplied out.
_NOT_COMPUTED = ("move", "constant", "input", "result")

active: ContextVar["CellRecorder"] = ContextVar("cellwise.trace")


class CellRecorder(Recorder):
    """`like` is an array of the call, which tells its device."""

    def __init__(self, promotion: Promotion, traced: type["Traced"], like: Array) -> None:
        super().__init__(promotion, traced)
        self.host, self.traced, self.like = promotion.adapter, traced, like
        self.listed: list[Node] = []
        self.sources: list[int] = []
        """For each node, a bit for each input that it depends on."""
        self.inputs: list[Form] = []
        self.captured: list[Array] = []
        """The arrays that the function has reached by itself, and that became further inputs."""
        self.values: list[Any] = []
        """Of the constants."""
        self.bounds: dict[int, int] = {}
        """For the nodes whose integers are known to lie in ``range(n)``, that n."""
        self.failed: int | None = None
        self.causes: dict[str, None] = {}
        self.read_inputs = 0
        """The inputs whose values Python has tried to read."""
        self._numbers = 0
        self._known: dict[int, Any] = {}

    # Nodes

    def add(self, node: Node) -> int:
        position = self.nodes.setdefault(node, count := len(self.listed))
        if position == count:
            size, sources = self.check_size(node.shape), 1 << node.slot if node.op == "input" else 0
            for arg in node.args:
                sources |= self.sources[arg]
            self.listed.append(node)
            self.sources.append(sources)
            self.spend(size // 16 if node.op in _NOT_COMPUTED else size)
        return position

    def spend(self, numbers: int) -> None:
        self._numbers += numbers
        if self._numbers > MAX_NUMBERS or len(self.listed) > MAX_NODES:
            raise self.refuse(
                f"it is too long: the limit is {MAX_NODES:,} operations, which compute "
                f"{MAX_NUMBERS:,} numbers for each cell. Split it into several fused functions"
            )

    def check_size(self, shape: Shape) -> int:
        if (size := math.prod(shape)) > MAX_ELEMENTS:
            raise self.refuse(
                f"it has an array of {size:,} elements for each cell, and the limit is "
                f"{MAX_ELEMENTS:,}. Make its long axis part of the batch, in an argument"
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
        x = self.traced(self, self.move([position], places), axes, weak)
        x.store.is_argument = True
        return x

    def fail(self, mask: "Traced", cause: str) -> None:
        """The cell fails if any element of the mask is true."""
        if (size := math.prod(cell_of(mask.axes))) > 0:
            flat = self.move([mask.position], np.arange(size))
            own = self.add(Node("reduce", "bool", (flat,), 0, "logical_or"))
            both = (own,) if self.failed is None else (self.failed, own)
            self.failed = own if len(both) == 1 else self.add(Node("logical_or", "bool", both))
            self.causes[cause] = None

    def graph(self, outputs: Sequence[int]) -> Graph:
        return Graph(tuple(self.listed), tuple(self.inputs), tuple(outputs), self.failed).pruned()

    # Constants

    def literal(self, value: float, dtype: str) -> "Traced":
        """A number that is the same in every trace."""
        return self.array(Node("literal", dtype, (), 0, value), ())

    def constant(self, value: Any, dtype: str, weak: bool = False) -> "Traced":
        if dtype in _dtypes.HALF:  # NumPy may lack bfloat16.
            return self.convert(self.constant(value, "float32", weak), dtype)
        self.check_size(np.shape(value))
        with np.errstate(all="ignore"):
            self.values.append(values := np.array(value, dtype))
        return self.array(Node("constant", dtype, (), len(self.values) - 1), values.shape, weak)

    def held(self, dtype: str) -> str:
        """The dtype that the library makes of one of NumPy's."""
        lacking = dtype in _NARROWER and self.host.why_lacking(dtype, None)
        return _NARROWER[dtype] if lacking else dtype

    def capture(self, x: Any) -> "Traced":
        """An array that is not an argument. It is a constant if its values are at hand."""
        adapter, x = as_array("fuse", "a value that the function uses", x)
        spec, weak = adapter.specify(x), adapter.is_weak(x)
        _dtypes.check_supported("an array that the function uses", spec.dtype)
        self.check_size(shape := tuple(map(int, spec.shape)))
        if (values := adapter.constant_values(x)) is not None:
            return self.constant(values, self.held(spec.dtype), weak)
        if adapter is not self.host:
            raise self.refuse(
                f"it uses a {adapter.library} array that is not plain data, beside arguments from "
                f"{self.host.library}. Convert the arguments"
            )
        self.captured.append(x)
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
        values = np.array(self._known[position], NUMPY.dtype(x.dtype_name))
        values.flags.writeable = False  # A change would not reach the trace.
        return values

    # Promotion

    def convert(self, x: Any, dtype: str) -> "Traced":
        if isinstance(x, Value):
            converted: Traced = super().convert(x, dtype)
            return converted
        return self.constant(x, dtype)

    def _classify(self, x: Any) -> tuple[Any, str]:
        if type(x) in SCALAR_KINDS:
            return x, ""
        if isinstance(x, Value) and x.recorder is not self:
            values = x.recorder.known(x) if isinstance(x.recorder, CellRecorder) else None  # type: ignore[arg-type]
            if values is None:
                raise self.refuse("it uses a value kept from another trace. Pass it as an argument")
            x = values
        if not isinstance(x, Value):
            if is_batch(x):
                int(x)
            if isinstance(x, np.generic) and not self.host.types_numpy_scalars:
                return x.item(), ""
            if not isinstance(x, np.generic) and isinstance(x, (*SCALAR_KINDS,)):
                return next(kind(x) for kind in SCALAR_KINDS if isinstance(x, kind)), ""
            x = self.traced.of(self, x)
        return x, "" if x.is_number else x.dtype_name

    def promote(self, args: Sequence[Any]) -> tuple[str, list[Any]]:
        """Weak arrays count only if their kind is higher, and Python's numbers only after them."""
        pairs, by_weakness = [*map(self._classify, args)], ["", ""]
        for x, own in pairs:
            if own:
                weak = x.weak or (self.host.weak_if_0d and not x.axes)
                by_weakness[weak] = self.promotion.arrays(by_weakness[weak] or own, own)
        dtype = with_weak(*by_weakness) if all(by_weakness) else "".join(by_weakness)
        for x, own in pairs:
            if not own:
                kind = KINDS[x.dtype_name] if isinstance(x, Value) else SCALAR_KINDS[type(x)]
                dtype = self.promotion.with_scalar(dtype or "bool", kind)
        return dtype, [x for x, _ in pairs]

    def _is_weak(self, args: Sequence[Any], dtype: str) -> bool:
        return not self.host.weak_if_0d and super()._is_weak(args, dtype)

    def sampled(self, function: Callable[..., Any], *args: Any, **named: Any) -> str:
        """The dtype that a function of the library gives, where the standard leaves that open."""
        with np.errstate(all="ignore"):
            result = function(
                *(self.sample(x) if isinstance(x, Value) else x for x in args), **named
            )
        return self.promotion.name(result.dtype)

    def sample(self, x: Any) -> Any:
        """A small array of the library, or a number, of the same type as a traced one."""
        if x.is_number:
            return np.ones((), x.dtype_name).item()
        return self.promotion.xp.ones((1,) * bool(x.axes), dtype=x.dtype)

    def _computed_in(self, op: str, dtype: str) -> str:
        function, kind = EVERY_FUNCTION[op], KINDS[dtype]
        if kind in function.kinds:
            return dtype
        if function.kinds == (BOOL,):
            return "bool"
        if kind == COMPLEX or REAL not in function.kinds:
            raise self.refuse(f"it applies {op} to {dtype}. Convert the argument with astype")
        if function.result == "bool":
            return dtype
        xp, ones = self.promotion.xp, self.promotion.xp.ones(1, dtype=self.promotion.dtype(dtype))
        own = getattr(xp, op, None) if op != "fmod" else None
        return self.sampled(own, *[ones] * function.arity) if own else self.sampled(xp.exp, ones)

    def call(self, op: str, *args: Any) -> "Traced":
        if op in _OF_BOOLS and all(_is_bool(self._classify(x)[0]) for x in args):
            op = _OF_BOOLS[op]
        result: Traced = super().call(op, *args)
        return result

    def _simple_power(self, x: Any, exponent: Any, dtype: str) -> "Traced | None":
        if KINDS[dtype] == INTEGER and exponent < 0:
            raise ValueError("integers have no negative powers; convert them to a floating dtype")
        if KINDS[dtype] == BOOL:
            return None
        base = self.convert(x, dtype).aliased(self._is_weak([x], dtype))
        if exponent == 0.5 and self.host.powers_as_roots:
            return self.call("sqrt", base)
        if exponent == -1 and KINDS[dtype] == REAL:
            return self.call("reciprocal", base)
        if exponent not in range(2, _LONGEST_PRODUCT + 1):
            return None
        power, times = base, functools.partial(self.call, "multiply")
        for digit in f"{int(exponent.real):b}"[1:]:
            power = times(times(power, power), base) if digit == "1" else times(power, power)
        return power


def _is_bool(x: Any) -> bool:
    return x.dtype_name == "bool" if isinstance(x, Value) else type(x) is bool


def current() -> CellRecorder:
    if (recorder := active.get(None)) is None:
        raise Untraceable("this is a value kept from the trace of a fused function")
    return recorder
