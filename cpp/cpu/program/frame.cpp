#include "cpu/program/frame.hpp"

#include <algorithm>
#include <cstring>

namespace cellwise {
namespace {

template <class S>
void write_bits(unsigned long long bits, char* to, int lanes) {
  for (int lane = 0; lane < lanes; ++lane) reinterpret_cast<S*>(to)[lane] = S(bits >> lane & 1);
}

}  // namespace

Frame::Frame(const Fused& fused, Workspace work)
    : fused_(fused), vector_bytes_(operations(fused.isa).vector_bytes), work_(work) {
  data_ = static_cast<char*>(work_.take(fused.frame_bytes));
  registers_ = static_cast<Stream*>(work_.take(std::ssize(fused.registers) * sizeof(Stream)));
  Stream* next = registers_;
  for (const auto& [offset, step] : fused.registers) *next++ = {data_ + offset, step};
  kept_ = static_cast<Kept*>(work_.take(fused.kept_calls * sizeof(Kept)));
  std::fill_n(kept_, fused.kept_calls, Kept{});
  tile_.packs = 1;
  tile_.prefetches = 0;
  std::fill_n(tile_.data, kMaxOperands, nullptr);
  std::fill_n(tile_.pack_bytes, kMaxOperands, 0);
}

void Frame::interpret(std::span<const Instruction> instructions, Index count) {
  constexpr int kBetweenFetches = 8;
  int position = 0;
  for (const auto& [operation, arguments] : instructions) {
    if (position++ % kBetweenFetches == 0) prefetcher.fetch_some();
    if (operation) {
      operation(arguments, registers_, count);
    } else {
      call(fused_.calls[arguments.terms], count);
    }
  }
}

void Frame::run(const Stage& stage, Index count) {
  bool done = stage.compiled != nullptr;
  for (Index first = 0; done && first < count; first += stage.group) {
    prefetcher.fetch_some();
    done = stage.compiled(data_, first);
  }
  if (!done) interpret(stage.instructions, count);
}

void Frame::call(const KernelCall& call, Index count) {
  const TileKernel& kernel = call.kernel;
  const int slot_bytes = kernel.lanes * item_bytes(call.part), vectors = slot_bytes / vector_bytes_;
  const auto& move = operations(fused_.isa);
  const auto bytes = [&](int i) { return std::ssize(call.operands[i]) * slot_bytes; };

  Kept* const kept = call.kept < 0 ? nullptr : &kept_[call.kept];
  tile_.fresh = !kept || !kept->state;
  Workspace work = work_;
  for (int i = 0; i < std::ssize(call.operands); ++i)
    tile_.data[i] =
        !tile_.fresh && i == 0 ? kept->operand : static_cast<char*>(work.take(bytes(i)));
  tile_.state = tile_.fresh ? static_cast<char*>(work.take(kernel.state_bytes)) : kept->state;
  char* const failed = static_cast<char*>(work.take(slot_bytes));
  tile_.size = call.size.data();
  tile_.option = call.option.data();
  tile_.work = tile_.work_after_state = work;

  for (Index first = 0; first * kernel.lanes < count * vectors; first += vectors) {
    prefetcher.fetch_some();
    const auto carry = [&](auto routine, std::span<const int> places, char* slots) {
      routine(places.data(), std::ssize(places), registers_, first, vectors, slots);
    };
    for (int i = !tile_.fresh; i < call.inputs; ++i)
      carry(move.pack, call.operands[i], tile_.data[i]);
    kernel.run(tile_);
    for (int i = call.inputs; i < std::ssize(call.operands); ++i)
      carry(move.unpack, call.operands[i], tile_.data[i]);
    if (call.failed >= 0) {
      const auto write = call.part == DType::float32 ? write_bits<float> : write_bits<double>;
      write(tile_.failed[0], failed, kernel.lanes);
      carry(move.unpack, {&call.failed, 1}, failed);
    }
    if (kept && tile_.fresh) {
      *kept = {tile_.data[0], tile_.state};
      work_ = tile_.work_after_state;
      tile_.fresh = false;
    }
  }
}

}  // namespace cellwise
