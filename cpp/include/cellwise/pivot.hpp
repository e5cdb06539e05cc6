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

// Visits only the rows that some lane chose, which in a large matrix are few.
template <class T>
CW_OUTLINED void swap_chosen_rows(View<T> a, int k, Real<T> row) {
  constexpr int kLanes = Traits<T>::lanes;
  int chosen[kLanes + 1], count = 0;
  Mask<T> masks[kLanes + 1];
  Real<T> index = constant<T>(k);
  for (int i = k + 1; i < a.rows; ++i) {
    index = index + constant<T>(1);
    chosen[count] = i;
    masks[count] = row == index;
    count += any(masks[count]);
  }
  if (count == 0) return;
  for_each_block<2 * kBlockRows<T>>(0, a.columns, [&](int first, auto width) CW_LAMBDA {
    const auto part = a.block(0, first, a.rows, width);
    T top[width.value];
    for (int j = 0; j < width; ++j) top[j] = part(k, j);
    for (int c = 0; c < count; ++c) {
      const Mask<T> mask = masks[c];
      const auto other = part.block(chosen[c], 0, One{}, width);
      for (int j = 0; j < width; ++j) {
        const T value = other(0, j);
        other(0, j) = select(mask, top[j], value);
        top[j] = select(mask, value, top[j]);
      }
    }
    for (int j = 0; j < width; ++j) part(k, j) = top[j];
  });
}

// Swaps row k with `row`. Selects, rather than a run-time index, keep a small matrix in registers.
template <class T, class N, class K>
CW_FN void swap_rows(View<T, N, K> a, int k, Real<T> row) {
  if constexpr (is_const<N>) {
    CW_UNROLL
    for (int i = k + 1; i < a.rows; ++i) {
      const Mask<T> mask = row == constant<T>(i);
      CW_UNROLL
      for (int j = 0; j < a.columns; ++j) {
        const T top = a(k, j), other = a(i, j);
        a(k, j) = select(mask, other, top);
        a(i, j) = select(mask, top, other);
      }
    }
  } else if (k + 1 < a.rows) {
    swap_chosen_rows(any_size(a), k, row);
  }
}

}  // namespace cw
