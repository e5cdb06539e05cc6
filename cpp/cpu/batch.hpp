// The batch driver: runs a kernel on every cell of strided, broadcast arrays.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "cpu/array.hpp"
#include "cpu/pool.hpp"
#include "cpu/tile.hpp"

namespace cellwise {

inline constexpr int kMaxCellRank = 8;

struct Operand {
  DType stored;
  bool complex;  // In the tile. A real array may feed a complex kernel.
  std::vector<int> cell_shape;
  bool has_columns;     // Its last axis is Call::column_size.
  bool direct = false;  // The kernel reaches its memory by itself, through Tile::place.
};

// All about a call that does not depend on the batch.
struct Call {
  DType computing_type;
  std::vector<int> size;
  std::vector<double> option;
  std::vector<Operand> operands;  // Inputs, then outputs.
  int inputs;
  // The index of a size that counts independent right-hand sides, or -1. The driver may take a
  // few at a time, and treat the axis as a batch axis.
  int column_size;
  double nanoseconds;  // Roughly, for one cell on one thread.
  void* context = nullptr;
  bool serial = false;  // One thread takes the cells in order.
};

// A byte for each cell of the batch, in C order, allocated only once a cell fails.
class Failures {
 public:
  Failures() = default;
  Failures(const Failures&) = delete;
  Failures& operator=(const Failures&) = delete;
  ~Failures();

  void record(Index cell, Index cells);
  // For std::free; null if none failed.
  unsigned char* release() { return flags_.exchange(nullptr); }

 private:
  std::atomic<unsigned char*> flags_{nullptr};
};

using SelectKernel = TileKernel (*)(DType computing_type, const int* size);

// The batch shape is that of the first output. Throws std::invalid_argument if the arrays do not
// fit the call. `failures` and `poll` may be null.
void run_batch(const Call& call, SelectKernel select, int isa, std::span<const Array> arrays,
               Failures* failures, Poll poll);

}  // namespace cellwise
