// The position of one tile in a blocked product.
#pragma once

#include <algorithm>

#include "cpu/arena.hpp"
#include "cpu/contraction/blocked.hpp"
#include "cpu/contraction/box.hpp"

namespace cellwise {

inline Index tile_count(const TiledAxis& axis) { return (axis.extent + axis.tile - 1) / axis.tile; }

class Cursor {
 public:
  Cursor(const Blocked& blocked, const Invocation& call, Arena& arena)
      : axes_(blocked.axes),
        data_(call.data),
        start_(arena.take<Index>(std::ssize(axes_))),
        length_(arena.take<Index>(std::ssize(axes_))) {
    std::fill_n(start_, axes_.size(), 0);
  }

  // Rows change fastest from one tile of C to the next, so that B stays packed.
  void go_to(Index tile) {
    for (const Group group : {kRows, kColumns, kBatch}) place(group, tile);
  }
  void go_to_depth(Index tile) { place(kSummed, tile); }

  const Sizes& size() const { return size_; }

  char* corner(int array) const {
    char* data = data_[array];
    for (Index i = 0; i < std::ssize(axes_); ++i) data += start_[i] * axes_[i].stride[array];
    return data;
  }

  // The loops from an array to a buffer with these strides, less the groups that it lacks.
  Box box(int array, Sizes stride) const {
    Box result;
    for (Index i = std::ssize(axes_) - 1; i >= 0; --i) {
      const TiledAxis& axis = axes_[i];
      if (stride[axis.group] == 0) continue;
      result.add(length_[i], axis.stride[array], stride[axis.group]);
      stride[axis.group] *= length_[i];
    }
    return result;
  }

  // The loops over an array's elements, each element once.
  Box footprint(int array) const {
    Box result;
    for (Index i = 0; i < std::ssize(axes_); ++i) {
      if (const Index stride = axes_[i].stride[array]) result.add(length_[i], stride, stride);
    }
    return result;
  }

 private:
  // Takes this group's position from the low digits of `tile`.
  void place(Group group, Index& tile) {
    size_[group] = 1;
    for (Index i = std::ssize(axes_) - 1; i >= 0; --i) {
      const TiledAxis& axis = axes_[i];
      if (axis.group != group) continue;
      if (axis.tile < axis.extent) {
        const Index count = tile_count(axis);
        start_[i] = tile % count * axis.tile;
        tile /= count;
      }
      size_[group] *= length_[i] = std::min(axis.tile, axis.extent - start_[i]);
    }
  }

  std::span<const TiledAxis> axes_;
  std::span<char* const> data_;
  Index *start_, *length_;  // On each axis.
  Sizes size_{};
};

}  // namespace cellwise
