"""Telling how a call would run."""

from collections.abc import Callable
from typing import Any

from .._model._explanation import Explanation
from .._model._settings import changed


class Explained(BaseException):
    """Carries the explanation out of a call, in place of running it."""

    def __init__(self, explanation: Explanation) -> None:
        self.explanation = explanation


class amending:
    """A context that edits the explanation of a call within it."""

    def __init__(self, amend: Callable[[Explanation], Explanation]) -> None:
        self._amend = amend

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Explained):
            error.explanation = self._amend(error.explanation)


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
    >>> how = cw.explain(cw.linalg.inv, np.ones((100, 3, 3))[::2].mT)
    >>> how.backend, how.copies
    ('cpu', 0)
    """
    try:
        with changed(explaining=True):
            function(*args, **kwargs)
    except Explained as explained:
        return explained.explanation
    name = getattr(function, "__name__", repr(function))
    if str(getattr(function, "__module__", "")).startswith("cellwise."):
        return Explanation("reference", f"{name} is a view or plain array code, with no kernel", 0)
    raise TypeError(f"function must be one of cellwise's or call one, and {name} does not")
