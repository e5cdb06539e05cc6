"""The constants of the cost model, in processor cycles unless they are called a factor.

They only rank the ways to run a step and size its threads, so an error in one costs time and no
accuracy. They are rough figures for x86-64. ``python -m benchmarks.refit`` fits them to a machine.
"""

CYCLES_PER_NANOSECOND = 3
# In bytes: an array that stays in the second-level cache, and the tile that stays in the first.
CACHED_ARRAY, CACHED_TILE = 512 << 10, 28 << 10
REUSED_MEMORY = 32 << 20  # The largest block that malloc keeps for the next call.

# Memory
BYTE = 0.14  # Each byte that comes from memory or goes there.
JUMP = 21.0  # Each jump between runs of bytes.
NEW_BYTE = 0.2  # Each byte of a larger temporary, which the system must clear.
STEP = 1500.0  # Starting a step.
INSTRUCTION = 1.7  # Each instruction of an epilogue, on one vector.

# A blocked product
TILE = 500.0  # Starting the product of two tiles.
OUTER_TERM = 0.47  # With lanes along N: each multiply-add,
OUTER_STEP = 2.0  # or if that is more, each step along K;
OUTER_STORE = 1.5  # each vector of the result,
RAGGED = 4.9  # each row that ends within a vector,
OUTER_BLOCK = 5.8  # and each block of registers.
DOT_TERM = 0.62  # With lanes along K: each multiply-add,
DOT_REDUCTION = 2.5  # each sum across lanes,
DOT_BLOCK = 5.4  # and each block of registers.
ACROSS_TERM = 1.3  # With lanes along G: each multiply-add,
ACROSS_STORE = 2.2  # and each vector of the result.

# Packing a tile
PACKING = 180.0  # Starting it.
COPY_VECTOR = 2.8  # For contiguous rows: each vector,
COPY_ROW = 2.6  # and each row.
TRANSPOSE_VECTOR = 4.6  # For a transpose: each vector,
TRANSPOSE_STRIP = 18.0  # each strip of vectors,
TRANSPOSE = 31.0  # and each matrix.
COPY_ELEMENT = 2.1  # Each element, in any other layout.
WEIGHTING = 2.5  # Each vector that is multiplied by weights.
CONVERSION = 2.3  # Each vector whose dtype changes.

# A chain. All but the first are for a pack of cells.
CHAIN = 2000.0  # Starting it.
CHAIN_TERM = 1.7  # Each multiply-add.
CHAIN_PRODUCT = 12.0  # Each product.
CHAIN_ARRAY = 5.8  # Each array, where the lanes have a long axis to run along,
CHAIN_LANE = 6.3  # or else each array and lane.
SPILL = 1.2  # A factor, for cells that outgrow the first-level cache.
# Moving one number of a cell into its lanes or out of them, if the cells are:
MOVE_SHARED = 2.8  # the same in all lanes, but not for long;
MOVE_STREAM = 7.3  # stored with the batch innermost,
MOVE_MANY_STREAMS = 14.0  # and too large for the prefetcher to follow;
MOVE_DENSE = 4.5  # dense;
MOVE_DENSE_PARTS = 5.9  # made of dense parts;
MOVE_RUNS = 4.9  # made of runs of four numbers or more;
MOVE_SCATTERED = 2.3  # scattered, for each lane.

# A chain whose cells stay where they lie. All are for one cell.
DIRECT_BLOCK = 2.1  # Each block of registers,
DIRECT_STEP = 1.1  # each of its steps along K,
DIRECT_CALL = 29.0  # and its call, which several cells share.
DIRECT_TERM = 0.56  # Each multiply-add.
DIRECT_GATHER = 0.28  # Each number that is loaded into a lane by itself.
DIRECT_STORE = 0.64  # Each vector of the result.
