"""Telling how a call would run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ._settings import changed
from ._typing import Shape


@dataclass(frozen=True)
class Explanation:
    """How a call would run. `details` is for reading, and its wording may change."""

    backend: str
    reason: str
    copies: int
    details: str = ""

    def __str__(self) -> str:
        lines = [
            self.details,
            f"backend: {self.backend} ({self.reason})",
            f"input copies: {self.copies}",
        ]
        return "\n".join(filter(None, lines))


def heading(function: str, batch: Shape, sizes: Mapping[str, int], dtype: str) -> str:
    """The `details` of a call on cells."""
    named = "".join(f", {name} = {size}" for name, size in sizes.items())
    return f"{function}: batch {batch}{named}, {dtype}"


class Explained(BaseException):
    """Carries the explanation out of a call, in place of running it."""

    def __init__(self, explanation: Explanation) -> None:
        self.explanation = explanation


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Tell how a call would run, without running it.

    Parameters
    ----------
    function : callable
        A function of cellwise. For one that makes several calls, the first is explained.
    *args, **kwargs
        Its arguments. They are checked as in a real call.

    Returns
    -------
    Explanation
        Printable, with ``backend``, the ``reason`` for it, and ``copies``: how many inputs are
        copied before the backend reads them.

    Examples
    --------
    >>> plan = cw.explain(cw.linalg.inv, np.ones((100, 3, 3))[::2].mT)
    >>> plan.backend, plan.copies
    ('cpu', 0)
    """
    try:
        with changed(explaining=True):
            function(*args, **kwargs)
    except Explained as explained:
        return explained.explanation
    name = getattr(function, "__name__", repr(function))
    if str(getattr(function, "__module__", "")).startswith(f"{__package__}."):
        return Explanation("reference", f"{name} is a view or plain array code, with no kernel", 0)
    raise TypeError(f"function must be one of cellwise's or call one, and {name} does not")
