// Partial pivoting where each lane has a pivot row of its own.
#pragma once

#include "cellwise/blocked.hpp"

namespace cw {

// The first row from k on with the largest entry in column k.
template <class T, class N>
CW_FN Real<T> find_pivot(View<T, N, N> a, int k) {
  Real<T> best = abs1(a(k, k)), row = constant<T>(k), index = row;
  CW_UNROLL
  for (int i = k + 1; i < a.rows; ++i) {
    const Real<T> size = abs1(a(i, k));
    index = index + constant<T>(1);
    row = select(size > best, index, row);
    best = max(size, best);
  }
  return row;
}

// Calls f(i, mask) for each row below k, with the lanes that chose it.
template <class R, class F>
CW_FN void for_each_candidate(int k, int rows, R row, F f) {
  R index = constant<R>(k);
  for (int i = k + 1; i < rows; ++i) {
    index = index + constant<R>(1);
    f(i, row == index);
  }
}

// How many columns of two rows the registers hold.
template <class T>
inline constexpr int kStripWidth = 2 * kBlockRows<T>;

// Swaps row k with the rows that `for_each_row` names, each in its own lanes.
template <class T, class Rows>
CW_FN void swap_among(View<T> a, int k, Rows for_each_row) {
  for_each_block<kStripWidth<T>>(0, a.columns, [&](int first, auto width) CW_LAMBDA {
    const auto part = a.block(0, first, a.rows, width);
    T top[width.value];
    for_each_step(width, [&](int j) CW_LAMBDA { top[j] = part(k, j); });
    for_each_row([&](int i, Mask<T> mask) CW_LAMBDA {
      for_each_step(width, [&](int j) CW_LAMBDA {
        const T value = part(i, j);
        part(i, j) = select(mask, top[j], value);
        top[j] = select(mask, value, top[j]);
      });
    });
    for_each_step(width, [&](int j) CW_LAMBDA { part(k, j) = top[j]; });
  });
}

template <class T>
CW_OUTLINED void swap_rows_outlined(const View<T>& matrix, int k, Real<T> row) {
  const View<T> a = matrix;
  constexpr int kLanes = Traits<T>::lanes;
  if (all(row == constant<T>(k))) return;
  // Among few rows, a list of the chosen ones would cost more in mispredictions than it saves.
  if (a.rows - k <= 2 * kLanes)
    return swap_among(a, k, [&](auto f) CW_LAMBDA { for_each_candidate(k, a.rows, row, f); });
  int chosen[kLanes + 1], count = 0;
  Mask<T> masks[kLanes + 1];
  for_each_candidate(k, a.rows, row, [&](int i, Mask<T> mask) CW_LAMBDA {
    chosen[count] = i;
    masks[count] = mask;
    count += any(mask);
  });
  swap_among(a, k, [&](auto f) CW_LAMBDA {
    for (int c = 0; c < count; ++c) f(chosen[c], masks[c]);
  });
}

// Swaps row k with `row`, in the columns from `first` to before `end`. Selects, rather than a
// run-time index, keep a small matrix in registers.
template <class T, class N, class K>
CW_FN void swap_rows(View<T, N, K> a, int k, Real<T> row, int first, int end) {
  if constexpr (is_const<N>) {
    CW_UNROLL
    for (int i = k + 1; i < a.rows; ++i) {
      const Mask<T> mask = row == constant<T>(i);
      CW_UNROLL
      for (int j = first; j < end; ++j) {
        const T top = a(k, j), other = a(i, j);
        a(k, j) = select(mask, other, top);
        a(i, j) = select(mask, top, other);
      }
    }
  } else if constexpr (kTeamwork) {
    // As with the selects, what is not a row below k swaps nothing.
    if (!(row > k && row < a.rows && row == int(row))) return;
    CW_SPLIT(j, first, end) {
      const T top = a(k, j);
      a(k, j) = a(int(row), j);
      a(int(row), j) = top;
    }
  } else {
    swap_rows_outlined(a.block(0, first, a.rows, end - first), k, row);
  }
}

template <class T, class N, class K>
CW_FN void swap_rows(View<T, N, K> a, int k, Real<T> row) {
  swap_rows(a, k, row, 0, a.columns);
}

// Step k of an elimination, on other columns: the swap, and then y(i) -= multiplier(i) · y(k)
// below. Together they pass over memory once, and the swap costs little more than a select.
template <class T>
CW_OUTLINED void swap_and_subtract(const ByRows<T>& matrix, int k, Real<T> row,
                                   const View<T, int, One>& multipliers) {
  const View<T> y = matrix.view();
  const auto multiplier = multipliers;
  const bool swaps = !all(row == constant<T>(k));
  for_each_strip<kStripWidth<T>>(0, y.columns, [&](int first, auto width) CW_LAMBDA {
    const auto part = y.block(0, first, y.rows, width);
    T top[width.value], pivot[width.value];
    for_each_step(width, [&](int j) CW_LAMBDA { top[j] = pivot[j] = part(k, j); });
    if (swaps) {
      for_each_candidate(k, y.rows, row, [&](int i, Mask<T> mask) CW_LAMBDA {
        for_each_step(width,
                      [&](int j) CW_LAMBDA { pivot[j] = select(mask, part(i, j), pivot[j]); });
      });
      for_each_step(width, [&](int j) CW_LAMBDA { part(k, j) = pivot[j]; });
    }
    for_each_candidate(k, y.rows, row, [&](int i, Mask<T> mask) CW_LAMBDA {
      const T factor = multiplier(i);
      for_each_step(width, [&](int j) CW_LAMBDA {
        part(i, j) = fnma(factor, pivot[j], select(mask, top[j], part(i, j)));
      });
    });
  });
}

}  // namespace cw
