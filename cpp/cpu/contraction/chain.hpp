// Many tiny contractions, one per SIMD lane, as a kernel of the batch driver. A chain of products
// and its epilogue run on one tile of cells at a time, so intermediates never leave the cache.
#pragma once

#include "cpu/batch.hpp"
#include "cpu/contraction/routines.hpp"
#include "cpu/contraction/step.hpp"
#include "cpu/moves.hpp"

namespace cellwise {

// One product of the chain. Its operands are numbered as the step's arrays, then the intermediates.
struct Link {
  int a, b, c;
  bool conjugate_a, conjugate_b;  // Only a direct product can conjugate B.
  std::vector<Position> batch, rows, columns, summed;
};

struct Chain : Step {
  static constexpr int kMostArrays = 34;

  // How an array looks to the driver: the batch axes, then those of its cell.
  struct View {
    std::vector<Index> shape, stride;
    int cell_rank;
  };

  std::vector<View> views;
  int factors;  // The arrays that are multiplied come first.
  // The size of each intermediate: the vectors in one pack, or in a direct chain the bytes in one
  // cell. With an epilogue, the last is the sum.
  std::vector<int> intermediates;
  std::vector<Link> links;
  // If not 0, cells stay where they lie, and so many go through the links together: see direct.hpp.
  int direct_cells;

  void resize(const Scale& scale);
  void run(const Invocation& invocation) const;
};

}  // namespace cellwise
