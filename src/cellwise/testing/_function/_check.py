"""``check_function``: running the trials on a kernel, and reporting a failure as code."""

import inspect
import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

from ..._model._typing import Namespace
from .._arrays import Home
from .._code import code_for
from .._exact import require_mpmath
from .._options import check_gradients_option, listed, skipped_names
from .._trial import Refusal, Runs, Trial, Violation, shrunk, violation_in
from ._aspects import ASPECTS, TRIAL_NAMES
from ._case import Case, Request, case_for
from ._derivatives import gradient_trials
from ._forms import forms_of, parse
from ._results import Undefined, check_arity
from ._samples import samples_of
from ._subject import FunctionSubject


def check_function(
    function: Callable[..., Any],
    reference: Callable[..., Any],
    signature: str,
    *,
    xp: Namespace,
    sizes: Any = None,
    inputs: Mapping[str, Any] | None = None,
    gradients: bool | Literal["reverse", "forward", "both"] = False,
    dtypes: Iterable[Any] | None = None,
    rtol: float | None = None,
    atol: float = 0,
    max_condition: float = math.inf,
    free_signs: Iterable[Any] = (),
    device: Any = None,
    skip: Iterable[str] = (),
    seed: int = 0,
) -> None:
    """Test a kernel against a plain function, and raise AssertionError with a small failing input.

    A cell's tolerance is measured: it is how far the reference's results move when the inputs
    change by a few roundings. It needs the extra ``testing``.

    Parameters
    ----------
    function : callable
        The kernel. It takes arrays of `xp` by position, and returns one or a tuple of them.
    reference : callable
        The same in plain array code. Cells for which it gives NaN are left out.
    signature : str
        As for `cellwise.fuse`, such as ``"a(n,n), b(n) -> x(n)"``. ``i():int32`` pins a dtype.
    xp : namespace
        The library whose arrays both take.
    sizes : iterable of int, tuple or dict, optional
        The values of the named sizes, up to 256: one for all, one for each in order, or by name as
        in ``{"n": [2, 3]}``. The default is those of `inputs`, or else some from 1 to 9.
    inputs : dict, optional
        For an argument that takes only some cells, its name and sample cells or a Hypothesis
        strategy. The others get ordinary, ill-conditioned, degenerate and scaled cells.
    gradients : bool or {"reverse", "forward", "both"}
        Whether to test torch's or JAX's derivatives against high-precision differences, at ordinary
        cells and at ties. True is both modes, but forward mode only if the kernel defines it.
    dtypes : iterable, optional
        The default is float64 and float32, as far as the device has them. It is complex if a
        sample is, and single precision alone if a sample is.
    rtol : float, optional
        The error that is allowed in the easiest cell, relative to its largest entry. Harder cells
        get more. The default is ``eps**(2/3)``: 4e-11 in float64, and 2e-5 in float32.
    atol : float, default 0
        An error that is allowed besides.
    max_condition : float, optional
        Leaves out the cells whose measured condition number, or that of a generated matrix, is
        larger. It is for a method that is known to be unstable.
    free_signs : iterable, optional
        The results, by name or number, whose columns may have any sign or phase. A pair such as
        ``("U", "Vh")`` frees the columns of one together with the rows of the other.
    device : device, optional
    skip : iterable of str
        What to leave out: ``"batches"``, ``"layouts"``, ``"ties"``, or the one kind of layout that
        a failure names.
    seed : int

    Raises
    ------
    AssertionError
        If the kernel is wrong. The message ends with code that rebuilds the inputs.
    ValueError, TypeError
        If the mistake is in the other arguments, as when the reference raises.

    Examples
    --------
    >>> def length(v):
    ...     return np.linalg.vector_norm(v, axis=-1)
    >>> cw.testing.check_function(lambda v: np.hypot(v[..., 0], v[..., 1]), length, "v(2)", xp=np)
    >>> cw.testing.check_function(lambda v: length(v) + 1e-9, length, "v(2) -> r()", xp=np)
    Traceback (most recent call last):
    AssertionError: the kernel fails on accuracy: r disagrees with the reference in 1 of 1...
    """
    __tracebackhide__ = True
    require_mpmath()
    home, parsed = Home(xp, device), parse(signature)
    check_arity("function", function, parsed)
    check_arity("reference", reference, parsed)
    check_gradients_option(home, gradients)
    skipped = skipped_names(skip, [*list(ASPECTS)[1:], "ties", *TRIAL_NAMES])
    _check_numbers(rtol, atol, max_condition, seed)
    if isinstance(free_signs, Mapping):
        raise TypeError('free_signs must be a list, such as ["V"] or [("U", "Vh")], not a dict')
    samples, signs = samples_of(parsed, inputs, seed), listed(free_signs)
    request = Request(reference, parsed, home, samples, rtol, atol, max_condition, signs, seed)
    forms = forms_of(home, parsed, sizes, dtypes, samples)
    cases = _cases(request, forms, is_optional=sizes is None)

    def runs() -> Iterator[tuple[str, Case, Runs, Trial]]:
        yield from _value_trials(function, cases, [x for x in ASPECTS if x not in skipped])
        if gradients:
            yield from gradient_trials(function, cases, gradients, sizes is not None, seed)

    for aspect, case, subject, trial in runs():
        if aspect in skipped or trial.name in skipped or (trial.name and "layouts" in skipped):
            continue
        if (violation := violation_in(subject, trial)) is not None:
            raise _report(function, aspect, case, *shrunk(subject, trial, violation))


