// Single passes over cells that are too large for a kernel. In array code each would take several,
// and longer than the call of NumPy or torch that it stands for or guards.
#pragma once

#include <complex>
#include <span>

#include "cpu/array.hpp"
#include "cpu/pool.hpp"
#include "cpu/scans.hpp"

namespace cellwise {

// Sums |unit·x|^order over the axes on which `sums` has length 1. `x` is float32 or float64, and
// `sums` is dense float64 of the same rank. The order is 0, which counts the entries that are not
// zero, or 1, 2 or 3, or `kLargest`. The error does not grow with the length. A sum that overflows
// may be NaN. Returns whether the sums are finite and no term underflowed.
bool sum_powers(const Array& x, const Array& sums, int order, double unit, Poll poll);

// Whether all entries are within the bounds, which NaN is not. `x` is float32 or float64.
bool is_within(const Array& x, Bounds bounds);

// What an elimination must know of a square cell.
struct Survey {
  double longest_row;    // NaN or inf if the cell holds one, or its entries span too much.
  double shortest_line;  // Of the rows and the columns. It may underflow to 0.
  double has_twins;      // 1 if two rows may be equal but for a sign and a power of two, or else 0.
};

// `cells` are dense and in row order.
void survey(const Array& cells, Survey* surveys);

struct Determinant {
  std::complex<double> mantissa;  // Zero, or its larger part is between 1/2 and 1.
  Index exponent;
};

// Of an LU factorisation whose row i was swapped with `swaps[i]`. The mantissa is NaN if the larger
// part of some pivot is neither zero nor between `low` and `high`, which are normal by a margin.
Determinant determinant(std::span<const std::complex<double>> pivots, const int* swaps, double low,
                        double high);

// The rest change aligned, floating cells in place. Two arrays have the same dtype and batch.

// Makes the largest entry of each column real and positive. The column of `paired` with the same
// number, if there is one, gets the inverse factor.
void fix_phases(const Array& vectors, const Array* paired);

// Makes the real diagonal of R not negative, and keeps Q·R the same.
void fix_signs(const Array& q, const Array& r);

}  // namespace cellwise
