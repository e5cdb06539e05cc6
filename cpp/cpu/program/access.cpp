#include "cpu/program/access.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace cellwise {
namespace {

constexpr Index kLine = 64;
constexpr int kFewestAddedTogether = 8;

void require(bool condition) {
  if (!condition) throw std::invalid_argument("a program's access does not suit its array");
}

bool all_equal(const Index* values, int count) {
  return count == 1 || (values[0] == values[1] &&
                        std::memcmp(values, values + 1, (count - 1) * sizeof(Index)) == 0);
}

// Gives the cells a list of offsets that may be changed.
void list_offsets(Cells& cells, Index* offsets) {
  if (!cells.offset) {
    for (Index i = 0, step = cells.step, count = cells.count; i < count; ++i) offsets[i] = i * step;
  } else if (cells.offset != offsets) {
    std::copy_n(cells.offset, cells.count, offsets);
  }
  cells.offset = offsets;
}

void pad(Cells& cells, int padded, Index* offsets) {
  if (!cells.offset && (cells.count == 1 || cells.step == 0)) {
    cells.step = 0;
  } else {
    list_offsets(cells, offsets);
    std::fill(offsets + cells.count, offsets + padded, offsets[cells.count - 1]);
  }
  cells.count = padded;
}

template <class S>
void add_singly(const Cells& cells, std::span<const int> places, const Index* elements,
                const Frame& frame) {
  const Index* const offsets = cells.offset;
  const int count = cells.count;
  for (std::size_t e = 0; e < places.size(); ++e) {
    const S* const numbers = reinterpret_cast<const S*>(frame[places[e]].data);
    char* const first = cells.first + elements[e] * Index{sizeof(double)};
    for (int i = 0; i < count; ++i) *reinterpret_cast<double*>(first + offsets[i]) += numbers[i];
  }
}

}  // namespace

Accessor::Accessor(const Fused& fused, const BoxAccess& access, const Index* stride, Index cells,
                   bool prefetches, Arena& arena)
    : access_(access),
      routines_(operations(fused.isa)),
      array_(access.array),
      kind_(access.kind),
      vector_bytes_(routines_.vector_bytes),
      vector_lanes_(vector_bytes_ / item_bytes(access.part)),
      prefetches_(prefetches) {
  const CellForm& form = fused.forms.at(access.array);
  const bool is_sum = access.kind == BoxAccess::Kind::sum,
             is_load = access.kind == BoxAccess::Kind::load;
  require(is_sum == (std::ranges::count(fused.summed, access.array) > 0));
  require(is_load || access.array >= fused.first_result);
  require(!is_sum || access.part != DType::int64);
  find_ranges(fused, form, stride, arena);

  // The box, as if it were a cell.
  Array box;
  box.dtype = form.dtype, box.rank = 0;
  Operand operand{form.dtype, part_count(form.dtype) == 2, {}, false};
  Index count = part_count(form.dtype);
  for (std::size_t j = 0; j < access.shape.size(); ++j) {
    if (access.shape[j] == 1) continue;
    require(box.rank < kMaxCellRank);
    Index& bytes = box.stride[box.rank++] = 0;
    for (std::size_t a = 0; a < form.shape.size(); ++a) bytes += access.steps[j][a] * stride[a];
    operand.cell_shape.push_back(access.shape[j]);
    count *= access.shape[j];
  }
  require(count == std::ssize(access.numbers));

  if (is_sum) {
    elements_ = arena.take<Index>(count);
    Index listed = 0;
    for (; listed < part_count(form.dtype); ++listed) elements_[listed] = listed;
    for (int j = box.rank - 1; j >= 0; listed *= operand.cell_shape[j--]) {
      for (Index e = listed; e < listed * operand.cell_shape[j]; ++e)
        elements_[e] = elements_[e - listed] + box.stride[j] / Index{sizeof(double)};
    }
    return;
  }
  transfer_ =
      Transfer(operand, box, is_load, access.part, moves_for(access.part, fused.isa), cells, arena);
  staging_bytes_ = transfer_.staging_bytes();
  // With each vector of the frame as a slot, the numbers may be in any registers.
  int* const slots = arena.take<int>(count);
  for (Index e = 0; e < count; ++e)
    slots[e] = static_cast<int>(fused.registers[access.numbers[e]].first / routines_.vector_bytes);
  transfer_.use_frame(slots, arena);
}

