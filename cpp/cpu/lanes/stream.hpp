// Running a kernel's `attempt` straight from memory to memory, with the cells transposed in
// registers on the way. Loads, shuffles and arithmetic of neighbouring packs then overlap.
#pragma once

#include <type_traits>

#include "cellwise/blocked.hpp"
#include "cellwise/cell.hpp"
#include "cellwise/simd/paired.hpp"
#include "cellwise/simd/transpose.hpp"
#include "cpu/tile.hpp"

namespace cw {

using StreamFunction = Index (*)(cellwise::DenseCells&);

inline constexpr int kPrefetchBytes = 2048;

// Moves E vectors, each made of pieces of G numbers, and transposes them on the way. `slot(j)` is
// the vector for number j of the cells, and `address(i)` is where the i-th piece is in memory.
template <bool kIn, int E, int G, class S, class Slot, class Address>
CW_FN void move_pieces(Slot slot, Address address) {
  Pack<S> v[E];
  if constexpr (!kIn) {
    for_each_step(Const<E>{}, [&](int j) CW_LAMBDA { v[j] = slot(j); });
    transpose<false, G>(v);
  }
  for_each_step(Const<E>{}, [&](int j) CW_LAMBDA {
    const auto piece = [=](int g) CW_LAMBDA { return address(g * E + j); };
    if constexpr (kIn) {
      v[j] = load_pieces<S, G>(piece);
    } else {
      store_pieces<G>(v[j], piece);
    }
  });
  if constexpr (kIn) {
    transpose<true, G>(v);
    for_each_step(Const<E>{}, [&](int j) CW_LAMBDA { slot(j) = v[j]; });
  }
}

// Moves G numbers of each cell.
template <bool kIn, int G, class S, class Slot>
CW_FN void move_window(char* memory, Index cell_bytes, Slot slot) {
  move_pieces<kIn, G, G, S>(slot, [=](int i) CW_LAMBDA { return memory + i * cell_bytes; });
}

template <bool kIn, int E, class S, class Slot>
CW_FN void move_numbers(char* memory, Slot slot) {
  constexpr int G = kLongPiece<S>;
  // Within 16 bytes of floats, interleaving unlike halves takes two instructions.
  constexpr bool kShufflesWell = !(kIn && G == 4 && is_same<S, float>);
  if constexpr (E < G || (E % G != 0 && E < kRegisters * 3 / 4 && kShufflesWell)) {
    // Perfect shuffles of whole cells waste nothing, but need them all in registers at once.
    constexpr int kPiece = E == 1 ? kLanes<S> : G;
    move_pieces<kIn, E, kPiece, S>(
        slot, [=](int i) CW_LAMBDA { return memory + i * kPiece * sizeof(S); });
  } else {
    for_each_step(Const<(E + G - 1) / G>{}, [&](int window) CW_LAMBDA {
      const int first = smaller(window * G, E - G);
      move_window<kIn, G, S>(memory + first * sizeof(S), E * sizeof(S),
                             [&](int j) CW_LAMBDA -> auto& { return slot(first + j); });
    });
  }
}

// Moves a pack of cells that abut. `element(e)` is where element e of each is kept.
template <bool kIn, int E, class T, class Element>
CW_FN void move_cells(char* memory, Element element) {
  using S = Scalar<T>;
  if constexpr (is_complex<T>) {
    move_numbers<kIn, 2 * E, S>(memory, [&](int e) CW_LAMBDA -> auto& {
      return e % 2 ? element(e / 2).im : element(e / 2).re;
    });
  } else if constexpr (is_same<T, Paired<S>>) {
    move_numbers<kIn, E, S>(memory, [&](int e) CW_LAMBDA -> auto& { return element(e).low; });
    move_numbers<kIn, E, S>(memory + E * kVectorBytes,
                            [&](int e) CW_LAMBDA -> auto& { return element(e).high; });
  } else {
    move_numbers<kIn, E, S>(memory, element);
  }
}

template <bool kIn, class T, int E>
CW_FN void move_cells(T (&v)[E], char* memory) {
  move_cells<kIn, E, T>(memory, [&](int e) CW_LAMBDA -> T& { return v[e]; });
}

// One pack of an operand, in registers.
template <class T, int n, int kRank, bool kInput, bool kTransposed>
struct Streamed {
  T slot[kRank == 2 ? n * n : kRank == 1 ? n : 1];

