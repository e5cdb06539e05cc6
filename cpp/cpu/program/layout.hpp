// Where the cells of a program with effects are: in its arrays, its scratch and its accumulators.
#pragma once

#include "cpu/arena.hpp"
#include "cpu/axes.hpp"
#include "cpu/program/division.hpp"
#include "cpu/program/total.hpp"

namespace cellwise {

// Made once per call, and then shared by the threads.
struct BatchLayout {
  // Throws std::invalid_argument if the arrays do not fit the program.
  BatchLayout(const Fused& fused, std::span<const Array> arrays, const BatchShape& batch,
              Arena& arena);

  struct Place {
    const Index* stride;  // Along each axis of the cell.
    int track = -1;       // Of `axes`, if it has more than one cell.
    Index start = 0;      // For a scratch array: among a thread's scratch memory.
    // Short cells that a loop goes through are prefetched a block ahead, and others a step ahead.
    bool is_fetched_whole = false, is_fetched_by_step = false;
  };

  const Index cells;
  std::vector<Total> totals;  // For each of Fused::summed.
  const Division division;
  std::vector<Place> places;  // For each of Fused::forms.
  Axes axes;                  // The last track is the cell's number.
  // For one thread. The cells of a block are interleaved, so equal indices reach whole vectors.
  Index scratch_bytes = 0;

 private:
  void collect_axes(const Fused& fused, std::span<const Array> arrays, const BatchShape& batch);
  void plan_prefetching(const Fused& fused);
  void place_scratch(const Fused& fused, Arena& arena);
};

}  // namespace cellwise
