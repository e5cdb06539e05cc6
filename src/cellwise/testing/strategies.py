"""Hypothesis strategies for batches of cells. They need the extra ``testing``.

Each gives NumPy arrays, and takes these, as values or as strategies:

- `n`, the size of a cell, by default from 1 to 6;
- `batch`, the batch shape, by default of up to two short axes;
- `dtype`, by default float64.

A failing example shrinks in size and batch shape. Its entries come from a seed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._model._typing import Array, Shape
from . import _cells
from ._arrays import DTYPES
from ._layouts import LAYOUTS

__all__ = [
    "conditioned",
    "matrices",
    "odd_layouts",
    "positive_definite",
    "rank_deficient",
    "repeated_eigenvalues",
]


def __dir__() -> list[str]:
    return __all__


def _hypothesis() -> Any:
    try:
        from hypothesis import strategies
    except ImportError as error:
        raise ImportError("the strategies need hypothesis: install cellwise[testing]") from error
    return strategies


def _batches(
    make: Callable[[Shape, str, int], Array], n: Any, batch: Any, dtype: Any, smallest: int = 1
) -> Any:
    st = _hypothesis()

    def drawn(given: Any, default: Any = None) -> Any:
        if given is None:
            return default
        return given if isinstance(given, st.SearchStrategy) else st.just(given)

    def build(n: int, batch: Shape, dtype: Any, seed: int) -> Array:
        if n < smallest:
            raise ValueError(f"n must be at least {smallest} for these cells, not {n}")
        if np.dtype(dtype).name not in DTYPES:
            raise ValueError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
        return make((*np.broadcast_shapes(batch), n, n), np.dtype(dtype).name, seed)

    sizes = drawn(n, st.integers(smallest, max(smallest, 6)))
    batches = drawn(batch, st.lists(st.integers(1, 5), max_size=2).map(tuple))
    return st.builds(build, sizes, batches, drawn(dtype), st.integers(0, 2**32))


def _checked(condition: float) -> float:
    if not 1 <= condition < np.inf:
        raise ValueError(f"condition must be finite and at least 1, not {condition!r}")
    return condition


def matrices(*, n: Any = None, batch: Any = None, dtype: Any = "float64") -> Any:
    """Square cells with normally distributed entries.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(cw.testing.strategies.matrices(n=3, batch=(5,)), lambda x: True).shape
    (5, 3, 3)
    """
    return _batches(_cells.gaussian, n, batch, dtype)


def conditioned(
    condition: float, *, n: Any = None, batch: Any = None, dtype: Any = "float64"
) -> Any:
    """Cells of norm 1 with this condition number, as far as the dtype can hold it. n is 2 or more.

    Examples
    --------
    >>> from hypothesis import find
    >>> round(np.linalg.cond(find(cw.testing.strategies.conditioned(1e6), lambda x: True)))
    1000000
    """
    _checked(condition)
    return _batches(
        lambda shape, *rest: _cells.conditioned(shape, condition, *rest), n, batch, dtype, 2
    )


def positive_definite(
    *, condition: float = 100, n: Any = None, batch: Any = None, dtype: Any = "float64"
) -> Any:
    """Exactly Hermitian cells, with eigenvalues from 1 down to ``1 / condition``.

    Examples
    --------
    >>> from hypothesis import find
    >>> np.linalg.eigvalsh(find(cw.testing.strategies.positive_definite(n=3), lambda x: True))
    array([0.01, 0.1 , 1.  ])
    """
    _checked(condition)

    def make(shape: Shape, dtype: str, seed: int) -> Array:
        return _cells.conditioned(shape, condition, dtype, seed, definite=True)

    return _batches(make, n, batch, dtype)


def rank_deficient(
    *, rank: int | None = None, n: Any = None, batch: Any = None, dtype: Any = "float64"
) -> Any:
    """Cells that have this rank, but for rounding. By default each has some rank below n.

    Examples
    --------
    >>> from hypothesis import find
    >>> x = find(cw.testing.strategies.rank_deficient(rank=2, n=4), lambda x: True)
    >>> int(np.linalg.matrix_rank(x))
    2
    """
    if rank is not None and rank < 0:
        raise ValueError(f"rank must be 0 or more, not {rank}")

    def make(shape: Shape, dtype: str, seed: int) -> Array:
        rng, size = np.random.default_rng(seed), shape[-1]
        ranks = rng.integers(size, size=(*shape[:-2], 1)) if rank is None else rank
        values = rng.uniform(0.5, 2, shape[:-1]) * (np.arange(size) < ranks)
        return _cells.with_spectrum(shape, values, dtype, seed)

    return _batches(make, n, batch, dtype, (rank or 0) + 1)


def repeated_eigenvalues(*, n: Any = None, batch: Any = None, dtype: Any = "float64") -> Any:
    """Hermitian cells with whole eigenvalues, of which at least two are equal. n is 2 or more.

    Examples
    --------
    >>> from hypothesis import find
    >>> x = find(cw.testing.strategies.repeated_eigenvalues(n=2), lambda x: True)
    >>> np.allclose(*np.linalg.eigvalsh(x))
    True
    """

    def make(shape: Shape, dtype: str, seed: int) -> Array:
        values = np.random.default_rng(seed).integers(-3, 4, shape[:-1])
        values[..., 1] = values[..., 0]
        return _cells.with_spectrum(shape, values, dtype, seed, hermitian=True)

    return _batches(make, n, batch, dtype, 2)


def odd_layouts(arrays: Any, *, cell_rank: int = 2) -> Any:
    """The arrays of another strategy: transposed, reversed, sliced, misaligned, read-only and more.

    Examples
    --------
    >>> from hypothesis import find
    >>> odd = cw.testing.strategies.odd_layouts(cw.testing.strategies.matrices(n=2))
    >>> find(odd, lambda x: min(x.strides) < 0).strides
    (-16, -8)
    """
    st = _hypothesis()
    layouts = st.sampled_from(list(LAYOUTS))
    return st.builds(lambda x, name: LAYOUTS[name](x, min(cell_rank, x.ndim)), arrays, layouts)
