// LU on the CPU for a few rows, too many for registers to hold the matrix. They hold the masks and
// multipliers of one step instead, and the columns pass through them, each swapped and updated at
// once. There is code for each number of rows left, which all sizes share. The finished columns of
// L are not swapped.
#pragma once

#include "cellwise/lookahead.hpp"
#include "cellwise/pivot.hpp"
#include "cellwise/pivot_range.hpp"

namespace cw {

inline constexpr int kFewRows = 9;

template <class T>
CW_FN PivotSearch<T> search_column(const T* top, Index pitch, int rows) {
  PivotSearch<T> search(0);
  search.start_with(*top);
  for (int i = 1; i < rows; ++i) search.consider(top[i * pitch]);
  search.finish();
  return search;
}

// One step, on the `rows` × `columns` block at `corner`. Returns the search of the next column,
// which starts before the others are updated, so that its long chain of latencies runs beside them.
template <class T, class Rows, class Tick>
CW_FN PivotSearch<T> eliminate_column(T* corner, Index pitch, Rows rows, int columns,
                                      const PivotSearch<T>& search, T& reciprocal, Tick tick) {
  constexpr Const<Rows::value - 1> kBelow;
  Mask<T> chosen[rows.value];
  T multiplier[rows.value], entry[rows.value];
  T* column = corner;
  // Swaps the column. Returns its top, and leaves the rest in `entry`.
  const auto swapped = [&]() CW_LAMBDA {
    T top = *column;
    for_each_step(kBelow, [&](int i) CW_LAMBDA {
      swap_where(chosen[i], top, entry[i] = column[(i + 1) * pitch]);
    });
    return *column = top;
  };
  const auto update_next = [&]() CW_LAMBDA {
    column = opaque(column + 1);
    const T top = swapped();
    for_each_step(kBelow, [&](int i) CW_LAMBDA {
      column[(i + 1) * pitch] = entry[i] = fnma(multiplier[i], top, entry[i]);
    });
    tick();
  };

  for_each_step(kBelow, [&](int i) CW_LAMBDA { chosen[i] = search.row == constant<T>(i + 1); });
  const Divisor<T> pivot = search.divisor(swapped());
  reciprocal = pivot.reciprocal;
  for_each_step(kBelow, [&](int i) CW_LAMBDA {
    column[(i + 1) * pitch] = multiplier[i] = pivot.divide(entry[i]);
  });
  PivotSearch<T> next(0);
  if constexpr (kBelow > 0) {
    update_next();
    next.start_with(entry[0]);
    for_each_step(Const<kBelow - 1>{}, [&](int i) CW_LAMBDA { next.consider(entry[i + 1]); });
    next.finish();
    for (int j = 2; j < columns; ++j) update_next();
  }
  return next;
}

// Factors the square on the left of `matrix`, from step `first` on, which must leave at most
// kFewRows. Further columns become L⁻¹ P times themselves.
template <class T>
CW_OUTLINED void eliminate_few_rows(const ByRows<T>& matrix, int first, T* reciprocal,
                                    Real<T>* pivot_row, PivotRange<Real<T>>& pivots,
                                    Lookahead& lookahead) {
  const View<T> a = matrix.view();
  if (first == a.rows) return;
  Lookahead ahead = lookahead;
  PivotRange<Real<T>> range = pivots;
  T* corner = &a(first, first);
  PivotSearch<T> search = search_column(corner, a.row_step, a.rows - first);
  int k = first;
  Real<T> step = constant<T>(first);
  for_each_constant<kFewRows>([&](auto place) CW_LAMBDA {
    constexpr Const<kFewRows - place.value> kRows;
    if (a.rows - first < kRows) return;
    pivot_row[k] = step + search.row;
    search = eliminate_column(corner, a.row_step, kRows, a.columns - k, search, reciprocal[k],
                              [&]() CW_LAMBDA { ahead.tick(); });
    range.add(abs1(*corner));
    corner = opaque(corner + a.row_step + 1), ++k, step = step + one<Real<T>>();
  });
  pivots = range;
  lookahead.input = ahead.input;
}

// The same for a whole dense square of constant size, with no loops or pitch left to pay for.
template <class T, int n>
CW_OUTLINED void eliminate_few_rows(T* square, T* reciprocal, Real<T>* pivot_row,
                                    PivotRange<Real<T>>& pivots) {
  PivotRange<Real<T>> range;
  PivotSearch<T> search = search_column(square, n, n);
  for_each_constant<n>([&](auto k) CW_LAMBDA {
    constexpr Const<n - k.value> kRows;
    T* const corner = square + k * (n + 1);
    pivot_row[k] = constant<T>(k) + search.row;
    search = eliminate_column(corner, n, kRows, kRows, search, reciprocal[k], []() CW_LAMBDA {});
    range.add(abs1(*corner));
  });
  pivots = range;
}

}  // namespace cw
