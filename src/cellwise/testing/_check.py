"""``check``: running the trials on a function, and reporting the smallest input that fails."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np

from .._model._typing import Namespace
from ._arrays import DTYPES, Home
from ._aspects import ASPECTS, Cells
from ._definition import Definition
from ._subject import Subject, Trial, Violation
from ._table import definitions_of

SIZES = (1, 2, 3, (2, 3), 4, (5, 3), 9)
_LARGEST = 256


def check(
    name: str,
    function: Callable[..., Any],
    *,
    xp: Namespace,
    level: Literal["accuracy", "contract"] = "contract",
    dtypes: Iterable[Any] | None = None,
    sizes: Iterable[int | tuple[int, int]] = SIZES,
    device: Any = None,
    skip: Iterable[str] = (),
    seed: int = 0,
) -> None:
    """Test an implementation of an operation, and raise AssertionError with a small failing input.

    Parameters
    ----------
    name : str
        A function of `cellwise.linalg`, or ``"einsum"`` or ``"contract"``.
    function : callable
        Called like that one. Options such as ``upper=True`` are tried if its signature has them.
    xp : namespace
        The library whose arrays it takes.
    level : {"contract", "accuracy"}
        ``"accuracy"`` asks for residuals within ``30 * n * eps`` on ordinary, ill-conditioned and
        degenerate cells. ``"contract"`` adds the aspects that `skip` lists.
    dtypes : iterable, optional
        Of float32, float64, complex64 and complex128. The default is those that the device has.
    sizes : iterable of int or (int, int)
        The shapes of the cells, up to 256. Rectangles go only to operations that take them.
    device : device, optional
    skip : iterable of {"layouts", "scales", "failure", "conventions", "determinism"}
        Aspects of the contract to leave out.
    seed : int

    Examples
    --------
    >>> cw.testing.check("inv", cw.linalg.inv, xp=np)
    >>> cw.testing.check("inv", lambda x: np.linalg.inv(x).mT, xp=np)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: inv fails on accuracy: 'a @ x = I' does not hold...
    """
    __tracebackhide__ = True
    if level not in ("accuracy", "contract"):
        raise ValueError(f'level must be "accuracy" or "contract", not {level!r}')
    skipped, optional = _listed(skip), list(ASPECTS)[1:]
    if unknown := [aspect for aspect in skipped if aspect not in optional]:
        raise ValueError(f"skip may hold {', '.join(optional)}, but not {unknown[0]!r}")
    aspects = ["accuracy", *(a for a in optional if level == "contract" and a not in skipped)]
    check_aspects(name, function, Home(xp, device), aspects, dtypes, sizes, seed)


def check_aspects(
    name: str,
    function: Callable[..., Any],
    home: Home,
    aspects: Sequence[str],
    dtypes: Iterable[Any] | None = None,
    sizes: Iterable[int | tuple[int, int]] = SIZES,
    seed: int = 0,
) -> None:
    __tracebackhide__ = True
    first, *others = definitions_of(name)
    if not callable(function):
        raise TypeError(f"function must be callable, not {type(function).__name__}")
    definitions = [first, *(d for d in others if d.is_for(function) and _accepts(function, d))]
    shapes, names = [_shape(size) for size in _listed(sizes)], _dtype_names(home, dtypes)
    cases = [
        (Subject(definition, function, home), _cells(definition, dtype, m, n, seed))
        for (m, n), dtype, definition in itertools.product(shapes, names, definitions)
        if definition.takes(dtype, m, n)
    ]
    if not cases:
        raise ValueError(f"{name} takes none of the sizes {shapes} in the dtypes {names}")
    for aspect, (subject, cells) in itertools.product(aspects, cases):
        for trial in ASPECTS[aspect](subject, cells):
            if (violation := _violation(subject, trial)) is not None:
                raise _report(aspect, subject, trial, violation)


def _cells(definition: Definition, dtype: str, m: int, n: int, seed: int) -> Cells:
    make = functools.partial(definition.inputs, dtype, m, n, seed)
    return Cells(make(), make(hard=definition.batched))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _shape(size: Any) -> tuple[int, int]:
    sides = _listed(size)
    if len(sides) not in (1, 2) or not all(
        isinstance(side, Integral) and 1 <= int(side) <= _LARGEST for side in sides
    ):
        raise ValueError(f"each size must be n or (m, n), from 1 to {_LARGEST}, not {size!r}")
    return int(sides[0]), int(sides[-1])


def _dtype_names(home: Home, dtypes: Any) -> list[str]:
    available = [name for name in DTYPES if home.has(name)]
    if dtypes is None:
        return available
    names = []
    for dtype in _listed(dtypes):
        spelling = getattr(dtype, "__name__", None) or str(dtype).rpartition(".")[2]
        if spelling not in available:
            raise ValueError(f"dtypes may hold {', '.join(available)} here, but not {dtype!r}")
        names.append(spelling)
    return names


def _accepts(function: Callable[..., Any], definition: Definition) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # A built-in may not tell.
        return True
    try:
        definition.invoke(signature.bind, *definition.ranks, **definition.options)
    except TypeError:
        return False
    return True


def _violation(subject: Subject, trial: Trial) -> Violation | None:
    try:
        subject.run(trial)
    except Violation as violation:
        return violation
    return None


def _shrunk(subject: Subject, trial: Trial, violation: Violation) -> tuple[Trial, Violation]:
    """Go on with a half of the batch, or else a pair of cells, for as long as one fails."""
    count = len(trial.inputs[0])
    halves = [slice(count // 2), slice(count // 2, None)] if count > 1 else []
    pairs = [slice(first, first + 2) for first in range(count - 1)] if count > 2 else []
    for smaller in map(trial.part, halves + pairs):
        if (found := _violation(subject, smaller)) is not None:
            return _shrunk(subject, smaller, found)
    return trial, violation


def _report(aspect: str, subject: Subject, trial: Trial, violation: Violation) -> AssertionError:
    trial, violation = _shrunk(subject, trial, violation)
    definition = subject.definition
    lines = [f"{definition.name} fails on {aspect}: {violation}"]
    lines += [f"called {trial.note}"] if trial.note else []
    lines += [f"in the layout {trial.layout!r}"] if trial.layout != "dense" else []
    lines += [f"{name} = {value!r}" for name, value in definition.options.items()]
    for argument, x in zip(definition.signature.inputs, trial.arranged(), strict=True):
        digits = np.array2string(x, separator=", ", floatmode="unique", threshold=400)
        lines += [f"{argument.name} ({x.dtype}, shape {x.shape}) =", digits]
    error = AssertionError("\n".join(lines))
    error.__cause__ = violation.__cause__
    return error
