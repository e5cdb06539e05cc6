// Gathering strided cells into lanes, and scattering them back. One template does both: `kIn` says
// whether the data flows into the tile.
#include "cpu/moves.hpp"

#include "cellwise/simd/transpose.hpp"
#include "cpu/lanes/convert.hpp"
#include "cpu/tile.hpp"

namespace cw {
namespace {

using cellwise::CellMap, cellwise::Cells, cellwise::Slots;

// Longer runs than this go through windows.
constexpr int kLongestDenseRun = 18;
constexpr int kLargestBox = 16;  // In numbers, for `move_across`.
// In longer packs the processor finds each cell's stream by itself.
constexpr Index kLongestFetched = 24 << 10;

// Steps through the tile one vector of lanes at a time.
template <class S>
struct VectorCursor {
  Pack<S>* first;
  const Index slot_step, pack_step;  // A pack may be several vectors wide.
  Index within_pack = 0;

  CW_FN explicit VectorCursor(const Slots& slots)
      : first(reinterpret_cast<Pack<S>*>(slots.data)),
        slot_step(slots.lanes / kLanes<S>),
        pack_step(slots.pack_bytes / kVectorBytes) {}

  CW_FN Pack<S>& operator[](int slot) const { return first[slot * slot_step]; }

  CW_FN void advance() {
    ++first;
    if (++within_pack < slot_step) return;
    first += pack_step - slot_step;
    within_pack = 0;
  }
};

// Moves E slots, where piece g of vector j is at `address(j, g)`.
template <bool kIn, int G, int E, class S, class Address, class Wanted>
CW_FN void move_block(const VectorCursor<S>& tile, const int* slot, Address address,
                      Wanted wanted) {
  Pack<S> v[E];
  if constexpr (kIn) {
    for (int j = 0; j < E; ++j)
      v[j] = load_pieces<S, G>([&](int g) CW_LAMBDA { return address(j, g); });
    transpose<true, G>(v);
    for (int e = 0; e < E; ++e) {
      if (wanted(slot[e])) tile[slot[e]] = v[e];
    }
  } else {
    for (int e = 0; e < E; ++e) v[e] = tile[slot[e]];
    transpose<false, G>(v);
    for (int j = 0; j < E; ++j)
      store_pieces<G>(v[j], [&](int g) CW_LAMBDA { return address(j, g); });
  }
}

// Runs of E numbers that abut from one cell to the next: whole dense cells, or with E = 1 or 2 the
// real or complex elements of an array whose matrix axes come first.
template <bool kIn, class S, int E>
void move_dense(const CellMap& map, char* first, int vectors, const Slots& slots) {
  constexpr int G = E == 1 ? kLanes<S> : kLongPiece<S>;
  for (int start = 0; start < map.count; start += E) {
    int slot[E];
    for (int e = 0; e < E; ++e) slot[e] = map.slot[start + e];
    char* memory = first + map.offset[start];
    VectorCursor<S> tile(slots);
    for (int i = 0; i < vectors; ++i, tile.advance(), memory += E * kVectorBytes) {
      move_block<kIn, G, E>(
          tile, slot, [&](int j, int g) CW_LAMBDA { return memory + (g * E + j) * G * sizeof(S); },
          [](int) CW_LAMBDA { return true; });
    }
  }
}

template <bool kIn, class S, int... k>
void move_dense(const CellMap& map, char* first, int vectors, const Slots& slots, Sequence<k...>) {
  static constexpr void (*kByRun[])(const CellMap&, char*, int,
                                    const Slots&) = {move_dense<kIn, S, k + 1>...};
  kByRun[map.run - 1](map, first, vectors, slots);
}

template <bool kIn, int G, class S>
void move_windows(const CellMap& map, char* const* cell, const VectorCursor<S> tile, Index ahead) {
  for (int w = 0; w < map.windows; ++w) {
    const Index offset = map.window_offset[w];
    if (ahead != 0 && w % (64 / (G * sizeof(S))) == 0) {
      for (int lane = 0; lane < kLanes<S>; ++lane)
        __builtin_prefetch(cell[lane] + offset + ahead, 0, 2);
    }
    move_block<kIn, G, G>(
        tile, map.window_slot + w * G,
        [&](int j, int g) CW_LAMBDA { return cell[g * G + j] + offset; },
        [](int slot) CW_LAMBDA { return slot >= 0; });
  }
}

template <bool kIn, class S>
void move_singly(const CellMap& map, char* const* cell, int cells, const VectorCursor<S> tile) {
  for (int e = 0; e < map.count; ++e) {
    const Index offset = map.offset[e];
    Pack<S>& slot = tile[map.slot[e]];
    if constexpr (kIn) {
      Pack<S> lanes(S(0));
      for (int lane = 0; lane < kLanes<S>; ++lane) {
        S value;
        __builtin_memcpy(&value, cell[lane] + offset, sizeof value);
        lanes.v[lane] = value;
      }
      slot = lanes;
    } else {
      const char* lanes = reinterpret_cast<const char*>(&slot);
      for (int lane = 0; lane < cells; ++lane) {
        __builtin_memcpy(cell[lane] + offset, lanes + lane * sizeof(S), sizeof(S));
      }
    }
  }
}

template <class S>
void broadcast(const CellMap& map, const char* cell, const VectorCursor<S> tile) {
  for (int e = 0; e < map.count; ++e) {
    typename Format<S>::Bits bits;  // No arithmetic may touch them: they can be an integer's.
    __builtin_memcpy(&bits, cell + map.offset[e], sizeof bits);
    tile[map.slot[e]] = typename Pack<S>::Vector(typename Pack<S>::Bits{} | bits);
  }
}

template <bool kIn, class S>
void move(const CellMap& map, const Cells& cells, const Slots& slots) {
  constexpr int W = kLanes<S>;
  const bool dense = !cells.offset && map.run <= kLongestDenseRun &&
                     cells.step == map.run * Index(sizeof(S)) && cells.count >= W;
  const int done = dense ? cells.count / W * W : 0;
  if (dense) move_dense<kIn, S>(map, cells.first, done / W, slots, UpTo<kLongestDenseRun>{});

  // Reading fills the last pack with copies of the last cell, so padding causes no trouble.
  const int end = kIn ? (cells.count + slots.lanes - 1) & -slots.lanes : cells.count;
  if (done == end) return;
  // Packs too large for the kernel's loop to prefetch are fetched from here, one tile ahead.
  const Index pack_bytes = cells.offset ? 0 : cells.step * slots.lanes;
  const bool fetch = pack_bytes > cellwise::kMostPrefetched && pack_bytes <= kLongestFetched;
  const Index ahead = fetch ? cells.step * cells.count : 0;
  VectorCursor<S> tile(slots);
  for (int start = 0; start < end; start += W, tile.advance()) {
    if (start < done) continue;
    char* cell[W];
    for (int lane = 0; lane < W; ++lane) {
      const int i = start + lane < cells.count ? start + lane : cells.count - 1;
      cell[lane] = cells.first + (cells.offset ? cells.offset[i] : i * cells.step);
    }
    const int real = cells.count - start < W ? cells.count - start : W;
    if (kIn && (real <= 1 || (!cells.offset && cells.step == 0))) {
      broadcast(map, cell[0], tile);
    } else if (map.windows == 0 || (!kIn && real < W)) {
      move_singly<kIn>(map, cell, real, tile);
    } else if (map.width == kShortPiece<S>) {
      move_windows<kIn, kShortPiece<S>>(map, cell, tile, ahead);
    } else {
      move_windows<kIn, kLongPiece<S>>(map, cell, tile, ahead);
    }
  }
}

// Takes G numbers of every cell, and then the next G. For a few numbers that is quicker than
// `move`, since the inner loop has nothing to look up.
template <bool kIn, int G, class S, class Offset>
CW_FN void move_across(char* first, Offset offset_of, Index count, const int* slot, char* frame) {
  constexpr int W = kLanes<S>;
  int own[G];
  for (int e = 0; e < G; ++e) own[e] = slot[e];
  VectorCursor<S> tile({frame, kVectorBytes, W});
  for (Index start = 0; start < count; start += W, ++tile.first) {
    if constexpr (G > 1) {
      move_block<kIn, G, G>(
          tile, own, [&](int j, int g) CW_LAMBDA { return first + offset_of(start + g * G + j); },
          [](int wanted) CW_LAMBDA { return wanted >= 0; });
    } else {
      Pack<S> lanes = kIn ? Pack<S>(S(0)) : tile[own[0]];
      for (int lane = 0; lane < W; ++lane) {
        char* const memory = first + offset_of(start + lane);
        S value = lanes.v[lane];
        kIn ? __builtin_memcpy(&value, memory, sizeof value)
            : __builtin_memcpy(memory, &value, sizeof value);
        lanes.v[lane] = value;
      }
      if (kIn) tile[own[0]] = lanes;
    }
  }
}

template <bool kIn, class S>
void move_box(const CellMap& map, const Cells& cells, const Slots& slots) {
  constexpr int W = kLanes<S>, G = kShortPiece<S>;
  const Index count = cells.count, step = cells.step;
  if (!cells.offset && step == 0 && kIn) {
    VectorCursor<S> tile({slots.data, kVectorBytes, W});
    for (Index start = 0; start < count; start += W, ++tile.first)
      broadcast(map, cells.first, tile);
    return;
  }
  if (!kIn && count == 1 && !cells.offset)
    return move_singly<false>(map, &cells.first, 1, VectorCursor<S>({slots.data, kVectorBytes, W}));
  const bool dense = !cells.offset && step == map.run * Index(sizeof(S));
  if (dense || count % W != 0 || map.count > kLargestBox || (map.windows > 0 && map.width != G))
    return move<kIn, S>(map, cells, slots);
  const auto each = [&](auto offset_of) CW_LAMBDA {
    for (int w = 0; w < map.windows; ++w) {
      move_across<kIn, G, S>(cells.first + map.window_offset[w], offset_of, count,
                             map.window_slot + w * G, slots.data);
    }
    for (int e = 0; map.windows == 0 && e < map.count; ++e)
      move_across<kIn, 1, S>(cells.first + map.offset[e], offset_of, count, map.slot + e,
                             slots.data);
  };
  if (const Index* const offset = cells.offset) {
    each([offset](Index i) CW_LAMBDA { return offset[i]; });
  } else {
    each([step](Index i) CW_LAMBDA { return i * step; });
  }
}

// The tile holds numbers of the type T, which are moved as if they were S.
template <class S, class T = S>
constexpr cellwise::Moves kMoves = {kShortPiece<S>, kLongPiece<S>,     move<true, S>,
                                    move<false, S>, move_box<true, S>, move_box<false, S>,
                                    reader<T>,      writer<T>};

}  // namespace

constinit const cellwise::Moves float_moves = kMoves<float>;
constinit const cellwise::Moves double_moves = kMoves<double>;
constinit const cellwise::Moves integer_moves = kMoves<double, Index>;

}  // namespace cw
