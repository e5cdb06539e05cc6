"""Reading and writing arrays that stay in memory, and so may have any length."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..._model._signature import MAX_RANK
from ..._model._typing import Shape
from ..._symbolic import Node
from ..._symbolic._graph import COVERS, LONG, positions_of
from ..._symbolic._loops import loop
from ..._symbolic._machine import LENGTH, Box

if TYPE_CHECKING:
    from ._recorder import CellRecorder

# Up to this size a shared array is read once for a call, which beats a read for each cell.
_MOST_SHARED = 16 * LONG


def origin(recorder: "CellRecorder", position: int, places: np.ndarray) -> tuple[int, np.ndarray]:
    """The node from which moves have taken these elements, and their places in it."""
    while (node := recorder.listed[position]).op == "move" and len(node.args) == 1:
        position, places = node.args[0], np.asarray(positions_of(node).ravel()[places])
    return position, places


def root_of(recorder: "CellRecorder", position: int) -> int:
    """`origin`, where the places do not matter."""
    return origin(recorder, position, np.zeros(0, int))[0]


def is_in_memory(recorder: "CellRecorder", position: int) -> bool:
    return recorder.listed[position].op == "input" or position in recorder.sparse


def box_of(shape: Shape, places: np.ndarray) -> Box | None:
    """These places of an array, if slices and transposes would give them."""
    if not places.size or not shape:
        return None
    corner = (0,) * places.ndim
    start = np.array(np.unravel_index(places[corner], shape))
    steps, flat = np.zeros((places.ndim, len(shape)), int), places[corner]
    for axis, n in enumerate(places.shape):
        second = places[(*corner[:axis], int(n > 1), *corner[axis + 1 :])]
        steps[axis] = np.unravel_index(second, shape) - start
        flat = np.add.outer(flat, (second - places[corner]) * np.arange(n))
    spans = steps * (np.array(places.shape, int)[:, None] - 1)
    low, high = (start + side(spans, 0).sum(0) for side in (np.minimum, np.maximum))
    if (low < 0).any() or (high >= shape).any() or not np.array_equal(flat, places):
        return None
    return Box((), tuple(start.tolist()), places.shape, tuple(map(tuple, steps.tolist())))


def length(recorder: "CellRecorder", value: int) -> int:
    """A number that depends on the length of an array, and so is kept out of compiled code."""
    return recorder.add(Node("literal", "int64", (), LENGTH, value))


def gather(
    recorder: "CellRecorder",
    source: int,
    places: np.ndarray,
    indices: dict[int, int],
    streams: bool = False,
) -> int:
    """``view[indices]``, for the view of a node at these places. The indexed axes become the first.

    `indices` has a vector of int64 for some axes, all within range. If it `streams`, a loop gives
    each index once.
    """
    root, within = origin(recorder, source, places)
    whole = recorder.listed[root].shape
    if (view := box_of(whole, within)) is None:
        merged = box_of((math.prod(whole),), within)
        if merged is not None and indices and is_in_memory(recorder, root):
            return _from_merged_axes(recorder, root, merged, indices)
        root = recorder.move([source], places)
        view = Box.of_rest((), places.shape)
    count = recorder.listed[next(iter(indices.values()))].shape if indices else (1,)
    start, computed = list(view.start), dict[int, int]()

    def arithmetic(op: str, *args: int) -> int:
        return recorder.add(Node(op, "int64", args, 0, (), count))

    for axis, index in indices.items():
        for own, step in enumerate(view.steps[axis]):
            if step < 0:  # Counted from the other end, so that no index is negative.
                start[own] += step * (places.shape[axis] - 1)
                term = arithmetic("subtract", length(recorder, places.shape[axis] - 1), index)
            else:
                term = index
            if abs(step) > 1:
                term = arithmetic("multiply", term, length(recorder, abs(step)))
            if step:
                computed[own] = arithmetic("add", computed[own], term) if own in computed else term
    rest = [axis for axis in range(places.ndim) if axis not in indices]
    long = [axis for axis in rest if places.shape[axis] > 1]
    if len(long) > MAX_RANK:
        raise recorder.refuse(f"it reads {len(long)} axes of a long array at once. Reshape it")
    box = Box(
        tuple(computed),
        tuple(start),
        tuple([places.shape[axis] for axis in long]),
        tuple([view.steps[axis] for axis in long]),
    )
    covers = streams and bool(computed) and _is_permutation(recorder.listed[root].shape, view)
    read = count if computed else (1,)
    args, dtype = (root, *computed.values()), recorder.listed[root].dtype
    node = recorder.add(Node("gather", dtype, args, COVERS * covers, box, (*read, *box.shape)))
    shape = tuple([places.shape[axis] for axis in rest])
    found = np.arange(math.prod((*read, *shape))).reshape(*read, *shape)
    return recorder.move([node], np.broadcast_to(found, (*count, *shape)))


def _from_merged_axes(
    recorder: "CellRecorder", root: int, view: Box, indices: dict[int, int]
) -> int:
    """`gather`, for a view of the flat array. Each element's coordinates take a division."""
    shape = recorder.listed[root].shape
    (count,) = recorder.listed[next(iter(indices.values()))].shape
    rest = [axis for axis in range(len(view.shape)) if axis not in indices]
    own = view._replace(
        shape=tuple([view.shape[i] for i in rest]), steps=tuple([view.steps[i] for i in rest])
    )
    flat = recorder.constant(own.coordinates()[:, 0], "int64")
    for axis, index in indices.items():
        column = recorder.traced(recorder, index, (count,), False)[:, None]
        flat = flat + column * view.steps[axis][0]
    coordinates = {}
    for axis in range(len(shape) - 1, -1, -1):
        above = flat // shape[axis] if axis else flat
        coordinates[axis] = as_vector(
            recorder, (flat - above * shape[axis] if axis else flat).position
        )
        flat = above
    found = gather(recorder, root, np.arange(math.prod(shape)).reshape(shape), coordinates)
    return recorder.reshape(found, (count, *own.shape))


