#include "cpu/program/division.hpp"

#include <algorithm>
#include <bit>

#include "cpu/schedule.hpp"

namespace cellwise {
namespace {

constexpr int kUsualVectorLanes = 4;

// Blocks narrow to this many cells for speed, and further only to save memory.
constexpr int kNarrowBlock = 16;
constexpr double kCachedScratchBytes = 256 << 10, kMostScratchBytes = 256 << 20;
constexpr Index kWantedBlocks = 32;

// Zeroing and adding up an accumulator should take a small share of this much work.
constexpr double kNanosecondsPerAccumulator = 16;
constexpr double kMostAccumulators = 8 << 20, kMostParts = 256, kPartsDespiteMemory = 4;

// For one cell. It is a double because an integer could overflow.
double scratch_bytes(const Fused& fused) {
  double total = 0;
  for (const CellForm& form : std::span(fused.forms).subspan(fused.first_scratch)) {
    double bytes = item_bytes(form.dtype);
    for (const Index extent : form.shape) bytes *= static_cast<double>(extent);
    total += bytes;
  }
  return total;
}

}  // namespace

Division::Division(const Fused& fused, Index cells, Index accumulators) : block_cells(fused.lanes) {
  const double cell_time = std::max(fused.vector_nanoseconds / kUsualVectorLanes, 0.1);
  const double scratch = scratch_bytes(fused);
  const auto is_too_wide = [&] {
    if (block_cells * scratch > kMostScratchBytes) return block_cells > 1;
    const bool starves_threads =
        cells < kWantedBlocks * block_cells && block_cells * cell_time > 2 * kTaskNanoseconds;
    return block_cells > kNarrowBlock &&
           (starves_threads || block_cells * scratch > kCachedScratchBytes);
  };
  while (is_too_wide()) block_cells /= 2;

  const Index blocks = divide_up(cells, block_cells);
  Index part_blocks = static_cast<Index>(kTaskNanoseconds / (cell_time * block_cells)) + 1;
  if (accumulators > 0) {
    const double each = static_cast<double>(accumulators);
    const double most =
        std::min({static_cast<double>(cells) * cell_time / (each * kNanosecondsPerAccumulator),
                  std::max(kMostAccumulators / each, kPartsDespiteMemory), kMostParts});
    // A power of two divides evenly among the usual numbers of threads.
    part_blocks = std::max(
        part_blocks, divide_up(blocks, std::bit_floor(static_cast<unsigned>(std::max(most, 1.0)))));
  }
  part_cells = part_blocks * block_cells;
  parts = divide_up(cells, part_cells);
  block_cells = static_cast<int>(std::min<Index>(block_cells, cells));
}

}  // namespace cellwise