void Accessor::find_ranges(const Fused& fused, const CellForm& form, const Index* stride,
                           Arena& arena) {
  const auto& [kind, array, part, axes, start, shape, steps, indices, numbers] = access_;
  require(start.size() == form.shape.size() && steps.size() == shape.size() &&
          indices.size() == axes.size());
  ranges_ = {arena.take<IndexRange>(std::ssize(axes)), axes.size()};
  std::size_t found = 0;
  for (int a = 0; a < std::ssize(start); ++a) {
    Index least = start[a], most = start[a];
    for (std::size_t j = 0; j < shape.size(); ++j) {
      const Index span = (shape[j] - 1) * steps[j].at(a);
      (span < 0 ? least : most) += span;
    }
    origin_ += start[a] * stride[a];
    const Index low = -least, high = form.shape[a] - 1 - most;
    if (const auto own = std::ranges::find(axes, a); own != axes.end()) {
      const auto [offset, step] = fused.registers[indices[own - axes.begin()]];
      ranges_[found++] = {offset, step == 0, stride[a], low, high};
      fits_ = fits_ && low <= high;
    } else {
      fits_ = fits_ && low <= 0 && high >= 0;
    }
  }
  require(found == axes.size());
}

// Moves each cell to its box.
inline Cells Accessor::locate(const Cells& block, const char* frame, Index* offsets) const {
  char* first = block.first + origin_;
  const Index* listed = block.offset;
  const Index step = block.step;
  const int count = block.count;
  for (const IndexRange& range : ranges_) {
    const Index* const index = reinterpret_cast<const Index*>(frame + range.offset);
    const Index stride = range.stride, low = range.low, high = range.high;
    const auto bytes = [&](int i) { return std::min(std::max(index[i], low), high) * stride; };
    if (range.uniform || all_equal(index, count)) {
      first += bytes(0);
    } else if (const Index* const before = std::exchange(listed, offsets)) {
      for (int i = 0; i < count; ++i) offsets[i] = before[i] + bytes(i);
    } else {
      for (int i = 0; i < count; ++i) offsets[i] = i * step + bytes(i);
    }
  }
  return {first, step, listed, count};
}

// It guesses that the box goes on moving as it last did. A wrong address is harmless to prefetch.
void Accessor::prefetch(const Cells& cells, Trail& trail) const {
  const auto address = reinterpret_cast<std::uintptr_t>(cells.first);
  const auto move = static_cast<Index>(address - std::exchange(trail.address, address));
  const auto fetch = [&](Index offset) {
    __builtin_prefetch(reinterpret_cast<const char*>(address + offset), 0, 2);
  };
  const Index step = cells.step, count = cells.count;
  if (std::abs(move) > std::abs(step)) {
    // The cells lie side by side, and each step is elsewhere.
    if (step < 0 || step > 2 * transfer_.cell_bytes()) return;
    for (Index at = 0; at < step * count; at += kLine) fetch(move + at);
    return;
  }
  // Each cell is a stream, and needs a new line only now and then. So the lanes take turns.
  const Index lines = (std::abs(move) * count + kLine - 1) / kLine;
  const Index ahead = move + (move < 0 ? -2 * kLine : 2 * kLine);
  if (lines >= count) {
    for (Index lane = 0; lane < count; ++lane) {
      for (Index at = 0; at < transfer_.cell_bytes(); at += kLine) fetch(lane * step + ahead + at);
    }
    return;
  }
  Index lane = trail.lane;
  for (Index i = 0; i < lines; ++i) {
    if (++lane >= count) lane = 0;
    fetch(lane * step + ahead);
  }
  trail.lane = lane;
}

// The order of the terms follows from the addresses alone, and not from how they are listed.
void Accessor::add(Cells cells, const Frame& frame, Index* offsets) const {
  const bool single = access_.part == DType::float32;
  const auto& places = access_.numbers;
  if (cells.count >= kFewestAddedTogether &&
      (cells.offset ? all_equal(cells.offset, cells.count) : cells.step == 0)) {
    char* const totals = cells.first + (cells.offset ? cells.offset[0] : 0);
    return (single ? routines_.add_float32 : routines_.add_float64)(
        places.data(), std::ssize(places), frame.registers(), cells.count,
        reinterpret_cast<double*>(totals), elements_);
  }
  if (!cells.offset) list_offsets(cells, offsets);
  (single ? add_singly<float> : add_singly<double>)(cells, places, elements_, frame);
}

void Accessor::run(const Cells& block, int padded, Frame& frame, const AccessSpace& space,
                   Trail& trail) const {
  if (!fits_) {
    if (kind_ != BoxAccess::Kind::load) return;
    for (const int place : access_.numbers)
      std::memset(frame[place].data, 0, padded * item_bytes(access_.part));
    return;
  }
  Cells cells = locate(block, frame.data(), space.offsets);
  if (prefetches_ && !cells.offset) prefetch(cells, trail);
  const Slots slots{frame.data(), vector_bytes_, vector_lanes_};
  switch (kind_) {
    case BoxAccess::Kind::load:
      if (cells.count < padded) pad(cells, padded, space.offsets);
      return transfer_.gather(cells, slots, space.staging);
    case BoxAccess::Kind::store:
      return transfer_.scatter(cells, slots, space.staging);
    case BoxAccess::Kind::sum:
      return add(cells, frame, space.offsets);
  }
}

}  // namespace cellwise
