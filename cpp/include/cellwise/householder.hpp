// Householder reflectors H = I - tau·v·vᴴ. They are unitary to rounding whatever vector they come
// from, so a product of them is backward stable.
#pragma once

#include "cellwise/blocked.hpp"
#include "cellwise/scaling.hpp"

namespace cw {

// Finds the H for which Hᴴ takes x[k:] to a real multiple of its first axis, and returns tau. That
// multiple replaces x[k], and v, whose first entry is an implied 1, replaces the rest. The squares
// of x must not overflow.
template <class X>
CW_FN typename X::Value make_reflector(X x, int k) {
  using T = typename X::Value;
  using R = Real<T>;
  if (!is_complex<T> && k + 1 == x.rows) return zero<T>();
  R tail = sum_of_squares(x, k + 1), unit = one<R>();
  const Mask<T> tiny = add_square(x(k), tail) < constant<R>(kTinySquares<T>);
  if (any(tiny)) {
    const R boost = select(tiny, constant<R>(kBoost<T>), one<R>());
    unit = select(tiny, constant<R>(1 / kBoost<T>), one<R>());
    CW_SPLIT(i, k, x.rows) x(i) = x(i) * boost;
    tail = sum_of_squares(x, k + 1);
  }
  const T head = x(k);
  Mask<T> aligned = tail == zero<R>();
  if constexpr (is_complex<T>) aligned = aligned && head.im == zero<R>();

  const R length = sqrt(add_square(head, tail));
  const R beta = select(real(head) < zero<R>(), length, -length);  // So that nothing cancels.
  const T gap = head - T(beta);
  T inverse;
  if constexpr (is_complex<T>) {
    inverse = conj(gap) * (one<R>() / abs_squared(gap));
  } else {
    inverse = one<R>() / gap;
  }
  inverse = select(aligned, zero<T>(), inverse);
  CW_SPLIT(i, k + 1, x.rows) x(i) = x(i) * inverse;
  CW_ONCE_IN(x.rows) x(k) = T(select(aligned, real(head), beta) * unit);
  return select(aligned, zero<T>(), -gap / beta);
}

template <class V, class T, class Rows, class Columns>
CW_FN void reflect_block(V v, int k, T tau, View<T, Rows, Columns> a) {
  T weight[Columns::value];
  CW_UNROLL
  for (int j = 0; j < a.columns; ++j) weight[j] = a(k, j);
  const auto add_block = [&](int start, T* sums) CW_LAMBDA {
    CW_UNROLL
    for (int i = start; i < block_end(a.rows, start); ++i) {
      const T entry = conj(v(i));
      CW_UNROLL
      for (int j = 0; j < a.columns; ++j) sums[j] = fma(entry, a(i, j), sums[j]);
    }
  };
  add_block(k + 1, weight);
  if constexpr (!is_const<Rows>) {
    for (int start = k + 1 + kSumBlock; start < a.rows; start += kSumBlock) {
      T sums[Columns::value];
      for (int j = 0; j < a.columns; ++j) sums[j] = zero<T>();
      add_block(start, sums);
      for (int j = 0; j < a.columns; ++j) weight[j] = weight[j] + sums[j];
    }
  }
  CW_UNROLL
  for (int j = 0; j < a.columns; ++j) {
    weight[j] = tau * weight[j];
    a(k, j) = a(k, j) - weight[j];
  }
  CW_UNROLL
  for (int i = k + 1; i < a.rows; ++i) {
    const T entry = v(i);
    CW_UNROLL
    for (int j = 0; j < a.columns; ++j) a(i, j) = fnma(entry, weight[j], a(i, j));
  }
}

template <class T>
CW_OUTLINED void reflect_any_size(const View<T>& v, int k, const T& tau, const View<T>& a,
                                  int first) {
  for_each_block_apart<4>(first, a.columns, [&, v, a](int j, auto width) CW_LAMBDA {
    reflect_block(v, k, tau, a.block(0, j, a.rows, width));
  });
}

// a ← H·a in the columns from `first` on, for the v that make_reflector(v, k) left.
template <class V, class T, class Rows, class Columns>
CW_FN void reflect(V v, int k, T tau, View<T, Rows, Columns> a, int first = 0) {
  if (!is_complex<T> && k + 1 == a.rows) return;
  if constexpr (is_const<Rows> && is_const<Columns>) {
    CW_UNROLL
    for (int j = first; j < a.columns; ++j) reflect_block(v, k, tau, a.column(j));
  } else {
    reflect_any_size(any_size(v), k, tau, any_size(a), first);
  }
}

// A real matrix that `embed` will put into `a`. A team is short of memory, and takes the real parts
// of that very corner.
template <class T>
CW_FN View<Real<T>> corner_for(View<T> a, int rows, int columns, Workspace& work) {
  if constexpr (kTeamwork) {
    constexpr int kParts = is_complex<T> ? 2 : 1;
    return {reinterpret_cast<Real<T>*>(a.data), rows, columns, a.row_step * kParts,
            a.column_step * kParts};
  } else {
    return allocate<Real<T>>(work, columns, rows).transposed();
  }
}

// Puts a real matrix in the corner of an identity, for reflectors to act on.
template <class T>
CW_FN void embed(View<Real<T>> corner, View<T> a) {
  for_each_index(a, [&](int i, int j) CW_LAMBDA {
    const bool inside = i < corner.rows && j < corner.columns;
    a(i, j) = inside ? T(corner(i, j)) : i == j ? one<T>() : zero<T>();
  });
}

}  // namespace cw
