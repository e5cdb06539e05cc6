"""The entry of a public function, where torch.compile and subclasses of arrays are met.

Dynamo is kept out of cellwise's own Python, and that without importing torch.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from ._subclasses import PLAIN, all_plain, on_plain
from ._versions import blame_old_standard

_P = ParamSpec("_P")
_R = TypeVar("_R")

FUNCTIONS: WeakValueDictionary[str, Callable[..., Any]] = WeakValueDictionary()


class _Modules:
    """The imported modules, as attributes.

    If Dynamo met ``sys.modules`` itself, it would wrap each of thousands of entries in every trace.
    """


_IMPORTED: Any = _Modules()
_IMPORTED.__dict__ = sys.modules


def in_dynamo() -> bool:
    try:
        return hasattr(_IMPORTED, "torch") and _IMPORTED.torch.compiler.is_dynamo_compiling()
    except AttributeError:  # Another thread is importing torch, or it is too old.
        return False


def in_graphs(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Let a node of Dynamo's graph call this function, by its module and name."""
    FUNCTIONS[f"{function.__module__}.{function.__qualname__}"] = function
    return function


def opaque(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Make a function one node of Dynamo's graph. It takes only tensors and constants there.

    Anywhere else it is handed plain arrays, and its results get the subclass of its arguments.
    """
    name = f"{function.__module__}.{in_graphs(function).__qualname__}"

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        # The first test saves NumPy's users a call.
        if hasattr(_IMPORTED, "torch") and in_dynamo():
            from ._torch_dynamo import graph_node  # Dynamo really runs an import.

            result: _R = graph_node(name, *args, **kwargs)
            return result
        try:
            # This is `all_plain` for the types seen so far, without the cost of calling it.
            for x in args:
                if type(x) not in PLAIN:
                    return _call_on_any(function, args, kwargs)
            if not kwargs:
                return function(*args)  # type: ignore[call-arg]
            for x in kwargs.values():
                if type(x) not in PLAIN:
                    return _call_on_any(function, args, kwargs)
            return function(*args, **kwargs)
        except Exception as error:
            blame_old_standard(function.__name__, (*args, *kwargs.values()), error)
            raise

    return wrapper


def _call_on_any(function: Callable[..., _R], args: Sequence[Any], kwargs: dict[str, Any]) -> _R:
    code, count = inspect.unwrap(function).__code__, len(args)
    if all_plain((*args, *kwargs.values())) or count > code.co_argcount:
        return function(*args, **kwargs)
    named = {name: x for name, x in kwargs.items() if name != "out"}

    def run(values: Sequence[Any], out: Any) -> Any:
        keywords = dict(zip(named, values[count:], strict=True))
        return function(*values[:count], **keywords, **({"out": out} if "out" in kwargs else {}))

    names = [*code.co_varnames[:count], *named]
    values = (*args, *named.values())
    result: _R = on_plain(function.__name__, names, values, run, kwargs.get("out"))
    return result
