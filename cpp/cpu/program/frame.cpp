#include "cpu/program/frame.hpp"

#include <algorithm>
#include <cstring>

namespace cellwise {
namespace {

constexpr Index kOperandBytes = 4 << 10;  // Of the packs in one call of a kernel.

template <class S>
void write_bits(unsigned long long bits, char* to, int lanes) {
  std::memset(to, 0, lanes * sizeof(S));
  for (int lane = 0; bits != 0 && lane < lanes; ++lane)
    reinterpret_cast<S*>(to)[lane] = S(bits >> lane & 1);
}

}  // namespace

Frame::Frame(const Fused& fused, Workspace work)
    : fused_(fused), routines_(operations(fused.isa)), work_(work) {
  data_ = static_cast<char*>(work_.take(fused.frame_bytes));
  registers_ = static_cast<Stream*>(work_.take(std::ssize(fused.registers) * sizeof(Stream)));
  Stream* next = registers_;
  for (const auto& [offset, step] : fused.registers) *next++ = {data_ + offset, step};
  kept_ = static_cast<Kept*>(work_.take(fused.kept_calls * sizeof(Kept)));
  std::fill_n(kept_, fused.kept_calls, Kept{});
  tile_.prefetches = 0;
  std::fill_n(tile_.data, kMaxOperands, nullptr);
  std::fill_n(tile_.pack_bytes, kMaxOperands, 0);
}

void Frame::interpret(std::span<const Instruction> instructions, Index count) {
  for (const auto& [operation, arguments] : instructions) {
    prefetcher.fetch_some();
    if (operation) {
      operation(arguments, registers_, count);
    } else {
      call(fused_.calls[arguments.terms], count);
    }
  }
}

void Frame::run(const Stage& stage, Index count) {
  bool done = stage.compiled != nullptr;
  if (done && stage.group == 0) {
    prefetcher.fetch_some();
    done = stage.compiled(data_, count, ahead);
  } else {
    for (Index first = 0; done && first < count; first += stage.group) {
      prefetcher.fetch_some();
      done = stage.compiled(data_, first, ahead);
    }
  }
  if (!done) interpret(stage.instructions, count);
}

void Frame::call(const KernelCall& call, Index count) {
  const TileKernel& kernel = call.kernel;
  const int slot_bytes = kernel.lanes * item_bytes(call.part),
            vectors = slot_bytes / routines_.vector_bytes;
  const int operands = static_cast<int>(call.operands.size());
  const Index packs = (count + kernel.lanes - 1) / kernel.lanes;
  Kept* const kept = call.kept < 0 ? nullptr : &kept_[call.kept];

  // Several small packs go in one call, in which the processor overlaps their chains of latencies.
  Index pack_bytes = kernel.state_bytes + 1;
  for (int i = 0; i < operands; ++i)
    pack_bytes += tile_.pack_bytes[i] = std::ssize(call.operands[i]) * slot_bytes;
  const Index most = kept ? 1 : std::min<Index>(packs, kMaxPacks);
  const Index together = std::clamp<Index>(kOperandBytes / pack_bytes, 1, most);

  Workspace work = work_;
  const auto take = [&](Index bytes) { return static_cast<char*>(work.take(bytes * together)); };
  tile_.fresh = !kept || !kept->state;
  for (int i = 0; i < operands; ++i)
    tile_.data[i] = i == 0 && !tile_.fresh ? kept->operand : take(tile_.pack_bytes[i]);
  tile_.state = tile_.fresh ? take(kernel.state_bytes) : kept->state;
  char* const failed = take(slot_bytes);
  tile_.size = call.size.data();
  tile_.option = call.option.data();
  tile_.work = tile_.work_after_state = work;

  for (Index first = 0; first < packs; first += together) {
    tile_.packs = static_cast<int>(std::min(together, packs - first));
    const auto carry = [&](Carry routine, std::span<const int> places, char* slots) {
      routine(places.data(), std::ssize(places), registers_, first * vectors, vectors, tile_.packs,
              slots);
    };
    prefetcher.fetch_some();
    for (int i = !tile_.fresh; i < call.inputs; ++i)
      carry(routines_.pack, call.operands[i], tile_.data[i]);
    kernel.run(tile_);
    for (int i = call.inputs; i < operands; ++i)
      carry(routines_.unpack, call.operands[i], tile_.data[i]);
    if (call.failed >= 0) {
      const auto write = call.part == DType::float32 ? write_bits<float> : write_bits<double>;
      for (int pack = 0; pack < tile_.packs; ++pack)
        write(tile_.failed[pack], failed + pack * slot_bytes, kernel.lanes);
      carry(routines_.unpack, {&call.failed, 1}, failed);
    }
    if (kept && tile_.fresh) {
      *kept = {tile_.data[0], tile_.state};
      work_ = tile_.work_after_state;
      tile_.fresh = false;
    }
  }
}

}  // namespace cellwise
