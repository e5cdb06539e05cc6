"""``check``: running the trials on a function, and reporting the smallest input that fails."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from .._model._typing import Namespace
from ._arrays import DTYPES, Home
from ._aspects import ASPECTS, Cells
from ._definition import Definition
from ._gradients._operations import gradient_trials
from ._options import LARGEST, check_gradients_option, dtype_names, is_size, listed, skipped_names
from ._subject import Subject
from ._table import definitions_of
from ._trial import Runs, Trial, Violation, shrunk, violation_in

SIZES = (1, 2, 3, (2, 3), 4, (5, 3), 9)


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
    gradients: bool | Literal["reverse", "forward", "both"] = False,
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
    skip : iterable of {"layouts", "scales", "failure", "conventions", "determinism", "ties"}
        Aspects of the contract to leave out.
    seed : int
    gradients : bool or {"reverse", "forward", "both"}
        As for `check_function`, on what depends on no sign, order or basis. At the level
        ``"accuracy"`` a derivative at a tie may be NaN.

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
    optional, home = list(ASPECTS)[1:], Home(xp, device)
    skipped = skipped_names(skip, [*optional, "ties"])
    check_gradients_option(home, gradients)
    aspects = ["accuracy", *(a for a in optional if level == "contract" and a not in skipped)]
    cases = cases_of(name, function, home, dtypes, sizes, seed)
    check_aspects(cases, aspects)
    if gradients:
        chosen = ["gradients", *["ties"] * ("ties" not in skipped), *aspects]
        cases = small(cases, home) if sizes is SIZES else cases
        check_gradients(cases, chosen, gradients, allows_nan=level == "accuracy", seed=seed)


def check_gradients(
    cases: Sequence[tuple[Subject, Cells]],
    aspects: Sequence[str],
    modes: bool | str = True,
    *,
    allows_nan: bool = False,
    seed: int = 0,
) -> None:
    """The `aspects` that count here are "gradients", "ties" and "layouts"."""
    __tracebackhide__ = True
    runs = [(x, gradient_trials(x, cells.ordinary, modes, allows_nan, seed)) for x, cells in cases]
    if not (trials := [(x.definition, *run) for x, own in runs for run in own]):
        raise ValueError("gradients needs a square size here, or a function with the reduced form")
    for definition, aspect, judge, trial in trials:
        if aspect in aspects and (trial.layout == "dense" or "layouts" in aspects):
            _run(aspect, definition, judge, trial)


def small(cases: Sequence[tuple[Subject, Cells]], home: Home) -> list[tuple[Subject, Cells]]:
    """mpmath is slow on large cells, and a library that compiles is slow on many sizes."""
    least, most = (3, 3) if home.compiles else (1, 5)
    return [x for x in cases if least <= max(x[1].ordinary[0].shape[1:]) <= most]


def cases_of(
    name: str,
    function: Callable[..., Any],
    home: Home,
    dtypes: Iterable[Any] | None = None,
    sizes: Iterable[int | tuple[int, int]] = SIZES,
    seed: int = 0,
) -> list[tuple[Subject, Cells]]:
    first, *others = definitions_of(name)
    if not callable(function):
        raise TypeError(f"function must be callable, not {type(function).__name__}")
    definitions = [first, *(d for d in others if d.is_for(function) and _accepts(function, d))]
    shapes, names = [_shape(size) for size in listed(sizes)], dtype_names(home, dtypes, DTYPES)
    cases = [
        (Subject(definition, function, home), _cells(definition, dtype, m, n, seed))
        for (m, n), dtype, definition in itertools.product(shapes, names, definitions)
        if definition.takes(dtype, m, n)
    ]
    if not cases:
        raise ValueError(f"{name} takes none of the sizes {shapes} in the dtypes {names}")
    return cases


def check_aspects(cases: Sequence[tuple[Subject, Cells]], aspects: Sequence[str]) -> None:
    __tracebackhide__ = True
    for aspect, (subject, cells) in itertools.product(aspects, cases):
        for trial in ASPECTS[aspect](subject, cells):
            _run(aspect, subject.definition, subject, trial)


def _run(aspect: str, definition: Definition, subject: Runs, trial: Trial) -> None:
    __tracebackhide__ = True
    if (violation := violation_in(subject, trial)) is not None:
        raise _report(aspect, definition, *shrunk(subject, trial, violation))


def _cells(definition: Definition, dtype: str, m: int, n: int, seed: int) -> Cells:
    make = functools.partial(definition.inputs, dtype, m, n, seed)
    return Cells(make(), make(hard=definition.batched))


def _shape(size: Any) -> tuple[int, int]:
    sides = listed(size)
    if len(sides) not in (1, 2) or not all(map(is_size, sides)):
        raise ValueError(f"each size must be n or (m, n), from 1 to {LARGEST}, not {size!r}")
    return int(sides[0]), int(sides[-1])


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


def _report(
    aspect: str, definition: Definition, trial: Trial, violation: Violation
) -> AssertionError:
    lines = [f"{definition.name} fails on {aspect}: {violation}", *trial.remarks]
    lines += [f"{name} = {value!r}" for name, value in definition.options.items()]
    for argument, x in zip(definition.signature.inputs, trial.arranged(), strict=True):
        digits = np.array2string(x, separator=", ", floatmode="unique", threshold=400)
        lines += [f"{argument.name} ({x.dtype}, shape {x.shape}) =", digits]
    error = AssertionError("\n".join(lines))
    error.__cause__ = violation.__cause__
    return error
