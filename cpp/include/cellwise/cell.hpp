// What a driver hands to a kernel.
//
// A kernel is a struct whose functions take the cell and the sizes of its signature, and which
// returns the mask of the lanes that failed. It has either
//
//   template <class T, class... Sizes> static Mask<T> run(Cell&, Sizes...);
//
// or, if the work on operand 0 can serve many others, two stages:
//
//   template <class T, class... Sizes> static State prepare(Cell&, Sizes...);
//   template <class T, class... Sizes> static Mask<T> apply(Cell&, State&, Sizes...);
//
// `prepare` reads operand 0 alone and only the sizes of that operand; `apply` changes nothing in
// the state that a later result depends on. A kernel never writes an input, and writes all of every
// output.
//
// A kernel so short that moving its cells is much of its time may add a shortcut for ordinary ones:
//
//   using Ranks = DenseRanks<...>;
//   template <class T, class N> static Mask<T> attempt(Cell&, N);
//
// It takes the first size. The others are 1, or equal to it where the form compiles them so. It
// returns the lanes where it may not have given the same bits as the full kernel. Calling no rare
// path, it lets no pointer escape from registers.
#pragma once

#include "cellwise/matrix.hpp"

namespace cw {

inline constexpr int kMaxCellOperands = 16;

struct Cell {
  // Inputs, then outputs: dense, row-major and of the computing type.
  void* data[kMaxCellOperands];
  const double* option;  // The operation's keyword arguments, the same for every cell.
  Workspace work;
};

template <class T, class Rows = One, class Columns = One>
CW_FN View<T, Rows, Columns> operand(Cell& cell, int index, Rows rows = {}, Columns columns = {}) {
  return {static_cast<T*>(cell.data[index]), rows, columns, columns, 1};
}

// The number of inputs, and for each operand how many of its axes have the first size.
template <int kInputs, int... kRank>
struct DenseRanks {};

template <class Kernel>
concept TwoStage = Kernel::kTwoStage;

// Runs a kernel of either form on one cell.
template <class Kernel, class T, class... Sizes>
CW_FN Mask<T> run_kernel(Cell& cell, Sizes... sizes) {
  if constexpr (TwoStage<Kernel>) {
    auto state = Kernel::template prepare<T>(cell, sizes...);
    return Kernel::template apply<T>(cell, state, sizes...);
  } else {
    return Kernel::template run<T>(cell, sizes...);
  }
}

}  // namespace cw
