"""The rules of promotion, as the manual states them under "Dtypes".

1. A function of cells computes in the smallest floating dtype that holds its inputs, once integers
   count as the library's default float: `call_dtype`.
2. A contraction sums in a wide dtype, and narrows its result once: `sum_types`.
3. A Python scalar or a weak array decides a dtype only if it is of a higher kind: `with_weak`.

Where the standard leaves a mix of kinds open, the array's own library decides.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ._dtypes import COMPLEX, FLOATING, complex_of, computing_type, real_of
from ._signature import Argument


class Defaults(NamedTuple):
    """A library's default dtypes, which can change at any time."""

    floating: str
    integer: str


def promote_floating(dtypes: Iterable[str]) -> str:
    """The smallest floating dtype that holds all of these floating ones."""
    distinct = set(dtypes)
    if len(distinct) == 1:
        return distinct.pop()
    real = "float64" if "float64" in map(real_of, distinct) else "float32"
    return real if distinct.isdisjoint(COMPLEX) else complex_of(real)


def as_floating(dtypes: Iterable[str], default_float: str) -> str:
    """`promote_floating`, where integers and booleans count as the default float."""
    return promote_floating([dtype if dtype in FLOATING else default_float for dtype in dtypes])


def call_dtype(
    inputs: Iterable[tuple[Argument, str]], default_float: str, ignored: Collection[str] = ()
) -> str:
    """What a call's inputs promote to. Pinned ones decide only if there are no others."""
    pairs = [(x, dtype) for x, dtype in inputs if x.name not in ignored and x.kind != "index"]
    free = [dtype for x, dtype in pairs if not x.pinned]
    pinned = [x.kind for x, _ in pairs if x.kind in FLOATING]
    return as_floating(free or pinned or [default_float], default_float)


def dtype_of(argument: Argument, promoted: str, index: str = "int64") -> str:
    """The dtype that a signature gives an argument, once the inputs have promoted."""
    kinds = {"": promoted, "real": real_of(promoted), "complex": complex_of(promoted)}
    return index if argument.kind == "index" else kinds.get(argument.kind, argument.kind)


def holds(wide: str, narrow: str) -> bool:
    """Whether one dtype has every value of another."""
    if wide == narrow or wide == "bfloat16":
        return narrow in (wide, "bool", "int8", "uint8")
    if wide in FLOATING and narrow in ("int64", "uint64"):
        return False  # NumPy calls this safe, although it rounds.
    return bool(np.can_cast("float32" if narrow == "bfloat16" else narrow, wide))


def with_weak(dtype: str, weak: str) -> str:
    """Promote with a dtype that counts only if its kind is higher: bool < int < real < complex."""

    def kind(name: str) -> int:
        return (name != "bool") + (name in FLOATING) + (name in COMPLEX)

    if kind(weak) <= kind(dtype):
        return dtype
    return complex_of(dtype) if dtype in FLOATING else weak


class SumTypes(NamedTuple):
    """Narrow dtypes are widened for the sum and the epilogue, and narrowed once, at the end."""

    arguments: tuple[str, ...]
    """As the epilogue receives them: the sum, then each aux."""
    requested: str | None
    narrowed: tuple[tuple[str, str], ...]
    """What becomes of a result that is wide only because the sum was widened."""

    def result(self, computed: str) -> str:
        """Return the dtype in which a value of this dtype is returned."""
        if self.requested is None:
            return dict(self.narrowed).get(computed, computed)
        if computed in COMPLEX and self.requested not in COMPLEX:
            raise TypeError(
                f"dtype is {self.requested}, which would drop the imaginary part of a {computed} "
                "result; use a complex dtype, or an epilogue that takes the real part"
            )
        return self.requested


def sum_types(
    operands: Sequence[str],
    aux: Sequence[str],
    requested: str | None,
    result_type: Callable[[Sequence[str]], str | None],
    has: Callable[[str], bool],
) -> SumTypes:
    """The dtypes of a contraction. `requested` is its ``dtype`` argument.

    `result_type` is the library's own rule, or gives None. `has` tells whether it has a dtype.
    """

    def promote(dtypes: Sequence[str]) -> str:
        distinct = sorted(set(dtypes))
        floating = [dtype for dtype in distinct if dtype in FLOATING]
        if len(distinct) == 1 or len(floating) == len(distinct):
            return promote_floating(distinct)
        return result_type(distinct) or (
            promote_floating(floating) if floating else np.result_type(*distinct).name
        )

    promoted = promote(operands)
    if promoted in FLOATING:
        precision = [real_of(requested)] if requested and requested in FLOATING else []
        wide = computing_type(promote_floating([promoted, *precision]))
    elif requested in FLOATING:
        wide = "float64" if has("float64") else "float32"
    elif promoted == "bool" and requested in (None, "bool"):
        wide = "bool"
    else:
        wide = "int64" if has("int64") else "int32"
        wide = promoted if promoted == f"u{wide}" else wide

    narrowed = []
    if wide != promoted and requested is None:
        reals = [real_of(x) for x in (promoted, *aux) if x in FLOATING]
        if reals and (narrow := promote_floating(reals)) != "float64":
            narrowed += [("float32", narrow), ("float64", narrow)]
        if promoted not in FLOATING:
            integers = promote([x for x in (promoted, *aux) if x not in FLOATING])
            narrowed += [] if integers in FLOATING else [(wide, integers)]
    return SumTypes((wide, *map(computing_type, aux)), requested, tuple(narrowed))
