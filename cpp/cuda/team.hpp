// The batch driver that gives each cell a team: 8, 16 or 32 lanes of a warp, one for each row.
//
// The teams of a warp never part ways. As with SIMD lanes, a rare path is taken by all or by none,
// and leaves the teams that did not need it with the same bits.
#pragma once

#include "cellwise/matrix.hpp"
#include "cuda/broadcast.hpp"

namespace cw::cuda {

CW_FN bool warp_any(bool vote) { return __any_sync(kAllLanes, vote); }

template <class T, int n>
struct Team {
  using Value = T;
  static constexpr int kSize = n, kLanes = n <= 8 ? 8 : n <= 16 ? 16 : 32;
  static constexpr int kPitch = n | 1;  // Odd, so that rows and columns both span the banks.
  static constexpr int kWarpBytes = kWarp / kLanes * n * kPitch * sizeof(T);
  static_assert(0 < n && n <= kWarp);

  int lane = threadIdx.x % kLanes;
  int first_lane = threadIdx.x % kWarp - lane;
  bool member = lane < n;  // The spare lanes shadow the last row, and neither vote nor write.
  int row = member ? lane : n - 1;
  T* memory = reinterpret_cast<T*>(warp_memory(kWarpBytes)) + first_lane / kLanes * n * kPitch;

  // The team's n × n matrix in shared memory.
  CW_FN T& tile(int i, int j) const { return memory[i * kPitch + j]; }

  template <class V>
  CW_FN V from(int source, V value) const {
    if constexpr (has_parts<V>) {
      return {from(source, value.re), from(source, value.im)};
    } else {
      return __shfl_sync(kAllLanes, value, source, kLanes);
    }
  }

  // Bit i is the vote of row i.
  CW_FN unsigned votes(bool vote) const {
    return __ballot_sync(kAllLanes, vote && member) >> first_lane & kAllLanes >> (kWarp - kLanes);
  }
  CW_FN bool any(bool vote) const { return votes(vote) != 0; }
  CW_FN bool all(bool vote) const { return votes(!vote) == 0; }

  template <class V, class Combine>
  CW_FN V reduce(V value, V neutral, Combine combine) const {
    if (!member) value = neutral;
    CW_UNROLL
    for (int step = kLanes / 2; step > 0; step /= 2)
      value = combine(value, from(lane ^ step, value));
    return value;
  }

  template <class R>
  CW_FN R largest(R value) const {
    return reduce(value, -infinity<R>(), [](R a, R b) { return max(a, b); });
  }
};

// One operand's cell in global memory. A team past the end of the batch reads the last cell.
template <class E>
struct Global {
  char* data;
  Index row_stride, column_stride;
  bool writable;

  CW_FN Global transposed() const { return {data, column_stride, row_stride, writable}; }
  CW_FN Global from_column(Index j) const {
    return {data + j * column_stride, row_stride, column_stride, writable};
  }

  // Calls f(i, j, address) for the first `columns` columns, neighbouring lanes on neighbouring
  // addresses.
  template <class Team, class F>
  CW_FN void visit(const Team& team, int columns, F f) const {
    constexpr unsigned n = Team::kSize;
    const bool by_rows = columns > 1 && ::abs(column_stride) <= ::abs(row_stride);
    const unsigned end = by_rows ? n * n : n * columns;
#pragma unroll 4
    for (unsigned e = team.lane; e < end; e += Team::kLanes) {
      const int i = by_rows ? e / n : e % n, j = by_rows ? e % n : e / n;
      if (j < columns) f(i, j, data + (i * row_stride + j * column_stride));
    }
  }

  template <class Team>
  CW_FN void load(const Team& team, int columns = Team::kSize) const {
    __syncwarp();
    visit(team, columns, [&](int i, int j, char* address) { team.tile(i, j) = E::load(address); });
    __syncwarp();
  }

  template <class Team>
  CW_FN void store(const Team& team, int columns = Team::kSize) const {
    __syncwarp();
    if (!writable) return;
    visit(team, columns, [&](int i, int j, char* address) { E::store(address, team.tile(i, j)); });
  }

  template <class Team>
  CW_FN void store_scalar(const Team& team, typename E::Value value) const {
    if (writable && team.lane == 0) E::store(data, value);
  }
};

template <int kIndex, class E>
struct TeamOperand {
  template <class B>
  static CW_FN Global<E> at(const Position<B>& position, bool in_batch) {
    const auto& strides = position.batch.cell_stride[kIndex];
    return {position.cell(kIndex), strides[0], strides[1], in_batch && position.owns(kIndex)};
  }
};

// Calls body(team, operands...) once for each cell of the batch, on all the lanes of a team.
template <class Team, class... Operands, class B, class Body>
CW_FN void for_each_team(const B& batch, Body body) {
  const Team team;
  for_each_run(batch.count, kWarp / Team::kLanes, [&](Index first) {
    const Index index = first + team.first_lane / Team::kLanes;
    const bool in_batch = index < batch.count;
    const Position<B> position(batch, in_batch ? index : batch.count - 1);
    body(team, Operands::at(position, in_batch)...);
  });
}

// For a batch that broadcast.hpp describes. One team calls prepare(team, matrix) for each matrix
// that the block needs. Then apply(team, state, operands...) is called for each cell, where a
// lane's state is a copy of what that returned for its row. The states take at most kSlotBytes of
// static shared memory for each matrix.
template <int kSharedAxes, int kSlots, int kSlotBytes, class Team, class Matrix, class... Operands,
          class B, class Prepare, class Apply>
CW_FN void for_each_sharing_team(const B& batch, Prepare prepare, Apply apply) {
  const Team team;
  using State = decltype(prepare(team, Matrix::at(Position<B>(batch, 0), false)));
  static_assert(Team::kSize * sizeof(Slot<State>) <= kSlotBytes);
  Slot<State>* const rows = block_slots<State, kSlots * Team::kSize>() + team.row;
  const int in_warp = team.first_lane / Team::kLanes, teams = blockDim.x / Team::kLanes;
  const int leader = threadIdx.x / Team::kLanes - in_warp;  // The first team of this warp.
  const auto factor = [&](const Share& share) {
    for (int first = leader; first < share.matrices; first += teams) {
      const bool wanted = first + in_warp < share.matrices;
      const int slot = wanted ? first + in_warp : first;
      const Position<B> position(batch, share.cell_of(slot));
      const State state = prepare(team, Matrix::at(position, false));
      if (wanted && team.member) rows[slot * Team::kSize].state() = state;
    }
  };
  for_each_share<kSharedAxes, kSlots, 1>(batch, factor, [&](const Share& share) {
    for (Index first = share.first + leader; first < share.last; first += teams) {
      const bool wanted = first + in_warp < share.last;
      const Index index = wanted ? first + in_warp : first;
      const Position<B> position(batch, index);
      const State state = rows[share.slot_of(index) * Team::kSize].state();
      apply(team, state, Operands::at(position, wanted)...);
    }
  });
}

}  // namespace cw::cuda
