// The stream for dense cells that are too large for registers. A kernel's `OnDense` form reads a
// pack straight into its factors and writes its results from where it computed them, so that there
// is no tile to copy or to crowd the cache. Meanwhile the next pack is fetched.
#pragma once

#include "cellwise/lookahead.hpp"
#include "cpu/lanes/stream.hpp"

namespace cw {

// A specialisation has `Ranks`, as for an `attempt`, and
//
//   template <class T> static bool serves(const int* size);
//   template <class T> static bool run(DensePack&, const int* size);
//
// `run` gives the bits of the kernel itself, or writes nothing and returns false.
template <class Kernel>
struct OnDense {};

struct ServesAnySize {
  template <class T>
  static CW_FN bool serves(const int*) {
    return true;
  }
};

struct DensePack {
  char* data[3];  // The first cell of each operand.
  bool transposed;
  const double* option;
  Workspace work;
  Lookahead ahead;
};

// The bytes of one element of one cell.
template <class T>
inline constexpr Index kItemBytes = sizeof(T) / Traits<T>::lanes;

// The part of each row that must be moved. A little more may be.
enum class Part { all, lower, upper };

// Moves rows in chunks of at least four numbers. The last of a row steps back to end with it.
template <bool kIn, int G, class T>
CW_FN void move_rows(char* memory, View<T> a, Part part, Lookahead& ahead) {
  using S = Scalar<T>;
  constexpr int kWindows = G < 4 ? 4 / G : 1, kParts = is_complex<T> ? 2 : 1;
  constexpr Index kWindowBytes = G * sizeof(S), kBytes = kWindows * kWindowBytes;
  constexpr int kWidth = kBytes / kItemBytes<T>;
  const Index row_bytes = kItemBytes<T> * a.columns, cell_bytes = row_bytes * a.rows;
  const auto move_chunk = [&](char* from, T* elements) CW_LAMBDA {
    for_each_step(Const<kWindows>{}, [&](int w) CW_LAMBDA {
      move_window<kIn, G, S>(from + w * kWindowBytes, cell_bytes, [&](int j) CW_LAMBDA -> auto& {
        Pack<S>& slot = reinterpret_cast<Pack<S>*>(elements)[j % kParts];
        if ((j + 1) % kParts == 0) elements = opaque(elements + a.column_step);
        return slot;
      });
    });
    ahead.tick();
    return elements;
  };
  for (int i = 0; i < a.rows; ++i, memory += row_bytes) {
    const int begin = part == Part::upper ? i : 0;
    const int end = part != Part::lower ? a.columns : i < kWidth ? kWidth : i + 1;
    char* const last = opaque(memory + kItemBytes<T> * end - kBytes);
    T* elements = &a(i, begin);
    for (char* at = memory + kItemBytes<T> * begin; at < last; at = opaque(at + kBytes))
      elements = move_chunk(at, elements);
    move_chunk(last, &a(i, end - kWidth));
  }
}

// Between `matrix` and a pack of row-major cells. Rows of under four numbers must abut in `matrix`.
template <bool kIn, class T>
CW_OUTLINED void move_pack(char* memory, const View<T>& matrix, Part part, Lookahead& lookahead) {
  using S = Scalar<T>;
  View<T> a = matrix;
  if (part == Part::all && a.row_step == a.columns * a.column_step)
    a = a.block(0, 0, 1, a.rows * a.columns);
  Lookahead ahead = lookahead;
  if (kLongPiece<S> > kShortPiece<S> && kItemBytes<T> * a.columns >= kVectorBytes) {
    move_rows<kIn, kLongPiece<S>>(memory, a, part, ahead);
  } else {
    move_rows<kIn, kShortPiece<S>>(memory, a, part, ahead);
  }
  lookahead.input = ahead.input;
}

// A matrix whose rows abut, so that they may be of any length.
template <class T>
CW_FN View<T> allocate_dense(Workspace& work, int rows, int columns) {
  return {allocate<T>(work, 1, rows * columns).data, rows, columns, columns, 1};
}

template <class T>
CW_FN void load_operand(DensePack& pack, int index, View<T> a) {
  move_pack<true>(pack.data[index], index == 0 && pack.transposed ? a.transposed() : a, Part::all,
                  pack.ahead);
}

template <class T>
CW_FN void store_operand(DensePack& pack, int index, View<T> a) {
  move_pack<false>(pack.data[index], a, Part::all, pack.ahead);
}

template <class T>
CW_FN void store_number(DensePack& pack, int index, T x) {
  T slot[] = {x};
  move_cells<false>(slot, pack.data[index]);
}

template <class Kernel, class T, int kInputs, int... kRank>
CW_FN Index stream_dense_operands(cellwise::DenseCells& cells, DenseRanks<kInputs, kRank...>) {
  constexpr int kRanks[] = {kRank...}, kOperands = sizeof...(kRank);
  const int n = cells.size[0];
  const Index bytes[] = {Index(sizeof(T)) * (kRank == 0 ? 1 : n * cells.size[kRank == 1])...};
  DensePack pack{{}, cells.transposed, cells.option, {}, {}};
  for (int i = 0; i < kOperands; ++i) pack.data[i] = cells.data[i];
  Index done = 0;
  for (; done + Traits<T>::lanes <= cells.count; done += Traits<T>::lanes) {
    pack.work = cells.work;
    const int result = kRanks[kOperands - 1] == 2 ? kOperands - 1 : 0;
    pack.ahead = {pack.data[0] + bytes[0], pack.data[result] - pack.data[0], cells.pace};
    if (!OnDense<Kernel>::template run<T>(pack, cells.size)) break;
    for (int i = 0; i < kOperands; ++i) pack.data[i] += bytes[i];
    // Packs take about the same number of ticks, which should cover one of them.
    if (done == 0) cells.pace = bytes[0] * cells.pace / (pack.ahead.input - pack.data[0]) + 1;
  }
  return done;
}

template <class Kernel, class T>
CW_OUTLINED Index stream_dense(cellwise::DenseCells& cells) {
  return stream_dense_operands<Kernel, T>(cells, typename OnDense<Kernel>::Ranks{});
}

// For the form of a kernel whose sizes are all free. May be null.
template <class Kernel, class T>
StreamFunction find_dense_stream(const int* size) {
  if constexpr (requires { typename OnDense<Kernel>::Ranks; }) {
    if (size[0] > kLargestInRegisters && OnDense<Kernel>::template serves<T>(size))
      return stream_dense<Kernel, T>;
  }
  return nullptr;
}

}  // namespace cw
