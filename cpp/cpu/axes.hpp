// Batch axes, and stepping through them.
#pragma once

#include <algorithm>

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

// Where some consecutive cells are on one track.
struct Track {
  Index start, step;
  const Index* offset;  // From `start` to each cell, or null if they are `step` apart.

  Index at(int cell) const { return start + (offset ? offset[cell] : cell * step); }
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

  // Advances by `count` cells, and sets `tracks` to where they are. If they pass the end of the
  // row, their offsets are listed in `offsets`, which has room for `capacity` on each track.
  void step_over(int count, Track* tracks, Index* offsets, int capacity) {
    for (int t = 0; t < axes_.tracks; ++t)
      tracks[t] = {offset_[t], axes_.axis[0].stride[t], nullptr};
    if (count <= left_in_row()) return advance(count);
    for (int done = 0; done < count;) {
      const int run = static_cast<int>(std::min<Index>(count - done, left_in_row()));
      for (int t = 0; t < axes_.tracks; ++t) {
        const Index start = offset_[t] - tracks[t].start, step = tracks[t].step;
        Index* const offset = offsets + t * capacity + done;
        for (int i = 0; i < run; ++i) offset[i] = start + i * step;
      }
      advance(run);
      done += run;
    }
    for (int t = 0; t < axes_.tracks; ++t) {
      const Index* const offset = offsets + t * capacity;
      bool even = true;
      for (int i = 1; i < count; ++i) even &= offset[i] == i * tracks[t].step;
      if (!even) tracks[t].offset = offset;
    }
  }

 private:
  const Axes& axes_;
  Index index_[kMaxRank + 1];
  Index offset_[kMaxTracks];
};

}  // namespace cellwise
