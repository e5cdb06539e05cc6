"""Running a contraction for a host.

NaN and inf spread through real sums here as they do there. Hosts differ once an operation overflows
or is invalid, which the processor's flags tell at no cost, and such a call is left to the host.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._engine._call import call
from .._model._settings import changed, current
from .._model._typing import Array, Arrays, Namespace
from .._runtime._extension import core
from ..contraction._cpu._blas import may_go_to_blas
from ..contraction._problem import Function
from ._cells import REFUSALS
from ._verdicts import Left, Verdict, require


def within_range(compute: Callable[[], Array], minds_underflow: Callable[[], bool]) -> Array:
    """The result of a call of the kernels. `minds_underflow` is asked if something underflowed."""
    core.take_float_flags()
    try:
        result = compute()
    except REFUSALS:
        raise Left(Verdict.INVALID) from None
    if flags := core.take_float_flags():
        require(flags == core.underflow and not minds_underflow(), Verdict.UNUSUAL)
    return result


def contract(
    function: Function,
    options: Any,
    arrays: Arrays,
    out: Array | None,
    minds_underflow: Callable[[], bool],
) -> Array:
    compute = partial(call, function, arrays, (options, None), None, out)
    if may_go_to_blas(arrays):  # The flags of its threads cannot be read.
        with changed(backend=current.get().backend or "cpu"):
            return within_range(compute, minds_underflow)
    return within_range(compute, minds_underflow)


def refuse_inf(xp: Namespace, result: Array, is_finite: Callable[[Array], bool]) -> None:
    """For complex products and reordered sums, in which a host may turn an inf into NaN."""
    require(is_finite(result) or not xp.isinf(result).any(), Verdict.UNUSUAL)


def always() -> bool:
    return True


def never() -> bool:
    return False


def if_numpy_reports() -> bool:
    """Whether NumPy has been asked to report underflow."""
    return np.geterr()["under"] != "ignore"
