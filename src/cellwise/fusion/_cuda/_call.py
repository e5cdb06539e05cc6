"""How a kernel calls a graph's function: the arguments, and the words that they are made from.

The words of ``batch.extra`` are the addresses of the flag, of the prologue's frame and of each
array that has no batch. The lengths of the loops and the strides within cells follow them.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..._model._dtypes import C_TYPES, COMPLEX, ITEM_BYTES, real_of
from ...backends.cuda._batch import Operand, is_dense
from ._code import Function

FIRST_ADDRESS_WORD = 2


class Roles(NamedTuple):
    """How the threads reach the arrays. One that is neither copied nor located has no batch."""

    copied: Sequence[int]
    """The batch driver moves their cells. They are its first operands: inputs, and then results."""
    located: Sequence[int]
    """Its other operands, whose cells it only finds."""
    threaded: Collection[int]
    """Their cells have a further, last axis, in which each thread or team has its place."""


class Call(NamedTuple):
    text: str
    addressed: Sequence[int]
    """The arrays whose addresses are words."""
    constants: Sequence[int]
    """The words that follow those."""

    @property
    def word_count(self) -> int:
        return FIRST_ADDRESS_WORD + len(self.addressed) + len(self.constants)


def call_of(function: Function, operands: Mapping[int, Operand], roles: Roles) -> Call:
    batched = {i: place for place, i in enumerate([*roles.copied, *roles.located])}
    addressed = sorted({*function.inputs, *function.arrays}.difference(batched))
    constants: list[int] = []

    def words(values: Sequence[int]) -> list[str]:
        first = FIRST_ADDRESS_WORD + len(addressed) + len(constants)
        constants.extend(values)
        return [f"batch.extra[{first + i}]" for i in range(len(values))]

    def start(array: int) -> str:
        if array in batched:
            return f"at.cell({batched[array]})"
        return _pointer(FIRST_ADDRESS_WORD + addressed.index(array))

    team = function.work_bytes is not None
    arguments = [_pointer(1), *["work"] * team, *words(function.lengths)]
    for i in function.inputs:
        if i in roles.copied:
            arguments.append(f"cw::cuda::numbers(x{batched[i]})")
            continue
        x = operands[i]
        dense = is_dense(x.cell_shape, x.cell_strides, ITEM_BYTES[x.stored])
        element = x._replace(stored=real_of(x.stored), computed=real_of(x.computed)).element
        sizes = ", ".join(map(str, [1 + (x.stored in COMPLEX), *(() if dense else x.cell_shape)]))
        strides = words(() if dense else x.cell_strides)
        arguments.append(_made(f"InPlace<{element}, {sizes}>", start(i), strides))
    for i in function.arrays:
        x = operands[i]
        strides, cell = words(x.cell_strides), start(i)
        if i in roles.threaded:
            cell += f" + cw::cuda::{'team' if team else 'thread'}_in_grid() * {strides.pop()}"
        stored, aligned = C_TYPES[real_of(x.stored)], str(x.aligned).lower()
        arguments.append(_made(f"Strided<{stored}, {aligned}, {len(strides)}>", cell, strides))
    first = sum(i in roles.copied for i in function.inputs)
    arguments += (f"cw::cuda::numbers(x{first + i})" for i in range(len(function.results)))
    text = "cw::elementwise::fused(\n      {})".format(",\n      ".join(arguments))
    return Call(text, addressed, constants)


def _pointer(word: int) -> str:
    return f"reinterpret_cast<char*>(batch.extra[{word}])"


def _made(type: str, start: str, strides: Sequence[str]) -> str:
    return f"cw::cuda::{type}{{{start}, {{{', '.join(strides)}}}}}"
