"""A tangent or an adjoint, and what is known of its zeros.

The branch of a ``where`` that is not taken has an adjoint of zero, and perhaps slopes of NaN. Their
product must be zero. That takes a test at run time, so it is made only where it can matter.
"""

import enum
import math
from collections.abc import Callable
from typing import NamedTuple

from ..._model._dtypes import COMPLEX
from ..._symbolic import Node
from ..._symbolic._graph import LONG, Sparing
from .._tracer._traced import Traced
from ._recorder import Rewriter


class Reach(enum.IntEnum):
    ALL = 0
    """Every element counts, so a NaN among its slopes is a true one."""
    SOME = 1
    """The others are `ABSENT`, and drop out when the graph is lowered."""
    CHOSEN = 2
    """Each cell decides which count."""


class Flow(NamedTuple):
    value: Traced
    reach: Reach


class Linear(NamedTuple):
    """How a node changes with one argument, and the adjoint of that under ``Re Σ conj(x)·y``."""

    forward: Callable[[Flow], Flow]
    backward: Callable[[Flow], Flow]


def linear(
    forward: Callable[[Traced], Traced],
    backward: Callable[[Traced], Traced] | None = None,
    least: Reach = Reach.ALL,
) -> Linear:
    """For maps with no factor that could be NaN. Without `backward` the map is self-adjoint."""

    def on_flows(function: Callable[[Traced], Traced]) -> Callable[[Flow], Flow]:
        return lambda flow: Flow(function(flow.value), max(flow.reach, least))

    return Linear(on_flows(forward), on_flows(backward or forward))


def spared(x: Traced, unused: Traced, how: Sparing = Sparing.NOT_FINITE) -> Traced:
    """0 for NaN and inf where x is unused. What is finite stays, since it may have a derivative."""
    return x.recorder.array(
        Node("spared", x.dtype_name, (x.position, unused.position), int(how)), x.axes
    )


def times(flow: Flow, slope: Traced) -> Flow:
    product = flow.value * slope
    if flow.reach is Reach.CHOSEN:
        product = spared(product, flow.value == 0, Sparing.ALL)
    return Flow(product, flow.reach)


def conj(x: Traced) -> Traced:
    return x.recorder.call("conj", x) if x.dtype_name in COMPLEX else x


def scaled(slope: Traced) -> Linear:
    return Linear(lambda flow: times(flow, slope), lambda flow: times(flow, conj(slope)))


def after(first: Linear, second: Linear) -> Linear:
    return Linear(
        lambda x: second.forward(first.forward(x)), lambda x: first.backward(second.backward(x))
    )


def added(recorder: Rewriter, old: Flow | None, new: Flow | None) -> Flow | None:
    if old is None or new is None:
        return old or new
    args = old.value.position, new.value.position
    shape, dtype = old.value.cell, old.value.dtype_name
    is_long = math.prod(shape) > LONG and any(recorder.listed[x].op == "input" for x in args)
    in_memory = is_long or not recorder.sparse.isdisjoint(args)
    total = recorder.add(Node("add", dtype, args, LONG * in_memory, (), shape))
    reaches = old.reach, new.reach
    return Flow(recorder.at(total), Reach.ALL if Reach.ALL in reaches else max(reaches))
