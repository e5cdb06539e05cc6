// Loads, stores and sums of a fused function, at indices that it computes.
#pragma once

#include "cpu/program/frame.hpp"
#include "cpu/transfer.hpp"

namespace cellwise {

// What one thread lends to its accesses.
struct AccessSpace {
  Index* offsets;  // For each lane.
  char* staging;
};

// An access, fitted to the strides of its array. Made once per call, and shared by the threads.
// It clamps the indices, so that no slip in a program can become a stray read or write.
class Accessor {
 public:
  // `stride` has the bytes along each axis of the cell. A sum's array holds float64.
  Accessor(const Fused& fused, const BoxAccess& access, const Index* stride, Index cells,
           Arena& arena);

  int array() const { return access_.array; }
  Index staging_bytes() const { return staging_bytes_; }  // For each lane.

  // A load also fills the lanes up to `padded`, with copies of the last cell.
  void run(Cells cells, int padded, Frame& frame, const AccessSpace& space) const;

 private:
  struct IndexRange {
    int place;
    Index stride, low, high;
  };

  void find_ranges(const CellForm& form, const Index* stride, Arena& arena);
  void locate(Cells& cells, const Frame& frame, Index* offsets) const;
  void add(Cells cells, const Frame& frame, Index* offsets) const;

  const BoxAccess& access_;
  const Operations& routines_;
  std::span<IndexRange> ranges_;
  bool fits_ = true;  // False if no index is in range, as in an empty array.
  Index origin_ = 0, staging_bytes_ = 0;
  Transfer transfer_;
  Index* elements_ = nullptr;  // For a sum: where each number goes, in doubles.
};

}  // namespace cellwise
