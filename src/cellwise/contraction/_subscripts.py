"""NumPy's einsum grammar, turned into one label for each axis."""

import operator
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._model._shapes import batch_labels, hint, same_size, with_batch_labels
from .._model._typing import Shape, Term

MAX_OPERANDS = 64
MAX_LABELS = 64  # Letters, and axes that an ellipsis stands for, together.
_MAX_LENGTH = 10_000
_ELLIPSIS = "..."
LETTERS = string.ascii_uppercase + string.ascii_lowercase


class Subscripts(NamedTuple):
    """A label for each axis of the operands and of the result.

    An ellipsis has become the labels ``...1``, ``...2``, counted from the right.
    """

    inputs: tuple[Term, ...]
    output: Term

    def terms_of(self, shapes: Sequence[Shape]) -> tuple[Term, ...]:
        """The labels of arrays of these shapes: the operands, and then any further arrays, which
        broadcast against the result."""
        inputs, output = self
        return *inputs, *(output[len(output) - len(shape) :] for shape in shapes[len(inputs) :])

    def __str__(self) -> str:
        return ",".join(map(show, self.inputs)) + "->" + show(self.output)


def show(term: Sequence[str]) -> str:
    """Write a term as letters, with longer labels in brackets."""
    return "".join(label if len(label) == 1 else f"[{label}]" for label in term)


def with_batch(
    terms: Sequence[Sequence[str]], output: Sequence[str], ranks: Sequence[int]
) -> Subscripts:
    """Label operands whose last axes are `terms`, and whose other axes broadcast."""
    inputs = with_batch_labels([*map(tuple, terms)], ranks)
    rank = max(rank - len(term) for rank, term in zip(ranks, terms, strict=True))
    return Subscripts(inputs, (*batch_labels(rank), *output))


def parse(subscripts: str, ranks: tuple[int, ...]) -> Subscripts:
    """Label the axes of operands that have these numbers of axes."""
    if len(subscripts) > _MAX_LENGTH:
        raise ValueError(f"subscripts has {len(subscripts)} characters; the limit is {_MAX_LENGTH}")
    left, arrow, right = subscripts.partition("->")
    terms = [_tokens(text, subscripts) for text in left.split(",")]
    if len(terms) != len(ranks):
        raise ValueError(
            f"subscripts {subscripts!r} describes {len(terms)} operands, but got {len(ranks)}"
        )
    inputs = tuple(_expand(term, ranks[position], position) for position, term in enumerate(terms))
    counts = Counter(label for term in inputs for label in term)
    unnamed = batch_labels(sum(label.startswith(_ELLIPSIS) for label in counts))
    if not arrow:
        once = sorted(label for label, count in counts.items() if count == 1 and len(label) == 1)
        return Subscripts(inputs, (*unnamed, *once))
    return Subscripts(inputs, _output(_tokens(right, subscripts), unnamed, counts, subscripts))


def _tokens(text: str, subscripts: str) -> Term:
    before, ellipsis, after = text.partition(_ELLIPSIS)
    for character in before + after:
        if character not in LETTERS and character != " ":
            raise ValueError(
                f"subscripts {subscripts!r} has an unexpected {character!r}; write terms of "
                "letters with at most one '...' each, separated by ',', then optionally '->' "
                "and one term for the result"
            )
    return tuple(token for token in (*before, ellipsis, *after) if token.strip())


def _substitute(term: Term, unnamed: Term) -> Term:
    at = term.index(_ELLIPSIS)
    return term[:at] + unnamed + term[at + 1 :]


def _expand(term: Term, rank: int, position: int) -> Term:
    if _ELLIPSIS in term and rank >= len(term) - 1:
        return _substitute(term, batch_labels(rank - len(term) + 1))
    if _ELLIPSIS not in term and rank == len(term):
        return term
    letters = sum(token != _ELLIPSIS for token in term)
    hint = "; '...' stands for further axes" if rank > letters else ""
    raise ValueError(
        f"operand {position} has {rank} axes, but its subscripts {''.join(term)!r} "
        f"name {letters}{hint}"
    )


def _output(term: Term, unnamed: Term, counts: Counter[str], subscripts: str) -> Term:
    for label, count in Counter(term).items():
        if count > 1:
            raise ValueError(f"subscripts {subscripts!r} repeats {label!r} in the result")
        if label != _ELLIPSIS and label not in counts:
            raise ValueError(
                f"subscripts {subscripts!r} has {label!r} in the result but in no operand"
            )
    if _ELLIPSIS in term:
        return _substitute(term, unnamed)
    if unnamed:
        raise ValueError(
            f"'...' stands for {len(unnamed)} axes in subscripts {subscripts!r}, so the result "
            "needs a '...' too; give the axes letters to sum over them"
        )
    return term


def from_sublists(arguments: Sequence[Any]) -> tuple[str, tuple[Any, ...]]:
    """Turn NumPy's other form, ``operand, [0, 1], ..., [1]``, into subscripts and operands."""
    pairs = len(arguments) // 2
    if not pairs:
        given = type(arguments[0]).__name__
        raise TypeError(f"einsum: subscripts must be a string such as 'ij,jk->ik', not {given}")
    subscripts = ",".join(_spell(sublist) for sublist in arguments[1 : 2 * pairs : 2])
    if len(arguments) % 2:
        subscripts += "->" + _spell(arguments[-1])
    return subscripts, tuple(arguments[: 2 * pairs : 2])


def _spell(sublist: Any) -> str:
    try:
        labels = [item if item is ... else operator.index(item) for item in sublist]
    except TypeError:
        raise TypeError(
            "einsum: subscripts must be a string such as 'ij,jk->ik', or each operand must be "
            "followed by a list of integers"
        ) from None
    if any(label is not ... and not 0 <= label < len(LETTERS) for label in labels):
        raise ValueError(f"einsum: labels must be from 0 to {len(LETTERS) - 1}, but got {labels}")
    return "".join(_ELLIPSIS if label is ... else LETTERS[label] for label in labels)


def extents(
    labels: Subscripts,
    shapes: Sequence[Sequence[int]],
    names: Sequence[str] = (),
    *,
    exact: bool = False,
) -> dict[str, int]:
    """Return the size of each label.

    A size of 1 broadcasts against another operand's, but with `exact` not on a summed axis.
    """
    names = names or [f"operand {position}" for position in range(len(shapes))]
    sizes: dict[str, int] = {}
    source: dict[str, str] = {}
    for name, term, shape in zip(names, labels.inputs, shapes, strict=True):
        own: dict[str, int] = {}
        for label, size in zip(term, shape, strict=True):
            if not same_size(own.setdefault(label, size), size):
                raise ValueError(
                    f"{name} repeats the label {label!r} on axes of sizes {own[label]} and {size}; "
                    f"a diagonal needs equal sizes{hint((own[label], size))}"
                )
            broadcasts = not exact or label in labels.output
            if label not in sizes or (broadcasts and sizes[label] == 1):
                sizes[label], source[label] = size, f"{name}, of shape {tuple(shape)}"
            elif not same_size(size, sizes[label]) and not (broadcasts and size == 1):
                unnamed = label.startswith(_ELLIPSIS)
                what = f"batch axis -{label[3:]} ('...')" if unnamed else f"label {label!r}"
                what = what if broadcasts else f"the contracted {what}"
                raise ValueError(
                    f"{what} has size {sizes[label]} in {source[label]}, but {size} in {name}, of "
                    f"shape {tuple(shape)}; the sizes must be equal"
                    + (", or one must be 1" if broadcasts else "")
                    + hint((sizes[label], size))
                )
    return sizes
