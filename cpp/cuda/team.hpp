// The batch driver that gives each cell a team: 8, 16 or 32 lanes of a warp, one for each row.
//
// The teams of a warp never part ways. As with SIMD lanes, a rare path is taken by all or by none,
// and leaves the teams that did not need it with the same bits.
#pragma once

#include "cellwise/matrix.hpp"
#include "cuda/broadcast.hpp"
#include "cuda/vectors.hpp"

namespace cw::cuda {

template <class T, int n>
struct Team {
  using Value = T;
  static constexpr int kSize = n, kLanes = n <= 8 ? 8 : n <= 16 ? 16 : 32;
  static constexpr int kPitch = n | 1;  // Odd, so that rows and columns both span the banks.
  static constexpr int kWarpBytes = kWarp / kLanes * n * kPitch * sizeof(T);
  static_assert(0 < n && n <= kWarp);

  // The lane's own number, but by a shuffle, which the compiler cannot move. It would otherwise
  // compute all that follows from that number before the loop over cells, and hold it in registers.
  unsigned in_warp = __shfl_sync(kAllLanes, threadIdx.x, threadIdx.x % kWarp) % kWarp;
  int lane = in_warp % kLanes;
  int first_lane = in_warp - lane;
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

// One operand's cell in global memory. A team past the end of the batch reads the last cell. With
// kWide it is n × n, dense or transposed, and a whole number of aligned vectors.
template <class E, bool kWide = false>
struct Global {
  using V = Vectors<E>;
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

  // Calls f(address, entry) for each vector, whose element k belongs in entry(k) of the tile.
  template <class Team, class F>
  CW_FN void visit_vectors(const Team& team, F f) const {
    constexpr unsigned n = Team::kSize, kStep = Team::kLanes * V::kCount;
    const bool by_rows = column_stride == E::kBytes;
    const int outer = by_rows ? Team::kPitch : 1, inner = by_rows ? 1 : Team::kPitch;
#pragma unroll 8
    for (unsigned start = 0; start < n * n; start += kStep) {
      const unsigned e = start + team.lane * V::kCount;
      const auto entry = [&](int k) -> auto& {
        if constexpr (n % V::kCount == 0) return team.memory[e / n * outer + (e % n + k) * inner];
        return team.memory[(e + k) / n * outer + (e + k) % n * inner];
      };
      if (n * n % kStep == 0 || e < n * n) f(data + e * E::kBytes, entry);
    }
  }

  template <class Team>
  CW_FN void load(const Team& team, int columns = Team::kSize) const {
    __syncwarp();
    if constexpr (kWide) {
      visit_vectors(team, [](char* address, auto entry) { V::unpack(V::load(address), entry); });
    } else {
      visit(team, columns,
            [&](int i, int j, char* address) { team.tile(i, j) = E::load(address); });
    }
    __syncwarp();
  }

  template <class Team>
  CW_FN void store(const Team& team, int columns = Team::kSize) const {
    __syncwarp();
    if (!writable) return;
    if constexpr (kWide) {
      visit_vectors(team, [](char* address, auto entry) { V::store(address, V::pack(entry)); });
    } else {
      visit(team, columns,
            [&](int i, int j, char* address) { E::store(address, team.tile(i, j)); });
    }
  }

  template <class Team>
  CW_FN void store_scalar(const Team& team, typename E::Value value) const {
    if (writable && team.lane == 0) E::store(data, value);
  }
};

template <int kIndex, class E, bool kWide = false>
struct TeamOperand {
  template <class B>
  static CW_FN Global<E, kWide> at(const Position<B>& position, bool in_batch) {
    const auto& strides = position.batch.cell_stride[kIndex];
    return {position.cell(kIndex), strides[0], strides[1], in_batch && position.owns(kIndex)};
  }
};

// Calls body(team, operands...) once for each cell of the batch, on all the lanes of a team.
template <class Team, class... Operands, class B, class Body>
CW_FN void for_each_team(const B& batch, Body body) {
  for_each_run(batch.count, kWarp / Team::kLanes, [&](Index first) {
    const Team team;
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
  constexpr int kInWarp = kWarp / Team::kLanes;
  using State = decltype(prepare(Team(), Matrix::at(Position<B>(batch, 0), false)));
  static_assert(Team::kSize * sizeof(Slot<State>) <= kSlotBytes);
  Slot<State>* const rows = block_slots<State, kSlots * Team::kSize>();
  // Calls f(team, i, true) for each i below `count`. A team with none repeats that of a neighbour.
  const auto deal = [](int count, auto f) {
    const int teams = blockDim.x / Team::kLanes;
    for (int first = threadIdx.x / kWarp * kInWarp; warp_any(first < count); first += teams) {
      const Team team;
      const int own = first + team.first_lane / Team::kLanes;
      f(team, own < count ? own : first, own < count);
    }
  };
  const auto factor = [&](const Share& share) {
    deal(share.matrices, [&](const Team& team, int slot, bool own) {
      const Position<B> position(batch, share.cell_of(slot));
      const State state = prepare(team, Matrix::at(position, false));
      if (own && team.member) rows[slot * Team::kSize + team.row].state() = state;
    });
  };
  for_each_share<kSharedAxes, kSlots, 1>(batch, factor, [&](const Share& share) {
    deal(int(share.last - share.first), [&](const Team& team, int cell, bool own) {
      const Index index = share.first + cell;
      const Position<B> position(batch, index);
      const State state = rows[share.slot_of(index) * Team::kSize + team.row].state();
      apply(team, state, Operands::at(position, own)...);
    });
  });
}

}  // namespace cw::cuda
