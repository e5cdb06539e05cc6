// Single passes over cells that are too large for a kernel. In array code each would take several,
// and longer than the call of NumPy or torch that it stands for or guards.
#pragma once

#include <complex>
#include <span>

#include "cpu/array.hpp"
#include "cpu/pool.hpp"
#include "cpu/scans.hpp"

namespace cellwise {

// Of an array whose cells are its last two axes. They are numbered in row order.
inline Index cell_count(const Array& x) {
  Index count = 1;
  for (int a = 0; a + 2 < x.rank; ++a) count *= x.shape[a];
  return count;
}
inline char* start_of_cell(const Array& x, Index number) {
  char* data = x.data;
  for (int a = x.rank - 3; a >= 0; number /= x.shape[a--])
    data += number % x.shape[a] * x.stride[a];
  return data;
}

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

// At least ‖T‖·‖T⁻¹‖ in the Frobenius norm, for each square upper triangle T, in time of order n².
// It is close if the diagonal dominates, and may else be far too large, inf or NaN. Each T must
// have an entry whose square does not underflow.
void bound_condition(const Array& triangles, double* bounds);

struct Determinant {
  std::complex<double> mantissa;  // Zero, or its larger part is between 1/2 and 1.
  Index exponent;
};

// Of an LU factorisation whose row i was swapped with `swaps[i]`. The mantissa is NaN if the larger
// part of some pivot is neither zero nor between `low` and `high`, which are normal by a margin.
Determinant determinant(std::span<const std::complex<double>> pivots, const int* swaps, double low,
                        double high);

// Factors floating cells as A = Q·R, where R's diagonal is real and not negative, and finds
// C = Qᴴ·B. All have the same dtype and batch. R and C have as many rows as Q has columns, which is
// A's rows or its shorter side. `q` may be null, and so may `b` with `c`. NaN and inf reach R or C.
void householder_qr(const Array& a, const Array* b, const Array* q, const Array& r, const Array* c,
                    Poll poll);

// The rest change aligned, floating cells in place. Two arrays have the same dtype and batch.

// Makes the largest entry of each column real and positive. The column of `paired` with the same
// number, if there is one, gets the inverse factor.
void fix_phases(const Array& vectors, const Array* paired);

// Makes the real diagonal of R not negative, and keeps Q·R the same.
void fix_signs(const Array& q, const Array& r);

}  // namespace cellwise
