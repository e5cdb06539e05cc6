// The inner loops of large_cells.hpp, which are compiled for each instruction set. Their lanes do
// not follow the width of its vectors, so all give the same bits. Strides are in bytes.
#pragma once

#include "cpu/dtype.hpp"
#include "cpu/isa.hpp"

namespace cellwise {

// The order of a reduction that takes the largest magnitude. Those of 0 to 3 are sums of powers.
inline constexpr int kLargest = 4;

template <class T>
struct Reduction {
  T (*of_run)(const char* data, Index count, Index stride, T unit);
  // Combines each entry's term with its own place in `totals`.
  void (*into)(const char* data, Index count, Index stride, T unit, T* totals);
};

struct Bounds {
  double low, high;
  bool or_zero;  // Whether a zero passes too.
};

struct RowSums {
  double squares, products;
};

// A row is surveyed in groups of this many, so `weights` and `columns` have room for a whole last.
inline constexpr Index kSurveyGroup = 4;

template <class T>
struct ScansOf {
  Reduction<T> reductions[kLargest + 1];
  bool (*is_within)(const char* data, Index count, Index stride, Bounds bounds);
  // Sums a dense row's squares, and its products with `weights`. Adds each square to `columns`.
  RowSums (*survey_row)(const char* row, Index length, double unit, const double* weights,
                        double* columns);
};

struct Scans : ScansOf<float>, ScansOf<double> {};

}  // namespace cellwise

CW_PER_ISA(cellwise::Scans, scans)
