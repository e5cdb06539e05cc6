"""What the oracle knows about one way of calling an operation."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model._signature import Signature
from .._model._typing import Array, Arrays, Shape
from ._cells import gaussian
from ._domains import NUMBERS, Domain, pivots
from ._measures import Errors, wide

COUNT = 4  # Cells of each kind.
_COLUMNS = 2  # The size k of a signature.


def is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("cellwise.")


@dataclass(frozen=True)
class Definition:
    name: str
    shapes: str
    """A signature. Its sizes are m and n, r = min(m, n), and k for the right-hand sides."""
    identities: Callable[..., Errors]
    domain: Domain = NUMBERS
    """The cells that the first input takes."""
    second_domain: Domain | None = None
    """The same for the second input, if not any numbers will do. `spoil` then acts on that one."""
    options: Mapping[str, Any] = field(default_factory=dict)
    conventions: Callable[..., Errors] | None = None
    triangle: str | None = None
    """The only one that is read, "lower" or "upper"."""
    spoil: Callable[[Array], Array] | None = None
    """Turns cells of the first input into ones that must fail."""
    reach: Sequence[float] | None = None
    """How much of the exponent range each input may use at once. The default is all."""
    outgrows: bool = False
    """Whether ordinary cells can have results beyond the dtype. The identities take its `info`."""
    factorises: bool = True
    """Whether a cell that holds NaN or inf must give NaN throughout."""
    same_bits: bool = True
    """Whether a cell must give the same bits in every batch."""
    batched: bool = True
    solves: bool = False
    """Whether the second input is a right-hand side."""
    is_for: Callable[[Any], bool] = lambda function: True
    """Whether to try it on a function. What an operation gains must not fail a user's old check."""
    places: Sequence[int] | None = None
    """Where each input is among a call's arguments, if they come in another order."""
    invoke: Callable[..., Any] = lambda function, *arrays, **options: function(*arrays, **options)
    """Calls a function, for one that takes more than arrays by position and options by name."""

    @functools.cached_property
    def signature(self) -> Signature:
        return Signature.parse(self.shapes, one_less=True)

    @property
    def ranks(self) -> list[int]:
        return [len(argument.axes) for argument in self.signature.inputs]

    def takes(self, dtype: str, m: int, n: int) -> bool:
        rectangles = any("m" in argument.axes for argument in self.signature.inputs)
        only_real = self.signature.inputs[0].kind == "real"
        return (m == n or rectangles) and not (only_real and np.dtype(dtype).kind == "c")

    def inputs(self, dtype: str, m: int, n: int, seed: int, *, hard: bool = False) -> list[Array]:
        """Ordinary cells, and with `hard` also ill-conditioned and degenerate ones."""
        sizes = {"m": m, "n": n, "k": _COLUMNS}
        first, *others = self.signature.inputs
        shape = (COUNT, *first.cell_shape(sizes))
        batches = [self.domain.ordinary(shape, dtype, seed)]
        if hard:
            batches += self.domain.hard(shape, dtype, seed + 1)
        arrays = [np.concatenate(batches).astype(dtype)]
        for offset, argument in enumerate(others, 1):
            shape, own = (len(arrays[0]), *argument.cell_shape(sizes)), seed + 99 * offset
            if argument.kind == "index":
                arrays.append(pivots(shape, own))
                continue
            domain = self.second_domain if offset == 1 and self.second_domain else NUMBERS
            x = domain.ordinary(shape, dtype, own)
            arrays.append(np.abs(x) + 1 if argument.kind == "real" else x)
        if self.solves:
            # A short solution shows an unstable method, where a random b would hide it.
            a, b = arrays[:2]
            short = a[::2] @ gaussian((n, _COLUMNS), dtype, seed)
            b[::2] = short if b.ndim == 3 else short[..., 0]
        return arrays

    def result_shapes(self, inputs: Arrays) -> list[Shape]:
        batch, sizes = self.signature.bind([x.shape for x in inputs])
        n = sizes.get("n", 0)
        sizes["r"] = min(sizes.get("m", n), n)
        return [batch + result.cell_shape(sizes) for result in self.signature.outputs]

    def errors(
        self, inputs: Arrays, results: Arrays, *, conventions: bool = False
    ) -> list[tuple[str, Array]]:
        """The error in each identity and cell, in units of n·eps. NaN has become inf."""
        measure = self.conventions if conventions and self.conventions else self.identities
        _, sizes = self.signature.bind([x.shape for x in inputs])
        longest = max((size for name, size in sizes.items() if name != "k"), default=1)
        info = np.finfo(inputs[0].dtype)
        unit = longest * float(info.eps)
        options = {**self.options, "info": info} if self.outgrows else self.options
        with np.errstate(all="ignore"):
            found = measure(*map(wide, inputs), *map(wide, results), **options)
            return [(text, np.where(np.isnan(e), np.inf, e / unit)) for text, e in found]
