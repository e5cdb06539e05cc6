"""The declaration of a kernel that ships with the package."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ._dtypes import COMPLEX, ITEM_BYTES
from ._scratch import scratch_bytes


@dataclass(frozen=True)
class Kernel:
    """A struct in ``cellwise/<family>.hpp``, as ``cellwise/cell.hpp`` describes."""

    family: str
    name: str
    sizes: tuple[str | int, ...] = ("n",)
    """The kernel's size arguments: names from the signature, or constants."""
    columns: str | None = None
    """The size, if any, that counts independent right-hand sides on the last axis."""
    cpu_limit: int = 64
    """Beyond this size, other than of `columns`, the array's library is faster."""
    scratch: str = ""
    """The memory that it allocates at run-time sizes, as ``_scratch.py`` describes."""
    real_scratch: str | None = None
    """The same for real cells, if it differs."""
    thread_bytes: int = 512
    """The largest operand that a CUDA thread takes. With a larger one it would spill registers."""
    has_team_form: bool = False
    """Whether ``cuda/<family>.hpp`` has a ``Cooperative`` form of it, with a lane for each row."""
    has_two_stages: bool = False
    """Whether it has ``prepare`` and ``apply``, so that cells can share the work on operand 0."""
    effort: float = 1.0
    """The time per cell, relative to an inverse. It decides when to use threads."""
    is_linear: bool = False
    """Whether the time for each number of a cell is the same at every size."""
    measure: Callable[[Mapping[str, int]], int] | None = None
    """Gives the `extent` of a cell that need not be square."""
    inlined: Literal["attempt", "run"] | None = None
    """Which of its functions a fused kernel inlines, for cells that fit in registers. That function
    must need no scratch memory. Any other call goes to the core's copy of the kernel."""
    most_inlined: int = 16
    """The most elements in the first operand's cell for which the kernel is inlined."""

    def extent(self, sizes: Mapping[str, int]) -> int:
        """The size that limits apply to."""
        if self.measure is not None:
            return self.measure(sizes)
        named = (s for s in self.sizes if isinstance(s, str) and s != self.columns)
        return max((sizes[name] for name in named), default=1)

    def named(self, arguments: Sequence[int]) -> dict[str, int]:
        """The size arguments by their names in the signature. Constant ones are left out."""
        return {s: x for s, x in zip(self.sizes, arguments, strict=True) if isinstance(s, str)}

    def scratch_bytes(self, arguments: Sequence[int], dtype: str) -> int:
        """For these size arguments, and this computing type."""
        declared = self.scratch if dtype in COMPLEX else self.real_scratch or self.scratch
        return scratch_bytes(declared, self.named(arguments), ITEM_BYTES[dtype])


def solver_kernel(
    family: str,
    name: str,
    columns: str | None = None,
    effort: float = 1,
    attempts: bool = False,
    scratch: str = "nn + 5n",
) -> Kernel:
    """The kernel of an elimination or a substitution.

    On a batch these beat LAPACK beyond their limit too. But a lone cell, which fills one lane, is
    by then slower, and a thread's scratch is several megabytes.
    """
    sizes = ("n", columns) if columns else ("n",)
    kernel = Kernel(
        family,
        name,
        sizes,
        columns,
        cpu_limit=128,
        scratch=scratch,
        has_team_form=True,
        effort=effort,
    )
    return replace(kernel, has_two_stages=bool(columns), inlined="attempt" if attempts else None)
