#include "cpu/axes.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace cellwise {

Index Axes::count() const {
  Index product = 1;
  for (int a = 0; a < rank; ++a) product *= axis[a].extent;
  return product;
}

void Axes::sort_by_stride() {
  const auto smallest = [&](const Axis& a) {
    Index best = std::numeric_limits<Index>::max();
    for (int t = 0; t + 1 < tracks; ++t) {
      if (a.stride[t] != 0) best = std::min(best, std::abs(a.stride[t]));
    }
    return best;
  };
  // An insertion sort: stable, and it allocates nothing.
  for (int a = 1; a < rank; ++a) {
    for (int b = a; b > 0 && smallest(axis[b]) < smallest(axis[b - 1]); --b) {
      std::swap(axis[b], axis[b - 1]);
    }
  }
}

void Axes::merge() {
  if (rank == 0) axis[rank++] = Axis{1, {}};
  int last = 0;
  for (int a = 1; a < rank; ++a) {
    bool even = true;
    for (int t = 0; t < tracks; ++t) {
      even = even && axis[a].stride[t] == axis[last].stride[t] * axis[last].extent;
    }
    if (even) {
      axis[last].extent *= axis[a].extent;
    } else {
      axis[++last] = axis[a];
    }
  }
  rank = last + 1;
}

Odometer::Odometer(const Axes& axes, Index position) : axes_(axes) {
  std::fill_n(offset_, axes.tracks, 0);
  for (int a = 0; a < axes.rank; ++a) {
    const Axis& axis = axes.axis[a];
    index_[a] = 0;
    if (position == 0) continue;
    index_[a] = position % axis.extent;
    position /= axis.extent;
    for (int t = 0; t < axes.tracks; ++t) offset_[t] += index_[a] * axis.stride[t];
  }
}

}  // namespace cellwise
