"""The memory that a traced array shares with its views."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from ..._model._dtypes import real_of
from ..._symbolic import Node

if TYPE_CHECKING:
    from ._recorder import CellRecorder

_numbers = itertools.count()


class Store:
    """What an array and its views share: the node of their values, which a write replaces."""

    def __init__(self, position: int) -> None:
        self.position, self.number = position, next(_numbers)
        self.is_foreign = False
        """Whether it is an argument or another array that exists outside the function."""
        self.places: np.ndarray | None = None
        """The places of all its elements, once a view needs them."""
        self.root = self
        """The store that really holds the values."""


class PartStore(Store):
    """The "real" or the "imag" parts in a complex store, or its "conj"."""

    def __init__(self, recorder: "CellRecorder", whole: Store, part: str) -> None:
        self._recorder, self._part, self._whole = recorder, part, whole
        self.is_foreign, self.places, self.root = whole.is_foreign, None, whole.root

    def _node(self, op: str, *args: int) -> int:
        whole = self._recorder.listed[self._whole.position]
        dtype = real_of(whole.dtype) if op in ("real", "imag") else whole.dtype
        return self._recorder.add(Node(op, dtype, args, 0, (), whole.shape))

    @property
    def position(self) -> int:
        return self._node(self._part, self._whole.position)

    @position.setter
    def position(self, new: int) -> None:
        if self._part == "conj":
            self._whole.position = self._node("conj", new)
            return
        old = self._whole.position
        parts = (new if x == self._part else self._node(x, old) for x in ("real", "imag"))
        self._whole.position = self._node("complex", *parts)
