#include "cpu/program/ports.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace cellwise {
namespace {

Transfer transfer_of(const Port& port, const Array& array, bool input, Index cells, int isa,
                     Arena& arena) {
  const auto& shape = port.operand.cell_shape;
  if (array.dtype != port.operand.stored || array.rank < std::ssize(shape) ||
      !std::equal(shape.begin(), shape.end(), array.shape + array.rank - shape.size())) {
    throw std::invalid_argument("an operand has the wrong dtype or cell shape");
  }
  return Transfer(port.operand, array, input, port.part, moves_for(port.part, isa), cells, arena);
}

Index register_count(const Port& port) {
  Index count = port.operand.complex ? 2 : 1;
  for (const int extent : port.operand.cell_shape) count *= extent;
  return count;
}

template <class S>
unsigned long long nonzero_lanes(const char* data, int first, int count) {
  const S* const lanes = reinterpret_cast<const S*>(data) + first;
  static constexpr S kZeros[kWord] = {};
  if (std::memcmp(lanes, kZeros, count * sizeof(S)) == 0) return 0;
  unsigned long long bits = 0;
  for (int i = 0; i < count; ++i) bits |= static_cast<unsigned long long>(lanes[i] != 0) << i;
  return bits;
}

// Makes the results of the failed cells NaN, or 0 where they are not floating.
void blank(const Fused& fused, char* frame, int first, unsigned long long failed) {
  for (const Port& port : fused.outputs) {
    const auto fill = [&]<class S>(S value) {
      S* const slots = reinterpret_cast<S*>(frame + port.offset) + first;
      for (Index at = 0, end = register_count(port) * fused.lanes; at < end; at += fused.lanes) {
        for (auto left = failed; left != 0; left &= left - 1)
          slots[at + __builtin_ctzll(left)] = value;
      }
    };
    const double value =
        port.operand.stored == DType::bool_ ? 0 : std::numeric_limits<double>::quiet_NaN();
    if (port.part == DType::float32) fill(static_cast<float>(value));
    if (port.part == DType::float64) fill(value);
    if (port.part == DType::int64) fill(Index{0});
  }
}

}  // namespace

Ports::Ports(const Fused& fused, std::span<const Array> arrays, Index cells, Frame& shared,
             Arena& arena)
    : fused_(fused) {
  const auto connect = [&](const Port& port, bool input) {
    const Array& array = arrays[port.array];
    const Transfer transfer =
        transfer_of(port, array, input, port.uniform ? 1 : cells, fused.isa, arena);
    if (port.uniform) {
      const int width = operations(fused.isa).vector_bytes / item_bytes(port.part);
      return transfer.gather({array.data, 0, nullptr, 1}, {shared.data() + port.offset, 0, width},
                             arena.take<char>(transfer.staging_bytes()));
    }
    if (size_ == kMaxOperands) throw std::invalid_argument("too many operands");
    staging_bytes_ = std::max(staging_bytes_, transfer.staging_bytes() * fused.lanes);
    port_[size_] = &port;
    transfer_[size_++] = transfer;
  };
  for (const Port& port : fused.inputs) connect(port, true);
  inputs_ = size_;
  for (const Port& port : fused.outputs) connect(port, false);
}

void Ports::read(Frame& frame, const Cells* cells) const {
  char* const staging = static_cast<char*>(frame.scratch().take(staging_bytes_));
  frame.prefetcher.restart();
  for (int i = 0; i < size_; ++i) {
    // An address past the end of an array is harmless to prefetch.
    const Cells& these = cells[i];
    const Index bytes = these.step * these.count;
    const Index wanted = transfer_[i].cell_bytes() * these.count;
    const int ahead = port_[i]->ahead;
    if (ahead >= 0) frame.ahead[ahead] = bytes == wanted ? these.first + bytes : frame.data();
    if (bytes >= wanted + (ahead >= 0) && bytes <= 2 * wanted)
      frame.prefetcher.add(these.first + bytes, bytes);
    if (i < inputs_)
      transfer_[i].gather(these, {frame.data() + port_[i]->offset, 0, fused_.lanes}, staging);
  }
}

void Ports::write(Frame& frame, const Cells* cells) const {
  // A kernel may have kept the memory that was free at the time of reading.
  char* const staging = static_cast<char*>(frame.scratch().take(staging_bytes_));
  for (int i = inputs_; i < size_; ++i)
    transfer_[i].scatter(cells[i], {frame.data() + port_[i]->offset, 0, fused_.lanes}, staging);
}

unsigned long long Ports::blank_failed(Frame& frame, int first, int count) const {
  if (fused_.failed < 0) return 0;
  const auto find =
      fused_.failed_type == DType::float32 ? nonzero_lanes<float> : nonzero_lanes<double>;
  const auto failed = find(frame[fused_.failed].data, first, std::min(kWord, count));
  if (failed) blank(fused_, frame.data(), first, failed);
  return failed;
}

}  // namespace cellwise
