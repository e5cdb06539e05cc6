"""The built-in kernels that one launch calls, each as a function of pointers to its operands."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..._model._dtypes import C_TYPES, ITEM_BYTES, real_of
from ..._symbolic._machine import KernelUse
from ..._symbolic._printing import literal
from ...backends.cuda._styles import UNROLLED_BYTES

# Further calls of a kernel would each be compiled again, so then all share one copy of it.
_MOST_INLINED = 3

NOT_INLINED = "__device__ __attribute__((noinline))"

_FUNCTION = """\
{qualifier} bool {name}({parameters}) {{
  const double options[] = {{{options}}};
  Cell cell{{{{{operands}}}, options, {{}}}};
  return run_kernel<cw::{use.kernel.name}, {type}>(cell{sizes});
}}"""


def largest_operand(use: KernelUse) -> int:
    """In bytes."""
    numbers = max(count * (1 + is_complex) for count, is_complex in use.operands)
    return numbers * ITEM_BYTES[real_of(use.dtype)]


class Kernels:
    def __init__(self, uses: Iterable[KernelUse]) -> None:
        # By their text, since an option may be NaN, which is not equal to itself.
        listed = [(repr(use), use) for use in uses]
        self._uses, self._calls = dict(listed), Counter(key for key, _ in listed)
        self._names = {key: f"{x.kernel.name}_{i}" for i, (key, x) in enumerate(self._uses.items())}
        self.unrolled = all(largest_operand(use) <= UNROLLED_BYTES for use in self.uses)
        """The headers are compiled once, so one large kernel keeps the loops of all rolled."""

    @property
    def uses(self) -> list[KernelUse]:
        return [*self._uses.values()]

    def name(self, use: KernelUse) -> str:
        return self._names[repr(use)]

    def in_registers(self, use: KernelUse) -> bool:
        """Whether it is inlined and unrolled, so that its operands need no address."""
        return self.unrolled and self._calls[repr(use)] <= _MOST_INLINED

    def includes(self) -> Iterator[str]:
        """They follow the batch driver's, whose loops need not be unrolled like these."""
        if self._uses:
            yield "#undef CW_UNROLL"
            yield f'#define CW_UNROLL _Pragma("unroll{"" if self.unrolled else " 1"}")'
        for family in sorted({use.kernel.family for use in self.uses}):
            yield f'#include "cellwise/{family}.hpp"'

    def definitions(self) -> Iterator[str]:
        for use in self.uses:
            operands = [f"x{i}" for i in range(len(use.operands))]
            yield _FUNCTION.format(
                qualifier="CW_FN" if self.in_registers(use) else NOT_INLINED,
                name=self.name(use),
                parameters=", ".join(f"{C_TYPES[real_of(use.dtype)]}* {x}" for x in operands),
                options=", ".join(literal(option, "float64") for option in use.options or [0]),
                operands=", ".join(operands),
                use=use,
                type=C_TYPES[use.dtype],
                sizes="".join(f", Const<{size}>{{}}" for size in use.sizes),
            )
