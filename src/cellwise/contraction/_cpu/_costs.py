"""Rough cycle counts, by which one way to run a step is preferred to another."""

import math
import operator
from collections.abc import Iterable, Sequence

from ..._model._dtypes import COMPLEX, ITEM_BYTES
from ..._model._typing import Shape
from .._axes import Groups, count
from .._cells import Division
from .._steps import Step
from . import _rates as rates
from ._tiles import BATCH, COLUMNS, ROWS, SUMMED, Method, TiledAxis, divide_up


def least_cycles(groups: Groups, item: int, vector_bytes: int) -> float:
    g, m, n, k = map(count, groups)
    return g * item * (m * n * k / vector_bytes + rates.BYTE * (m * k + k * n + m * n))


def blocked(
    step: Step,
    method: Method,
    axes: Sequence[TiledAxis],
    buffers: Sequence[Shape | None],
    weighted: int,
    vector_bytes: int,
) -> float:
    """Estimate a blocked product. `buffers` has the strides of A, B and C where they are packed."""
    tile, tiles = [1] * 4, [1.0] * 4
    for x in axes:
        tile[x.group] *= x.tile
        tiles[x.group] *= x.extent / x.tile
    results = tiles[BATCH] * tiles[ROWS] * tiles[COLUMNS]
    products = results * tiles[SUMMED]
    # While K has one tile, an operand is kept if the next task has the same.
    reuse_a = tiles[COLUMNS] if tiles[SUMMED] == tiles[ROWS] == 1 else 1
    reuse_b = tiles[ROWS] if tiles[SUMMED] == 1 else 1
    visits = (products / reuse_a, products / reuse_b, results)

    item = ITEM_BYTES[step.type]
    cycles = products * (rates.TILE + _kernel(method, tile, step.type, vector_bytes))
    moved = [*zip((0, 1, -1), buffers, visits, strict=True)]
    if weighted >= 0 and (strides := buffers[weighted]):
        moved.append((2, *moved[weighted][1:]))
        elements = max(map(operator.mul, strides, tile)) // item  # With the padding.
        cycles += visits[weighted] * rates.WEIGHTING * elements * item / vector_bytes
    for array, buffer, times in moved:
        stored = ITEM_BYTES[step.stored[array]]
        loops = [(x.tile, x.extent, abs(x.strides[array])) for x in axes if x.strides[array]]
        cycles += times * _memory(loops, stored)
        if buffer is not None:
            cycles += times * _copy(axes, array, buffer, stored, item, vector_bytes // item)
    if not step.plain:
        cycles += results * math.prod(tile[:SUMMED]) * epilogue(step) * item / vector_bytes
    return cycles


def cells_memory(step: Step, division: Division) -> float:
    """Estimate moving all the cells of a step from and to memory."""
    sizes = (
        ITEM_BYTES[dtype]
        * count(division.cells[array if array < step.factors else -1])
        * count(x for x in division.batch if x.strides[array])
        for array, dtype in enumerate(step.stored)
    )
    return rates.BYTE * sum(size for size in sizes if size >= rates.CACHED_ARRAY)


def epilogue(step: Step) -> float:
    """Estimate the epilogue, for one vector."""
    return 0 if step.plain else rates.INSTRUCTION * len(step.program.instructions)


def _kernel(method: Method, tile: Sequence[int], type: str, vector_bytes: int) -> float:
    g, m, n, k = tile
    lanes, parts = vector_bytes // ITEM_BYTES[type], 2 if type in COMPLEX else 1
    # Only AVX-512 moves a part of a vector as quickly as a whole one.
    ragged = rates.RAGGED if vector_bytes < 64 else 0
    if method is Method.OUTER:
        vectors = divide_up(n, lanes)
        rows = 8 if vector_bytes == 64 else 6 if vectors < 3 and parts == 1 else 4
        blocks = divide_up(m * parts, rows) * divide_up(vectors, 3)
        terms = k * max(m * vectors * parts * rates.OUTER_TERM, blocks * rates.OUTER_STEP)
        stores = m * (rates.OUTER_STORE * vectors * parts + ragged * (n % lanes > 0))
        return g * (terms + stores + rates.OUTER_BLOCK * blocks)
    if method is Method.DOT:
        blocks = divide_up(m, 4) * divide_up(n * parts, 2)
        terms = rates.DOT_TERM * (m * n * parts + blocks) * divide_up(k, lanes)
        return g * (terms + rates.DOT_REDUCTION * m * n + rates.DOT_BLOCK * blocks)
    each = (rates.ACROSS_TERM * k + rates.ACROSS_STORE) * parts
    return divide_up(g, lanes) * m * n * each if method is Method.ACROSS else 0


def _memory(loops: Iterable[tuple[int, int, int]], item: int) -> float:
    """Estimate fetching a tile, from the length, extent and stride of each of its axes."""
    run, elements, whole = item, 1, 1
    for length, extent, stride in sorted(loops, key=lambda loop: loop[2]):
        elements, whole = elements * length, whole * extent
        run *= length if stride == run else 1
    cached = whole * item < rates.CACHED_ARRAY
    return 0 if cached else elements * item * (rates.BYTE + rates.JUMP / run)


def _copy(
    axes: Sequence[TiledAxis], array: int, buffer: Shape, stored: int, item: int, lanes: int
) -> float:
    """Estimate packing a tile: cpp/cpu/contraction/box.cpp."""
    loops: list[tuple[int, int]] = []  # Lengths and the array's strides, in the buffer's order.
    outermost_first, span = sorted(axes, key=lambda x: -buffer[x.group]), 0
    steps = list(buffer)
    for x in reversed(outermost_first):
        if steps[x.group] and x.tile > 1:
            if loops and steps[x.group] == span and x.strides[array] == math.prod(loops[-1]):
                loops[-1] = (loops[-1][0] * x.tile, loops[-1][1])
            else:
                loops.append((x.tile, x.strides[array]))
            span = steps[x.group] = steps[x.group] * x.tile
    elements = math.prod(length for length, _ in loops)
    inner, stride = loops[0] if loops else (1, 0)
    across = next((length for length, step in loops[1:] if step == stored), 1)
    if stride in (0, stored):
        each = (rates.COPY_VECTOR * divide_up(inner, lanes) + rates.COPY_ROW) / inner
    elif min(inner * 4 / 3, across * item / 4) >= 4 and 4 <= item < 16:
        along, other = (across, inner) if array < 0 else (inner, across)
        strip = rates.TRANSPOSE_VECTOR * other + rates.TRANSPOSE_STRIP
        each = (divide_up(along, lanes) * strip + rates.TRANSPOSE) / (along * other)
    else:
        each = rates.COPY_ELEMENT
    return rates.PACKING + elements * (each + (stored != item) * rates.CONVERSION / lanes)
