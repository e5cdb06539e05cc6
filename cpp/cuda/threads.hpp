// The batch driver that gives each cell a thread.
//
// The body gets a pointer to each operand's cell, dense, row-major and of the computing type. Each
// operand has one of the types of movers.hpp, which brings its cells there.
#pragma once

#include "cuda/broadcast.hpp"
#include "cuda/movers.hpp"

namespace cw::cuda {

template <int kWarpBytes, class B, class Body, class... Operands>
CW_FN void run_cells(const B& batch, Index first, Body body, Operands&&... operands) {
  const int cells = batch.count - first < kWarp ? int(batch.count - first) : kWarp;
  const Run run{first, cells, int(threadIdx.x % kWarp), warp_memory(kWarpBytes)};
  const Position<B> at(batch, first + run.lane);
  (operands.load(at, run), ...);
  (operands.share(run), ...);
  if constexpr (kWarpBytes > 0) __syncwarp();  // The inputs have arrived; the outputs have left.
  if (run.lane < cells) {
    body(first + run.lane, operands.cell(run)...);
    (operands.collect(run), ...);
  }
  if constexpr (kWarpBytes > 0) __syncwarp();  // The outputs are written; the inputs are read.
  (operands.store(at, run), ...);
}

// Calls body(index, cells...) once for each cell of the batch.
template <int kWarpBytes, class... Operands, class B, class Body>
CW_FN void for_each_cell(const B& batch, Body body) {
  for_each_run(batch.count, kWarp,
               [&](Index first) { run_cells<kWarpBytes>(batch, first, body, Operands()...); });
}

// For a batch that broadcast.hpp describes. One thread calls prepare(matrix) for each matrix that
// the block needs, and then apply(index, state, cells...) is called once for each cell, with a copy
// of what that returned. The states take at most kSlotBytes of static shared memory.
template <int kSharedAxes, int kSlotBytes, int kWarpBytes, class Matrix, class... Operands, class B,
          class Prepare, class Apply>
CW_FN void for_each_sharer(const B& batch, Prepare prepare, Apply apply) {
  using State = decltype(prepare(nullptr));
  constexpr int kSlots = kSharedAxes == B::kRank ? 1 : kSlotBytes / sizeof(Slot<State>);
  static_assert(kSharedAxes == B::kRank || (kSlots - 1) * kMinSharers >= kWarp);
  Slot<State>* const slots = block_slots<State, kSlots>();
  const auto factor = [&](const Share& share) {
    for (int slot = threadIdx.x; slot < share.matrices; slot += blockDim.x) {
      Matrix matrix;
      matrix.read(Position<B>(batch, share.cell_of(slot)));
      slots[slot].state() = prepare(matrix.values);
    }
  };
  for_each_share<kSharedAxes, kSlots, kWarp>(batch, factor, [&](const Share& share) {
    const auto body = [&](Index index, auto*... cells) {
      State state = slots[share.slot_of(index)].state();  // `apply` may use it as scratch.
      apply(index, state, cells...);
    };
    const Index start = share.first + threadIdx.x / kWarp * kWarp;
    for (Index first = start; first < share.last; first += blockDim.x) {
      run_cells<kWarpBytes>(batch, first, body, Operands()...);
    }
  });
}

}  // namespace cw::cuda
