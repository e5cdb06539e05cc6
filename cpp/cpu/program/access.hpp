// Loads, stores and sums of a fused function, at indices that it computes.
#pragma once

#include <cstdint>

#include "cpu/program/frame.hpp"
#include "cpu/transfer.hpp"

namespace cellwise {

// What one thread lends to its accesses.
struct AccessSpace {
  Index* offsets;  // For each lane.
  char* staging;
};

// Where one thread's last use of an access was, from which it guesses the next.
struct Trail {
  std::uintptr_t address;
  Index lane;  // The next to prefetch for.
};

// An access, fitted to the strides of its array. Made once per call, and shared by the threads.
// It clamps the indices, so that no slip in a program can become a stray read or write.
class Accessor {
 public:
  // `stride` has the bytes along each axis of the cell. A sum's array holds float64.
  Accessor(const Fused& fused, const BoxAccess& access, const Index* stride, Index cells,
           bool prefetches, Arena& arena);

  int array() const { return array_; }
  Index staging_bytes() const { return staging_bytes_; }  // For each lane.

  // A load also fills the lanes up to `padded`, with copies of the last cell.
  void run(const Cells& block, int padded, Frame& frame, const AccessSpace& space,
           Trail& trail) const;

 private:
  struct IndexRange {
    Index offset;  // Of its register in the frame.
    bool uniform;
    Index stride, low, high;
  };

  void find_ranges(const Fused& fused, const CellForm& form, const Index* stride, Arena& arena);
  Cells locate(const Cells& block, const char* frame, Index* offsets) const;
  void prefetch(const Cells& cells, Trail& trail) const;
  void add(Cells cells, const Frame& frame, Index* offsets) const;

  const BoxAccess& access_;
  const Operations& routines_;
  // Copies of what each use needs, since a short loop would wait for every further pointer.
  const int array_;
  const BoxAccess::Kind kind_;
  const int vector_bytes_, vector_lanes_;
  std::span<IndexRange> ranges_;
  const bool prefetches_;
  bool fits_ = true;  // False if no index is in range, as in an empty array.
  Index origin_ = 0, staging_bytes_ = 0;
  Transfer transfer_;
  Index* elements_ = nullptr;  // For a sum: where each number goes, in doubles.
};

}  // namespace cellwise
