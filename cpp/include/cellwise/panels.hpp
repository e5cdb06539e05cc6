// LU and L·D·Lᴴ of run-time size on the CPU, a panel of a few columns at a time. Every element
// takes its terms one by one in ascending order, so the bits are those of the plain loops.
#pragma once

#include "cellwise/few_rows.hpp"

namespace cw {

// Step k, on column k and the `rest` that follow it. It searches the next column too.
template <class T, class Rest>
CW_FN PivotSearch<T> eliminate_in_panel(View<T> a, int k, Rest rest, Divisor<T> pivot,
                                        Lookahead& ahead) {
  Local<T, One, Rest> top;
  copy(a.block(k, k + 1, One{}, rest), top.view());
  PivotSearch<T> search(k + 1);
  T* row = &a(k, k);
  for (int i = k + 1; i < a.rows; ++i) {
    row = opaque(row + a.row_step);
    const T multiplier = row[0] = pivot.divide(row[0]);
    for_each_step(rest, [&](int j) CW_LAMBDA {
      const T entry = row[j + 1] = fnma(multiplier, top(0, j), row[j + 1]);
      if (j == 0) search.consider(entry);
    });
    ahead.tick();
  }
  return search;
}

// Applies the steps of the finished panel at `first` to all the columns on its right.
template <class T>
CW_OUTLINED void update_from_panel(T* corner, int rows, int columns, Index pitch,
                                   Lookahead& lookahead) {
  constexpr Const<kBlockColumns<T>> kWidth;
  Lookahead ahead = lookahead;
  for_each_strip<kTallBlockRows<T>>(kWidth, columns, [&](int column, auto depth) CW_LAMBDA {
    Local<T, Const<kWidth>, decltype(depth)> u;
    T *lower = corner, *row = corner + column;
    // Subtracts the terms of the first `count` steps from the row, and moves on to the next.
    const auto update = [&](int count, T* sum) CW_LAMBDA {
      for_each_step(depth, [&](int j) CW_LAMBDA { sum[j] = row[j]; });
      for_each_index(u.view(), [&](int m, int j) CW_LAMBDA {
        if (m < count) sum[j] = fnma(lower[m], u(m, j), sum[j]);
      });
      if (count > 0) for_each_step(depth, [&](int j) CW_LAMBDA { row[j] = sum[j]; });
      lower = opaque(lower + pitch), row = opaque(row + pitch);
    };
    for_each_step(kWidth, [&](int i) CW_LAMBDA { update(i, &u(i, 0)); });
    for (int i = kWidth; i < rows; ++i) {
      T sum[depth.value];
      update(kWidth, sum);
      ahead.tick();
    }
  });
  lookahead.input = ahead.input;
}

// Factors the square on the left of `matrix`. If it `keeps_lower`, that must be all of it, and L
// ends in one order of rows. If not, half the swaps are spared, L is of no use, and further columns
// become L⁻¹ P times themselves.
template <class T>
CW_OUTLINED PivotRange<Real<T>> eliminate_by_panels(const ByRows<T>& matrix, T* reciprocal,
                                                    Real<T>* pivot_row, bool keeps_lower,
                                                    Lookahead& lookahead) {
  const View<T> a = matrix.view();
  const int n = a.rows;
  Lookahead ahead = lookahead;
  PivotRange<Real<T>> range;
  int first = 0;
  for (; n - first > (keeps_lower ? 0 : kFewRows); first += kBlockColumns<T>) {
    const int end = smaller(first + kBlockColumns<T>, n), left = keeps_lower ? 0 : first;
    PivotSearch<T> search(first);
    for (int i = first; i < n; ++i) search.consider(a(i, first));
    for (int k = first; k < end; ++k) {
      const Real<T> row = pivot_row[k] = search.row;
      search.finish();
      if (k + 1 < n) swap_with_chosen(a.block(0, left, n, a.columns - left), k, row, ahead);
      const Divisor<T> pivot = search.divisor(a(k, k));
      range.add(abs1(a(k, k)));
      reciprocal[k] = pivot.reciprocal;
      with_constant<kBlockColumns<T> - 1>(end - k - 1, [&](auto rest) CW_LAMBDA {
        search = eliminate_in_panel(a, k, rest, pivot, ahead);
      });
    }
    if (end == n) break;
    lookahead.input = ahead.input;
    update_from_panel(&a(first, first), n - first, a.columns - first, a.row_step, lookahead);
    ahead.input = lookahead.input;
  }
  lookahead.input = ahead.input;
  if (!keeps_lower) eliminate_few_rows<T>(a, first, reciprocal, pivot_row, range, lookahead);
  return range;
}

// Finishes `height` rows of L, from row i on, in the panel at `first`, whose top is done.
template <class T, class Height, class Width>
CW_FN void finish_hermitian_rows(View<T> a, int i, Height height, int first, Width width,
                                 const Real<T>* reciprocal, Lookahead& ahead) {
  Local<T, Height, Width> sum;
  const auto block = a.block(i, first, height, width);
  copy(block, sum.view());
  T *left = &a(i, 0), *above = &a(0, first);
  for (int m = 0; m < first; ++m) {
    for_each_index(block, [&](int r, int c) CW_LAMBDA {
      sum(r, c) = fnma(left[r * a.row_step], above[c], sum(r, c));
    });
    left = opaque(left + 1), above = opaque(above + a.row_step);
    ahead.tick();
  }
  for_each_step(width, [&](int c) CW_LAMBDA {
    const Divisor<Real<T>> pivot(real(above[c]), reciprocal[c]);
    T* const mirror = opaque(above + (i - first));
    for_each_step(height, [&](int r) CW_LAMBDA {
      const T multiplier = left[r * a.row_step + c] = pivot.divide(sum(r, c));
      mirror[r] = conj(sum(r, c));
      for_each_step(width, [&](int j) CW_LAMBDA {
        if (j > c) sum(r, j) = fnma(multiplier, above[j], sum(r, j));
      });
    });
    above = opaque(above + a.row_step);
    ahead.tick();
  });
}

// As eliminate_hermitian. Each panel takes all its terms from the left at once, in registers.
template <class T>
CW_OUTLINED PivotRange<Real<T>> eliminate_hermitian_by_panels(const ByRows<T>& matrix,
                                                              Lookahead& lookahead) {
  const View<T> a = matrix.view();
  Lookahead ahead = lookahead;
  PivotRange<Real<T>> range;
  for_each_strip<kBlockColumns<T>>(0, a.rows, [&](int first, auto width) CW_LAMBDA {
    const auto corner = a.block(first, first, width, width);
    Local<T, decltype(width), decltype(width)> sum;
    const auto lower = [&](auto f) CW_LAMBDA {
      for_each_index(corner, [&](int i, int j) CW_LAMBDA {
        if (j <= i) f(i, j);
      });
    };
    lower([&](int i, int j) CW_LAMBDA { sum(i, j) = corner(i, j); });
    const T *left = &a(first, 0), *above = &a(0, first);
    for (int m = 0; m < first; ++m) {
      lower([&](int i, int j)
                CW_LAMBDA { sum(i, j) = fnma(left[i * a.row_step], above[j], sum(i, j)); });
      left = opaque(left + 1), above = opaque(above + a.row_step);
      ahead.tick();
    }
    Real<T> reciprocal[width.value];
    for_each_step(width, [&](int k) CW_LAMBDA {
      const Divisor<Real<T>> pivot(real(corner(k, k) = sum(k, k)));
      range.add(pivot.pivot);
      reciprocal[k] = pivot.reciprocal;
      lower([&](int i, int j) CW_LAMBDA {
        if (i > k && j == k) corner(k, i) = conj(sum(i, k)), corner(i, k) = pivot.divide(sum(i, k));
        if (j > k) sum(i, j) = fnma(pivot.divide(sum(i, k)), conj(sum(j, k)), sum(i, j));
      });
      ahead.tick();
    });
    if constexpr (width.value == kBlockColumns<T>) {  // A narrower one is the last.
      for_each_strip<kTallBlockRows<T>>(first + width, a.rows, [&](int i, auto height) CW_LAMBDA {
        finish_hermitian_rows(a, i, height, first, width, reciprocal, ahead);
      });
    }
  });
  lookahead.input = ahead.input;
  return range;
}

}  // namespace cw
