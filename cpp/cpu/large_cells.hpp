// Single passes over cells that are too large for a kernel. In array code each would take several,
// and longer than the call of NumPy or torch that it stands for or guards.
#pragma once

#include "cpu/array.hpp"
#include "cpu/pool.hpp"

namespace cellwise {

// Sums |unit·x|^order over the axes on which `sums` has length 1. `x` is float32 or float64, and
// `sums` is dense float64 of the same rank. The order is 0, which counts the entries that are not
// zero, or 1, 2 or 3. The error does not grow with the length. A sum that overflows may be NaN.
void sum_powers(const Array& x, const Array& sums, int order, double unit, Poll poll);

// What an elimination must know of a square cell.
struct Survey {
  double longest_row;    // NaN or inf if the cell holds one, or a square overflows.
  double shortest_line;  // Of the rows and the columns.
  double has_twins;      // 1 if two rows may be equal but for a sign and a power of two, or else 0.
};

// `cells` are dense and in row order.
void survey(const Array& cells, Survey* surveys);

}  // namespace cellwise
