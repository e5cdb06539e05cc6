"""Seeded contractions whose values are small whole numbers, so that every result is exact."""

from typing import NamedTuple

import ml_dtypes  # noqa: F401 (it teaches NumPy the name bfloat16)
import numpy as np

from tests.support.layouts import LAYOUTS


class Einsum(NamedTuple):
    subscripts: str
    operands: list

    def expected(self):
        """By NumPy's plain loops, in a dtype that holds the sums."""
        dtype = np.result_type(*self.operands).newbyteorder("=")
        half = dtype.itemsize == 2 and dtype.kind in "fV"
        wide = [x.astype("float64" if half else dtype) for x in self.operands]
        with np.errstate(over="ignore"):
            return np.asarray(np.einsum(self.subscripts, *wide)).astype(dtype)

    def __repr__(self):
        return f"{self.subscripts} on {[(x.shape, x.strides, x.dtype) for x in self.operands]}"


def whole_numbers(rng, shape, dtype="float64"):
    kind = np.dtype(dtype).kind
    x = rng.integers(-2, 3, size=shape)
    if kind == "c":
        x = x + 1j * rng.integers(-2, 3, size=shape)
    return np.asarray(x > 1 if kind == "b" else x).astype(dtype)


def scramble(rng, x, broadcast=True):
    """The same shape in another layout: axes in any order, then a view of the usual kinds."""
    if x.ndim == 0:
        return x
    if broadcast and x.size and rng.random() < 0.15:
        axis = int(rng.integers(x.ndim))
        return np.broadcast_to(np.take(x, [0], axis=axis), x.shape)
    order = rng.permutation(x.ndim) if rng.random() < 0.6 else np.arange(x.ndim)
    layouts = ["dense"] * 8 + ["reversed", "every other", "corner", "misaligned", "in records"]
    return LAYOUTS[rng.choice(layouts)](x.transpose(order), 0).transpose(np.argsort(order))


def random_einsum(
    rng, dtype="float64", operands=None, sizes=(1, 2, 2, 3, 3, 4, 5, 9, 17, 35), most=40_000
):
    """Diagonals, private and shared sums, broadcasting, an ellipsis and an implicit result."""
    letters = list("abcDEf"[: rng.integers(2, 7)])
    while True:
        extents = {label: int(rng.choice(sizes)) for label in (*letters, 1, 2)}
        if np.prod([max(n, 1) for n in extents.values()]) <= most:
            break
    ellipsis = rng.random() < 0.3
    terms, arrays = [], []
    for _ in range(operands or rng.choice([1, 2, 2, 2, 3, 3, 4])):
        rank = rng.integers(min(len(letters), 4) + 1)
        term = [str(x) for x in rng.choice(letters, size=rank, replace=rng.random() < 0.2)]
        own = {label: 1 if rng.random() < 0.08 else size for label, size in extents.items()}
        axes = list(term)
        if ellipsis and rng.random() < 0.8:
            at = rng.integers(rank + 1)
            axes[at:at] = [2, 1][rng.integers(3) :]
            term.insert(at, "...")
        terms.append("".join(term))
        arrays.append(scramble(rng, whole_numbers(rng, [own[label] for label in axes], dtype)))
    subscripts = ",".join(terms)
    if rng.random() < 0.8:
        result = [label for label in letters if label in subscripts and rng.random() < 0.6]
        subscripts += "->" + "".join(rng.permutation([*result, "..." if ellipsis else ""]))
    return Einsum(subscripts, arrays)


def assert_equal(got, expected, note=""):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), note
    assert np.array_equal(got, expected), note