def _check_numbers(rtol: Any, atol: Any, max_condition: Any, seed: Any) -> None:
    limits = [("rtol", 0 if rtol is None else rtol, 1), ("atol", atol, math.inf)]
    for name, value, beyond in limits:
        if not isinstance(value, Real) or not 0 <= float(value) < beyond:
            raise ValueError(f"{name} must be at least 0 and below {beyond}, not {value!r}")
    if not isinstance(max_condition, Real) or not float(max_condition) >= 1:
        raise ValueError(f"max_condition must be at least 1, not {max_condition!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"seed must be a whole number from 0 up, not {seed!r}")


def _cases(request: Request, forms: Iterable[tuple[Any, str]], is_optional: bool) -> list[Case]:
    """Of sizes that the user did not ask for, such as 1, the reference need take only some."""
    cases, refusals, dtypes = [], dict[str, Undefined](), set[str]()
    for sizes, dtype in forms:
        try:
            cases.append(case_for(request, sizes, dtype))
            dtypes.add(dtype)
        except Undefined as refusal:
            refusals.setdefault(dtype, refusal)
    for dtype, first in refusals.items():
        if not is_optional or dtype not in dtypes:
            raise ValueError(f"{first}") from first.__cause__
    return cases


def _value_trials(
    function: Callable[..., Any], cases: Sequence[Case], aspects: Sequence[str]
) -> Iterator[tuple[str, Case, Runs, Trial]]:
    for aspect in aspects:
        is_costly = aspect != "accuracy" and cases[0].reference.home.compiles
        for case in cases[:1] if is_costly else cases:
            subject = FunctionSubject(function, case.reference, case.arbiter)
            yield from ((aspect, case, subject, trial) for trial in ASPECTS[aspect](case))


def _name_of(function: Any) -> str:
    """As the user's code would spell it, or "" if that is not known."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if isinstance(owner, type):  # Such as the `apply` of an autograd function.
        return f"{owner.__name__}.{name}"
    return name if name.isidentifier() and not inspect.ismethod(function) else ""


def _report(
    function: Callable[..., Any], aspect: str, case: Case, trial: Trial, violation: Violation
) -> AssertionError:
    name, reference = _name_of(function), case.reference
    lines = [f"{name or 'the kernel'} fails on {aspect}: {violation}", *trial.remarks]
    if trial.name:
        lines += [f'If it need not take that, pass skip=["{trial.name}"], or skip=["layouts"].']
    elif aspect == "accuracy" and isinstance(violation, Refusal):
        lines += ["If it takes only some dtypes, sizes or cells, pass dtypes=, sizes= or inputs=."]
    given = [*zip(reference.inputs, trial.arranged(), strict=True)]
    if not reference.signs:  # Or else the seeds would be those of other results than the kernel's.
        given += violation.arrays
    call = "" if violation.arrays else name
    code = code_for(given, reference.home, trial.layout, call)
    error = AssertionError("\n".join([*lines, "", textwrap.indent(code, "    ")]))
    error.__cause__ = violation.__cause__
    return error
