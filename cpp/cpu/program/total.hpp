// A result that many cells add to.
//
// Each part of the batch adds to float64 accumulators of its own, and the parts are then added in
// order. So the bits do not depend on which thread takes which part.
#pragma once

#include <memory>

#include "cpu/copies.hpp"
#include "cpu/program/fused.hpp"

namespace cellwise {

class Total {
 public:
  // The array must be dense, and its first `batch_rank` axes broadcast against the batch.
  Total(const Array& array, int batch_rank, const BatchShape& batch);

  // In bytes, of accumulators in the shape of the array.
  const Index* stride() const { return stride_; }
  // The accumulators that a part has, however few its cells are.
  Index least_numbers() const { return row_numbers_; }

  void set_parts(Index count) { parts_.resize(count); }

  // Zeroed accumulators for some cells. They start `skipped` bytes into the whole.
  struct Window {
    char* data;
    Index skipped;
  };
  Window open(Index part, Index first_cell, Index end_cell);

  // Writes the array.
  void finish(int isa, Poll poll) const;

 private:
  struct Part {
    Index first = 0, end = 0;
    std::unique_ptr<double[], Free> sums;
  };

  const Array& array_;
  Index stride_[kMaxRank];
  // A row is a place on the leading axes that are not summed. A part holds only its own rows.
  Index numbers_, row_numbers_, row_cells_;
  std::vector<Part> parts_;
};

}  // namespace cellwise
