// C[G, M, N] = Σ_K A[G, M, K] · B[G, K, N] as a cache-blocked matrix product.
//
// Every axis is cut into tiles. A tile of an operand is used where it lies if it forms a matrix
// that the micro-kernel can read, and is otherwise packed into one, which folds in its strides and
// dtype. A task is one tile of C, so threads share nothing and the result never depends on their
// number.
#pragma once

#include <array>

#include "cpu/contraction/step.hpp"

namespace cellwise {

enum Group { kBatch, kRows, kColumns, kSummed, kGroups };

using Sizes = std::array<Index, kGroups>;

struct TiledAxis {
  int group;
  Index extent, tile;
  std::vector<Index> stride;  // For each array.
};

// How the micro-kernel finds a tile of A, B or C.
struct Layout {
  bool in_place;
  Sizes stride;
  Index bytes;  // Of the buffer.
};

// Which of the micro-kernels in routines.hpp. `copy` takes C straight from A.
enum class Method { outer, dot, across, copy };

struct Blocked : Step {
  Method method;
  std::vector<TiledAxis> axes;  // Within each group, outermost first.
  Layout a, b, c;
  std::vector<Layout> rows;  // For each array, whether and how the epilogue can use it in place.
  bool streams;  // The kernel walks memory in order, so the processor needs no help to prefetch.
  std::array<bool, 2> conjugate;
  // Which of A and B is multiplied, as it is packed, by a third factor: array 2. Or -1.
  int weighted;
  // The tiles of K are shared out among this many tasks, whose sums are then added in order.
  Index splits;

  void resize(const Scale& scale);
  void run(const Invocation& invocation) const;
};

}  // namespace cellwise
