// Cutting the batch of a program with effects into blocks and parts.
#pragma once

#include "cpu/program/fused.hpp"

namespace cellwise {

// It fixes the order of every sum, and so depends on neither the threads nor the instruction set.
struct Division {
  // `accumulators` is the least that the sums of one part need.
  Division(const Fused& fused, Index cells, Index accumulators);

  int block_cells;   // At most the lanes of the frame.
  Index part_cells;  // Whole blocks. A part is one task.
  Index parts;
};

}  // namespace cellwise
