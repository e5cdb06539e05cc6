// Running a kernel's `attempt` straight from memory to memory, with the cells transposed in
// registers on the way. Loads, shuffles and arithmetic of neighbouring packs then overlap.
#pragma once

#include <utility>

#include "cellwise/cell.hpp"
#include "cellwise/simd/paired.hpp"
#include "cellwise/simd/transpose.hpp"
#include "cpu/tile.hpp"

namespace cw {

inline constexpr int kPrefetchBytes = 2048;

template <bool kIn, class S, int E>
CW_FN void move_cells(Pack<S> (&v)[E], char* memory) {
  constexpr int G = E == 1 ? kLanes<S> : kLongPiece<S>;
  if constexpr (!kIn) transpose<false, G>(v);
  for_each_step(Const<E>{}, [&](int j) CW_LAMBDA {
    const auto piece = [&](int g) CW_LAMBDA { return memory + (g * E + j) * G * sizeof(S); };
    if constexpr (kIn) {
      v[j] = load_pieces<S, G>(piece);
    } else {
      store_pieces<G>(v[j], piece);
    }
  });
  if constexpr (kIn) transpose<true, G>(v);
}

template <bool kIn, class S, int E>
CW_FN void move_cells(Paired<S> (&v)[E], char* memory) {
  const auto move_half = [&](auto half, char* first) CW_LAMBDA {
    Pack<S> part[E];
    if constexpr (!kIn) for_each_step(Const<E>{}, [&](int e) CW_LAMBDA { part[e] = half(v[e]); });
    move_cells<kIn>(part, first);
    if constexpr (kIn) for_each_step(Const<E>{}, [&](int e) CW_LAMBDA { half(v[e]) = part[e]; });
  };
  move_half([](Paired<S>& x) CW_LAMBDA -> Pack<S>& { return x.low; }, memory);
  move_half([](Paired<S>& x) CW_LAMBDA -> Pack<S>& { return x.high; }, memory + E * kVectorBytes);
}

// One pack of an operand, in registers.
template <class T, int n, int kRank, bool kInput>
struct Streamed {
  T slot[kRank == 2 ? n * n : kRank == 1 ? n : 1];

  CW_FN Streamed() {}  // Leaves the slots unset.

  CW_FN void load(char* memory, bool transposed) {
    // An address past the end of an array is harmless to prefetch.
    for (unsigned at = 0; at < sizeof slot; at += 64)
      __builtin_prefetch(memory + kPrefetchBytes + at);
    if constexpr (kInput) move_cells<true>(slot, memory);
    if constexpr (kInput && kRank == 2) {
      if (!transposed) return;
      for_each_step(Const<n>{}, [&](int i) CW_LAMBDA {
        for_each_step(Const<n>{}, [&](int j) CW_LAMBDA {
          if (j < i) std::swap(slot[i * n + j], slot[j * n + i]);
        });
      });
    }
  }

  CW_FN void store(char* memory) {
    if constexpr (!kInput) move_cells<false>(slot, memory);
  }
};

template <class Kernel, class T, int n, int kInputs, int... kRank, int... i>
CW_FN Index stream_operands(const cellwise::DenseCells& cells, DenseRanks<kInputs, kRank...>,
                            Sequence<i...>) {
  // Copies, which no store to the results can be taken to change.
  char* memory[] = {cells.data[i]...};
  const Index count = cells.count;
  const bool transposed = cells.transposed;
  const double option = cells.option ? *cells.option : 0;

  Index done = 0;
  for (; done + Traits<T>::lanes <= count; done += Traits<T>::lanes) {
    const auto attempt = [&](auto... operands) CW_LAMBDA {
      (operands.load(memory[i], transposed), ...);
      Cell cell;
      ((cell.data[i] = operands.slot), ...);
      cell.option = &option;
      cell.work = {};
      if (any_rare(Kernel::template attempt<T>(cell, Const<n>{}))) return false;
      (operands.store(memory[i]), ...);
      ((memory[i] += sizeof operands.slot), ...);
      return true;
    };
    if (!attempt(Streamed<T, n, kRank, (i < kInputs)>{}...)) break;
  }
  return done;
}

template <int kInputs, int... kRank>
UpTo<sizeof...(kRank)> operand_numbers(DenseRanks<kInputs, kRank...>);

template <class Kernel, class T, int n>
CW_OUTLINED Index stream(const cellwise::DenseCells& cells) {
  using Ranks = typename Kernel::Ranks;
  return stream_operands<Kernel, T, n>(cells, Ranks{}, decltype(operand_numbers(Ranks{})){});
}

// The stream for one compiled form of a kernel, or null.
template <class Kernel, class Packed, int n, int... kOthers>
auto find_stream(const int* size) -> Index (*)(const cellwise::DenseCells&) {
  if constexpr (requires(Cell cell) { Kernel::template attempt<Packed>(cell, Const<n>{}); } &&
                !is_complex<Packed> && n > 0 && n <= kLargestInRegisters) {
    for (unsigned other = 1; other <= sizeof...(kOthers); ++other) {
      if (size[other] != 1 && ((kOthers != n) || ...)) return nullptr;
    }
    // Pivoting and dividing are long chains, so two run side by side.
    return stream<Kernel, Paired<Scalar<Packed>>, n>;
  }
  return nullptr;
}

}  // namespace cw
