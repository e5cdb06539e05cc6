#include "cpu/sums.hpp"

#include <algorithm>

#include "cpu/copies.hpp"

namespace cellwise {
namespace {

constexpr Index kMostCopied = 1 << 17;  // Numbers: a megabyte for each thread.

void add_atomically(double* to, double value) {
  double old, updated;
  __atomic_load(to, &old, __ATOMIC_RELAXED);
  do {
    updated = old + value;
  } while (
      !__atomic_compare_exchange(to, &old, &updated, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

}  // namespace

Sum::Sum(const Array& total) : total_(reinterpret_cast<double*>(total.data)) {
  const Index count = part_count(total.dtype) * element_count(total);
  if (count <= kMostCopied) own_.resize(count);
}

char* Sum::data() const { return reinterpret_cast<char*>(shared() ? total_ : own_.data()); }

void Sum::add(const Slots& from, DType type, const Cells& cells) const {
  type == DType::float32 ? add<float>(from, cells) : add<double>(from, cells);
}

template <class S>
void Sum::add(const Slots& from, const Cells& cells) const {
  const Index lanes = from.lanes, slots = from.pack_bytes / (lanes * Index{sizeof(S)});
  const S* const values = reinterpret_cast<const S*>(from.data);
  char* const first = data() + (cells.first - reinterpret_cast<char*>(total_));
  const auto add_to = [&](Index offset, Index slot, double value) {
    double* to = reinterpret_cast<double*>(first + offset) + slot;
    if (shared()) return add_atomically(to, value);
    *to += value;
  };
  const bool one_cell = !cells.offset && cells.step == 0;
  for (Index slot = 0; slot < slots; ++slot) {
    double partial[16] = {};  // No pack has more lanes.
    for (Index start = 0; start < cells.count; start += lanes) {
      const S* pack = values + start * slots + slot * lanes;
      const Index count = std::min(lanes, cells.count - start);
      if (one_cell) {
        for (Index lane = 0; lane < count; ++lane) partial[lane] += pack[lane];
        continue;
      }
      for (Index lane = 0, i = start; lane < count; ++lane, ++i) {
        add_to(cells.offset ? cells.offset[i] : i * cells.step, slot, pack[lane]);
      }
    }
    if (!one_cell) continue;
    for (int lane = 1; lane < lanes; ++lane) partial[0] += partial[lane];
    add_to(0, slot, partial[0]);
  }
}

void Sum::collect() const {
  for (std::size_t i = 0; i < own_.size(); ++i) total_[i] += own_[i];
}

}  // namespace cellwise