  CW_FN Streamed() {}  // Leaves the slots unset.

  CW_FN void load(char* memory) {
    // An address past the end of an array is harmless to prefetch.
    for (unsigned at = 0; at < sizeof slot; at += 64)
      __builtin_prefetch(memory + kPrefetchBytes + at);
    if constexpr (kInput && kRank == 2 && kTransposed) {
      move_cells<true, n * n, T>(memory,
                                 [&](int e) CW_LAMBDA -> T& { return slot[e % n * n + e / n]; });
    } else if constexpr (kInput) {
      move_cells<true>(slot, memory);
    }
  }

  CW_FN void store(char* memory) {
    if constexpr (!kInput) move_cells<false>(slot, memory);
  }
};

template <class Kernel, class T, int n, bool kTransposed, int kInputs, int... kRank, int... i>
CW_FN Index stream_operands(const cellwise::DenseCells& cells, DenseRanks<kInputs, kRank...>,
                            Sequence<i...>) {
  // Copies, which no store to the results can be taken to change.
  char* memory[] = {cells.data[i]...};
  const Index count = cells.count;
  const double option = cells.option ? *cells.option : 0;

  Index done = 0;
  for (; done + Traits<T>::lanes <= count; done += Traits<T>::lanes) {
    const auto attempt = [&](auto... operands) CW_LAMBDA {
      (operands.load(memory[i]), ...);
      Cell cell;
      ((cell.data[i] = operands.slot), ...);
      cell.option = &option;
      cell.work = {};
      if (any_rare(Kernel::template attempt<T>(cell, Const<n>{}))) return false;
      (operands.store(memory[i]), ...);
      ((memory[i] = opaque(memory[i] + sizeof operands.slot)), ...);
      return true;
    };
    if (!attempt(Streamed<T, n, kRank, (i < kInputs), kTransposed>{}...)) break;
  }
  return done;
}

template <int kInputs, int... kRank>
UpTo<sizeof...(kRank)> operand_numbers(DenseRanks<kInputs, kRank...>);

template <class Kernel, class T, int n>
CW_OUTLINED Index stream(cellwise::DenseCells& cells) {
  using Ranks = typename Kernel::Ranks;
  constexpr decltype(operand_numbers(Ranks{})) kNumbers;
  if (!cells.transposed) return stream_operands<Kernel, T, n, false>(cells, Ranks{}, kNumbers);
  // Transposed cells have a loop of their own, since a branch in it makes GCC copy every slot.
  if constexpr (n <= kLargestInRegisters)
    return stream_operands<Kernel, T, n, true>(cells, Ranks{}, kNumbers);
  return 0;  // The tile does larger ones as quickly.
}

// Pivoting and dividing are long chains of latencies, so two packs of small cells run side by side.
template <class Kernel>
inline constexpr bool kStreamsPairs = true;

// The stream for one compiled form of a kernel, or null.
template <class Kernel, class Packed, int n, int... kOthers>
StreamFunction find_stream(const int* size) {
  if constexpr (requires(Cell cell) { Kernel::template attempt<Packed>(cell, Const<n>{}); } &&
                n > 0) {
    for (unsigned other = 1; other <= sizeof...(kOthers); ++other) {
      if (size[other] != 1 && ((kOthers != n) || ...)) return nullptr;
    }
    constexpr bool kPaired =
        kStreamsPairs<Kernel> && !is_complex<Packed> && n <= kLargestInRegisters;
    return stream<Kernel, std::conditional_t<kPaired, Paired<Scalar<Packed>>, Packed>, n>;
  }
  return nullptr;
}

}  // namespace cw
