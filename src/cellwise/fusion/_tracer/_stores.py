"""The memory that a traced array shares with its views."""

from typing import TYPE_CHECKING

import numpy as np

from ..._model._dtypes import real_of
from ..._symbolic import Node

if TYPE_CHECKING:
    from ._recorder import CellRecorder


class Store:
    """A write gives it a new node."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.is_foreign = False
        """Whether it is an argument or another array that exists outside the function."""
        self.places: np.ndarray | None = None
        """Those of all its elements, once a view needs them."""
        self.root = self


class PartStore(Store):
    """The real or the imaginary parts in a complex store."""

    def __init__(self, recorder: "CellRecorder", whole: Store, part: str) -> None:
        self._recorder, self._part, self.root = recorder, part, whole
        self.is_foreign, self.places = whole.is_foreign, None

    def _read(self, part: str) -> int:
        whole = self._recorder.listed[position := self.root.position]
        return self._recorder.add(Node(part, real_of(whole.dtype), (position,), 0, (), whole.shape))

    @property
    def position(self) -> int:
        return self._read(self._part)

    @position.setter
    def position(self, new: int) -> None:
        parts = tuple([new if x == self._part else self._read(x) for x in ("real", "imag")])
        whole = self._recorder.listed[self.root.position]
        self.root.position = self._recorder.add(
            Node("complex", whole.dtype, parts, 0, (), whole.shape)
        )
