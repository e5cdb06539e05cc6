"""Products of many matrices, in few operations. Both rest on (A·B)·C = A·(B·C)."""

from collections.abc import Callable, Sequence

from .._cells import Array

Multiply = Callable[[Array, Array], Array]
# For the run of matrices i to j - 1, the k at which its last product splits it.
Splits = dict[tuple[int, int], int]


def square_and_multiply(multiply: Multiply, a: Array, n: int) -> Array:
    """Aⁿ for n ≥ 1, in at most 2·log₂ n products.

    Writing a binary digit after a number doubles it, and adds 1 if the digit is 1. So each digit of
    n squares the power so far, and a 1 also multiplies it by A. For 13 = 1101₂ the powers are
    A → A², A³ → A⁶ → A¹², A¹³.

    >>> square_and_multiply(np.matmul, np.array([[1, 1], [0, 1]]), 13)
    array([[ 1, 13],
           [ 0,  1]])
    """
    power = a
    for digit in f"{n:b}"[1:]:
        power = multiply(power, power)
        if digit == "1":
            power = multiply(power, a)
    return power


def cheapest_splits(sides: Sequence[int]) -> Splits:
    """The best order for a chain whose matrix i is sides[i] × sides[i + 1].

    A p×q times a q×r matrix takes p·q·r multiplications. The last product of the run from i to
    j - 1 joins two shorter runs at some k, so by dynamic programming

        cost(i, j) = minₖ cost(i, k) + cost(k, j) + sides[i]·sides[k]·sides[j]

    Two matrices and then a column are split after the first, as A·(B·v):

    >>> cheapest_splits([100, 100, 100, 1])[0, 3]
    1
    """
    count = len(sides) - 1
    cost, splits = {(i, i + 1): 0 for i in range(count)}, {}
    for length in range(2, count + 1):
        for i in range(count - length + 1):
            j = i + length
            cost[i, j], splits[i, j] = min(
                (cost[i, k] + cost[k, j] + sides[i] * sides[k] * sides[j], k)
                for k in range(i + 1, j)
            )
    return splits


def multiply_chain(multiply: Multiply, matrices: Sequence[Array], splits: Splits) -> Array:
    """The product of all the matrices, in the order that `splits` gives."""

    def product(i: int, j: int) -> Array:
        """The product of the matrices i to j - 1."""
        if j == i + 1:
            return matrices[i]
        return multiply(product(i, splits[i, j]), product(splits[i, j], j))

    return product(0, len(matrices))
