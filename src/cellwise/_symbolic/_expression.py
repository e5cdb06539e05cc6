"""An elementwise function as a value."""

import math
import struct
from typing import Any, NamedTuple

from array_api_compat import array_namespace

from .._model._dtypes import COMPLEX, FLOATING
from .._model._shapes import Form

# A constant takes two 8-byte words: a real and an imaginary part, or one 64-bit integer.
_FLOATING, _INTEGER = struct.Struct("=dd"), struct.Struct("=q8x")
CONSTANT_BYTES = _FLOATING.size


class Untraceable(Exception):
    """The function does something that an expression can't hold. The message says what."""


class Node(NamedTuple):
    """One operation of an expression or a `Graph`.

    ``op`` is the name of an Array API elementwise function, or "input", "constant", "astype",
    "polynomial" or "sigmoid". Nothing is promoted implicitly: the arguments of a function share one
    dtype, apart from the condition of ``where``.
    """

    op: str
    dtype: str
    args: tuple[int, ...] = ()  # Positions of earlier nodes.
    slot: int = 0  # Which input or constant.
    params: Any = ()  # For a polynomial its coefficients, from the highest power down.
    shape: tuple[int, ...] = ()  # In a `Graph`. The arguments of a function broadcast to it.

    @property
    def form(self) -> Form:
        return Form(self.shape, self.dtype)


class Expression(NamedTuple):
    """A traced function: hashable, and equal only to one that computes the same.

    The constants are kept apart from the nodes, so that a closure whose value changes keeps its
    compiled code. They are bytes because ``0.0 == -0.0`` and ``nan != nan``.
    """

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]
    returns_tuple: bool
    constants: bytes

    def constant(self, node: Node) -> bool | int | float | complex:
        """Return the value of a "constant" node."""
        offset = node.slot * CONSTANT_BYTES
        if node.dtype in FLOATING:
            real, imag = _FLOATING.unpack_from(self.constants, offset)
            return complex(real, imag) if node.dtype in COMPLEX else float(real)
        (integer,) = _INTEGER.unpack_from(self.constants, offset)
        return bool(integer) if node.dtype == "bool" else int(integer)

    def __str__(self) -> str:
        def show(position: int) -> str:
            node = self.nodes[position]
            if node.op == "input":
                return f"x{node.slot}"
            return repr(self.constant(node)) if node.op == "constant" else f"t{position}"

        calls = ((i, node) for i, node in enumerate(self.nodes) if node.args)
        lines = [f"t{i} = {node.op}({', '.join(map(show, node.args))})" for i, node in calls]
        return "; ".join([*lines, "return " + ", ".join(map(show, self.outputs))])


def pack_constant(value: Any, dtype: str) -> bytes:
    """Encode a scalar for ``Expression.constants``."""
    if dtype in FLOATING:
        return _FLOATING.pack(value.real, value.imag)
    return _INTEGER.pack(int(value))


def is_unrounded(x: Any) -> bool:
    """Whether it is a symbol of a trace that must hold nothing that was rounded."""
    return hasattr(x, "__cellwise_node__") and x.recorder.is_unrounded


def irrational(op: str, argument: float, like: Any) -> Any:
    """A constant such as π = acos(-1), for use with `like`. An unrounded trace computes it."""
    if is_unrounded(like):
        return like.recorder.irrational(op, argument, like)
    return getattr(math, op)(argument)


def polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    """Evaluate a polynomial by Horner's rule. On a symbol it is one node, so it takes one pass."""
    if hasattr(x, "__cellwise_node__"):
        return x.__cellwise_node__("polynomial", coefficients)
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def sigmoid(x: Any) -> Any:
    """Evaluate ``1 / (1 + exp(-x))`` without overflow. On a symbol it is one node too."""
    if hasattr(x, "__cellwise_node__"):
        return x.__cellwise_node__("sigmoid")
    xp, negative = array_namespace(x), x < 0
    small = xp.exp(xp.where(negative, x, -x))  # The slope of abs at 0 would spoil the gradient.
    return xp.where(negative, small, 1.0) / (1.0 + small)