def _is_permutation(shape: Shape, view: Box) -> bool:
    moves = all(n == 1 or any(step) for n, step in zip(view.shape, view.steps, strict=True))
    return moves and math.prod(shape) == math.prod(view.shape)


def scatter(
    recorder: "CellRecorder", value: int, shape: Shape, axis: int, index: int, slot: int = COVERS
) -> int:
    """An array of zeros with a value at one index. `slot` tells what the loop around it does."""
    box, node = Box.of_rest((axis,), shape), recorder.listed[value]
    row = recorder.reshape(value, (1, *box.shape))
    return recorder.add(
        Node("scatter", node.dtype, (row, as_vector(recorder, index)), slot, box, shape)
    )


def as_vector(recorder: "CellRecorder", position: int) -> int:
    return recorder.reshape(position, [-1])


def viewed(recorder: "CellRecorder", source: int, places: np.ndarray, is_shared: bool) -> int:
    """A view as a node. A small part of a long array is read by itself."""
    shape = recorder.listed[source].shape
    most = _MOST_SHARED if is_shared and source not in recorder.sparse else LONG
    if math.prod(shape) <= max(most, 4 * places.size) or not is_in_memory(recorder, source):
        return recorder.move([source], places)
    if box_of(shape, places) is None:
        indices = dict(enumerate(np.unravel_index(places.ravel(), shape)))
        nodes = {i: recorder.constant(x, "int64").position for i, x in indices.items()}
        found = gather(recorder, source, np.arange(math.prod(shape)).reshape(shape), nodes)
    else:
        found = gather(recorder, source, places, {})
    return recorder.reshape(found, places.shape)


def whole(recorder: "CellRecorder", source: int, places: np.ndarray) -> int | None:
    """A view of an array in memory as a node that is in memory too. None if it is small."""
    source, places = origin(recorder, source, places)
    shape = recorder.listed[source].shape
    if not is_in_memory(recorder, source) or (
        places.size <= LONG and source not in recorder.sparse
    ):
        return None
    if places.shape == shape and np.array_equal(places.ravel(), np.arange(places.size)):
        return source
    if places.size <= LONG or box_of(shape, places) is None:
        return None
    axis = int(np.argmax(places.shape))

    def copy(counter: int, _: Sequence[int]) -> tuple[list[int], list[int]]:
        row = gather(recorder, source, places, {axis: as_vector(recorder, counter)}, True)
        return [], [scatter(recorder, row, places.shape, axis, counter)]

    return loop(recorder, (), places.shape[axis], False, copy)[0]
