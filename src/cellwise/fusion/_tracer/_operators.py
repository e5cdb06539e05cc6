"""Python's operators on a traced array, which may also stand for a Python number."""

import operator
from collections.abc import Callable
from typing import Any

from ..._symbolic._recorder import SCALAR_KINDS, Value
from ._batch import is_batch
from ._promotion import COMPARISONS
from ._state import active

# Python's integers never wrap, and its other operators raise, so those need the values.
_ON_FLOATS = ("add", "subtract", "multiply", "divide", "negative", "positive", "abs", *COMPARISONS)


def is_number(x: Any) -> bool:
    """Whether it is traced, and stands for a Python number."""
    return isinstance(x, Value) and x.is_number  # type: ignore[attr-defined]


def _is_array(x: Any) -> bool:
    return not is_number(x) and not is_batch(x) and hasattr(x, "shape")


def _between_numbers(op: str, in_python: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    recorder = active.get()
    kinds = {type(recorder.sample(x)) if is_number(x) else type(x) for x in args}
    is_simple = op in _ON_FLOATS or (op == "pow" and type(args[1]) is int and args[1] > 0)
    if not is_simple or float not in kinds or not kinds <= {*SCALAR_KINDS} - {complex}:
        return in_python(*(x.item() if is_number(x) else x for x in args))
    wide = [recorder.convert(x, recorder.held("float64")).aliased() for x in args]
    result = recorder.call(op, *((wide[0], args[1]) if op == "pow" else wide)).aliased()
    result.is_number = result.weak = True
    return result


def method(op: str, in_python: Callable[..., Any], swapped: bool = False) -> Any:
    def run(self: Any, *others: Any) -> Any:
        recorder, is_kept = self.recorder, self.is_kept
        own = self.kept() if is_kept else self
        args = (*others, own) if swapped else (own, *others)
        if is_kept:
            return in_python(*args)
        if self.is_number and not any(map(_is_array, others)):
            return _between_numbers(op, in_python, args)
        if op in ("equal", "not_equal") and (others[0] is None or isinstance(others[0], str)):
            return NotImplemented
        result = recorder.call(op, *args)
        if op == "pow" and not swapped and self.dtype_name == "bool" and type(others[0]) is int:
            # NumPy's operator squares, which gives a narrower dtype than its function does.
            return recorder.convert(result, recorder.sampled(operator.pow, *args))
        return result

    return run


def methods(op: str, in_python: Callable[..., Any]) -> tuple[Any, Any, Any]:
    """Such as ``__add__``, ``__radd__`` and ``__iadd__``."""
    plain = method(op, in_python)
    return plain, method(op, in_python, True), lambda x, other: x.updated(plain(x, other))
