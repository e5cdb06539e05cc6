// The batch driver that gives each cell a thread.
//
// The body gets a pointer to each operand's cell, dense, row-major and of the computing type. If
// the threads of a warp each read their own cell of a dense batch, every load would touch 32 cache
// lines. So such an operand is `Staged`: the warp copies its 32 cells as one run, through shared
// memory. Any other layout is read `Direct`, which coalesces by itself if the batch axis is last.
#pragma once

#include "cuda/broadcast.hpp"

namespace cw::cuda {

enum Role { kInput, kOutput };

// The cells that a warp is working on.
struct Run {
  Index first;
  int cells, lane;
  char* memory;
};

// An operand at any strides, held in the thread's own variables.
template <int kIndex, Role kRole, class E, int... kExtents>
struct Direct {
  static constexpr int kRank = sizeof...(kExtents), kSize = (1 * ... * kExtents);
  typename E::Value values[kSize > 0 ? kSize : 1];

  template <class B>
  static CW_FN Index offset(const B& batch, int element) {
    Index bytes = 0;
    [[maybe_unused]] int axis = 0, span = kSize;
    if constexpr (kSize > 0) {
      ((span /= kExtents, bytes += element / span % kExtents * batch.cell_stride[kIndex][axis++]),
       ...);
    }
    return bytes;
  }

  template <class B>
  CW_FN void read(const Position<B>& at) {
    const char* cell = at.cell(kIndex);
    CW_UNROLL
    for (int e = 0; e < kSize; ++e) values[e] = E::load(cell + offset(at.batch, e));
  }

  template <class B>
  CW_FN void load(const Position<B>& at, Run run) {
    if constexpr (kRole == kInput) {
      if (run.lane < run.cells) read(at);
    }
  }

  CW_FN void share(Run) {}
  CW_FN typename E::Value* cell(Run) { return values; }

  template <class B>
  CW_FN void store(const Position<B>& at, Run run) {
    if constexpr (kRole == kOutput) {
      if (run.lane >= run.cells || !at.owns(kIndex)) return;
      char* cell = at.cell(kIndex);
      CW_UNROLL
      for (int e = 0; e < kSize; ++e) E::store(cell + offset(at.batch, e), values[e]);
    }
  }
};

// An operand whose cells of kSize elements lie end to end, held at kOffset in the warp's memory.
// Each is row-major if kRows is 1, and otherwise a column-major matrix of that many rows.
template <int kIndex, Role kRole, class E, int kSize, int kRows, int kOffset>
struct Staged {
  using Value = typename E::Value;
  static constexpr int kPitch =
      kSize | 1;  // Odd, so that the lanes' cells start in different banks.
  Value in_flight[kSize];

  static CW_FN Value& slot(Run run, unsigned element) {
    const unsigned cell = element / kSize, e = element % kSize;
    const unsigned row_major = e % kRows * (kSize / kRows) + e / kRows;
    return reinterpret_cast<Value*>(run.memory + kOffset)[cell * kPitch + row_major];
  }

  // Every load of every operand is issued before the first is waited for, in `share`.
  template <class B>
  CW_FN void load(const Position<B>& at, Run run) {
    if constexpr (kRole == kInput) {
      const char* start = at.batch.data[kIndex] + run.first * (kSize * E::kBytes);
      CW_UNROLL
      for (int i = 0; i < kSize; ++i) {
        const int element = run.lane + i * kWarp;
        in_flight[i] = element < run.cells * kSize ? E::load(start + element * E::kBytes) : Value();
      }
    }
  }

  CW_FN void share(Run run) {
    if constexpr (kRole == kInput) {
      CW_UNROLL
      for (int i = 0; i < kSize; ++i) slot(run, run.lane + i * kWarp) = in_flight[i];
    }
  }

  CW_FN Value* cell(Run run) {
    return reinterpret_cast<Value*>(run.memory + kOffset) + run.lane * kPitch;
  }

  template <class B>
  CW_FN void store(const Position<B>& at, Run run) {
    if constexpr (kRole == kOutput) {
      char* start = at.batch.data[kIndex] + run.first * (kSize * E::kBytes);
      CW_UNROLL
      for (int i = 0; i < kSize; ++i) {
        const int element = run.lane + i * kWarp;
        if (element < run.cells * kSize) E::store(start + element * E::kBytes, slot(run, element));
      }
    }
  }
};

template <int kWarpBytes, class B, class Body, class... Operands>
CW_FN void run_cells(const B& batch, Index first, Body body, Operands&&... operands) {
  const int cells = batch.count - first < kWarp ? int(batch.count - first) : kWarp;
  const Run run{first, cells, int(threadIdx.x % kWarp), warp_memory(kWarpBytes)};
  const Position<B> at(batch, first + run.lane);
  (operands.load(at, run), ...);
  (operands.share(run), ...);
  if constexpr (kWarpBytes > 0) __syncwarp();  // The inputs have arrived; the outputs have left.
  if (run.lane < cells) body(first + run.lane, operands.cell(run)...);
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
