// Batch axes, and stepping through them.
#pragma once

#include "cpu/array.hpp"
#include "cpu/tile.hpp"

namespace cellwise {

// Each operand is a track, and so is the cell's number in the batch.
inline constexpr int kMaxTracks = kMaxOperands + 1;

struct Axis {
  Index extent;
  Index stride[kMaxTracks];
};

// Innermost first.
struct Axes {
  int rank = 0;
  int tracks = 0;
  Axis axis[kMaxRank + 1];

  Index count() const;

  // Moves the axes with the smallest strides in memory inwards.
  void sort_by_stride();

  // Fuses neighbours that every track steps through evenly, and leaves at least one axis.
  void merge();
};

// A position among some axes, as an offset on each track.
class Odometer {
 public:
  Odometer(const Axes& axes, Index position);

  Index offset(int track) const { return offset_[track]; }
  Index left_in_row() const { return axes_.axis[0].extent - index_[0]; }

  // By at most left_in_row().
  void advance(Index steps) {
    for (int a = 0; a < axes_.rank; ++a, steps = 1) {
      const Axis& axis = axes_.axis[a];
      const bool wraps = index_[a] + steps == axis.extent;
      const Index change = wraps ? -index_[a] : steps;
      index_[a] += change;
      for (int t = 0; t < axes_.tracks; ++t) offset_[t] += change * axis.stride[t];
      if (!wraps) return;
    }
  }

 private:
  const Axes& axes_;
  Index index_[kMaxRank + 1];
  Index offset_[kMaxTracks];
};

}  // namespace cellwise
