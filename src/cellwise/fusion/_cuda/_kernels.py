"""The built-in kernels that one launch calls, each as a function of pointers to its operands."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..._model._dtypes import C_TYPES, ITEM_BYTES, real_of
from ..._symbolic._machine import KernelUse
from ..._symbolic._printing import literal
from ...backends.cuda import _styles

# Further calls of a kernel would each be compiled again, so then all share one copy of it.
_MOST_INLINED = 3

NOT_INLINED = "__device__ __attribute__((noinline))"

_FUNCTION = """\
{qualifier} bool {name}({parameters}) {{
  const double options[] = {{{options}}};
  Cell cell{{{{{operands}}}, options, {{{work}}}}};
  return run_kernel<cw::{use.kernel.name}, {type}>(cell{sizes});
}}"""


def suits_a_thread(use: KernelUse) -> bool:
    numbers = max(count * (1 + is_complex) for count, is_complex in use.operands)
    largest = numbers * ITEM_BYTES[real_of(use.dtype)]
    return _styles.suits_a_thread(use.kernel, use.sizes, use.dtype, largest)


def _scratch_bytes(use: KernelUse) -> int:
    return use.kernel.scratch_bytes(use.sizes, use.dtype)


class Kernels:
    """A thread runs them at constant sizes. A `team` has run-time ones, and scratch at ``work``."""

    def __init__(self, uses: Iterable[KernelUse], team: bool) -> None:
        # By their text, since an option may be NaN, which is not equal to itself.
        listed = [(repr(use), use) for use in uses]
        self._uses, self._calls = dict(listed), Counter(key for key, _ in listed)
        self._names = {key: f"{x.kernel.name}_{i}" for i, (key, x) in enumerate(self._uses.items())}
        self._team = team
        self.scratch_bytes = max(map(_scratch_bytes, self.uses), default=0) if team else 0

    @property
    def uses(self) -> list[KernelUse]:
        return [*self._uses.values()]

    def call(self, use: KernelUse, pointers: Iterable[str]) -> str:
        """An expression that tells whether the cell has failed."""
        return f"{self._names[repr(use)]}({', '.join([*['work'] * self._team, *pointers])})"

    def in_registers(self, use: KernelUse) -> bool:
        """Whether it is inlined and unrolled, so that its operands need no address."""
        return not self._team and self._is_inlined(use)

    def _is_inlined(self, use: KernelUse) -> bool:
        return self._calls[repr(use)] <= _MOST_INLINED

    def includes(self) -> Iterator[str]:
        """They follow the batch driver's, whose loops a thread need not unroll like these."""
        if self._uses and not self._team:
            yield "#undef CW_UNROLL"
            yield '#define CW_UNROLL _Pragma("unroll")'
        for family in sorted({use.kernel.family for use in self.uses}):
            yield f'#include "cellwise/{family}.hpp"'

    def definitions(self) -> Iterator[str]:
        for key, use in self._uses.items():
            operands = [f"x{i}" for i in range(len(use.operands))]
            pointers = [f"{C_TYPES[real_of(use.dtype)]}* {x}" for x in operands]
            yield _FUNCTION.format(
                qualifier="CW_FN" if self._is_inlined(use) else NOT_INLINED,
                name=self._names[key],
                parameters=", ".join(["char* work"] * self._team + pointers),
                options=", ".join(literal(option, "float64") for option in use.options or [0]),
                operands=", ".join(operands),
                work=f"work, {_scratch_bytes(use)}" if self._team else "",
                use=use,
                type=C_TYPES[use.dtype],
                sizes="".join(f", {n}" if self._team else f", Const<{n}>{{}}" for n in use.sizes),
            )
