// Partial pivoting where each lane has a pivot row of its own.
#pragma once

#include "cellwise/blocked.hpp"
#include "cellwise/divisor.hpp"
#include "cellwise/lookahead.hpp"

namespace cw {

// find_pivot, for a loop that computes the entries of the column as it goes.
template <class T>
struct PivotSearch {
  using R = Real<T>;
  R best, row, index, reciprocal;

  // The first entry is in row k.
  CW_FN explicit PivotSearch(int k) : best(zero<R>()), row(constant<R>(k)), index(row) {}

  CW_FN void start_with(T entry) { best = abs1(entry), index = index + one<R>(); }

  CW_FN void consider(T entry) {
    const R size = abs1(entry);
    row = select(size > best, index, row);
    best = max(size, best);
    index = index + one<R>();
  }

  // The size of a real pivot is known before its row, so the division can run beside the swap.
  CW_FN void finish() {
    if constexpr (!is_complex<T>) reciprocal = one<R>() / best;
  }

  CW_FN Divisor<T> divisor(T pivot) const {
    if constexpr (is_complex<T>) {
      return Divisor<T>(pivot);
    } else {
      return Divisor<T>(pivot, copysign(reciprocal, pivot));
    }
  }
};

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

// Swaps the row at `first` with other rows. `for_each_row(f)` calls f(offset, swap) for each, with
// its distance in bytes from that row. swap(a, b) acts in the lanes that chose it.
template <class T, class Rows>
CW_FN void swap_among(T* first, int columns, Index column_step, Lookahead& ahead,
                      Rows for_each_row) {
  for_each_strip<kStripWidth<T>>(0, columns, [&](int, auto width) CW_LAMBDA {
    T top[width.value];
    for_each_step(width, [&](int j) CW_LAMBDA { top[j] = first[j * column_step]; });
    for_each_row([&](Index offset, auto swap) CW_LAMBDA {
      T* const other = opaque(reinterpret_cast<T*>(reinterpret_cast<char*>(first) + offset));
      for_each_step(width, [&](int j) CW_LAMBDA {
        T value = other[j * column_step];
        swap(top[j], value);
        other[j * column_step] = value;
      });
    });
    for_each_step(width, [&](int j) CW_LAMBDA { first[j * column_step] = top[j]; });
    first = opaque(first + width * column_step);
    ahead.tick();
  });
}

// Swaps row k with `row`, which must be from k to the last in every lane. Among many rows, each
// lane goes straight to its own, so that the cost does not grow with their number.
template <class T>
CW_FN void swap_with_chosen(View<T> a, int k, Real<T> row, Lookahead& ahead) {
  constexpr int kLanes = Traits<T>::lanes;
  if (all(row == constant<T>(k))) return;
  if constexpr (requires { row.v[0]; }) {
    if (3 * (a.rows - k - 1) > 2 * kLanes) {
      int chosen[kLanes];
      store_whole_numbers(row, chosen);
      const Index pitch = a.row_step * Index(sizeof(T));
      Index offsets[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = (opaque(chosen)[lane] - k) * pitch;
      return swap_among(&a(k, 0), a.columns, a.column_step, ahead, [&](auto f) CW_LAMBDA {
        for_each_constant<kLanes>([&](auto lane) CW_LAMBDA {
          f(offsets[lane], [](T& x, T& y) CW_LAMBDA {
            constexpr int kLane = decltype(lane)::value;
            const T old_x = x;
            x = select_lane<kLane>(y, x), y = select_lane<kLane>(old_x, y);
          });
        });
      });
    }
  }
  swap_among(&a(k, 0), a.columns, a.column_step, ahead, [&](auto f) CW_LAMBDA {
    for_each_candidate(k, a.rows, row, [&](int i, Mask<T> mask) CW_LAMBDA {
      f((i - k) * a.row_step * Index(sizeof(T)),
        [&](T& x, T& y) CW_LAMBDA { swap_where(mask, x, y); });
    });
  });
}

template <class T>
CW_OUTLINED void swap_rows_outlined(const View<T>& matrix, int k, Real<T> row) {
  const Mask<T> below = row > constant<T>(k) && row < constant<T>(matrix.rows);
  Lookahead idle = Lookahead::idle(matrix.data);
  swap_with_chosen(matrix, k, select(below, row, constant<T>(k)), idle);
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
        T top = a(k, j), other = a(i, j);  // Copies, or GCC leaves the matrix in memory.
        swap_where(mask, top, other);
        a(k, j) = top, a(i, j) = other;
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
