// The two O(n³) loops of matrices of run-time size, blocked so that sums stay in registers. Every
// element still takes its terms one by one in ascending order, so blocking changes no bit.
#pragma once

#include "cellwise/matrix.hpp"

namespace cw {

template <class T>
inline constexpr int kBlockRows = kRegisters == 32 && !is_complex<T> ? 4 : 2;
template <class T>
inline constexpr int kBlockColumns = kRegisters == 32 || !is_complex<T> ? 4 : 2;

// As many rows of kBlockColumns as the registers hold, if nothing else needs them.
template <class T>
inline constexpr int kTallBlockRows = kRegisters == 16 && !is_complex<T> ? 3 : kBlockRows<T>;

// Where the panel with column k ends. A team finishes a panel between two blocked updates.
inline constexpr int kPanelWidth = 4;
template <class N>
CW_FN int panel_end(N n, int k) {
  const int end = (k | (kPanelWidth - 1)) + 1;
  return is_const<N> || end > n ? int(n) : end;
}

// Hides where a pointer came from. In loops of a few steps GCC would otherwise prepare an address
// for each access, which costs more than the loop, and then run out of registers for them.
template <class T>
CW_FN T* opaque(T* pointer) {
#if !CW_DEVICE
  asm("" : "+r"(pointer));
#endif
  return pointer;
}

// Calls f(Const<k>) for each k below kCount.
template <int kCount, class F>
CW_FN void for_each_constant(F f) {
  if constexpr (kCount > 1) for_each_constant<kCount - 1>(f);
  f(Const<kCount - 1>{});
}

// Covers [begin, end) with calls f(start, Const<length>), longest first.
template <int kLength, class F>
CW_FN void for_each_block(int begin, int end, F f) {
  for (; begin + kLength <= end; begin += kLength) f(begin, Const<kLength>{});
  if constexpr (kLength > 1) for_each_block<kLength / 2>(begin, end, f);
}

// Calls f(Const<value>), for a value from kLeast to kMost.
template <int kMost, int kLeast = 0, class F>
CW_FN void with_constant(int value, F f) {
  if (value == kMost) return f(Const<kMost>{});
  if constexpr (kMost > kLeast) with_constant<kMost - 1, kLeast>(value, f);
}

// Like for_each_block, but the remainder is one call: for work that has a high price for each call.
template <int kLength, class F>
CW_FN void for_each_strip(int begin, int end, F f) {
  for (; begin + kLength <= end; begin += kLength) f(begin, Const<kLength>{});
  with_constant<kLength - 1, 1>(end - begin, [&](auto length) CW_LAMBDA { f(begin, length); });
}

// The same for blocks that do not depend on each other. A team deals them out, with a length of 1.
template <int kLength, class F>
CW_FN void for_each_block_apart(int begin, int end, F f) {
  if constexpr (kTeamwork) {
    CW_SPLIT(start, begin, end) f(start, One{});
  } else {
    for_each_block<kLength>(begin, end, f);
  }
}

// c - a · b for one block c.
template <class T, class Rows, class Columns>
CW_FN Local<T, Rows, Columns> block_remainder(View<T, Rows, Columns> c, View<T, Rows, int> a,
                                              View<T, int, Columns> b) {
  Local<T, Rows, Columns> sum;
  copy(c, sum.view());
  for (int m = 0; m < a.columns; ++m) {
    for_each_index(c,
                   [&](int i, int j) CW_LAMBDA { sum(i, j) = fnma(a(i, 0), b(0, j), sum(i, j)); });
    a.data = opaque(a.data + a.column_step), b.data = opaque(b.data + b.row_step);
  }
  return sum;
}

// Brings the columns [begin, end) up to date with the finished factors to their left and above.
template <class T>
CW_OUTLINED void update_panel(const ByRows<T>& matrix, int begin, int end) {
  const View<T> a = matrix.view();
  for_each_block<kBlockColumns<T>>(begin, end, [&](int j, auto width) CW_LAMBDA {
    for_each_block_apart<kBlockRows<T>>(begin, a.rows, [&](int i, auto height) CW_LAMBDA {
      const auto block = a.block(i, j, height, width);
      auto sum = block_remainder(block, a.block(i, 0, height, begin), a.block(0, j, begin, width));
      copy(sum.view(), block);
    });
  });
}

// Stands in for the reciprocals of a diagonal of ones.
struct UnitDiagonal {};

// Forward substitution for the rows of x from `first` on, element by element.
template <class L, class X, class D>
CW_FN void substitute_plainly(L l, X x, D reciprocal, int first = 0) {
  for_each_step(x.rows, [&](int i) CW_LAMBDA {
    if (i < first) return;
    CW_UNROLL
    for (int j = 0; j < x.columns; ++j) {
      auto sum = x(i, j);
      CW_UNROLL
      for (int m = first; m < i; ++m) sum = fnma(l(i, m), x(m, j), sum);
      if constexpr (!is_same<D, UnitDiagonal>) sum = sum * reciprocal(i);
      x(i, j) = sum;
    }
  });
}

// Forward substitution where the first `done` rows of x are solved already. A null `reciprocal`
// means a unit diagonal.
template <class T>
CW_OUTLINED void substitute_blocked(const View<T>& lower, const ByRows<T>& unknowns,
                                    const View<T, int, One>& reciprocals, int done) {
  const View<T> l = lower, x = unknowns.view();  // Copies, which no store can be taken to change.
  const auto reciprocal = reciprocals;
  const auto solve_strip = [&](int j, auto width) CW_LAMBDA {
    for_each_strip<kTallBlockRows<T>>(done, x.rows, [&](int i, auto height) CW_LAMBDA {
      auto block = x.block(i, j, height, width);
      auto corner = l.block(i, i, height, height);
      block.data = opaque(block.data), corner.data = opaque(corner.data);
      auto sum = block_remainder(block, l.block(i, 0, height, i), x.block(0, j, i, width));
      for_each_step(height, [&](int r) CW_LAMBDA {
        for_each_index(block, [&](int m, int c) CW_LAMBDA {
          if (m < r) sum(r, c) = fnma(corner(r, m), sum(m, c), sum(r, c));
        });
        if (reciprocal.data) {
          for_each_step(width, [&](int c) CW_LAMBDA { sum(r, c) = sum(r, c) * reciprocal(i + r); });
        }
      });
      copy(sum.view(), block);
    });
  };
  if constexpr (kTeamwork) {
    CW_SPLIT(j, 0, x.columns) solve_strip(j, One{});
  } else {
    for_each_strip<kBlockColumns<T>>(0, x.columns, solve_strip);
  }
}

// x ← L⁻¹ x for the lower triangle of l, given the reciprocals of its diagonal or UnitDiagonal.
template <class T, class N, class X, class D>
CW_FN void substitute_forward(View<T, N, N> l, X x, D reciprocal) {
  if constexpr (is_const<N>) {
    substitute_plainly(l, x, reciprocal);
  } else if constexpr (is_same<D, UnitDiagonal>) {
    substitute_blocked<T>(l, x, {}, 0);
  } else {
    substitute_blocked<T>(l, x, reciprocal, 0);
  }
}

// x ← U⁻¹ x for the upper triangle of u.
template <class U, class X, class D>
CW_FN void substitute_backward(U u, X x, D reciprocal) {
  substitute_forward(u.reversed(), x.upside_down(), reciprocal.upside_down());
}

}  // namespace cw
