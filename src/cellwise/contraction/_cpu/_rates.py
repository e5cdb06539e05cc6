"""The constants of the cost model, in processor cycles unless they are called a factor.

They only rank the ways to run a step and size its threads, so an error in one costs time and no
accuracy. They are rough figures for x86-64. ``python -m benchmarks.refit`` fits them to a machine.
"""

CYCLES_PER_NANOSECOND = 3
# In bytes: an array that stays in the second-level cache, and the tile that stays in the first.
CACHED_ARRAY, CACHED_TILE = 512 << 10, 28 << 10

# Memory
BYTE = 0.1  # Each byte that comes from memory or goes there.
JUMP = 25.0  # Each jump between runs of bytes.
INSTRUCTION = 4.0  # Each instruction of an epilogue, on one vector.

# A blocked product
TILE = 300.0  # Starting the product of two tiles.
LATENCY = 4.0  # Of a multiply-add.
OUTER_STORE = 2.0  # With lanes along N: each vector of the result,
OUTER_BLOCK = 8.0  # and each block of registers.
DOT_REDUCTION = 4.0  # With lanes along K: each sum across lanes, and each block of registers.
ACROSS_TERM = 2.5  # With lanes along G: each multiply-add,
ACROSS_STORE = 3.0  # and each vector of the result.
ACROSS_PACKED = 1.25  # A factor: its products are too short to hide the wait for the next packing.
EXPOSED_STORE = 1.5  # A factor: stores from a buffer have no arithmetic to hide behind.

# Packing a tile
PACKING = 150.0  # Starting it.
COPY_VECTOR = 2.0  # For contiguous rows: each vector,
COPY_ROW = 1.5  # and each row.
TRANSPOSE_VECTOR = 6.0  # For a transpose: each vector,
TRANSPOSE_STRIP = 30.0  # each strip of vectors,
TRANSPOSE = 40.0  # and each matrix.
COPY_ELEMENT = 2.0  # Each element, in any other layout.
CONVERSION = 4.0  # Each vector whose dtype changes.

# A chain. All but the first are for a pack of cells.
CHAIN = 2000.0  # Starting it.
CHAIN_TERM = 1.2  # Each multiply-add.
CHAIN_PRODUCT = 30.0  # Each product.
CHAIN_ARRAY = 35.0  # Each array, where the lanes have a long axis to run along,
CHAIN_LANE = 4.0  # or else each array and lane.
SPILL = 1.5  # A factor, for cells that outgrow the first-level cache.
# Moving one number of a cell into its lanes or out of them, if the cells are:
MOVE_SHARED = 2.0  # the same in all lanes, but not for long;
MOVE_STREAM = 8.0  # stored with the batch innermost,
MOVE_MANY_STREAMS = 25.0  # and too large for the prefetcher to follow;
MOVE_DENSE = 7.0  # dense;
MOVE_DENSE_PARTS = 14.0  # made of dense parts;
MOVE_RUNS = 13.0  # made of runs of four numbers or more;
MOVE_SCATTERED = 2.0  # scattered, for each lane.
