"""Builds an expression node by node, promoting as the library would."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._model._dtypes import HALF
from .._model._promotion import with_weak
from ._expression import Expression, Node, Untraceable, pack_constant
from ._typing import (
    BOOL,
    COMPLEX,
    EVERY_FUNCTION,
    INTEGER,
    KINDS,
    REAL,
    Promotion,
    has_kind,
    result_dtype,
)

MAX_NODES = 1000
_ROOTS = {0.5: "sqrt", -1: "reciprocal"}
SCALAR_KINDS = {bool: BOOL, int: INTEGER, float: REAL, complex: COMPLEX}


class Value:
    """The result of a recorded node.

    It is `weak` if the library might promote it like a scalar, as torch does a 0-d tensor, and JAX
    whatever has its dtype from a Python scalar.
    """

    __slots__ = ("dtype_name", "position", "recorder", "weak")

    def __init__(self, recorder: "Recorder", position: int, dtype_name: str, weak: bool) -> None:
        self.recorder, self.position, self.dtype_name = recorder, position, dtype_name
        self.weak = weak

    def __cellwise_node__(self, op: str, coefficients: tuple[float, ...] = ()) -> Any:
        dtype, _ = self.recorder.promote([self])
        return self.recorder.elementwise(op, dtype, [self], self.weak, coefficients)


class Recorder:
    """The state of one trace. ``value_type`` is what the traced function gets to handle."""

    is_unrounded = False
    """Whether the trace is for `cw.testing.exact`, and so must hold nothing that was rounded."""

    def __init__(self, promotion: Promotion, value_type: type[Value]) -> None:
        self.promotion, self.value_type = promotion, value_type
        self.nodes: dict[Node, int] = {}  # In order. Equal nodes are recorded once.
        self.constants: list[bytes] = []
        self.refusal: Untraceable | None = None

    def refuse(self, reason: str) -> Untraceable:
        """Make an error, and remember it in case the traced function swallows it."""
        error = Untraceable(reason)
        self.refusal = self.refusal or error
        return error

    def record(self, node: Node, weak: bool = False) -> Any:
        position = self.nodes.setdefault(node, len(self.nodes))
        if position >= MAX_NODES:
            raise self.refuse(f"it has more than {MAX_NODES} operations")
        return self.value_type(self, position, node.dtype, weak)

    def elementwise(
        self, op: str, dtype: str, args: Sequence[Value], weak: bool, params: Any = ()
    ) -> Any:
        """Record a function of values that have been promoted."""
        return self.record(Node(op, dtype, tuple([x.position for x in args]), 0, params), weak)

    def convert(self, x: Any, dtype: str) -> Any:
        """Return a value or a scalar as a value of this dtype."""
        if isinstance(x, Value):
            return x if x.dtype_name == dtype else self.elementwise("astype", dtype, [x], x.weak)
        if KINDS[dtype] == INTEGER and not _fits(x, dtype):
            raise self.refuse(f"it uses {x}, which {dtype} can't hold")
        self.constants.append(pack_constant(bool(x) if dtype == "bool" else x, dtype))
        return self.record(Node("constant", dtype, (), len(self.constants) - 1))

    def promote(self, args: Sequence[Any]) -> tuple[str, list[Any]]:
        """Return the common dtype of values and scalars, and them with NumPy scalars unwrapped."""
        dtype, plain, scalar_kinds = "", [], []
        owns = []
        for x in args:
            x, own = self._classify(x)
            plain.append(x)
            if own:
                owns.append(own)
                dtype = self.promotion.arrays(dtype, own) if dtype and dtype != own else own
            else:
                scalar_kinds.append(SCALAR_KINDS[type(x)])
        if len(owns) > 1 and owns[0] != owns[1]:
            self._check_weak(plain, owns, dtype)
        for kind in scalar_kinds:
            dtype = self.promotion.with_scalar(dtype or "bool", kind)
        if dtype in HALF:
            raise self.refuse(f"it computes in {dtype}")
        return dtype, plain

    def _check_weak(self, pair: Sequence[Any], dtypes: Sequence[str], promoted: str) -> None:
        """Refuse if weakness matters. Even torch's operators and its namespace differ then."""
        for x, own, other in zip(pair, dtypes, reversed(dtypes), strict=True):
            weak = isinstance(x, Value) and x.weak
            if weak and with_weak(other, own) != promoted:
                raise self.refuse(
                    f"it mixes {other} with a 0-d or weakly typed {own}, which "
                    f"{self.promotion.adapter.library} may not widen it to; convert one of them"
                )

    def _is_weak(self, args: Sequence[Any], dtype: str) -> bool:
        """Whether a result may be weak: no value that is not has given it its kind."""
        return self.promotion.adapter.has_weak_types and not any(
            isinstance(x, Value) and not x.weak and has_kind(x.dtype_name, KINDS[dtype])
            for x in args
        )

    def _classify(self, x: Any) -> tuple[Any, str]:
        """Return a value or Python scalar, and its dtype if that takes part in promotion."""
        if isinstance(x, Value):
            if x.recorder is not self:
                raise self.refuse("it uses a value kept from another call")
            return x, x.dtype_name
        if type(x) in SCALAR_KINDS:
            return x, ""
        if isinstance(x, np.generic) and x.dtype.name in KINDS:
            return x.item(), x.dtype.name if self.promotion.adapter.types_numpy_scalars else ""
        if hasattr(x, "shape"):
            raise self.refuse("it uses an array that is not one of its arguments; pass it as aux")
        raise self.refuse(f"it computes with a {type(x).__name__}")

    def call(self, op: str, *args: Any) -> Any:
        """Record an elementwise function of the standard."""
        if len(args) != EVERY_FUNCTION[op].arity:
            raise self.refuse(f"it calls {op} with {len(args)} arguments")
        dtype, plain = self.promote(args)
        dtype = self._computed_in(op, dtype)
        if op == "pow" and not isinstance(plain[1], Value):
            power = self._simple_power(plain[0], plain[1], dtype)
            if power is not None:
                return power
        values, result = [self.convert(x, dtype) for x in plain], result_dtype(op, dtype)
        return self.elementwise(op, result, values, self._is_weak(plain, result))

    def _computed_in(self, op: str, dtype: str) -> str:
        return self.promotion.computed_in(op, dtype)

    def _simple_power(self, x: Any, exponent: Any, dtype: str) -> Any:
        """The power without ``pow``, or None."""
        if getattr(x, "dtype_name", None) == "bool":
            raise self.refuse("it takes a power of a bool, whose dtype libraries differ on")
        position = self.convert(x, dtype).position
        base = self.value_type(self, position, dtype, self._is_weak([x], dtype))
        if exponent in (2, 3):
            square = self.call("square", base)
            return square if exponent == 2 else self.call("multiply", square, base)
        as_roots = KINDS[dtype] == REAL and self.promotion.adapter.powers_as_roots
        return self.call(_ROOTS[exponent], base) if exponent in _ROOTS and as_roots else None

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        dtype, branches = self.promote((if_true, if_false))
        test = self.convert(self._classify(condition)[0], "bool")
        values = [test, *(self.convert(x, dtype) for x in branches)]
        return self.elementwise("where", dtype, values, self._is_weak(branches, dtype))

    def clip(self, x: Any, min: Any = None, max: Any = None) -> Any:
        clipped = x if min is None else self.call("maximum", x, min)
        clipped = clipped if max is None else self.call("minimum", clipped, max)
        if clipped.dtype_name != getattr(x, "dtype_name", None):
            raise self.refuse("it clips to bounds of a wider dtype, on which libraries differ")
        return clipped

    def astype(self, x: Value, dtype: Any, *, copy: bool = True) -> Any:
        name = self.promotion.name(dtype)
        if KINDS[x.dtype_name] == COMPLEX and KINDS[name] not in (BOOL, COMPLEX):
            raise self.refuse(f"it casts {x.dtype_name} to {name}")
        return self.convert(x, name)

    def full_like(self, x: Value, fill_value: Any, *, dtype: Any = None) -> Any:
        name = x.dtype_name if dtype is None else self.promotion.name(dtype)
        fill, _ = self._classify(fill_value)
        if KINDS[self.promote([fill])[0]] == COMPLEX and KINDS[name] != COMPLEX:
            raise self.refuse(f"it fills {name} with a complex value")
        return self.value_type(self, self.convert(fill, name).position, name, x.weak)

    def finish(self, result: Any) -> Expression:
        """Return the expression whose outputs are the traced function's result."""
        if self.refusal:
            raise self.refusal
        outputs = result if isinstance(result, tuple) else (result,)
        if not outputs or not all(isinstance(x, Value) and x.recorder is self for x in outputs):
            raise Untraceable("it returns something that is not computed from its arguments")
        positions = tuple([x.position for x in outputs])
        constants = b"".join(self.constants)
        return Expression(tuple(self.nodes), positions, isinstance(result, tuple), constants)


def _fits(value: Any, dtype: str) -> bool:
    bits, unsigned = int(dtype.lstrip("uint")), dtype.startswith("u")
    low, high = (0, min(2**bits, 2**63)) if unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1))
    return bool(low <= value < high)
