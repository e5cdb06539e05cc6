// Many tiny contractions, one per SIMD lane, as a kernel of the batch driver. A chain of products
// and its epilogue run on one tile of cells at a time, so intermediates never leave the cache.
#pragma once

#include "cpu/batch.hpp"
#include "cpu/contraction/routines.hpp"
#include "cpu/contraction/step.hpp"

namespace cellwise {

// One product of the chain. Its operands are numbered as the step's arrays, then the intermediates.
struct Link {
  int a, b, c;
  bool conjugate;  // Of A.
  std::vector<Position> batch, rows, columns, summed;
};

struct Chain : Step {
  // How an array looks to the driver: the batch axes, then those of its cell.
  struct View {
    std::vector<Index> shape, stride;
    int cell_rank;
  };

  std::vector<View> views;
  int factors;  // The arrays that are multiplied come first.
  std::vector<int>
      intermediates;  // The vectors in a pack of each. With an epilogue, the last is the sum.
  std::vector<Link> links;

  void resize(const Scale& scale);
  void run(const Invocation& invocation) const;
};

}  // namespace cellwise
