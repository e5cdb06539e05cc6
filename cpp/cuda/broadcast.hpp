// The loop over a batch in which many cells share the matrix that is operand 0.
//
// The batch is (matrices) × (sharers): its last kSharedAxes axes are those that the matrix is
// broadcast over. A block takes a span of consecutive cells, factors each matrix that they use into
// a slot of its shared memory, and then runs through the cells. A span pays no heed to where a
// matrix ends, so every warp is full however few cells share one.
#pragma once

#include "cuda/batch.hpp"

namespace cw::cuda {

inline constexpr int kMinSharers = 4;

// The cells from `first` to before `last`. They use `matrices` matrices, from number `matrix` on.
struct Share {
  Index first, last;
  Index matrix;
  int matrices;
  Index sharers;

  // A cell of the batch whose operand 0 is the matrix of this slot.
  CW_FN Index cell_of(int slot) const { return (matrix + slot) * sharers; }
  CW_FN int slot_of(Index cell) const {
    return matrices == 1 ? 0 : int(quotient(cell, sharers) - matrix);
  }
};

// Calls prepare(share) and then apply(share) on all the threads of the block, with a barrier after
// each, for shares of at most kSlots matrices that cover the batch. Each starts at a multiple of
// kRun, for which the span must be such a multiple too, and (kSlots - 1) · sharers ≥ kRun - 1
// unless there is only one matrix.
template <int kSharedAxes, int kSlots, int kRun, class B, class Prepare, class Apply>
CW_FN void for_each_share(const B& batch, Prepare prepare, Apply apply) {
  constexpr bool kOneMatrix = kSharedAxes == B::kRank;
  const Index span = batch.span();
  Index sharers = 1;
  CW_UNROLL
  for (int axis = B::kRank - kSharedAxes; axis < B::kRank; ++axis) sharers *= batch.shape[axis];

  for (Index start = blockIdx.x * span; start < batch.count; start += gridDim.x * span) {
    const Index end = ::min(start + span, batch.count);
    for (Index first = start; warp_any(first < end);) {
      Share share{first, end, 0, 1, sharers};
      if constexpr (!kOneMatrix) {
        share.matrix = quotient(first, sharers);
        const Index beyond = share.cell_of(kSlots);
        if (beyond < end) share.last = beyond / kRun * kRun;
        if (kSlots > 1) share.matrices = int(quotient(share.last - 1, sharers) - share.matrix) + 1;
      }
      prepare(share);
      __syncthreads();  // The slots are written.
      apply(share);
      __syncthreads();  // The slots are read.
      first = share.last;
    }
  }
}

// An odd number of 16-byte vectors, so that neighbouring slots start in different banks.
template <class State>
struct alignas(16) Slot {
  char bytes[((sizeof(State) + 15) / 16 | 1) * 16];

  CW_FN State& state() { return *reinterpret_cast<State*>(bytes); }
};

// The block's slots, in static shared memory, since the size of a state is known only here.
template <class State, int kCount>
CW_FN Slot<State>* block_slots() {
  __shared__ Slot<State> slots[kCount];
  return slots;
}

}  // namespace cw::cuda
